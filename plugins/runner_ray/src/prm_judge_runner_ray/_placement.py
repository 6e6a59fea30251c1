"""How many workers a cluster gets, and what Ray reserves for each."""

import logging
from collections.abc import Mapping, Sequence

import attrs

from prm_judge import PrmJudgeError
from prm_judge_runner_ray._options import RayOptions, amounts

log = logging.getLogger("prm_judge")
Resources = Mapping[str, float]


@attrs.frozen
class Placement:
    workers: int
    needs: Resources
    threads: int

    @property
    def needs_in_words(self) -> str:
        return _in_words(self.needs)


def place(nodes: Sequence[Resources], options: RayOptions, *, uses_gpu: bool) -> Placement:
    asked = amounts(options.ray_resources)
    needs = {"CPU": 1.0}
    if uses_gpu and (options.tensor_parallel_size > 1 or any("GPU" in node for node in nodes)):
        needs["GPU"] = options.tensor_parallel_size
    elif uses_gpu and "GPU" not in asked:
        log.info("The Ray cluster has no GPU, so the judge runs on its CPUs.")
    needs = {name: amount for name, amount in (needs | asked).items() if amount}
    rooms = [_room(node, needs) for node in nodes]
    usable = [node for node, room in zip(nodes, rooms, strict=True) if room]
    workers = options.workers or (sum(rooms) if "GPU" in needs else len(usable))
    if not workers:
        raise PrmJudgeError(
            f"No node of the Ray cluster has {_in_words(needs)} for a worker. Add one, or change "
            "--tensor-parallel-size or --ray-resources. If the cluster scales up on demand, give "
            "--workers."
        )
    log.info("Ray workers: %d, each with %s. Nodes: %d.", workers, _in_words(needs), len(usable))
    if workers > sum(rooms):
        log.warning("The cluster has room for %d; the other workers wait for more.", sum(rooms))
    cores = [node.get("CPU", 1) for node in usable] or [1]
    threads = asked.get("CPU") or min(min(cores), sum(cores) / workers)
    return Placement(workers, needs, max(1, int(threads)))


def _room(node: Resources, needs: Resources) -> int:
    # Ray hands out a share of a GPU from one device, never from two.
    fits = [
        int(node.get(name, 0)) * int(1 / amount)
        if name == "GPU" and amount < 1
        else int(node.get(name, 0) / amount)
        for name, amount in needs.items()
    ]
    return min(fits, default=1)


def _in_words(needs: Resources) -> str:
    return ", ".join(f"{name}={amount:g}" for name, amount in needs.items()) or "no reservation"
