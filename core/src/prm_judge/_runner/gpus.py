"""Choose GPUs without importing torch."""

from __future__ import annotations

import os
import subprocess

import attrs

from prm_judge._base.errors import PrmJudgeError

_IDLE_BELOW_MIB = 1024


@attrs.frozen
class Gpu:
    index: str
    uuid: str
    is_idle: bool


def detect_gpus() -> list[Gpu]:
    query = ["nvidia-smi", "--query-gpu=index,memory.used,uuid", "--format=csv,noheader,nounits"]
    try:
        listing = subprocess.run(query, capture_output=True, text=True, timeout=60, check=True)
    except (OSError, subprocess.SubprocessError):
        return []
    rows = [[cell.strip() for cell in line.split(",")] for line in listing.stdout.splitlines()]
    return [
        Gpu(row[0], row[-1], row[1].isdecimal() and int(row[1]) < _IDLE_BELOW_MIB)
        for row in rows
        if len(row) > 1
    ]


def choose_gpus(request: tuple[str, ...], detected: list[Gpu], group_size: int) -> list[str]:
    """Values for `CUDA_VISIBLE_DEVICES`, never outside an inherited one."""
    allowed = _inherited()
    if allowed == []:
        return []
    visible = allowed or [gpu.index for gpu in detected]
    if not request:
        return visible[:group_size]
    if request == ("auto",):
        idle = {name for gpu in detected if gpu.is_idle for name in (gpu.index, gpu.uuid)}
        chosen = [device for device in visible if device in idle]
        return chosen[: len(chosen) - len(chosen) % group_size] or visible[:group_size]
    # Numbers count within the visible devices, as they do for torch.
    if all(device.isdecimal() and int(device) < len(visible) for device in request):
        return [visible[int(device)] for device in request]
    if not visible or set(request) <= {*visible, *(() if allowed else (g.uuid for g in detected))}:
        return list(request)
    where = "CUDA_VISIBLE_DEVICES allows" if allowed else "nvidia-smi shows"
    raise PrmJudgeError(
        f"--gpus {','.join(request)}: {where} only {','.join(visible)}. "
        f"Use numbers from 0 to {len(visible) - 1}, or auto."
    )


def _inherited() -> list[str] | None:
    value = os.environ.get("CUDA_VISIBLE_DEVICES")
    if value is None:
        return None
    devices = [device.strip() for device in value.split(",")]
    return [device for device in devices if device not in ("", "-1", "NoDevFiles")]
