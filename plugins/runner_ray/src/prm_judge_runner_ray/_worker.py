"""A worker on the cluster, as the scheduler sees it."""

import contextlib
import queue
import threading
import time
from collections.abc import Callable
from typing import Any

import ray
from ray.exceptions import ActorUnavailableError, RayError

from prm_judge import PrmJudgeError
from prm_judge.workers import OnExit, OnMessage, Slot
from prm_judge_runner_ray._host import WorkerHost
from prm_judge_runner_ray._placement import Placement

_POLL_S = 0.25
_STOP_GRACE_S = 10
_LEAST_PATIENCE_S = 30
"""A short --ray-timeout must not end a worker whose main process is merely busy."""
# Ray would kill the actor's direct children, and with them the guard that ends the judge's own.
_ACTOR_ENVIRONMENT = {"RAY_kill_child_processes_on_worker_exit": "0"}
_Host: Any = ray.remote(WorkerHost)


class RayWorker:
    """Waits for a place as long as another worker runs, and for `timeout` seconds after that."""

    def __init__(
        self, placement: Placement, timeout: float, any_is_running: Callable[[], bool]
    ) -> None:
        self._placement, self._timeout, self._any_is_running = placement, timeout, any_is_running
        self.is_running = False
        self._is_stopped = False
        self._machine = ""
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        custom = dict(placement.needs)
        self._actor = _Host.options(
            num_cpus=custom.pop("CPU", 0),
            num_gpus=custom.pop("GPU", 0),
            memory=custom.pop("memory", None),
            resources=custom,
            scheduling_strategy="SPREAD",
            max_concurrency=3,  # receive, send and stop
            runtime_env={"env_vars": _ACTOR_ENVIRONMENT},
        ).remote()

    def start(self, slot: Slot, on_message: OnMessage, on_exit: OnExit) -> None:
        started = self._actor.start.remote(slot, max(self._timeout, _LEAST_PATIENCE_S))
        self._reader = threading.Thread(
            target=self._read, args=(started, on_message, on_exit), daemon=True
        )
        self._reader.start()

    def send(self, message: bytes) -> None:
        self._outbox.put(message)

    def stop(self) -> None:
        if self._is_stopped:
            return
        self._is_stopped = True
        if self.is_running:
            with contextlib.suppress(RayError):
                ray.get(self._actor.stop.remote(), timeout=_STOP_GRACE_S)
        self.is_running = False
        ray.kill(self._actor)

    def join(self) -> None:
        """End the threads: a call into Ray after its shutdown would start a new cluster."""
        self._reader.join(_STOP_GRACE_S)

    def _read(self, started: Any, on_message: OnMessage, on_exit: OnExit) -> None:
        writer = threading.Thread(target=self._write, daemon=True)
        fate: str | PrmJudgeError
        try:
            self._wait_for_place(started)
            writer.start()
            fate = self._relay(on_message)
        except PrmJudgeError as error:
            fate = error
        except RayError as error:
            where = f" on the machine {self._machine}" if self._machine else ""
            if isinstance(error, ActorUnavailableError):
                fate = f"Ray can't reach it{where}"
            else:
                cause = str(error).strip().splitlines()[-1].strip().rstrip(".")
                fate = f"Ray lost it{where}: {cause}"
        self.is_running = False
        self._outbox.put(None)
        on_exit(fate)
        if writer.is_alive():
            writer.join()

    def _wait_for_place(self, started: Any) -> None:
        last_hope = time.monotonic()
        while not self._is_stopped:
            if ray.wait([started], timeout=_POLL_S)[0]:
                self._machine = ray.get(started)
                self.is_running = not self._is_stopped
                return
            if self._any_is_running():
                last_hope = time.monotonic()
            elif time.monotonic() - last_hope > self._timeout:
                raise PrmJudgeError(
                    f"The Ray cluster has had no free {self._placement.needs_in_words} for any "
                    f"worker for --ray-timeout {self._timeout:g} s; see `ray status`. Finished "
                    "rollouts are safe. Add a node, then run the same command on the same "
                    "--run-root."
                )

    def _relay(self, on_message: OnMessage) -> str:
        while not self._is_stopped:
            event = ray.get(self._actor.receive.remote())
            if isinstance(event, bytes):
                on_message(event)
            elif event is not None:
                return str(event)
        return "stopped"

    def _write(self) -> None:
        # One at a time, since an actor with several threads keeps no order.
        try:
            while (message := self._outbox.get()) is not None and not self._is_stopped:
                ray.get(self._actor.send.remote(message))
        except RayError:
            # The message may be lost. Ending the actor has its cases dealt again.
            if not self._is_stopped:
                ray.kill(self._actor)
