"""Causal attention for new tokens that follow a cached prefix.

There transformers builds a full mask, which rules out the flash kernel on CUDA and makes the
CPU compute every masked product. No batch here is padded, so none is needed.
"""

from typing import Any

import torch
from torch import Tensor
from torch.nn.attention.bias import causal_lower_right
from torch.nn.functional import scaled_dot_product_attention
from transformers import AttentionInterface

_NAME = "prm_judge_after_prefix"
_QUERIES_AT_ONCE = 256


def use_prefix_attention(model: Any) -> None:
    AttentionInterface.register(_NAME, _attend)
    model.set_attn_implementation({"text_config": _NAME})


def _attend(
    _module: Any, query: Tensor, key: Tensor, value: Tensor, _mask: None, scaling: float, **_: Any
) -> tuple[Tensor, None]:
    new, cached = query.shape[2], key.shape[2] - query.shape[2]
    # Only CUDA's kernels skip the masked part; elsewhere, short blocks leave little to mask.
    size = new if query.is_cuda or not cached else _QUERIES_AT_ONCE
    blocks = []
    for start in range(0, new, size):
        queries = query[:, :, start : start + size]
        count = queries.shape[2]
        seen = cached + start + count
        attended = scaled_dot_product_attention(
            queries,
            key[:, :, :seen],
            value[:, :, :seen],
            causal_lower_right(count, seen) if count > 1 else None,
            scale=scaling,
            enable_gqa=True,
        )
        blocks.append(attended.transpose(1, 2))
    return torch.cat(blocks, dim=1), None
