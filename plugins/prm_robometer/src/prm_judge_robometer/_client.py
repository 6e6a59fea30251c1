"""A client for RoboMeter's HTTP protocol. It imports no torch and downloads nothing."""

import functools
import math
import os
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import httpx
import numpy as np

from prm_judge import CaseError, PrmJudgeError
from prm_judge.frames import Frame
from prm_judge_chat.hosts import is_this_machine
from prm_judge_robometer import _protocol
from prm_judge_robometer._backend import Reading, Scorer
from prm_judge_robometer._options import JudgeOptions
from prm_judge_robometer._sampling import Window
from prm_judge_robometer._spool import Spool

_REQUEST_BYTES, _REQUEST_SAMPLES = 32 * 2**20, 256
_WINDOW_BYTES = 512 * 2**20
_PAUSES_BEFORE_ATTEMPTS_S = (0, 0.5, 2)
_PROBE_TIMEOUT_S, _PROBE_PAUSE_S = 5, 0.25


class Client:
    def __init__(self, url: str, options: JudgeOptions) -> None:
        address = httpx.URL(url.strip())
        self.address = str(address.copy_with(userinfo=b""))
        self.identity: Mapping[str, Any] = {}
        self._options = options
        self._is_in_doubt = False
        self._http = httpx.Client(base_url=address, trust_env=not is_this_machine(self.address))

    def close(self) -> None:
        self._http.close()

    def health_problem(self) -> str | None:
        """Why the server is not ready, if it is not."""
        try:
            status = self._call("GET", "/health", timeout=_PROBE_TIMEOUT_S).get("status")
        except ValueError as error:
            return str(error)
        return None if status == "healthy" else f"its status is {status}"

    def connect(self, while_waiting: Callable[[], object] = lambda: None) -> None:
        """Wait for `/health`, then check which model the server runs."""
        seconds = self._options.robometer_startup_timeout_s
        deadline = time.monotonic() + seconds
        while problem := self.health_problem():
            while_waiting()
            if time.monotonic() >= deadline:
                raise PrmJudgeError(
                    f"The RoboMeter server at {self.address} was not ready after {seconds:g} s: "
                    f"{problem}. Check that it runs, or raise --robometer-startup-timeout-s."
                )
            time.sleep(_PROBE_PAUSE_S)
        try:
            self.identity = self._identify()
        except ValueError as error:
            raise PrmJudgeError(
                f"Can't tell which model the server at {self.address} runs: {error}. "
                "It must answer /model_info."
            ) from None

    def fit(self, frame: Frame) -> Frame:
        return frame

    def scorer(self, task: str, frames: Spool, windows: Sequence[Window]) -> Scorer:
        size = len(windows[0]) * math.prod(frames.shape)
        if size > _WINDOW_BYTES:
            raise CaseError(
                f"{len(windows[0]):,} frames in one prompt take {size >> 20:,} MiB, over the "
                f"upload limit of {_WINDOW_BYTES >> 20} MiB. Use frame steps, or a lower "
                "--robometer-fps."
            )
        per_request = min(_REQUEST_SAMPLES, max(1, _REQUEST_BYTES // size))
        return functools.partial(self._score, task, frames, per_request)

    def _score(
        self, task: str, frames: Spool, per_request: int, windows: Sequence[Window]
    ) -> list[list[Reading]]:
        # Each window is a sample of its own. Asked for frame steps, RoboMeter's server would
        # need the whole episode in one request, and run all its windows as one batch.
        readings = []
        for start in range(0, len(windows), per_request):
            batch = windows[start : start + per_request]
            clips = (np.stack([frames[frame] for frame in window]) for window in batch)
            readings += self._evaluate([_protocol.Sample(task, clip) for clip in clips])
        return readings

    def _evaluate(self, samples: Sequence[_protocol.Sample]) -> list[list[Reading]]:
        fields, files = _protocol.request_parts(samples)
        request = {"data": fields, "files": files, "timeout": self._options.robometer_timeout_s}
        for pause in _PAUSES_BEFORE_ATTEMPTS_S:
            time.sleep(pause)
            try:
                self._check_same_model()
                body = self._call("POST", _protocol.EVALUATE_ROUTE, **request)
                return _protocol.read_reply(body, len(samples), len(samples[0].frames))
            except _Refused as error:
                raise CaseError(
                    f"The server at {self.address} refused the rollout: {error}"
                ) from None
            except ValueError as error:
                cause, self._is_in_doubt = str(error).rstrip("."), True
            # RoboMeter's own server answers any fault, this one included, with a bare 500.
            is_too_large = cause.startswith("HTTP 500") and len(samples) > 1
            if is_too_large or "out of memory" in cause.lower():
                raise MemoryError(cause)  # the core halves the batch
        raise CaseError(
            f"The RoboMeter server at {self.address} failed {len(_PAUSES_BEFORE_ATTEMPTS_S)} "
            f"times: {cause}. Check its log, then resume the run."
        )

    def _check_same_model(self) -> None:
        """A server that failed may have been started again with another model."""
        if self._is_in_doubt and self._identify() != self.identity:
            raise CaseError(f"The server at {self.address} changed its model. Start it as before.")
        self._is_in_doubt = False

    def _identify(self) -> dict[str, Any]:
        info = self._call("GET", "/model_info", timeout=self._options.robometer_timeout_s)
        served, own = info.get("model_path"), info.get(_protocol.OWN_SECTION) or {}
        if not isinstance(served, str):
            raise ValueError("its reply has no model_path")
        wanted = os.path.expanduser(self._options.prm_path)
        if os.path.realpath(wanted) not in map(
            os.path.realpath, (served, own.get("folder", served))
        ):
            raise PrmJudgeError(
                f"The server at {self.address} runs {served}, but --prm-path is {wanted}. "
                "Start the server with that model, or give --prm-path the server's."
            )
        return dict(own.get("identity") or {"server_model": served})

    def _call(self, method: str, route: str, **request: Any) -> dict[str, Any]:
        """The JSON reply. Raises `ValueError` with the cause."""
        try:
            reply = self._http.request(method, route, **request)
        except httpx.TimeoutException:
            raise ValueError(f"no reply within {request['timeout']:g} s") from None
        except httpx.HTTPError as error:
            raise ValueError(f"no connection ({error})") from None
        if not reply.is_success:
            is_final = reply.is_client_error and reply.status_code not in (408, 429)
            detail = " ".join(reply.text[:400].split())
            raise (_Refused if is_final else ValueError)(f"HTTP {reply.status_code}, {detail}")
        try:
            body = reply.json()
        except (ValueError, RecursionError):
            body = None
        if not isinstance(body, dict):
            raise ValueError("its reply is not a JSON object")
        return body


class _Refused(ValueError):
    """The server would refuse the same request again."""
