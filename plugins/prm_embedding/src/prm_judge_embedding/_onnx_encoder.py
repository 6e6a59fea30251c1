"""DINOv2's patch features on the CPU, through ONNX Runtime and without torch."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from prm_judge.frames import Frame
from prm_judge_embedding import _onnx_graph
from prm_judge_embedding._guides import Features

# Its builds report their use to Microsoft, unless this is set before they load.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
import onnxruntime

_LOG_ERRORS_ONLY = 3


class OnnxEncoder:
    """Each frame is a run of its own, on one thread. So its rounding doesn't depend on its batch,
    and no thread spins or waits for one that a busy program has pushed aside."""

    def __init__(self, folder: Path, side: int, *, exact: bool = False) -> None:
        model = _onnx_graph.dinov2(folder, side, exact=exact)
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.log_severity_level = _LOG_ERRORS_ONLY
        self._session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
        self.threads = _threads()

    def encode(self, frames: Sequence[Frame]) -> Features:
        with ThreadPoolExecutor(self.threads) as pool:
            return np.concatenate(list(pool.map(self._encode_one, frames)))

    def _encode_one(self, frame: Frame) -> Features:
        features: Features = self._session.run(None, {_onnx_graph.INPUT: frame[None]})[0]
        return features


def _threads() -> int:
    """OMP_NUM_THREADS is how workers share the cores. It may list a number for each level."""
    asked = os.environ.get("OMP_NUM_THREADS", "").partition(",")[0].strip()
    if asked.isdecimal() and int(asked) > 0:
        return int(asked)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
