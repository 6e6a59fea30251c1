"""DINOv2's patch features in float32. This imports torch, so import it only to encode."""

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


class TorchEncoder:
    """`depth` is the share of the layers to use."""

    def __init__(self, folder: Path, *, depth: float, flag: str) -> None:
        logging.disable_progress_bar()
        logging.set_verbosity_error()  # it would list the layers that are left out
        try:
            model = _first_layers(folder, depth)
        except Exception as error:  # transformers, safetensors and torch each raise their own
            cause = str(error).partition("\n")[0].rstrip(".")
            raise PrmJudgeError(
                f"Can't load {folder} as DINOv2: {cause}. Give {flag} a whole DINOv2 "
                "checkpoint, such as facebook/dinov2-base."
            ) from None
        self.device = torch.accelerator.current_accelerator(check_available=True) or "cpu"
        self._model = torch.nn.Module.to(model, self.device)

    @torch.inference_mode()
    def encode(self, frames: Sequence[Frame]) -> Features:
        pixels = (torch.from_numpy(np.stack(frames)) / 255 - _IMAGENET_MEAN) / _IMAGENET_STD
        tokens = self._model(pixels.permute(0, 3, 1, 2).to(self.device)).last_hidden_state
        return torch.nn.functional.normalize(tokens[:, 1:], dim=-1).cpu().numpy()


def _first_layers(folder: Path, depth: float) -> Dinov2Model:
    config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
    if config.model_type != "dinov2":
        raise ValueError(f"its model_type is {config.model_type}")
    loaded = Dinov2Model.from_pretrained(
        folder,
        num_hidden_layers=max(1, int(config.num_hidden_layers * depth)),
        dtype=torch.float32,
        use_safetensors=True,
        output_loading_info=True,
    )
    model, report = cast(tuple[Dinov2Model, dict[str, set[str]]], loaded)
    if report["missing_keys"]:
        raise ValueError(f"it lacks the weights {min(report['missing_keys'])}")
    return model
