"""Checks of the recordings and the wording before any judging, and of the curves after it."""

from pathlib import Path

import attrs

from prm_judge.plugin import CaseCheck, LoadedCases, MetricFamily, hookimpl, option
from prm_judge.prm.base import BasePRMAdapter
from prm_judge.schema import EvalCase
from prm_judge_cases_checks._curves import CurveChecks
from prm_judge_cases_checks._recordings import screen
from prm_judge_cases_checks._sampling import with_intervals
from prm_judge_cases_checks._splitting import parse_splits, split_cases
from prm_judge_cases_checks._wording import wording_warnings


@attrs.frozen(kw_only=True)
class RecordingOptions:
    check_recordings: bool = option(
        True,
        "Leave out black recordings, copies, and blank or foreign frames at either end, and stop "
        "at a video that holds several rollouts.",
        affects_results=False,
    )
    split: tuple[str, ...] = option(
        (),
        "Take videos apart: 5x4 (each tile is a rollout), 2x1:video,wrist (the tiles are cameras), "
        "cuts (trials end to end), cuts:0@act,300@,350@pi0 (each part's first frame and policy, "
        "if it counts) or none (one rollout as it is).",
        metavar="[FILE=]HOW",
        validator=parse_splits,
        affects_results=False,
    )


def _screen(
    cases: list[EvalCase], judge: BasePRMAdapter, cache: Path | None, options: RecordingOptions
) -> LoadedCases:
    return screen(cases, judge, cache) if options.check_recordings else LoadedCases(cases)


@hookimpl
def prmjudge_case_checks() -> list[CaseCheck]:
    return [
        CaseCheck("wording", warn=lambda cases, _: wording_warnings(cases)),
        CaseCheck(
            "recordings",
            split=lambda cases, options: split_cases(cases, options.split),
            screen=_screen,
            options=RecordingOptions,
        ),
        CaseCheck("sampling", sample=with_intervals),
    ]


@hookimpl
def prmjudge_metrics() -> list[MetricFamily]:
    summary = "Warnings of curves that are flat, oscillate or are unevenly sampled."
    return [
        MetricFamily("curve checks", lambda _: CurveChecks(), help=summary, order=95, always=True)
    ]
