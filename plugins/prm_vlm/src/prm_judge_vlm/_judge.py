"""The judge: decode a case, send its requests, and wait for them while the next case starts."""

from __future__ import annotations

import hashlib
import os
from collections.abc import Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any

from prm_judge import PrmJudgeError, frames
from prm_judge.prm.base import BatchedAdapter, CaseInputs, CasePlan, Prepared, WorkerContext
from prm_judge.schema import EvalCase, Notice, ProgressTrace
from prm_judge_vlm._options import KEY_VARIABLE, VlmOptions
from prm_judge_vlm._prompt import Episode, data_url, read_guide
from prm_judge_vlm._replies import Miss, Reading, Score, read_scores
from prm_judge_vlm._sampling import Request, plan_requests, sample_frames
from prm_judge_vlm._scene import describe_states
from prm_judge_vlm._trace import Exchange, build_trace

if TYPE_CHECKING:
    from prm_judge_vlm._endpoint import Endpoint

# Raise it when the wording around the guide, the sampling or the reading of replies changes.
_ALGORITHM = 1
_NO_ENDPOINT = (
    "Give --vlm-url, such as http://127.0.0.1:8000/v1, and --vlm-model. There is no default host."
)
_NO_STATES = Notice(
    "vlm_no_states",
    "Rollouts without states are judged from their images alone. Give them states, or use "
    "--vlm-states none to judge every rollout that way.",
)


class VlmJudge(BatchedAdapter[Future[Exchange], Exchange]):
    uses_gpu = False

    def __init__(self, options: VlmOptions) -> None:
        self._options = options
        self._guide = read_guide(options.vlm_prompt)
        self._has_endpoint = bool(options.vlm_url and options.vlm_model)
        self._endpoint: Endpoint | None = None
        self._senders = ThreadPoolExecutor(options.vlm_concurrency)
        # A short rollout is one request, so concurrency has to reach across cases.
        self.cases_at_once = options.vlm_concurrency + 1

    def fingerprint(self) -> dict[str, Any]:
        options = self._options
        if not self._has_endpoint:
            raise PrmJudgeError(_NO_ENDPOINT)
        return {
            "server": options.vlm_identity or options.base_url,
            "prompt_source": "file" if options.vlm_prompt else "builtin",
            "prompt_sha256": hashlib.sha256(self._guide.encode()).hexdigest(),
            "algorithm": _ALGORITHM,
        }

    def case_inputs(self, case: EvalCase) -> CaseInputs:
        states = self._states_file(case)
        return CaseInputs(clips={"video": case.clip()}, files={"states": states} if states else {})

    def plan_case(self, case: EvalCase) -> CasePlan:
        samples = sample_frames(frames.probe(case.clip()), self._options)
        self._describe(case, samples)
        requests = plan_requests(samples, self._options)
        images = sum(request.images for request in requests)
        unready = [] if self._has_endpoint else [Notice("vlm_no_endpoint", _NO_ENDPOINT)]
        return CasePlan(
            points=len(samples) - 1,
            cost=images,
            counts={"requests": len(requests), "images": images},
            warnings=unready + self._warnings(case),
        )

    def on_worker_start(self, context: WorkerContext) -> None:
        key = _read_key(self._options.vlm_key_env)
        from prm_judge_vlm._endpoint import Endpoint

        self._endpoint = Endpoint(self._options, key)

    def prepare(self, case: EvalCase, output_dir: Path) -> Prepared[Future[Exchange]]:
        options = self._options
        samples = sample_frames(frames.probe(case.clip()), options)
        decoded = zip(samples, frames.iter_frames(case.clip(), samples), strict=True)
        episode = Episode(
            guide=self._guide,
            task=case.task,
            states=self._describe(case, samples),
            images={index: data_url(frame, options.vlm_image_size) for index, frame in decoded},
            is_shuffled=options.vlm_shuffle,
        )
        requests = plan_requests(samples, options)
        sent = [self._senders.submit(self._exchange, episode, request) for request in requests]
        return Prepared(sent, nbytes=sum(map(len, episode.images.values())))

    def score(
        self, prepared: Prepared[Future[Exchange]], batch: Sequence[Future[Exchange]]
    ) -> list[Exchange]:
        return [future.result() for future in batch]

    def assemble(
        self,
        case: EvalCase,
        prepared: Prepared[Future[Exchange]],
        scores: list[Exchange],
        output_dir: Path,
    ) -> ProgressTrace:
        trace = build_trace(case, scores, output_dir)
        trace.metadata["states"] = self._options.vlm_states if case.states else "none"
        trace.warnings += self._warnings(case)
        return trace

    def close(self) -> None:
        self._senders.shutdown(wait=False, cancel_futures=True)
        if self._endpoint:
            self._endpoint.close()

    def _exchange(self, episode: Episode, request: Request) -> Exchange:
        assert self._endpoint is not None
        replies, complaint = [], None
        readings: dict[int, Reading] = {}
        for _ in range(1 + self._options.vlm_reasks):
            reply = self._endpoint.ask(episode.message(request, complaint), request.asked)
            replies.append(reply)
            pending = [i for i in request.asked if not isinstance(readings.get(i), Score)]
            if reply.miss:
                readings |= dict.fromkeys(pending, reply.miss)
            else:
                readings |= read_scores(reply.text, pending)
            miss = next((v for v in readings.values() if isinstance(v, Miss)), None)
            if miss is None or miss.retryable:
                break
            # The cause's first sentence; any other is a remedy, meant for the user.
            complaint = miss.cause.partition(". ")[0]
        return Exchange(request, replies, readings)

    def _states_file(self, case: EvalCase) -> Path | None:
        return None if self._options.vlm_states == "none" else case.states

    def _describe(self, case: EvalCase, samples: list[int]) -> dict[int, str]:
        if not (path := self._states_file(case)):
            return {}
        parts, history = self._options.vlm_states, not self._options.vlm_shuffle
        return describe_states(path, case.clip(), samples, parts, history=history)

    def _warnings(self, case: EvalCase) -> list[Notice]:
        return [_NO_STATES] if not case.states and self._options.vlm_states != "none" else []


def _read_key(variable: str | None) -> str:
    """Only a variable meant for this judge, or named by the user: never a provider's own."""
    key = os.environ.get(variable or KEY_VARIABLE, "").strip()
    if variable and not key:
        raise PrmJudgeError(
            "The variable that --vlm-key-env names is not set. Give a variable's name, not the key."
        )
    if not all("!" <= character <= "~" for character in key):
        raise PrmJudgeError("The API key holds a space or a non-ASCII character. Copy it again.")
    return key
