"""Send one chat request. The `openai` client retries it, and honours `Retry-After`."""

from __future__ import annotations

import contextlib
import json
import os
import time
from email.utils import parsedate_to_datetime
from typing import Any

import attrs
import openai

from prm_judge_vlm._options import KEY_VARIABLE, VlmOptions
from prm_judge_vlm._prompt import Part
from prm_judge_vlm._replies import Miss, response_format

_LONGEST_WAIT = 120  # seconds; the client gives up on a longer Retry-After
_TOKEN_COUNTS = ("prompt_tokens", "completion_tokens")
_BAD_REQUEST_REMEDY = "Try a lower --vlm-max-images, or --no-vlm-schema."


@attrs.frozen
class Reply:
    text: str = ""
    miss: Miss | None = None
    """Set if the reply as a whole is unusable, or none came."""
    usage: dict[str, int] = attrs.Factory(dict)
    model: str | None = None


class Endpoint:
    """Built only in a worker process, whose environment it changes."""

    def __init__(self, options: VlmOptions, key: str) -> None:
        self._options, self._key = options, key
        # The client would add OpenAI's keys, ids and headers from these, whoever the host is.
        for name in [name for name in os.environ if name.startswith("OPENAI_")]:
            del os.environ[name]
        self._client = openai.OpenAI(
            base_url=options.base_url,
            api_key=key or "none",
            max_retries=options.vlm_retries,
            timeout=openai.Timeout(options.vlm_timeout, connect=min(options.vlm_timeout, 10)),
            http_client=openai.DefaultHttpxClient(follow_redirects=False),
        )
        self._has_answered = False
        self._hopeless: Reply | None = None

    def ask(self, message: list[Part], ids: list[int]) -> Reply:
        if self._hopeless:
            return self._hopeless
        options = self._options
        body: dict[str, Any] = {
            "model": options.vlm_model,
            "messages": [{"role": "user", "content": message}],
            "response_format": response_format(ids) if options.vlm_schema else None,
            "temperature": options.vlm_temperature,
            "max_completion_tokens": options.vlm_max_tokens,
            "extra_headers": None if self._key else {"Authorization": openai.Omit()},
        }
        try:
            response = self._client.chat.completions.with_raw_response.create(
                **{name: value for name, value in body.items() if value is not None}
            )
        except openai.APIStatusError as error:
            self._has_answered = True
            return self._refused(error.response)
        except openai.APIConnectionError as error:
            return self._unanswered(error)
        self._has_answered = True
        return self._read(response.text)

    def close(self) -> None:
        self._client.close()

    def _read(self, body: str) -> Reply:
        try:
            completion = json.loads(body)
            choice, usage = completion["choices"][0], completion.get("usage") or {}
            refusal, content = (choice["message"].get(key) for key in ("refusal", "content"))
            tokens = {name: usage[name] for name in _TOKEN_COUNTS if type(usage.get(name)) is int}
        except (ValueError, RecursionError, LookupError, TypeError, AttributeError):
            cause = f"The server's answer is not a chat completion: {self._excerpt(body)}"
            return self._failure(f"{cause} Check --vlm-url.")
        miss = None
        if refusal or choice.get("finish_reason") == "content_filter":
            miss = Miss("The model refused to answer.")
        elif choice.get("finish_reason") == "length":
            miss = Miss("The reply was cut off. Raise --vlm-max-tokens or lower --vlm-max-images.")
        model = self._storable(str(completion.get("model") or "")) or None
        return Reply(self._storable(str(refusal or content or "")), miss, tokens, model)

    def _refused(self, response: Any) -> Reply:
        status = response.status_code
        answer = f"The server answered {status}"
        if status == 401:
            # Without the server's words, which often quote part of the key.
            remedy = f"Put its key in {KEY_VARIABLE}, or name another variable with --vlm-key-env."
            fault = "refused the key" if self._key else "wants a key"
            return self._failure(f"{answer}: it {fault}. {remedy}", hopeless=True)
        if 300 <= status < 400:
            cause = f"{answer}, a redirect, which is not followed. Give the final URL in --vlm-url."
            return self._failure(cause, hopeless=True)
        answer += f": {self._excerpt(response.text)}"
        if status in (404, 405):
            remedy = "Check --vlm-model, and --vlm-url, which usually ends in /v1."
            return self._failure(f"{answer} {remedy}", hopeless=True)
        if (wait := _seconds(response.headers.get("retry-after", ""))) > _LONGEST_WAIT:
            remedy = f"It asks for a wait of {wait:.0f} s. Resume the run after that."
            return self._failure(f"{answer} {remedy}", hopeless=True)
        remedy = _BAD_REQUEST_REMEDY if status in (400, 413, 422) else "Resume the run to retry."
        return self._failure(f"{answer} {remedy}")

    def _unanswered(self, error: openai.APIConnectionError) -> Reply:
        url = self._options.base_url
        if isinstance(error, openai.APITimeoutError):
            return self._failure(f"{url} did not answer in time. Check it, or raise --vlm-timeout.")
        return self._failure(
            f"Can't reach {url}: {self._excerpt(str(error.__cause__ or error))} Check the server "
            "and --vlm-url, then resume the run.",
            hopeless=not self._has_answered,
        )

    def _failure(self, cause: str, *, hopeless: bool = False) -> Reply:
        """After a `hopeless` one, which every later request would meet too, none is sent."""
        reply = Reply(miss=Miss(cause, retryable=True))
        if hopeless:
            self._hopeless = reply
        return reply

    def _storable(self, text: str) -> str:
        # A short key, such as the customary EMPTY or 1, is no secret, and may be part of a score.
        hidden = text.replace(self._key, "[key]") if len(self._key) >= 8 else text
        return hidden.encode(errors="replace").decode()

    def _excerpt(self, text: str) -> str:
        return (" ".join(self._storable(text)[:300].split()).rstrip(".") or "no details") + "."


def _seconds(retry_after: str) -> float:
    with contextlib.suppress(ValueError):
        return float(retry_after)
    with contextlib.suppress(ValueError):
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return 0
