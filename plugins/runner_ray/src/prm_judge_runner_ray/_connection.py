"""Join a running cluster, or say within the time limit why not."""

import logging
import os
import signal
import socket
import threading

from prm_judge import PrmJudgeError
from prm_judge_runner_ray._options import host_and_port


def connect(address: str, timeout: float) -> None:
    if host_and_port(address) is None:
        address = os.environ.get("RAY_ADDRESS") or "auto"
    try:
        # Ray itself would knock at a closed port for many minutes.
        if head := host_and_port(address):
            socket.create_connection(head, timeout).close()
        _initialise(address.strip(), timeout)
    except Exception as error:
        # Ray itself says only that it failed to connect, though the head has answered.
        if "No node info found" in str(error.__cause__):
            raise PrmJudgeError(
                f"This machine is not a node of the Ray cluster at {address}. Run prmjudge on "
                "one that is, or join this one with `ray start --address`, after `ray stop` if it "
                "has been cut off."
            ) from error
        cause = str(error).strip().rstrip(".") or type(error).__name__
        raise PrmJudgeError(
            f"Can't join the Ray cluster at {address}: {cause}. Start it with `ray start`, run "
            "prmjudge on one of its machines, and check --ray-address."
        ) from error


def _initialise(address: str, timeout: float) -> None:
    import ray

    errors: list[Exception] = []

    def initialise() -> None:
        try:
            ray.init(address, logging_level=logging.ERROR)
        except Exception as error:
            errors.append(error)

    # On a thread, because `ray.init` has no time limit.
    thread = threading.Thread(target=initialise, daemon=True)
    thread.start()
    thread.join(timeout)
    if thread.is_alive():
        raise TimeoutError(f"no answer within --ray-timeout {timeout:g} s")
    if errors:
        raise errors[0]
    if threading.current_thread() is threading.main_thread():
        # Ray's native code has put a stack dump in front of the run's own handler.
        signal.signal(signal.SIGTERM, signal.getsignal(signal.SIGTERM) or signal.SIG_DFL)
