"""Choose GPUs without importing torch."""

import attrs

from prm_judge import PrmJudgeError
from prm_judge_runner_local.devices import inherited_devices, nvidia_smi

_IDLE_BELOW_MIB = 1024


@attrs.frozen
class Gpu:
    index: str
    uuid: str
    is_idle: bool

    def is_named(self, device: str) -> bool:
        """CUDA also takes the start of a UUID."""
        return device == self.index or (device.startswith("GPU-") and self.uuid.startswith(device))


def detect_gpus() -> list[Gpu]:
    return [
        Gpu(index, uuid, used.isdecimal() and int(used) < _IDLE_BELOW_MIB)
        for index, used, uuid in nvidia_smi("index", "memory.used", "uuid")
    ]


def choose_gpus(request: tuple[str, ...], detected: list[Gpu], group_size: int) -> list[str]:
    """Values for `CUDA_VISIBLE_DEVICES`, never outside an inherited one."""
    allowed = inherited_devices()
    if allowed == []:
        return []
    visible = allowed or [gpu.index for gpu in detected]
    if not request:
        return visible[:group_size]
    if request == ("auto",):
        # A MIG slice is not listed, and is this job's own however busy its GPU is.
        busy = [gpu for gpu in detected if not gpu.is_idle]
        chosen = [device for device in visible if not any(gpu.is_named(device) for gpu in busy)]
        return chosen[: len(chosen) - len(chosen) % group_size] or visible[:group_size]
    # Numbers count within the visible devices, as they do for torch.
    if all(device.isdecimal() and int(device) < len(visible) for device in request):
        return [visible[int(device)] for device in request]
    if not visible or all(_is_within(device, allowed, detected) for device in request):
        return list(request)
    where = "CUDA_VISIBLE_DEVICES allows" if allowed else "nvidia-smi shows"
    raise PrmJudgeError(
        f"--gpus {','.join(request)}: {where} only {','.join(visible)}. "
        f"Use numbers from 0 to {len(visible) - 1}, or auto."
    )


def _is_within(device: str, allowed: list[str] | None, detected: list[Gpu]) -> bool:
    named = [gpu for gpu in detected if gpu.is_named(device)]
    if allowed is None:
        return len(named) == 1 or device.startswith("MIG-")
    # An inherited number may count in another order than nvidia-smi's, so only UUIDs are matched.
    uuids = [other for other in allowed if not other.isdecimal()]
    return device in allowed or (len(named) == 1 and any(map(named[0].is_named, uuids)))
