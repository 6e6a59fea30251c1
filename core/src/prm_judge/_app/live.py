"""A run that takes its cases a few at a time, and may stop once the answer is known."""

import contextlib
import logging
from collections.abc import Container, Iterable, Iterator, Sequence
from pathlib import Path

import attrs

from prm_judge._analysis.pipeline import analyse, up_to_outcomes
from prm_judge._analysis.plan import Plan
from prm_judge._base.errors import PrmJudgeError
from prm_judge._runner.judging import Judging
from prm_judge._store import outputs
from prm_judge.plugin import Decision, StoppingRule
from prm_judge.results import Run
from prm_judge.schema import EvalCase, Notice
from prm_judge.text import listed

log = logging.getLogger("prm_judge")
# Every look reads the whole run, and races each pair, so batches grow with both.
_BATCH_SHARE, _FEW_POLICIES = 0.05, 8


class LiveRun:
    """Its order is that in which the cases were added, and each record is durable as it comes."""

    def __init__(self, judging: Judging, plan: Plan, rule: StoppingRule, options: object) -> None:
        self._judging, self._stored, self._plan = judging, judging.stored, plan
        self._rule, self._rule_options = rule, options

    @property
    def root(self) -> Path:
        return self._stored.root

    @property
    def cases(self) -> Sequence[EvalCase]:
        return self._stored.cases

    @property
    def is_busy(self) -> bool:
        return bool(self._judging.pending)

    def finished(self) -> set[str]:
        """The keys of the cases that have a record and don't wait for a new one."""
        return self._stored.records.keys() - self._judging.pending

    def warm_up(self) -> None:
        """Load the judge before there is a case for it."""
        self._judging.warm_up()

    def add(self, cases: Sequence[EvalCase], warnings: Iterable[Notice] | None = None) -> None:
        """A case that was there before keeps its place. `warnings` replace those of the sources."""
        stored = self._stored
        stored.cases = list({case.key: case for case in (*stored.cases, *cases)}.values())
        if len(benchmarks := {case.benchmark for case in stored.cases}) > 1:
            raise PrmJudgeError(
                f"Stopping early takes one benchmark, not {listed(sorted(benchmarks))}. "
                "Choose one with --benchmark."
            )
        if warnings is not None:
            stored.params["source_warnings"] = [attrs.asdict(warning) for warning in warnings]
        outputs.write_plan(stored)
        with quietly():
            self._judging.add(cases, stored.folders_for(stored.cases))

    def keep(self, keys: Container[str]) -> bool:
        """Leave out the other cases, whose scores stay stored. Returns whether there were any."""
        kept = [case for case in self.cases if case.key in keys]
        if has_changed := len(kept) < len(self.cases):
            self._stored.cases = kept
            outputs.write_plan(self._stored)
        return has_changed

    def collect(self, timeout: float | None = None) -> int:
        """Wait until no case is left or the time is up. Returns how many were judged."""
        return len(list(self._judging.collect(timeout)))

    def analyse(self, cases: Sequence[EvalCase]) -> Run:
        """The run as if it had only these cases. Nothing is written."""
        return analyse(attrs.evolve(self._stored, cases=list(cases)), self._plan)

    def decide(self, cases: Sequence[EvalCase]) -> Decision:
        """What the stopping rule says after these cases."""
        run = up_to_outcomes(attrs.evolve(self._stored, cases=list(cases)), self._plan)
        return self._rule.decide(run, self._rule_options)

    def judge_until_decided(self, cases: Sequence[EvalCase], earlier: Sequence[EvalCase]) -> None:
        """Those that an earlier call has judged count too."""
        rounds, done, begun = self._rule.rounds(cases), 0, {case.key for case in earlier}
        self.add([case for one in rounds for case in one if case.key in begun])
        survivors = {case.model for case in cases}
        growth = _BATCH_SHARE * max(1, len(survivors) / _FEW_POLICIES)
        while batch := rounds[done : done + 1 + int(growth * done)]:
            done += len(batch)
            self.add([case for one in batch for case in one if case.model in survivors])
            self.collect()
            log.info("Judged %d of %d rollouts.", len(self.cases), len(cases))
            if (decision := self.decide(self.cases)).may_stop:
                return
            survivors = set(decision.survivors)
        self._stored.params["sequential"]["is_exhausted"] = True


@contextlib.contextmanager
def quietly() -> Iterator[None]:
    """What a plain run says once would be said at every step."""

    def is_urgent(record: logging.LogRecord) -> bool:
        return record.levelno > logging.INFO

    log.addFilter(is_urgent)
    try:
        yield
    finally:
        log.removeFilter(is_urgent)
