"""An adapter in the style of 1.5: relative imports, constructor arguments and no super call."""

import dataclasses
import os
from pathlib import Path

import cv2

from ..schema import EvalCase, ProgressTrace
from .base import BasePRMAdapter


class BrightnessAdapter(BasePRMAdapter):
    def __init__(self, model_path: str, frame_interval: int, gain: float = 100.0) -> None:
        Path(model_path, f"loaded-{os.getpid()}").touch()
        self.interval, self.gain = frame_interval, gain

    def set_run_root(self, path):
        self.run_root = path

    def predict(self, case: EvalCase, output_dir):
        output_dir.mkdir(parents=True, exist_ok=True)
        capture, levels = cv2.VideoCapture(str(case.videos["video"])), []
        while (read := capture.read())[0]:
            levels.append(read[1].mean() / 255 * self.gain)
        trace = ProgressTrace(case_id=case.case_id, progress=levels[:: self.interval])
        metadata = {"run_root": self.run_root, "case": case.as_dict(), "frames": len(levels)}
        return dataclasses.replace(trace, metadata=metadata)
