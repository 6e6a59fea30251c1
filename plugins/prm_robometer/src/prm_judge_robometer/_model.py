"""The network, run a piece of a prompt at a time.

A prompt is an opening, then a block for each frame:

    <|im_start|>user\\n INSTRUCTION Picture 1: <|vision_start|>
    IMAGE <|vision_end|> <|prog_token|> Picture 2: <|vision_start|>
    IMAGE <|vision_end|> <|prog_token|>

A picture's label goes with the piece before it, since it is the same whichever frame follows.
"""

from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np
import torch
from torch import Tensor, nn
from transformers import Qwen2Tokenizer, Qwen3VLModel

from prm_judge import CaseError
from prm_judge.frames import Frame
from prm_judge_robometer._backend import Reading
from prm_judge_robometer._images import TOKEN_SIDE

_PATCH_SIDE = TOKEN_SIDE // 2


@attrs.frozen
class Prefix:
    """The start of a prompt, already computed. Longer prefixes share its tensors."""

    pieces: tuple[tuple[Tensor, ...], ...] = ()
    """For each piece and layer, the keys and values: (2, heads, tokens, size)."""
    tokens: int = 0
    position: int = 0
    pictures: int = 0


class _PrefixCache:
    """Stands in for transformers' cache, and gathers the prefixes for one layer at a time."""

    def __init__(self, prefixes: Sequence[Prefix], *, keep: bool) -> None:
        self._prefixes, self._keep = prefixes, keep
        self.added: list[tuple[Tensor, ...]] = []

    def update(self, keys: Tensor, values: Tensor, layer: int, **_: Any) -> tuple[Tensor, Tensor]:
        added = torch.stack([keys, values], dim=1).unbind()
        if self._keep:
            self.added.append(added)
        parts: list[Tensor] = []
        for prefix, new in zip(self._prefixes, added, strict=True):
            parts += [*(piece[layer] for piece in prefix.pieces), new]
        joined = torch.cat(parts, dim=2).unflatten(2, (len(added), -1)).transpose(1, 2)
        return joined[0], joined[1]


@attrs.define
class _Piece:
    """Tokens that continue a prompt, with their rotary positions on three axes."""

    position: int
    ids: list[int] = attrs.Factory(list)
    positions: list[tuple[int, int, int]] = attrs.Factory(list)

    def add_text(self, ids: Sequence[int]) -> None:
        self.ids += ids
        self.positions += [(p, p, p) for p in range(self.position, self.position + len(ids))]
        self.position += len(ids)

    def add_image(self, pad: int, rows: int, columns: int) -> None:
        p = self.position
        self.ids += [pad] * (rows * columns)
        self.positions += [(p, p + r, p + c) for r in range(rows) for c in range(columns)]
        self.position += max(rows, columns)


