"""The client for OpenAI-compatible servers. A plugin that uses it depends on openai."""

import contextlib
import json
import logging
import os
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from email.utils import parsedate_to_datetime
from typing import Any

import attrs
import openai

from prm_judge import CaseError, HopelessError
from prm_judge_chat.hosts import is_this_machine

log = logging.getLogger("prm_judge")
_LONGEST_WAIT_S, _LONGEST_PAUSE_S = 600, 30
_ABOUT_THE_KEY = re.compile(r"api[ _-]?key|authorization header|unauthenticated", re.IGNORECASE)
_TOKEN_COUNTS = ("prompt_tokens", "completion_tokens")


class ServerError(CaseError):
    """This request failed, and another may not."""


@attrs.frozen
class Completion:
    text: str
    is_refusal: bool
    is_cut: bool
    usage: dict[str, int]
    model: str | None


@attrs.define(kw_only=True)
class ChatClient:
    """The `openai` client retries faults, and rate limits are waited out here.

    A request raises `ServerError`, or `HopelessError` if every later one would fail too; nothing
    is sent after that. The key is in no result or error.
    """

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
    _hopeless: str | None = attrs.field(init=False, default=None)
    _cap_field: str = attrs.field(init=False, default="max_tokens")
    _paused_until: float = attrs.field(init=False, default=0.0)
    _pausing: threading.Lock = attrs.field(init=False, factory=threading.Lock)
    _closed: threading.Event = attrs.field(init=False, factory=threading.Event)

    def __attrs_post_init__(self) -> None:
        with _without_openai_variables():
            self._client = openai.OpenAI(
                base_url=self.url,
                api_key=self.key or "none",
                max_retries=self.retries,
                timeout=openai.Timeout(self.timeout, connect=min(self.timeout, 10)),
                http_client=openai.DefaultHttpxClient(
                    follow_redirects=False,
                    trust_env=not is_this_machine(self.url),
                    event_hooks={"response": [_leave_rate_limits_to_us]},
                ),
            )

    def complete(self, *, max_tokens: int | None, **request: Any) -> Completion:
        """Fields that are None are left out."""
        cap = self._cap_field
        given: dict[str, Any] = {
            k: v for k, v in (request | {cap: max_tokens}).items() if v is not None
        }
        try:
            body = self._send(self._client.chat.completions.with_raw_response.create, **given)
        except ServerError as error:
            # Ollama reads only the older name. OpenAI's reasoning models refuse it, and say so.
            if "max_tokens" not in given or "max_completion_tokens" not in str(error):
                raise
            self._cap_field = "max_completion_tokens"
            return self.complete(max_tokens=max_tokens, **request)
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
        """What the server says of each model, by name. Not every server lists them."""
        body = self._send(self._client.models.with_raw_response.list, if_absent='{"data": []}')
        with contextlib.suppress(*_MALFORMED):
            return {model["id"]: model for model in json.loads(body)["data"]}
        raise self._malformed("a list of models", body)

    def close(self) -> None:
        self._closed.set()
        self._client.close()

    def _send(self, method: Callable[..., Any], if_absent: str = "", **request: Any) -> str:
        headers = {} if self.key else {"Authorization": openai.Omit()}
        started = time.monotonic()
        while True:
            if self._closed.wait(max(0, self._paused_until - time.monotonic())):
                raise ServerError("The run has stopped.")
            if self._hopeless:
                raise HopelessError(self._hopeless)
            try:
                body: str = method(**request, extra_headers=headers).text
            except openai.APIStatusError as error:
                self._has_answered = True
                if if_absent and error.status_code == 404:
                    return if_absent
                if error.status_code != 429:
                    raise self._refused(error.response) from None
                self._pause(error.response, time.monotonic() - started)
            except openai.APITimeoutError:
                raise ServerError(
                    f"{self.url} gave no reply in {self.timeout:g} s. Check it, or raise "
                    f"{self.flag}-timeout."
                ) from None
            except openai.APIConnectionError as error:
                failure = ServerError if self._has_answered else self._give_up
                raise failure(
                    f"Can't reach {self.url}: {self._excerpt(str(error.__cause__ or error))} "
                    f"Check the server and {self.flag}-url, then resume the run."
                ) from None
            else:
                self._has_answered = True
                return body

    def _pause(self, response: Any, waited: float) -> None:
        """Holds back every thread's requests, since each would only prolong the limit."""
        asked = _seconds(response.headers.get("retry-after", ""))
        pause = asked if asked > 0 else min(max(1, waited), _LONGEST_PAUSE_S)
        cause = f"The server answered 429: {self._excerpt(response.text)}"
        if "insufficient_quota" in response.text:
            raise self._give_up(f"{cause} Add credit to the account, then resume the run.")
        if asked > _LONGEST_WAIT_S:
            remedy = f"It asks for a wait of {asked:.0f} s. Resume the run after that."
            raise self._give_up(f"{cause} {remedy}")
        if waited > _LONGEST_WAIT_S:
            remedy = f"That has lasted {waited:.0f} s. Resume the run later."
            raise self._give_up(f"{cause} {remedy}")
        with self._pausing:
            if (now := time.monotonic()) >= self._paused_until:
                log.warning("%s limits the rate of requests. Waiting %.0f s.", self.url, pause)
            self._paused_until = max(self._paused_until, now + pause)

    def _refused(self, response: Any) -> ServerError | HopelessError:
        status, cause = response.status_code, self._excerpt(response.text)
        failure: Callable[[str], ServerError | HopelessError] = self._give_up
        if status == 401 or (status in (400, 403) and _ABOUT_THE_KEY.search(response.text)):
            # Without the server's words, which often quote part of the key.
            cause = "it refused the key." if self.key else "it wants a key."
            remedy = self.remedies[401]
        elif status in (402, 403):
            remedy = "Check that the key's account may use this model, and has credit."
        elif 300 <= status < 400:
            cause = "a redirect, which is not followed."
            remedy = f"Give the final URL in {self.flag}-url."
        elif status in (404, 405):
            remedy = f"Check {self.flag}-model, and {self.flag}-url, which usually ends in /v1."
        elif (wait := _seconds(response.headers.get("retry-after", ""))) > _LONGEST_WAIT_S:
            remedy = f"It asks for a wait of {wait:.0f} s. Resume the run after that."
        else:
            failure = ServerError
            remedy = self.remedies[400] if status in (400, 413, 422) else "Resume the run to retry."
        return failure(f"The server answered {status}: {cause} {remedy}")

    def _give_up(self, message: str) -> HopelessError:
        self._hopeless = message
        return HopelessError(message)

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


@contextlib.contextmanager
def _without_openai_variables() -> Iterator[None]:
    """The client would add OpenAI's keys, ids and headers from these, whoever the host is."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name.startswith("OPENAI_")}
    try:
        yield
    finally:
        os.environ.update(hidden)


def _leave_rate_limits_to_us(response: Any) -> None:
    """The `openai` client would wait in silence, and spend its few retries within seconds."""
    if response.status_code == 429:
        response.headers["x-should-retry"] = "false"


def _seconds(retry_after: str) -> float:
    with contextlib.suppress(ValueError):
        return float(retry_after)
    with contextlib.suppress(ValueError):
        return parsedate_to_datetime(retry_after).timestamp() - time.time()
    return 0
