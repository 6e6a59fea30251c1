"""A RoboMeter checkpoint with small random weights. Its scores mean nothing about robots."""

import json
from pathlib import Path

import torch
import yaml
from safetensors.torch import save_file
from tokenizers.pre_tokenizers import ByteLevel
from torch import nn
from transformers import Qwen2Tokenizer, Qwen3VLConfig, Qwen3VLModel

PROMPT = "The job is '{task}'. Score every picture."
ADDED_TOKENS = [f"<|{name}_token|>" for name in ("split", "reward", "pref", "sim", "prog")]
_BASE_TOKENS = ("im_start", "im_end", "vision_start", "vision_end", "image_pad", "video_pad")
_TEXT = {
    "hidden_size": 48,
    "intermediate_size": 64,
    "num_hidden_layers": 3,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 16,
}
_VISION = {
    "hidden_size": 32,
    "intermediate_size": 32,
    "depth": 3,
    "num_heads": 2,
    "num_position_embeddings": 64,
    "deepstack_visual_indexes": [0, 1],
}


def write_checkpoint(folder, *, layout="released", seed=0, size=(_TEXT, _VISION), dtype="float32"):
    """Write a checkpoint that runs with `--prm-path FOLDER` alone, and return the folder.

    `layout` is `released` or `lerobot`. Both hold the same weights for a seed.
    """
    folder = Path(folder)
    folder.mkdir(parents=True, exist_ok=True)
    base_tokenizer().save_pretrained(folder)
    (folder / "prompt.txt").write_text(PROMPT)
    backbone, progress, success = (
        module.to(getattr(torch, dtype))
        for module in random_network(full_tokenizer(), *size, seed=seed)
    )
    heads = progress.state_dict(prefix="progress_head.") | success.state_dict(
        prefix="success_head."
    )
    config = backbone.config.to_dict()
    settings = {"torch_dtype": dtype, "progress_loss_type": "discrete", "use_multi_image": True}
    if layout == "lerobot":
        tensors = backbone.state_dict(prefix="model.model.") | heads
        embedding = tensors.pop("model.model.language_model.embed_tokens.weight")
        save_file(tensors | {"model.lm_head.weight": embedding}, folder / "model.safetensors")
        config = {"type": "robometer", **settings, "vlm_config": config}
    else:
        shards = {
            "model-00001-of-00002.safetensors": backbone.state_dict(prefix="model."),
            "model-00002-of-00002.safetensors": heads | {"frame_pool_attn.weight": torch.ones(1)},
        }
        for name, tensors in shards.items():
            save_file(tensors, folder / name)
        index = {"weight_map": {key: name for name, tensors in shards.items() for key in tensors}}
        (folder / "model.safetensors.index.json").write_text(json.dumps(index))
        (folder / "config.yaml").write_text(yaml.safe_dump({"model": settings}))
    (folder / "config.json").write_text(json.dumps(config, indent=2))
    return folder


def base_tokenizer():
    """Bytes, and the merges that join a full stop to `Picture`, as the real vocabulary does."""
    word = "Picture"
    merges = [(word[:end], word[end]) for end in range(1, len(word))] + [(".", word)]
    entries = [*sorted(ByteLevel.alphabet()), *map("".join, merges)]
    tokenizer = Qwen2Tokenizer(vocab={entry: n for n, entry in enumerate(entries)}, merges=merges)
    tokenizer.add_tokens([f"<|{name}|>" for name in _BASE_TOKENS], special_tokens=True)
    return tokenizer


def full_tokenizer():
    tokenizer = base_tokenizer()
    tokenizer.add_tokens(ADDED_TOKENS, special_tokens=True)
    return tokenizer


def random_network(tokenizer, text=_TEXT, vision=_VISION, *, seed=0):
    """The backbone and both heads, with weights large enough that a wrong input shows."""
    width, eighth = text["hidden_size"], text["head_dim"] // 8
    rope = {
        "rope_type": "default",
        "rope_theta": 5e6,
        "mrope_section": [2 * eighth, eighth, eighth],
    }
    config = Qwen3VLConfig(
        text_config={**text, "vocab_size": len(tokenizer), "rope_parameters": rope},
        vision_config={**vision, "out_hidden_size": width, "patch_size": 16},
        **{
            f"{name.removesuffix('_pad')}_token_id": tokenizer.convert_tokens_to_ids(f"<|{name}|>")
            for name in ("image_pad", "video_pad", "vision_start", "vision_end")
        },
    )
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(seed)
        modules = Qwen3VLModel(config).eval(), _head(width, 10), _head(width, 1)
        for weight in nn.ModuleList(modules).requires_grad_(False).parameters():
            if weight.ndim > 1:
                weight.normal_(std=1.5 * weight[0].numel() ** -0.5)
    return modules


def _head(width, outputs):
    half = width // 2
    layers = nn.Linear(width, half), nn.LayerNorm(half), nn.GELU(), nn.Dropout()
    return nn.Sequential(*layers, nn.Linear(half, outputs)).eval()