@attrs.frozen
class RoboMeter:
    backbone: Qwen3VLModel
    progress_head: nn.Module
    success_head: nn.Module
    tokenizer: Qwen2Tokenizer
    template: str

    @property
    def max_tokens(self) -> int:
        return int(self.backbone.language_model.config.max_position_embeddings)

    def encode(self, frames: Sequence[Frame]) -> Tensor:
        """Each resized frame's embedding and deepstack features: (levels, rows, columns, width)."""
        count, side = len(frames), _PATCH_SIDE
        rows, columns = (length // TOKEN_SIDE for length in frames[0].shape[:2])
        pixels = torch.from_numpy(np.stack(frames)).to(self.backbone.device)
        patches = pixels.view(count, rows, 2, side, columns, 2, side, 3)
        patches = patches.permute(0, 1, 4, 2, 5, 7, 3, 6).reshape(-1, 3, 1, side, side)
        # The encoder takes pairs of video frames, so a still picture is given twice.
        inputs = (patches / 127.5 - 1).expand(-1, 3, 2, side, side).flatten(1)
        grid = torch.tensor([[1, 2 * rows, 2 * columns]] * count, device=pixels.device)
        output = self.backbone.visual(inputs, grid_thw=grid)
        levels = torch.stack([output.pooler_output, *output.deepstack_features])
        return levels.view(len(levels), count, rows, columns, -1).transpose(0, 1)

    def open(self, task: str) -> Prefix:
        piece = _Piece(0)
        text = "user\n" + self.template.replace("{task}", task)
        piece.add_text([self._token("im_start"), *self._label(1, after=text)])
        return self._run([Prefix()], piece, None, keep=True)[0][0]

    def extend(
        self, prefixes: Sequence[Prefix], features: Tensor, *, is_end: bool
    ) -> tuple[list[Prefix], list[list[Reading]]]:
        """Add frames to prefixes of one length. `features` is (prefixes, frames, levels, ...).

        Returns the longer prefixes (none at the prompts' end) and each added frame's reading.
        """
        _, count, _, rows, columns, _ = features.shape
        piece, readouts = _Piece(prefixes[0].position), []
        for added in range(1, count + 1):
            piece.add_image(self._token("image_pad"), rows, columns)
            piece.add_text([self._token("vision_end"), self._token("prog_token")])
            readouts.append(len(piece.ids) - 1)
            if added < count or not is_end:
                piece.add_text(self._label(prefixes[0].pictures + added + 1))
        longer, hidden = self._run(prefixes, piece, features, keep=not is_end)
        return longer, self._read(hidden[:, readouts])

    def _run(
        self, prefixes: Sequence[Prefix], piece: _Piece, features: Tensor | None, *, keep: bool
    ) -> tuple[list[Prefix], Tensor]:
        language_model, device = self.backbone.language_model, self.backbone.device
        past, length = prefixes[0].tokens, len(piece.ids)
        ids = torch.tensor(piece.ids, device=device).expand(len(prefixes), -1)
        positions = torch.tensor(piece.positions, device=device).T[:, None]
        embeddings, is_image = language_model.embed_tokens(ids), ids == self._token("image_pad")
        deepstack, pictures = None, prefixes[0].pictures
        if features is not None:
            embeddings[is_image], *deepstack = features.movedim(2, 0).flatten(1, -2)
            pictures += features.shape[1]
        causal = torch.ones(1, 1, length, past + length, dtype=torch.bool, device=device).tril(past)
        cache = _PrefixCache(prefixes, keep=keep)
        # By position: releases of transformers name the cache differently, and ignore an unknown
        # name.
        hidden: Tensor = language_model(
            None,
            causal,
            positions,
            cache,
            inputs_embeds=embeddings,
            visual_pos_masks=is_image,
            deepstack_visual_embeds=deepstack,
        ).last_hidden_state
        longer = [
            Prefix((*prefix.pieces, layers), past + length, piece.position, pictures)
            for prefix, layers in zip(prefixes, zip(*cache.added, strict=True), strict=keep)
        ]
        return longer, hidden

    def _read(self, hidden: Tensor) -> list[list[Reading]]:
        bins = self.progress_head(hidden).float().softmax(-1)
        progress = bins @ torch.linspace(0, 1, bins.shape[-1], device=bins.device)
        success = self.success_head(hidden).float().sigmoid()[..., 0]
        values = torch.stack([progress, success], dim=-1).clamp(0, 1).cpu()
        if values.isnan().any():
            raise CaseError(
                "The model gave NaN. Check the weights, or use --robometer-dtype float32."
            )
        return [[Reading(*pair) for pair in prompt] for prompt in values.tolist()]

    def _label(self, number: int, after: str = "") -> list[int]:
        # Encoded with the text before it, whose last full stop merges with "Picture".
        text = f"{after}Picture {number}: "
        ids = self.tokenizer.encode(text, add_special_tokens=False, split_special_tokens=True)
        return [*ids, self._token("vision_start")]

    def _token(self, name: str) -> int:
        token: int = self.tokenizer.convert_tokens_to_ids(f"<|{name}|>")  # type: ignore[assignment]
        return token
