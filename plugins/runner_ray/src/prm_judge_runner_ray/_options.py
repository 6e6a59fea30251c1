"""The flags of `--executor ray`."""

import re

import attrs

from prm_judge.plugin import option


def host_and_port(address: str) -> tuple[str, int] | None:
    """None for `auto`."""
    if address.strip().lower() == "auto":
        return None
    match = re.fullmatch(r"\[?([^/\s]+?)\]?:(\d{1,5})", address.strip())
    if match is None or int(match[2]) > 65535:
        raise ValueError("must be auto, or the HOST:PORT that `ray start --head` printed")
    return match[1], int(match[2])


def amounts(words: tuple[str, ...]) -> dict[str, float]:
    resources = {}
    for word in words:
        match = re.fullmatch(r"(.+?)\s*=\s*(\d+\.?\d*|\.\d+)", word)
        if match is None:
            raise ValueError("must be NAME=AMOUNT, such as GPU=0.5,CPU=8")
        name = match[1].upper() if match[1].upper() in ("CPU", "GPU") else match[1]
        resources[name] = amount = float(match[2])
        if amount > 1 and not amount.is_integer():
            raise ValueError("Ray takes only whole amounts above 1")
    return resources


@attrs.frozen(kw_only=True)
class RayOptions:
    ray_address: str = option(
        "auto",
        "The Ray cluster's head. auto takes RAY_ADDRESS, or else this machine's cluster.",
        affects_results=False,
        metavar="HOST:PORT",
        validator=host_and_port,
    )
    ray_resources: tuple[str, ...] = option(
        (),
        "What Ray reserves for each worker, such as GPU=0.5,CPU=8. Default: one CPU, and its GPUs.",
        affects_results=False,
        separator=",",
        metavar="NAME=AMOUNT",
        validator=amounts,
    )
    ray_timeout: float = option(
        300.0,
        "Stop if the Ray cluster doesn't answer, or runs none of the workers, for this long. "
        "A worker that is cut off for this long, and at least 30 s, ends itself.",
        affects_results=False,
        metavar="SECONDS",
        minimum=1,
    )
    # The flags below are shared with the local executor.
    workers: int | None = option(
        None, "Worker processes.", affects_results=False, minimum=1, maximum=1024
    )
    tensor_parallel_size: int = option(1, "GPUs for each worker.", affects_results=False, minimum=1)
    gpus: tuple[str, ...] = option((), "Not used on Ray.", affects_results=False, separator=",")
