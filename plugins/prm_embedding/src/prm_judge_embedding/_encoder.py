"""DINOv2's patch features. Only a worker imports this module."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import cast

import numpy as np
import torch
from transformers import AutoConfig, Dinov2Model
from transformers.utils import logging

from prm_judge import PrmJudgeError
from prm_judge.frames import Frame
from prm_judge_embedding._guides import Features

_IMAGENET_MEAN = torch.tensor([0.485, 0.456, 0.406])
_IMAGENET_STD = torch.tensor([0.229, 0.224, 0.225])


class Encoder:
    def __init__(self, folder: Path) -> None:
        logging.disable_progress_bar()
        logging.set_verbosity_error()  # it would list the layers that are left out
        try:
            self._model = _first_half_of_model(folder)
        except Exception as error:  # transformers, safetensors and torch each raise their own
            cause = str(error).partition("\n")[0].rstrip(".")
            raise PrmJudgeError(
                f"Can't load {folder} as DINOv2: {cause}. Give --prm-path a whole DINOv2 "
                "checkpoint, such as facebook/dinov2-base."
            ) from None

    @torch.inference_mode()
    def encode(self, frames: Sequence[Frame]) -> Features:
        pixels = (torch.from_numpy(np.stack(frames)) / 255 - _IMAGENET_MEAN) / _IMAGENET_STD
        patches = self._model(pixels.permute(0, 3, 1, 2)).last_hidden_state[:, 1:]
        return torch.nn.functional.normalize(patches, dim=-1).numpy()


def _first_half_of_model(folder: Path) -> Dinov2Model:
    """The middle layer places frames as well as the last, at half the cost."""
    config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
    if config.model_type != "dinov2":
        raise ValueError(f"its model_type is {config.model_type}")
    loaded = Dinov2Model.from_pretrained(
        folder,
        num_hidden_layers=max(1, config.num_hidden_layers // 2),
        dtype=torch.float32,
        use_safetensors=True,
        output_loading_info=True,
    )
    model, report = cast(tuple[Dinov2Model, dict[str, set[str]]], loaded)
    if report["missing_keys"]:
        raise ValueError(f"it lacks the weights {min(report['missing_keys'])}")
    return model
