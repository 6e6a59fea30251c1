"""Greedy replies, equal to `generate`'s, without repeating what a case's pairs share."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs
import torch
from torch import Tensor
from transformers import DynamicCache
from transformers.models.qwen3_vl.modeling_qwen3_vl import BaseModelOutputWithDeepstackFeatures

from prm_judge.frames import Frame
from prm_judge.grouping import grouped
from prm_judge_dopamine._episode import INCREMENTAL, ImageKey, Pair
from prm_judge_dopamine._local.attention import use_prefix_attention
from prm_judge_dopamine._local.pixels import Pixels
from prm_judge_dopamine._local.text import ChatText
from prm_judge_dopamine._replies import MAX_REPLY_TOKENS, is_finished

_REFERENCE_SLOTS, _ANCHORED_SLOTS = 2, 5

_Slots = tuple[ImageKey, ...]
_KeysAndValues = list[tuple[Tensor, Tensor]]


def _continue(
    model: Any, tokens: Tensor, positions: Tensor, cache: DynamicCache, **inputs: Any
) -> Any:
    """Run `tokens` after those in `cache`, which gains them."""
    # By position: releases of transformers name the cache differently, and ignore an unknown name.
    return model(tokens, None, positions, cache, **inputs)


class LocalEngine:
    def __init__(self, model: Any, folder: Path, template: str, max_pixels: int | None) -> None:
        use_prefix_attention(model)
        self.model = model
        self.pixels = Pixels(folder, max_pixels)
        self.text = ChatText(folder, template, model.config.image_token_id)
        ends = model.generation_config.eos_token_id
        self._end_tokens = {self.text.end_token, *(ends if isinstance(ends, list) else [ends])}
        dtype = str(model.dtype).removeprefix("torch.")
        self.description = {"engine": "local", "device": model.device.type, "dtype": dtype}

    def open(
        self, task: str, images: Iterable[tuple[ImageKey, Frame]], pairs: Sequence[Pair]
    ) -> _LocalSession:
        resized = {key: self.pixels.resized(frame) for key, frame in images}
        return _LocalSession(self, self.text.around_images(task), resized, pairs)

    def close(self) -> None:
        del self.model

    def decode(self, logits: Tensor, cache: DynamicCache, position: int) -> list[str]:
        """Finish replies whose opening was fed with the prompt. `logits` has a row for each of
        its tokens and one more, and `position` is the next after it."""
        opening = self.text.opening
        rows: list[list[int]] = logits.argmax(-1).tolist()
        if any(row[:-1] != opening for row in rows):
            # Forcing the tag on a model that meant to write prose would invent a score.
            cache.crop(-len(opening))
            position -= len(opening)
            rows = [row[:1] for row in rows]
        device = self.model.device
        while not all(done := [self._is_done(row) for row in rows]):
            last = torch.tensor([row[-1:] for row in rows], device=device)
            positions = torch.full((3, len(rows), 1), position, device=device)
            output = _continue(self.model, last, positions, cache)
            position += 1
            tokens = output.logits[:, -1].argmax(-1).tolist()
            for row, token, is_done in zip(rows, tokens, done, strict=True):
                row += [] if is_done else [token]
        return [self.text.decode(row) for row in rows]

    def _is_done(self, row: list[int]) -> bool:
        at_end = row[-1] in self._end_tokens or len(row) >= MAX_REPLY_TOKENS
        return at_end or is_finished(self.text.decode(row))


@attrs.frozen
class _Layout:
    """A mode's tokens and their positions, which all its pairs share: only pixels differ."""

    tokens: Tensor
    positions: Tensor
    ends: list[int]
    """Where the text after the nth image ends; first, where the tokens begin."""


