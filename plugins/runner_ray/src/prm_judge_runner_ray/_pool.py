"""The `ray` executor. Ray is imported only once there is something to judge."""

from __future__ import annotations

import logging
import math
import os
from typing import TYPE_CHECKING

from prm_judge.workers import OnExit, OnMessage, Slot, Worker, WorkerPool
from prm_judge_runner_ray._connection import connect
from prm_judge_runner_ray._options import RayOptions
from prm_judge_runner_ray._placement import place

if TYPE_CHECKING:
    from prm_judge_runner_ray._worker import RayWorker

log = logging.getLogger("prm_judge")


class RayPool(WorkerPool):
    def __init__(self, options: RayOptions) -> None:
        self._options = options
        self._workers: list[RayWorker] = []
        self._owns_connection = False

    def slots(self, *, uses_gpu: bool) -> list[Slot]:
        import ray

        if self._options.gpus:
            log.warning("Ray chooses the GPUs, so --gpus is not used. --workers limits them.")
        if not ray.is_initialized():  # a notebook may have its own connection
            connect(self._options.ray_address, self._options.ray_timeout)
            self._owns_connection = True
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        self._placement = placement = place(nodes, self._options, uses_gpu=uses_gpu)
        # Only their number is known: Ray names the devices when it places the worker.
        gpus = tuple(map(str, range(math.ceil(placement.needs.get("GPU", 0)))))
        threads = os.environ.get("OMP_NUM_THREADS", str(placement.threads))
        return [Slot(i, gpus, {"OMP_NUM_THREADS": threads}) for i in range(placement.workers)]

    def start(self, slot: Slot, on_message: OnMessage, on_exit: OnExit) -> Worker:
        from prm_judge_runner_ray._worker import RayWorker

        worker = RayWorker(self._placement, self._options.ray_timeout, self._any_is_running)
        worker.start(slot, on_message, on_exit)
        self._workers.append(worker)
        return worker

    def close(self) -> None:
        for worker in self._workers:
            worker.stop()
        for worker in self._workers:
            worker.join()
        if self._owns_connection:
            import ray

            ray.shutdown()

    def _any_is_running(self) -> bool:
        return any(worker.is_running for worker in self._workers)
