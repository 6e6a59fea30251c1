"""The checkpoint's image processor in two halves, so that frames wait as bytes.

Its finished patches are eight times as large, so they are made on the device when needed.
"""

from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from transformers.models.qwen2_vl.image_processing_pil_qwen2_vl import (
    Qwen2VLImageProcessorPil,
    smart_resize,
)

from prm_judge import CaseError
from prm_judge.frames import Frame


class Pixels:
    def __init__(self, folder: Path, max_pixels: int | None) -> None:
        self._settings = settings = Qwen2VLImageProcessorPil.from_pretrained(folder)
        self._patch: int = settings.patch_size
        self._merge: int = settings.merge_size
        size = dict(settings.size)
        self._most = min(size["longest_edge"], max_pixels or size["longest_edge"])
        self._least = min(size["shortest_edge"], self._most)

    def resized(self, frame: Frame) -> Frame:
        side = self._patch * self._merge
        height, width = frame.shape[:2]
        try:
            height, width = smart_resize(height, width, side, self._least, self._most)
            if height * width > self._most and self._least == self._most:
                # Growing to the least size rounds up, which must not undo a lower cap.
                height, width = smart_resize(height, width, side, 0, self._most)
        except ValueError as error:
            raise CaseError(f"The model can't take an image: {error}. Crop it.") from None
        if (height, width) == frame.shape[:2]:
            return frame
        return np.array(Image.fromarray(frame).resize((width, height), self._settings.resample))

    def grid(self, resized: Frame) -> tuple[int, int, int]:
        return 1, resized.shape[0] // self._patch, resized.shape[1] // self._patch

    def tokens(self, resized: Frame) -> int:
        _, rows, columns = self.grid(resized)
        return rows * columns // self._merge**2

    def patches(self, resized: Frame, device: torch.device) -> Tensor:
        settings, patch, merge = self._settings, self._patch, self._merge
        mean, std = torch.tensor([settings.image_mean, settings.image_std], device=device)
        image = (torch.from_numpy(resized).to(device) * settings.rescale_factor - mean) / std
        _, rows, columns = self.grid(resized)
        blocks = image.reshape(rows // merge, merge, patch, columns // merge, merge, patch, 3)
        still: Tensor = blocks.permute(0, 3, 1, 4, 6, 2, 5).reshape(
            rows * columns, 3, 1, patch * patch
        )
        return still.expand(-1, -1, settings.temporal_patch_size, -1).flatten(1)
