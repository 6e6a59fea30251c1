"""The local executor: a worker process for each GPU or group of GPUs, or on the CPU."""

import logging
import os
import re

import attrs

from prm_judge import PrmJudgeError
from prm_judge.plugin import Executor, hookimpl, option
from prm_judge.workers import LocalWorker, OnExit, OnMessage, Slot, WorkerPool
from prm_judge_runner_local._gpus import choose_gpus, detect_gpus
from prm_judge_runner_local.devices import usable_cores, visibility

log = logging.getLogger("prm_judge")


def _check_gpus(devices: tuple[str, ...]) -> None:
    named = all(re.fullmatch(r"\d+|(GPU|MIG)-\S+", device) for device in devices)
    if devices != ("auto",) and (not named or len(set(devices)) < len(devices)):
        raise ValueError(
            "must be auto, or distinct GPU numbers such as 0,1,2,3, or GPU or MIG UUIDs"
        )


@attrs.frozen(kw_only=True)
class LocalOptions:
    gpus: tuple[str, ...] = option(
        (),
        "The GPUs to use, such as 0,1,2,3, or auto for the idle ones. Default: the first.",
        affects_results=False,
        separator=",",
        metavar="LIST",
        validator=_check_gpus,
    )
    tensor_parallel_size: int = option(1, "GPUs for each worker.", affects_results=False, minimum=1)
    workers: int | None = option(
        None,
        "Worker processes. Default: one for each GPU, or one on the CPU.",
        affects_results=False,
        minimum=1,
        maximum=1024,
    )


class LocalPool(WorkerPool):
    def __init__(self, options: LocalOptions) -> None:
        self._options = options
        self.in_process = (options.workers or 1) == 1

    def slots(self, *, uses_gpu: bool) -> list[Slot]:
        groups = self._gpu_groups() if uses_gpu else []
        count = self._options.workers or len(groups) or 1
        shared = {}
        cores = usable_cores()
        if "OMP_NUM_THREADS" not in os.environ and (count > 1 or cores != os.cpu_count()):
            # Otherwise each worker's torch takes every core.
            shared["OMP_NUM_THREADS"] = str(max(1, cores // count))
        if not groups:
            return [Slot(index, (), shared) for index in range(count)]
        assigned = [groups[index % len(groups)] for index in range(count)]
        return [Slot(index, gpus, shared | visibility(gpus)) for index, gpus in enumerate(assigned)]

    def start(self, slot: Slot, on_message: OnMessage, on_exit: OnExit) -> LocalWorker:
        return LocalWorker(slot, on_message, on_exit)

    def _gpu_groups(self) -> list[tuple[str, ...]]:
        size, detected = self._options.tensor_parallel_size, detect_gpus()
        devices = choose_gpus(self._options.gpus, detected, size)
        if not detected or not devices:
            log.info("No NVIDIA GPU found, so the judge runs on the CPU (or Apple's GPU on a Mac).")
        if len(devices) % size:
            raise PrmJudgeError(
                f"--tensor-parallel-size {size} needs a multiple of {size} GPUs, but the run has "
                f"{','.join(devices)}. Change --gpus."
            )
        return [tuple(devices[start : start + size]) for start in range(0, len(devices), size)]


@hookimpl
def prmjudge_executors() -> list[Executor]:
    return [Executor("local", LocalPool, options=LocalOptions, help="This machine's GPUs or CPU.")]
