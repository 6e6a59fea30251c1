"""Score pairs on an OpenAI-compatible server."""

from __future__ import annotations

import base64
import contextlib
import io
import math
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any
from urllib.parse import urlsplit

import attrs
from PIL import Image

from prm_judge import CaseError, PrmJudgeError
from prm_judge.frames import Frame
from prm_judge_chat.client import ChatClient, Completion
from prm_judge_dopamine._episode import ImageKey, Pair
from prm_judge_dopamine._options import DopamineOptions
from prm_judge_dopamine._prompt import IMAGE, TASK
from prm_judge_dopamine._replies import MAX_REPLY_TOKENS, parse_score


@attrs.frozen
class ServedModel:
    name: str
    root: str | None = None
    """Where vLLM loaded it from, which tells apart two checkpoints served under one name."""

    @property
    def identity(self) -> str:
        return self.name if self.root in (None, self.name) else f"{self.name} ({self.root})"


def served_model(options: DopamineOptions) -> ServedModel:
    with contextlib.closing(_client(options)) as client:
        listed = {name: model.get("root") for name, model in client.models().items()}
    name = options.dopamine_model or (next(iter(listed)) if len(listed) == 1 else options.prm_path)
    if name not in listed and not options.dopamine_model:
        raise PrmJudgeError(
            f"The server lists {', '.join(listed) or 'no model'}. Name one with --dopamine-model, "
            "or check --dopamine-url, which usually ends in /v1."
        )
    return ServedModel(name, listed.get(name))


class ServerEngine:
    def __init__(self, options: DopamineOptions, template: str) -> None:
        self._options, self._template = options, template
        self._model = served_model(options).name
        self._client = _client(options)
        self._pool = ThreadPoolExecutor(options.batch_size)
        self.description = {"engine": "server", "served_model": self._model}

    def open(
        self, task: str, images: Iterable[tuple[ImageKey, Frame]], pairs: Sequence[Pair]
    ) -> _ServerSession:
        """Queues every request now, so that the server stays busy between batches and cases."""
        urls = {key: _data_url(frame, self._options.dopamine_max_pixels) for key, frame in images}
        # The server would read `<|im_end|>` in a task as the token; a zero-width space stops that.
        task = task.replace("<|", "<\N{ZERO WIDTH SPACE}|")
        texts = [text.replace(TASK, task) for text in self._template.split(IMAGE)]
        requests = {
            pair: self._pool.submit(self._reply, texts, [urls[key] for key in pair.slots])
            for pair in pairs
        }
        return _ServerSession(requests, sum(map(len, urls.values())))

    def close(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        self._client.close()

    def _reply(self, texts: list[str], urls: list[str]) -> list[Completion]:
        """The last is the one that counts."""
        content: list[dict[str, Any]] = []
        for text, url in zip(texts, [*urls, None], strict=True):
            content += [{"type": "text", "text": text}] if text else []
            content += [{"type": "image_url", "image_url": {"url": url}}] if url else []
        reply = self._ask(content)
        # A server's batches vary, so even a greedy reply may differ the second time.
        return [reply] if parse_score(reply.text) is not None else [reply, self._ask(content)]

    def _ask(self, content: Any) -> Completion:
        messages = [{"role": "user", "content": content}]
        return self._client.complete(
            model=self._model, messages=messages, temperature=0, max_tokens=MAX_REPLY_TOKENS
        )


@attrs.define
class _ServerSession:
    _requests: dict[Pair, Future[list[Completion]]]
    nbytes: int

    def usage(self) -> Mapping[str, int]:
        totals: Counter[str] = Counter()
        for request in self._requests.values():
            for completion in request.result():
                totals.update(completion.usage, requests=1)
        return totals

    def replies(self, pairs: Sequence[Pair]) -> Mapping[Pair, str]:
        try:
            return {pair: self._requests[pair].result()[-1].text for pair in pairs}
        except CaseError:
            for request in self._requests.values():
                request.cancel()
            raise


def _client(options: DopamineOptions) -> ChatClient:
    url = (options.dopamine_url or "").strip().rstrip("/").removesuffix("/chat/completions")
    return ChatClient(
        url=url if urlsplit(url).path else f"{url}/v1",
        key=(options.dopamine_api_key or "").strip(),
        timeout=options.dopamine_timeout,
        retries=options.dopamine_retries,
        flag="--dopamine",
        remedies={
            400: "Check that it allows 8 images in a prompt, and a prompt this long.",
            401: "Give its key in PRMJUDGE_DOPAMINE_API_KEY.",
        },
    )


def _data_url(frame: Frame, max_pixels: int | None) -> str:
    """PNG, so that the server sees the pixels that the local engine would."""
    image = Image.fromarray(frame)
    if max_pixels and (scale := math.sqrt(max_pixels / (image.width * image.height))) < 1:
        width, height = (max(1, int(side * scale)) for side in image.size)
        image = image.resize((width, height), Image.Resampling.BICUBIC)
    image.save(file := io.BytesIO(), "PNG", compress_level=1)
    return "data:image/png;base64," + base64.b64encode(file.getvalue()).decode()
