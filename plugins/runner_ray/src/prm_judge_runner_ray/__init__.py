"""Workers on a Ray cluster."""

from prm_judge.plugin import Executor, hookimpl
from prm_judge.workers import WorkerPool
from prm_judge_runner_ray._options import RayOptions


def _make_pool(options: RayOptions) -> WorkerPool:
    from prm_judge_runner_ray._pool import RayPool

    return RayPool(options)


@hookimpl
def prmjudge_executors() -> list[Executor]:
    summary = "A running Ray cluster whose machines share a file system."
    return [Executor("ray", _make_pool, options=RayOptions, help=summary)]
