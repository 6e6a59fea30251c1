"""The client for OpenAI-compatible servers. A plugin that uses it depends on openai."""

from __future__ import annotations

import contextlib
import json
import os
import time
from collections.abc import Callable, Mapping
from email.utils import parsedate_to_datetime
from typing import Any
from unittest import mock

import attrs
import openai

from prm_judge._base.errors import CaseError

_LONGEST_WAIT = 120  # seconds; the client gives up on a longer Retry-After
_TOKEN_COUNTS = ("prompt_tokens", "completion_tokens")


class ServerError(CaseError):
    def __init__(self, message: str, status: int | None = None, *, hopeless: bool = False) -> None:
        super().__init__(message)
        self.status = status
        self.hopeless = hopeless
        """Every later request would meet it too."""


@attrs.frozen
class Completion:
    text: str
    is_refusal: bool
    is_cut: bool
    usage: dict[str, int]
    model: str | None


@attrs.define(kw_only=True)
class ChatClient:
    """The `openai` client retries, and honours `Retry-After`. The key is in no result or error."""

    url: str
    key: str = attrs.field(repr=False)
    timeout: float
    retries: int
    flag: str
    """How the judge's flags start, such as `--vlm`."""
    remedies: Mapping[int, str]
    """What to do about a status of 400 and of 401."""
    _client: openai.OpenAI = attrs.field(init=False)
    _has_answered: bool = attrs.field(init=False, default=False)

    def __attrs_post_init__(self) -> None:
        # The client would add OpenAI's keys, ids and headers from these, whoever the host is.
        others = {name: text for name, text in os.environ.items() if not name.startswith("OPENAI_")}
        with mock.patch.dict(os.environ, others, clear=True):
            self._client = openai.OpenAI(
                base_url=self.url,
                api_key=self.key or "none",
                max_retries=self.retries,
                timeout=openai.Timeout(self.timeout, connect=min(self.timeout, 10)),
                http_client=openai.DefaultHttpxClient(follow_redirects=False),
            )

    def complete(self, **request: Any) -> Completion:
        """Fields that are None are left out. Raises `ServerError`."""
        given = {name: value for name, value in request.items() if value is not None}
        body = self._send(self._client.chat.completions.with_raw_response.create, **given)
        with contextlib.suppress(*_MALFORMED):
            completion = json.loads(body)
            choice, usage = completion["choices"][0], completion.get("usage") or {}
            refusal, content = (choice["message"].get(key) for key in ("refusal", "content"))
            return Completion(
                self._storable(str(refusal or content or "")),
                bool(refusal) or choice.get("finish_reason") == "content_filter",
                choice.get("finish_reason") == "length",
                {name: usage[name] for name in _TOKEN_COUNTS if type(usage.get(name)) is int},
                self._storable(str(completion.get("model") or "")) or None,
            )
        raise self._malformed("a chat completion", body)

    def models(self) -> dict[str, Any]:
        """What the server says of each model, by name. Raises `ServerError`."""
        body = self._send(self._client.models.with_raw_response.list)
        with contextlib.suppress(*_MALFORMED):
            return {model["id"]: model for model in json.loads(body)["data"]}
        raise self._malformed("a list of models", body)

    def close(self) -> None:
        self._client.close()

    def _send(self, method: Callable[..., Any], **request: Any) -> str:
        headers = {} if self.key else {"Authorization": openai.Omit()}
        try:
            body: str = method(**request, extra_headers=headers).text
        except openai.APIStatusError as error:
            self._has_answered = True
            raise self._refused(error.response) from None
        except openai.APITimeoutError:
            raise ServerError(
                f"{self.url} gave no reply in {self.timeout:g} s. Check it, or raise "
                f"{self.flag}-timeout."
            ) from None
        except openai.APIConnectionError as error:
            raise ServerError(
                f"Can't reach {self.url}: {self._excerpt(str(error.__cause__ or error))} Check "
                f"the server and {self.flag}-url, then resume the run.",
                hopeless=not self._has_answered,
            ) from None
        self._has_answered = True
        return body

    def _refused(self, response: Any) -> ServerError:
        status, hopeless = response.status_code, True
        cause = self._excerpt(response.text)
        if status == 401:
            # Without the server's words, which often quote part of the key.
            cause, remedy = (
                "it refused the key." if self.key else "it wants a key.",
                self.remedies[401],
            )
        elif 300 <= status < 400:
            cause = "a redirect, which is not followed."
            remedy = f"Give the final URL in {self.flag}-url."
        elif status in (404, 405):
            remedy = f"Check {self.flag}-model, and {self.flag}-url, which usually ends in /v1."
        elif (wait := _seconds(response.headers.get("retry-after", ""))) > _LONGEST_WAIT:
            remedy = f"It asks for a wait of {wait:.0f} s. Resume the run after that."
        else:
            hopeless = False
            remedy = self.remedies[400] if status in (400, 413, 422) else "Resume the run to retry."
        message = f"The server answered {status}: {cause} {remedy}"
        return ServerError(message, status, hopeless=hopeless)

    def _malformed(self, expected: str, body: str) -> ServerError:
        cause = f"The server's answer is not {expected}: {self._excerpt(body)}"
        return ServerError(f"{cause} Check {self.flag}-url.")

    def _storable(self, text: str) -> str:
        # A short key, such as the customary EMPTY or 1, is no secret, and may be part of a score.
        hidden = text.replace(self.key, "[key]") if len(self.key) >= 6 else text
        return hidden.encode(errors="replace").decode()

    def _excerpt(self, text: str) -> str:
        return (" ".join(self._storable(text)[:300].split()).rstrip(".") or "no details") + "."


_MALFORMED = (ValueError, RecursionError, LookupError, TypeError, AttributeError)


def _seconds(retry_after: str) -> float:
    with contextlib.suppress(ValueError):
        return float(retry_after)
    with contextlib.suppress(ValueError):
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return 0
