"""The actor: it runs one worker process on its node, and relays that worker's messages."""

import queue

from prm_judge.workers import LocalWorker, Slot


class WorkerHost:
    def __init__(self) -> None:
        self._events: queue.SimpleQueue[object] = queue.SimpleQueue()

    def start(self, slot: Slot) -> None:
        """The worker inherits the `CUDA_VISIBLE_DEVICES` that Ray gave this actor."""
        self._worker = LocalWorker(slot, self._events.put, self._events.put)

    def send(self, message: bytes) -> None:
        self._worker.send(message)

    def receive(self) -> object:
        """Wait for the worker's next message or, last, the cause of its end."""
        return self._events.get()

    def stop(self) -> None:
        self._worker.stop()
