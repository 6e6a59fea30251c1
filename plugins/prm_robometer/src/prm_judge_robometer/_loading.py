"""Load either checkpoint layout into one model, refusing whatever would leave a weight random."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch
from torch import Tensor, nn
from transformers import Qwen2Tokenizer, Qwen3VLConfig, Qwen3VLModel
from transformers.utils import logging as transformers_logging

from prm_judge import PrmJudgeError
from prm_judge.prm.checkpoint import unmerged_adapter
from prm_judge_robometer._checkpoint import ModelFiles
from prm_judge_robometer._model import RoboMeter
from prm_judge_runner_local.devices import refuse_unusable_gpu

# Only the last is used, but its id depends on the four before it.
_ADDED_TOKENS = [f"<|{name}_token|>" for name in ("split", "reward", "pref", "sim", "prog")]
_BACKBONE_KEY = re.compile(r"(?:model\.)+((?:visual|language_model)\..+)")
_EMBEDDING = "language_model.embed_tokens.weight"


def load_model(files: ModelFiles) -> RoboMeter:
    transformers_logging.set_verbosity_error()
    transformers_logging.disable_progress_bar()
    refuse_unusable_gpu(torch)
    folder, dtype = files.weights.folder, getattr(torch, files.dtype)
    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    tensors = _read_tensors(folder)
    if any(".lora_" in name for name in tensors):
        raise unmerged_adapter(folder)
    backbone = _backbone(tensors, files.backbone_config, dtype, folder)
    progress, success = (
        _head(tensors, name, backbone.language_model.config.hidden_size, folder).to(device, dtype)
        for name in ("progress_head", "success_head")
    )
    tokenizer = _tokenizer(files.tokenizer.folder, backbone.language_model.vocab_size)
    try:
        backbone.to(device)
    except torch.OutOfMemoryError:
        raise PrmJudgeError("The weights do not fit on the GPU. Free it, or use another.") from None
    return RoboMeter(backbone, progress, success, tokenizer, files.prompt.template)


def _read_tensors(folder: Path) -> dict[str, Tensor]:
    tensors: dict[str, Tensor] = {}
    for file in sorted(folder.glob("model*.safetensors")):
        try:
            tensors |= safetensors.torch.load_file(file)
        except (safetensors.SafetensorError, OSError) as error:
            raise PrmJudgeError(
                f"{file} is not readable: {error}. Download it again; in a git clone, run "
                "`git lfs pull`."
            ) from None
    return tensors


def _backbone(
    tensors: dict[str, Tensor], settings: dict[str, Any], dtype: torch.dtype, folder: Path
) -> Qwen3VLModel:
    weights = {m[1]: tensor for k, tensor in tensors.items() if (m := _BACKBONE_KEY.fullmatch(k))}
    if "model.lm_head.weight" in tensors:  # LeRobot saves the tied embedding under this name only
        weights.setdefault(_EMBEDDING, tensors["model.lm_head.weight"])
    try:
        config = Qwen3VLConfig.from_dict(settings)
        with torch.device("meta"):
            needed = Qwen3VLModel(config).state_dict()
    except Exception as error:  # transformers has a type of its own for each kind of mistake
        raise PrmJudgeError(f"Correct {folder / 'config.json'}: {error}") from None
    _check_weights(needed, weights, "", folder)
    _refuse(weights.keys() - needed.keys(), "has weights that config.json has no place for", folder)
    return Qwen3VLModel.from_pretrained(
        None, config=config, state_dict=weights, dtype=dtype, attn_implementation="sdpa"
    )


def _head(tensors: dict[str, Tensor], name: str, width: int, folder: Path) -> nn.Module:
    prefix = f"{name}."
    weights = {k.removeprefix(prefix): v for k, v in tensors.items() if k.startswith(prefix)}
    outputs = len(weights["4.bias"]) if "4.bias" in weights else 1
    if name == "progress_head" and weights and outputs < 2:
        raise PrmJudgeError(f"{folder} has no progress bins. Only discrete heads are supported.")
    head = nn.Sequential(
        nn.Linear(width, width // 2),
        nn.LayerNorm(width // 2),
        nn.GELU(),
        nn.Identity(),  # dropout, in training
        nn.Linear(width // 2, outputs),
    )
    _check_weights(head.state_dict(), weights, prefix, folder)
    head.load_state_dict(weights)
    return head


def _check_weights(
    needed: dict[str, Tensor], found: dict[str, Tensor], prefix: str, folder: Path
) -> None:
    _refuse([prefix + key for key in needed.keys() - found.keys()], "lacks weights", folder)
    misshapen = [prefix + key for key in needed if needed[key].shape != found[key].shape]
    _refuse(misshapen, "has weights of another shape than config.json gives", folder)


def _refuse(keys: Collection[str], fault: str, folder: Path) -> None:
    if keys:
        raise PrmJudgeError(
            f"{folder} {fault} ({len(keys)}, such as {min(keys)}). Give --prm-path a whole "
            "RoboMeter checkpoint, with every shard."
        )


def _tokenizer(folder: Path, embedding_rows: int) -> Qwen2Tokenizer:
    remedy = "Give --robometer-base-model the model that the checkpoint was trained from."
    try:
        tokenizer: Qwen2Tokenizer = Qwen2Tokenizer.from_pretrained(folder)
    except Exception as error:  # the tokenizers library raises plain exceptions
        raise PrmJudgeError(f"Can't read the tokenizer in {folder}: {error}. {remedy}") from None
    tokenizer.add_tokens(_ADDED_TOKENS, special_tokens=True)
    if len(tokenizer) != embedding_rows:
        raise PrmJudgeError(
            f"The tokenizer in {folder} has {len(tokenizer):,} tokens with RoboMeter's five, but "
            f"the checkpoint embeds {embedding_rows:,}. {remedy}"
        )
    return tokenizer
