"""What an executor provides: places for workers, and a message channel to each.

The core does the scheduling, retries and writing. Its messages are opaque bytes.
"""

import contextlib
import os
import queue
import signal
import subprocess
import sys
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from multiprocessing import Pipe
from typing import Protocol

import attrs

from prm_judge._base.errors import PrmJudgeError

OnMessage = Callable[[bytes], None]
OnExit = Callable[[str | PrmJudgeError], None]
# The working folder leaves the path, so that a user's `random.py` can't shadow a library.
_RUN_WORKER = (
    "import sys; sys.path = [p for p in sys.path if p]; "
    "from prm_judge._runner.worker import main; main()"
)
_KILL_GROUP_AT_END_OF_INPUT = 'read _; kill -s KILL -- "-$0" 2>/dev/null'


@attrs.frozen
class Slot:
    """A place for one worker."""

    index: int
    gpus: tuple[str, ...] = ()
    environment: Mapping[str, str] = attrs.Factory(dict)


class Worker(Protocol):
    def send(self, message: bytes) -> None:
        """Deliver in order. Never blocks, and never raises if the worker is gone."""

    def stop(self) -> None:
        """End the worker and all that it started. May be called twice."""


class WorkerPool(ABC):
    in_process = False
    """Whether a judge that is cheap enough may run in the main process instead."""

    @abstractmethod
    def slots(self, *, uses_gpu: bool) -> Sequence[Slot]:
        """The workers to run. Called once, and only if there is something to judge."""

    @abstractmethod
    def start(self, slot: Slot, on_message: OnMessage, on_exit: OnExit) -> Worker:
        """Start a worker without waiting for it. `on_exit` gets the cause of its end, or an
        error that stops the run.

        Both callbacks may be called from any thread.
        """

    def close(self) -> None:  # noqa: B027
        """Called last, however the run ends."""


class LocalWorker:
    """A worker process on this machine. It and its children end when this process does."""

    def __init__(self, slot: Slot, on_message: OnMessage, on_exit: OnExit) -> None:
        self._channel, far_end = Pipe()
        with far_end:
            descriptor = far_end.fileno()
            # In a session of its own, Ctrl-C passes it by, and one signal reaches its children.
            self._process = subprocess.Popen(
                [sys.executable, "-c", _RUN_WORKER, str(descriptor)],
                env={**os.environ, **slot.environment},
                stdin=subprocess.DEVNULL,
                pass_fds=[descriptor],
                start_new_session=True,
            )
        # The guard's input closes even if this process is killed outright.
        self._guard = subprocess.Popen(
            ["/bin/sh", "-c", _KILL_GROUP_AT_END_OF_INPUT, str(self._process.pid)],
            stdin=subprocess.PIPE,
            start_new_session=True,
        )
        self._stopping = threading.Lock()
        self._outbox: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        reader = threading.Thread(target=self._read, args=(on_message,), daemon=True)
        reader.start()
        threading.Thread(target=self._write, daemon=True).start()
        threading.Thread(target=self._watch, args=(reader, on_exit), daemon=True).start()

    def send(self, message: bytes) -> None:
        self._outbox.put(message)

    def stop(self) -> None:
        with self._stopping:
            if self._guard.returncode is None:
                self._guard.communicate()
                self._process.kill()
                self._outbox.put(None)
        self._process.wait()

    def _write(self) -> None:
        with contextlib.suppress(OSError):
            for message in iter(self._outbox.get, None):
                self._channel.send_bytes(message)

    def _read(self, on_message: OnMessage) -> None:
        with contextlib.suppress(EOFError, OSError):
            while True:
                on_message(self._channel.recv_bytes())

    def _watch(self, reader: threading.Thread, on_exit: OnExit) -> None:
        status = self._process.wait()
        self.stop()  # its children may hold the channel open
        reader.join(timeout=5)
        on_exit(f"exit status {status}" if status >= 0 else f"signal: {signal.strsignal(-status)}")
