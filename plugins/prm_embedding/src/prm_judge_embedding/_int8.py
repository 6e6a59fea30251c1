"""DINOv2's layers with 8-bit matrix products, for CPUs that have instructions for them."""

from typing import Any

import torch
from torch import Tensor, nn


def suits(config: Any) -> bool:
    """Without the VNNI instructions, torch multiplies integers in a slow loop."""
    is_plain = config.qkv_bias and config.hidden_act == "gelu" and not config.use_swiglu_ffn
    return bool(is_plain and torch.cpu.get_capabilities().get("avx512_vnni"))


class Layer(nn.Module):
    def __init__(self, layer: Any, heads: int) -> None:
        super().__init__()
        attention, mlp = layer.attention, layer.mlp
        self.heads, self.norm1, self.norm2 = heads, layer.norm1, layer.norm2
        self.qkv = _Linear(attention.q_proj, attention.k_proj, attention.v_proj)
        self.mix = _Linear(attention.o_proj, gain=layer.layer_scale1.lambda1)
        self.widen = _Linear(mlp.fc1)
        self.narrow = _Linear(mlp.fc2, gain=layer.layer_scale2.lambda1)

    def forward(self, tokens: Tensor, *_: object, **__: object) -> Tensor:
        qkv = self.qkv(self.norm1(tokens)).unflatten(-1, (3, self.heads, -1)).permute(2, 0, 3, 1, 4)
        attended = nn.functional.scaled_dot_product_attention(qkv[0], qkv[1], qkv[2])
        tokens = self.mix(attended.transpose(1, 2).flatten(2)).add_(tokens)
        return self.narrow(torch.ops.aten.gelu_(self.widen(self.norm2(tokens)))).add_(tokens)


class _Linear:
    """Linear layers side by side. Each token has its own scale: with one for all, DINOv2's few
    very large tokens round the others away, and a frame's features depend on its batch."""

    def __init__(self, *layers: nn.Linear, gain: Tensor | float = 1.0) -> None:
        weight = torch.cat([layer.weight for layer in layers]).detach()
        rounded, scale = _rounded(weight)
        self._weight = rounded.t().contiguous()
        self._scale = (scale[:, 0] * gain).detach()
        self._bias = (torch.cat([layer.bias for layer in layers]) * gain).detach()

    def __call__(self, tokens: Tensor) -> Tensor:
        """Overwrites `tokens`."""
        rounded, scale = _rounded(tokens.flatten(0, 1))
        sums = torch._int_mm(rounded, self._weight)
        # In the integers' own memory, which is still in the CPU's cache.
        result = sums.view(torch.float32).copy_(sums).mul_(scale)
        torch.addcmul(self._bias, result, self._scale, out=result)
        return result.view(*tokens.shape[:2], -1)


def _rounded(rows: Tensor) -> tuple[Tensor, Tensor]:
    largest = torch.maximum(rows.amax(1, keepdim=True), -rows.amin(1, keepdim=True))
    scale = largest.clamp_(min=1e-12).div_(127)
    return rows.mul_(scale.reciprocal()).round_().to(torch.int8), scale
