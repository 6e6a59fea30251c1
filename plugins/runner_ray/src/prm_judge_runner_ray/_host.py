"""The actor: it runs one worker process on its node, and relays that worker's messages."""

import os
import queue
import socket
import threading

from prm_judge.workers import LocalWorker, Slot


class WorkerHost:
    def __init__(self) -> None:
        self._events: queue.SimpleQueue[object] = queue.SimpleQueue()
        self._asked = threading.Event()

    def start(self, slot: Slot, patience: float) -> str:
        """Start the worker, and give this machine's name.

        The worker inherits the `CUDA_VISIBLE_DEVICES` that Ray gave this actor. Both end once
        `receive` has not been called for `patience` seconds.
        """
        self._patience = patience
        self._worker = LocalWorker(slot, self._events.put, self._events.put)
        threading.Thread(target=self._end_when_abandoned, daemon=True).start()
        return socket.gethostname()

    def send(self, message: bytes) -> None:
        self._worker.send(message)

    def receive(self) -> object:
        """The worker's next message or, last, the cause of its end. None if it takes a while."""
        self._asked.set()
        try:
            return self._events.get(timeout=self._patience / 10)
        except queue.Empty:
            return None

    def stop(self) -> None:
        self._worker.stop()

    def _end_when_abandoned(self) -> None:
        # On a node that the network has cut off, Ray leaves the actor running, with its GPUs.
        while self._asked.wait(self._patience):
            self._asked.clear()
        os._exit(1)  # the worker's guard does the rest
