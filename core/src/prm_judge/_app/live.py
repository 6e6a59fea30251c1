"""Runs that stop once the answer is known: `watch`, and `run --until-decided`.

The statistics plugin applies the stopping rule to the run's cases in their stored order, and gives
its state under `sequential`. All that happens here is to add cases until that says to stop.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import itertools
import logging
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, Protocol

import attrs

from prm_judge import reviews
from prm_judge._analysis.pipeline import analyse
from prm_judge._app.arrivals import Arrivals
from prm_judge._app.context import Context
from prm_judge._app.session import Session
from prm_judge._base.errors import PrmJudgeError
from prm_judge._cases import sources
from prm_judge._kit.digests import file_version
from prm_judge._kit.words import listed
from prm_judge._runner.judging import Judging
from prm_judge._runner.options import RunOptions
from prm_judge._store import outputs
from prm_judge._store.stored_run import StoredRun
from prm_judge.plugin import LoadedCases
from prm_judge.results import CaseResult, Run
from prm_judge.schema import EvalCase, Notice

log = logging.getLogger("prm_judge")
_POLL_S = 0.2
# An analysis of the whole run follows each batch, so batches grow with the run.
_BATCH_SHARE = 0.05


class Operator(Protocol):
    """Whoever runs the robot."""

    can_answer: bool

    def tell(self, run: Run, new: Sequence[CaseResult]) -> None: ...

    def ask(self, case: EvalCase | None, seconds: float) -> reviews.Label | bool:
        """Wait that long for the case's label. True means to skip it."""


def session_for(context: Context) -> Session:
    if context.settings.build(RunOptions).until_decided:
        return UntilDecided(context, None)
    return Session(context)


class _Live(Session):
    def __init__(self, context: Context, max_trials: int | None) -> None:
        super().__init__(context)
        if not any(family.name == "stats" for family in self._plan.families):
            raise PrmJudgeError("Stopping early takes the plugin metrics_stats.")
        if self._case_options.num_shards:
            raise PrmJudgeError("Stopping early takes all the trials, so leave out the shards.")
        self._max_trials = max_trials

    def _begin(self, stored: StoredRun, cases: list[EvalCase], **plan: Any) -> None:
        stored.cases = cases
        stored.params["sequential"] = {"max_trials": self._max_trials, **plan}

    def _add(self, stored: StoredRun, judging: Judging, cases: list[EvalCase]) -> None:
        """A case that was there before keeps its place."""
        stored.cases = list({case.key: case for case in (*stored.cases, *cases)}.values())
        if len(benchmarks := list({case.benchmark for case in stored.cases})) > 1:
            raise PrmJudgeError(
                f"Stopping early takes one benchmark, not {listed(sorted(benchmarks))}. "
                "Choose one with --benchmark."
            )
        outputs.write_plan(stored)
        with _quietly():
            judging.add(cases, stored.folders_for(stored.cases))

    def _look(self, stored: StoredRun, cases: list[EvalCase]) -> Run:
        run = analyse(attrs.evolve(stored, cases=cases), self._plan)[1]
        if "sequential" not in run.summary:
            raise PrmJudgeError(" ".join(warning.message for warning in run.warnings))
        return run


class UntilDecided(_Live):
    def _go_on_from(self, earlier: StoredRun | None, stored: StoredRun) -> None:
        models = list(dict.fromkeys(case.model for case in self._cases))
        self._begin(stored, [], order="random", policies=models, available=len(self._cases))

    def _judge_cases(self, stored: StoredRun, judging: Judging) -> None:
        plan = stored.params["sequential"]
        survivors, rounds, done = plan["policies"], _shuffled_rounds(self._cases), 0
        while batch := rounds[done : done + 1 + int(_BATCH_SHARE * done)]:
            done += len(batch)
            self._add(stored, judging, [c for one in batch for c in one if c.model in survivors])
            for _ in judging.collect():
                pass
            state = self._look(stored, stored.cases).summary["sequential"]
            log.info("Judged %d of %d rollouts.", len(stored.cases), plan["available"])
            if state["state"] != "continue":
                return
            survivors = state["survivors"]
        plan["is_exhausted"] = True


