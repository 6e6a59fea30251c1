"""Which runtime encodes the fitted judge's frames."""

import contextlib
import importlib.metadata
import os
import platform
import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

from prm_judge.frames import Frame
from prm_judge_embedding._guides import Features


class Encoder(Protocol):
    def encode(self, frames: Sequence[Frame]) -> Features: ...


def fastest_encoder(folder: Path, side: int, *, flag: str) -> Encoder:
    """torch takes a GPU, and a checkpoint that the ONNX graph doesn't describe. It also says what
    is wrong with a damaged one."""
    if not _has_gpu():
        from prm_judge_embedding._onnx_encoder import OnnxEncoder
        from prm_judge_embedding._onnx_graph import UnusualCheckpoint

        with contextlib.suppress(UnusualCheckpoint):
            return OnnxEncoder(folder, side)
    from prm_judge_embedding._torch_encoder import TorchEncoder

    return TorchEncoder(folder, depth=1, flag=flag)


def _has_gpu() -> bool:
    if not _may_have_gpu():
        return False
    import torch

    return torch.accelerator.current_accelerator(check_available=True) is not None


def _may_have_gpu() -> bool:
    """Importing torch to ask takes as long as a first verdict."""
    build = importlib.metadata.version("torch").partition("+")[2]
    if platform.system() == "Darwin":
        return platform.machine() == "arm64"
    if build == "cpu" or os.environ.get("CUDA_VISIBLE_DEVICES") == "":
        return False
    has_driver = bool(shutil.which("nvidia-smi")) or os.path.exists("/dev/nvidiactl")
    return has_driver or build.startswith(("rocm", "xpu"))
