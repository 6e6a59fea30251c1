"""The loop of `watch`: take what has arrived, ask for its outcome, and look at the answer."""

import itertools
import logging
import time

from prm_judge import PrmJudgeError, reviews
from prm_judge.digests import file_version
from prm_judge.plugin import LoadedCases
from prm_judge.results import CaseResult, Run
from prm_judge.rubrics import STAGES
from prm_judge.schema import EvalCase, Notice
from prm_judge.sessions import LiveRun, Session
from prm_judge.text import listed, root_flag
from prm_judge_watch._arrivals import Arrivals
from prm_judge_watch._operator import Operator

log = logging.getLogger("prm_judge")
_POLL_S = 0.2


class Watcher:
    def __init__(self, session: Session, live: LiveRun, operator: Operator) -> None:
        self._session, self._live, self._operator = session, live, operator
        self._skipped: set[str] = set()
        self._earlier = {case.key for case in live.cases}
        self._told: dict[str, reviews.Label | None] = {}
        self._faults: list[Notice] = []
        self._arrivals = Arrivals(session.scan)

    def watch(self) -> None:
        """Returns once the trials may stop."""
        live, sources, arrivals = self._live, self._session.sources, self._arrivals
        live.warm_up()
        log.info(
            "Watching %s. Follow it with `prmjudge serve %s`.",
            listed(sources),
            root_flag(live.root),
        )
        seen, run, asked = None, None, None
        while True:
            started = time.monotonic()
            if arrived := arrivals.ready():
                self._take(arrived)
            have_left = arrivals.present is not None and live.keep(arrivals.present)
            # A large source takes long to scan, and must not keep the disk busy.
            pause = max(_POLL_S, time.monotonic() - started)
            judged = live.collect(_POLL_S)
            files = [file_version(live.root / name) for name in (reviews.LABELS, STAGES)]
            version = (files, len(self._skipped))
            if arrived or have_left or judged or version != seen:
                seen, (run, asked) = version, self._look()
                if run is not None:
                    may_stop = live.decide([result.case for result in run.results]).may_stop
                    # Where the question follows, advice to label elsewhere would mislead.
                    advice = [v for v in run.verdicts if not asked or v.next_step.kind != "label"]
                    self._operator.tell(self._news(run), () if may_stop else advice)
                    if may_stop:
                        return
            self._ask(asked, run, 0 if arrived or live.is_busy else pause)

    def _news(self, run: Run) -> list[CaseResult]:
        """The trials that are new, or whose label has changed."""
        news = []
        for result in run.results:
            key, label = result.key, result.outcome.label
            is_new = key not in self._told and key not in self._earlier
            if is_new or self._told.get(key, label) != label:
                news.append(result)
            self._told[key] = label
        return news

    def _ask(self, case: EvalCase | None, run: Run | None, seconds: float) -> None:
        if run is None:
            time.sleep(seconds)
        elif answered := self._operator.ask(case, run, seconds):
            case, answer = answered
            if isinstance(answer, reviews.Label):
                reviews.add_label(self._live.root, case, answer)
                self._earlier.discard(case.key)
            else:
                self._skipped.add(case.key)

    def _take(self, cases: list[EvalCase]) -> None:
        """A faulty recording is named at once, while the trial can still be run again."""
        try:
            screened = self._session.screened(LoadedCases(cases))
        except PrmJudgeError as error:
            log.warning("%s", error)
            return
        for warning in screened.warnings:
            if warning.message not in {known.message for known in self._faults}:
                log.warning("%s", warning.message)
                self._faults.append(warning)
        self._live.add(screened.cases, [*self._arrivals.warnings, *self._faults])

    def _look(self) -> tuple[Run | None, EvalCase | None]:
        """The run as far as it can be decided on, and the case whose outcome to ask for.

        Only an unbroken stretch counts, so that no decision depends on which worker was faster, or
        is taken by the judge just before the operator gives a label.
        """
        finished = self._live.finished()
        cases = list(itertools.takewhile(lambda case: case.key in finished, self._live.cases))
        if not cases:
            return None, None
        run = self._live.analyse(cases)
        unlabelled = [r.case for r in run.results if r.label is None and r.key not in self._skipped]
        if not unlabelled or not self._operator.can_answer:
            return run, None
        labelled = list(itertools.takewhile(lambda result: result.label, run.results))
        if labelled and not self._skipped:
            return self._live.analyse([result.case for result in labelled]), unlabelled[0]
        return run, unlabelled[-1] if run.scored else unlabelled[0]