class Watch(_Live):
    def __init__(self, context: Context, max_trials: int | None, operator: Operator) -> None:
        super().__init__(context, max_trials)
        if self._options.dry_run:
            raise PrmJudgeError("To check the rollouts that exist, use `prmjudge run --dry-run`.")
        self._operator = operator
        self._skipped: set[str] = set()
        self._faults: list[Notice] = []
        self._oddities: dict[str, list[Notice]] = {}

    def _load(self) -> None:
        self._loaded, self._all_shards, self._cases = LoadedCases([]), [], []

    def _go_on_from(self, earlier: StoredRun | None, stored: StoredRun) -> None:
        named = [sources.split_source(source)[0] for source in self._case_options.manifest]
        before = earlier.params.get("sequential", {}) if earlier else {}
        self._max_trials = self._max_trials or before.get("max_trials")
        cases = [c for c in earlier.cases if before or c.key in earlier.records] if earlier else []
        self._begin(stored, cases, order="arrival", policies=[name for name in named if name])

    def _judge_cases(self, stored: StoredRun, judging: Judging) -> None:
        manifests = self._case_options.manifest
        arrivals = Arrivals([functools.partial(self._scan, source) for source in manifests])
        judging.warm_up()
        log.info(
            "Watching %s. Follow it with `prmjudge serve --run-root %s`.",
            listed(manifests),
            stored.root,
        )
        told, seen, asked = {case.key for case in stored.cases}, None, None
        while True:
            started = time.monotonic()
            if cases := arrivals.ready():
                self._take(stored, judging, cases)
            # A large source takes long to scan, and must not keep the disk busy.
            pause = max(_POLL_S, time.monotonic() - started) * (not cases)
            records = list(judging.collect(_POLL_S))
            version = (file_version(stored.root / reviews.LABELS), len(self._skipped))
            if stored.records and (cases or records or version != seen):
                run, asked = self._review(stored, judging)
                if run is not None:
                    self._operator.tell(run, [r for r in run.results if r.key not in told])
                    told.update(result.key for result in run.results)
                    if run.summary["sequential"]["state"] != "continue":
                        return
                seen = version
            answer = self._operator.ask(asked, pause * (not judging.pending))
            if asked and isinstance(answer, reviews.Label):
                reviews.add_label(stored.root, asked, answer)
            elif asked and answer:
                self._skipped.add(asked.key)

    def _take(self, stored: StoredRun, judging: Judging, cases: list[EvalCase]) -> None:
        """A faulty recording is named at once, while the trial can still be run again."""
        self._loaded.warnings.clear()
        try:
            cases = self._screened(cases)
        except PrmJudgeError as error:
            log.warning("%s", error)
            return
        for warning in self._loaded.warnings:
            if warning.message not in {known.message for known in self._faults}:
                log.warning("%s", warning.message)
                self._faults.append(warning)
        # What is odd about a source may pass as it grows, so only its latest scan counts.
        warnings = itertools.chain(*self._oddities.values(), self._faults)
        stored.params["source_warnings"] = [attrs.asdict(warning) for warning in warnings]
        self._add(stored, judging, cases)

    def _review(self, stored: StoredRun, judging: Judging) -> tuple[Run | None, EvalCase | None]:
        """The run as far as it can be decided on, and the case whose outcome to ask for.

        Only an unbroken stretch counts, so that no decision depends on which worker was faster, or
        is taken by the judge just before the operator gives a label.
        """
        waiting = judging.pending
        cases = list(
            itertools.takewhile(
                lambda c: c.key in stored.records and c.key not in waiting, stored.cases
            )
        )
        if not cases:
            return None, None
        run = self._look(stored, cases)
        unlabelled = [r.case for r in run.results if r.label is None and r.key not in self._skipped]
        if not unlabelled or not self._operator.can_answer:
            return run, None
        labelled = list(itertools.takewhile(lambda result: result.label, run.results))
        if labelled and not self._skipped:
            return self._look(stored, cases[: len(labelled)]), unlabelled[0]
        return run, unlabelled[-1] if run.scored else unlabelled[0]

    def _scan(self, source: str) -> LoadedCases:
        options = attrs.evolve(self._case_options, manifest=(source,))
        with _quietly():
            loaded = sources.load_sources(options, self._registry, self._settings)
        self._oddities[source] = loaded.warnings
        return attrs.evolve(loaded, cases=sources.filter_cases(loaded, options))


def _shuffled_rounds(cases: Sequence[EvalCase]) -> list[list[EvalCase]]:
    """Each round has one start of each task, with every policy's rollout from it."""

    def shuffled(case: EvalCase) -> bytes:
        name = case.case_id if case.trial is None else case.trial
        return hashlib.sha256(f"{case.task_name}/{name}".encode()).digest()

    models, runs = {case.model for case in cases}, Counter[object]()
    starts: dict[str, dict[tuple[int, object], list[EvalCase]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for case in sorted(cases, key=shuffled):
        runs[key := (case.model, case.task_name, case.trial)] += 1
        starts[case.task_name][runs[key], case.trial].append(case)
    whole = {
        # A trial's repeats come after every trial's first run.
        task: [
            own[key] for key in sorted(own, key=lambda key: key[0]) if len(own[key]) == len(models)
        ]
        for task, own in sorted(starts.items())
    }
    if len(models) < 2 or (lacking := [task for task, own in whole.items() if not own]):
        cause = f"they share no trial of {listed(lacking)}" if len(models) > 1 else "there is one"
        raise PrmJudgeError(f"--until-decided compares policies on the same trials, but {cause}.")
    return [list(itertools.chain(*one)) for one in zip(*whole.values(), strict=False)]


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """What a plain run says once would be said at every step."""

    def is_urgent(record: logging.LogRecord) -> bool:
        return record.levelno > logging.INFO

    log.addFilter(is_urgent)
    try:
        yield
    finally:
        log.removeFilter(is_urgent)
