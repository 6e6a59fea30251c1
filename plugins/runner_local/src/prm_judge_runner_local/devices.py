"""The cores and NVIDIA GPUs that a process may use, and whether torch can use those GPUs."""

import itertools
import json
import os
import subprocess
import sys
import warnings
from typing import Any

import attrs

from prm_judge import PrmJudgeError
from prm_judge.plugin import describe

_OLDEST_DRIVER = {12: 525, 13: 580}  # by CUDA's major version
_ASK_TORCH = (
    "import attrs, json, torch, prm_judge; from prm_judge_runner_local.devices import torch_view; "
    "print(json.dumps(attrs.asdict(torch_view(torch))))"
)
_ON_THE_CPU = 'To run on the CPU anyway, set CUDA_VISIBLE_DEVICES="".'


@attrs.frozen
class TorchView:
    """What torch makes of the visible GPUs."""

    version: str
    cuda: str | None
    """The CUDA version that it was built for."""
    free_bytes: list[int]
    """For each GPU that computes."""
    fault: str | None


def usable_cores() -> int:
    """Slurm and `taskset` grant some of the machine's. macOS has no such mask."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def nvidia_smi(*fields: str) -> list[list[str]]:
    """A row for each GPU that answers."""
    rows = [[cell.strip() for cell in line.split(",")] for line in _query(fields).splitlines()]
    return [row for row in rows if len(row) == len(fields)]


def _query(fields: tuple[str, ...]) -> str:
    query = ["nvidia-smi", f"--query-gpu={','.join(fields)}", "--format=csv,noheader,nounits"]
    try:
        # Its exit status is ignored, since one lost GPU fails it while it lists the others.
        return subprocess.run(query, capture_output=True, text=True, timeout=60).stdout
    except (OSError, subprocess.SubprocessError):
        return ""


def inherited_devices() -> list[str] | None:
    """`CUDA_VISIBLE_DEVICES` as CUDA reads it, up to the first entry that names no device."""
    value = os.environ.get("CUDA_VISIBLE_DEVICES")
    if value is None:
        return None
    devices = (device.strip() for device in value.split(","))
    return list(itertools.takewhile(lambda d: d not in ("", "-1", "NoDevFiles"), devices))


def torch_view(torch: Any) -> TorchView:
    """Computes on each GPU, since torch lists even those that it has no kernels for."""
    free, fault = [], None
    with warnings.catch_warnings(action="ignore"):
        try:
            torch.cuda.init()
            for index in range(torch.cuda.device_count()):
                torch.ones(1, device=f"cuda:{index}").add(1).item()
                free.append(torch.cuda.mem_get_info(index)[0])
        except (RuntimeError, AssertionError) as error:
            fault = describe(error).splitlines()[0]
    return TorchView(str(torch.__version__), torch.version.cuda, free, fault)


def ask_torch(devices: tuple[str, ...] = ()) -> TorchView | None:
    """In a process of its own, so that this one holds no GPU memory. None without torch."""
    environment = dict(os.environ)
    if devices:
        environment |= visibility(devices)
    command = [sys.executable, "-P", "-c", _ASK_TORCH]
    done = subprocess.run(command, capture_output=True, text=True, env=environment)
    if done.returncode == 0:
        return TorchView(**json.loads(done.stdout.splitlines()[-1]))
    cause = done.stderr.strip().rpartition("\n")[2] or f"exit status {done.returncode}"
    return None if "No module named 'torch'" in cause else TorchView("", None, [], cause)


def visibility(devices: tuple[str, ...]) -> dict[str, str]:
    """The variables that show a new process just these devices."""
    # Unless inherited, numbers are those that nvidia-smi shows.
    order = {} if "CUDA_VISIBLE_DEVICES" in os.environ else {"CUDA_DEVICE_ORDER": "PCI_BUS_ID"}
    return {**order, "CUDA_VISIBLE_DEVICES": ",".join(devices)}


def present_gpu() -> tuple[str, str] | None:
    """The name and driver version of this machine's GPUs, unless they are hidden."""
    if inherited_devices() == []:
        return None
    if rows := nvidia_smi("name", "driver_version"):
        return rows[0][0], rows[0][1]
    if "version mismatch" in _query(("name",)):
        raise PrmJudgeError(
            "The NVIDIA driver in use is not the one installed, so no program can use the GPU. "
            f"Restart the machine. {_ON_THE_CPU}"
        )
    return None


def refuse_unusable_gpu(torch: Any = None) -> None:
    """A model of billions of weights that quietly took the CPU would seem to hang."""
    if gpu := present_gpu():
        view = torch_view(torch) if torch else ask_torch()
        # One faulty GPU among working ones is its own worker's affair.
        if view and not view.free_bytes:
            raise PrmJudgeError(why_unusable(*gpu, view))


def why_unusable(name: str, driver: str, view: TorchView) -> str:
    needed = _OLDEST_DRIVER.get(int((view.cuda or "0").partition(".")[0]), 0)
    installed = driver.partition(".")[0]
    if view.version and view.cuda is None:
        cause = f"torch {view.version} is a build without CUDA. Install its CUDA build."
    elif installed.isdecimal() and int(installed) < needed:
        cause = (
            f"torch {view.version} is built for CUDA {view.cuda}, which needs driver {needed} or "
            f"later, and this machine has {driver}. Update the driver, or install that torch's "
            "build for an older CUDA from pytorch.org."
        )
    else:
        cause = (
            f"{(view.fault or 'torch finds no device').rstrip('.')}. Check it with nvidia-smi, "
            "and that this build of torch supports it, or choose another with --gpus."
        )
    return f"The GPU ({name}) can't be used: {cause} {_ON_THE_CPU}"