class _LocalSession:
    def __init__(
        self,
        engine: LocalEngine,
        texts: list[list[int]],
        images: dict[ImageKey, Frame],
        pairs: Sequence[Pair],
    ) -> None:
        self._engine, self._images = engine, images
        self.nbytes = sum(image.nbytes for image in images.values())
        examples = {pair.mode: pair.slots for pair in pairs}
        self._layouts = {mode: self._layout(texts, slots) for mode, slots in examples.items()}
        self._last_use = {key: pair.frame for pair in pairs for key in pair.slots}
        self._features: dict[ImageKey, tuple[Tensor, ...]] = {}
        self._prefixes: dict[_Slots, _KeysAndValues] = {(): []}

    def usage(self) -> Mapping[str, int]:
        return {}

    def _layout(self, texts: list[list[int]], slots: _Slots) -> _Layout:
        model, pixels = self._engine.model, self._engine.pixels
        image_token = model.config.image_token_id
        ids, ends = list(texts[0]), [0]
        for key, text in zip(slots, texts[1:], strict=True):
            ids += [image_token] * pixels.tokens(self._images[key]) + text
            ends.append(len(ids))
        tokens = torch.tensor([ids + self._engine.text.opening])
        ends[-1] = tokens.shape[1]
        grids = torch.tensor([pixels.grid(self._images[key]) for key in slots])
        # Of the whole prompt: after a cached prefix, the model's own positions are wrong.
        positions, _ = model.model.get_rope_index(tokens, (tokens == image_token).int(), grids)
        return _Layout(tokens, positions, ends)

    @torch.inference_mode()
    def replies(self, pairs: Sequence[Pair]) -> Mapping[Pair, str]:
        self._encode(key for pair in pairs for key in pair.slots)
        by_mode = grouped(pairs, lambda pair: pair.mode)
        replies: dict[Pair, str] = {}
        for batch in by_mode.values():
            replies.update(zip(batch, self._replies_in_one_mode(batch), strict=True))
        # Only now: after running out of memory above, these pairs are asked for again.
        self._features = {
            key: features
            for key, features in self._features.items()
            if self._last_use[key] > pairs[-1].frame
        }
        return replies

    def _encode(self, keys: Iterable[ImageKey]) -> None:
        new = {key: self._images[key] for key in keys if key not in self._features}
        if not new:
            return
        model, pixels = self._engine.model, self._engine.pixels
        output = model.get_image_features(
            torch.cat([pixels.patches(image, model.device) for image in new.values()]),
            torch.tensor([pixels.grid(image) for image in new.values()], device=model.device),
            return_dict=True,
        )
        # Qwen3-VL also adds "deepstack" features to its first layers.
        levels = [output.pooler_output, *output.get("deepstack_features", ())]
        self._features.update(zip(new, zip(*levels, strict=True), strict=True))

    def _replies_in_one_mode(self, batch: list[Pair]) -> list[str]:
        mode, slots = batch[0].mode, batch[0].slots
        layout = self._layouts[mode]
        prefix = slots[:_REFERENCE_SLOTS]
        self._prefill(layout, (), prefix)
        if mode != INCREMENTAL:
            self._prefill(layout, prefix, slots[:_ANCHORED_SLOTS])
            prefix = slots[:_ANCHORED_SLOTS]
        hidden, cache = self._forward(layout, prefix, [pair.slots for pair in batch])
        logits = self._engine.model.lm_head(hidden[:, -len(self._engine.text.opening) - 1 :])
        return self._engine.decode(logits, cache, int(layout.positions.max()) + 1)

    def _prefill(self, layout: _Layout, known: _Slots, slots: _Slots) -> None:
        if slots not in self._prefixes:
            _, cache = self._forward(layout, known, [slots])
            layers: list[Any] = cache.layers  # all of attention, which their type doesn't say
            self._prefixes[slots] = [(layer.keys, layer.values) for layer in layers]

    def _forward(
        self, layout: _Layout, prefix: _Slots, rows: list[_Slots]
    ) -> tuple[Tensor, DynamicCache]:
        """Run each row's images after `prefix`, and their text, on a new cache."""
        model, size = self._engine.model, len(rows)
        cache = DynamicCache(config=model.config)
        for index, (keys, values) in enumerate(self._prefixes[prefix]):
            cache.update(keys.expand(size, -1, -1, -1), values.expand(size, -1, -1, -1), index)
        features = [self._features[key] for slots in rows for key in slots[len(prefix) :]]
        pooled, *deepstack = zip(*features, strict=True)
        images: Any = {"pooler_output": pooled, "deepstack_features": deepstack}
        span = slice(layout.ends[len(prefix)], layout.ends[len(rows[0])])
        output = _continue(
            model.model,
            layout.tokens[:, span].to(model.device).expand(size, -1),
            layout.positions[:, :, span].to(model.device).expand(-1, size, -1),
            cache,
            mm_encoder_outputs={"image": BaseModelOutputWithDeepstackFeatures(**images)},
        )
        return output.last_hidden_state, cache
