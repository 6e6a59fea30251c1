"""A run folder as a source, so that many runs can be read as one."""

import dataclasses
import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import attrs

import prm_judge
from prm_judge.digests import value_digest
from prm_judge.files import read_json
from prm_judge.grouping import grouped
from prm_judge.marks import MARK_FIELDS, Marks
from prm_judge.plugin import LoadedCases
from prm_judge.prm.base import BasePRMAdapter
from prm_judge.results import CaseResult, Run
from prm_judge.rubrics import read_rubrics
from prm_judge.schema import EvalCase, Notice
from prm_judge.text import count, date_in, listed
from prm_judge_recorded._judge import RecordedJudge

_PARAMS, _JUDGED_BY, _NOBODY = "run_params.json", "judged_by", "none"
_MOST_EXCESS = 0.1
"""The share of a sample that may lie in runs beyond their share of the rollouts."""
# Only the outcomes are read, so the run's own figures need not be worked out.
_UNNEEDED = ("no:metrics_stats", "no:metrics_arena", "no:metrics_default", "no:calibration")


def is_run(path: Path) -> bool:
    """Unless the run was written into the very folder of rollouts that it read."""
    return (path / _PARAMS).is_file() and (
        _joins_runs(path) or path.resolve() not in sources_of(path)
    )


def settings_of(path: Path) -> Mapping[str, Any]:
    """What the run was told of its outcomes still holds."""
    params = _params(path)
    stated = {name: params.get(name) for name in ("measure", "time_limit")}
    stated["stages"] = read_rubrics(path).words or None
    if params.get("threshold_given"):
        stated["success_threshold"] = params.get("success_threshold")
    stated["prm"] = "none" if params.get("prm") == "none" else "recorded"
    return {name: value for name, value in stated.items() if value is not None}


def load_run(path: Path, _options: object) -> LoadedCases:
    run = prm_judge.open_run(path, plugins=_UNNEEDED)
    if run.missing_shards:
        raise prm_judge.PrmJudgeError(f"{path} is a shard of a run. Use `prmjudge merge` first.")
    if run.params.get("sequential") and len({result.case.model for result in run.results}) > 1:
        raise prm_judge.PrmJudgeError(
            f"{path} could stop at a lead, so its trials can't be pooled as if their number had "
            "been fixed. Read it by itself, with `prmjudge report` or `prmjudge gate`."
        )
    judge = run.params["judge"]
    name = _NOBODY if judge["name"] == _NOBODY else f"{judge['name']} {value_digest(judge)[:8]}"
    metadata = {}
    if judge["name"] != "recorded" or not any(_JUDGED_BY in r.case.metadata for r in run.results):
        metadata[_JUDGED_BY] = name
    cases = [_case(result, metadata, path) for result in run.results]
    loaded = LoadedCases(cases, has_generic_ids=True, date=_date(run))
    # What took the figures away there does so here.
    loaded.warnings += (Notice(**one) for one in run.params.get("source_warnings", ()))
    if run.unfinished:
        lacking = count(run.unfinished, "rollout")
        loaded.problems.append(f"{path} has {lacking} left to judge. Resume it, or leave it out.")
    return loaded


def one_judge(cases: list[EvalCase], judge: BasePRMAdapter, *_: object) -> LoadedCases:
    """A change of judge would pass for a change of the policy."""
    if not isinstance(judge, RecordedJudge):
        return LoadedCases(cases)
    scored = (case for case in cases if case.progress and _JUDGED_BY in case.metadata)
    by_judge = grouped(scored, lambda case: case.metadata[_JUDGED_BY])
    if len(by_judge) > 1:
        raise prm_judge.PrmJudgeError(
            f"{listed([own[0].origin for own in by_judge.values()])} were judged differently, so "
            "their curves don't compare. Give --prm none to go by their labels, or another --prm "
            "to judge their videos alike."
        )
    return LoadedCases(
        [
            dataclasses.replace(case, is_label_only=True)
            if case.label and case.metadata.get(_JUDGED_BY) == _NOBODY
            else case
            for case in cases
        ]
    )


def one_sample(cases: list[EvalCase], *_: object) -> LoadedCases:
    """Labels drawn at random within runs speak for the whole only if each run has its share."""
    uneven = set()
    has_samples = any(map(_is_drawn, cases))
    for policy, own in grouped(cases if has_samples else (), _policy).items():
        drawn = Counter(case.metadata.get("run") for case in own if _is_drawn(case))
        sizes = Counter(case.metadata.get("run") for case in own)
        excess = (max(0, k / drawn.total() - sizes[run] / len(own)) for run, k in drawn.items())
        if sum(excess) > _MOST_EXCESS:
            uneven.add(policy)
    return LoadedCases(
        [
            dataclasses.replace(case, metadata=case.metadata | {"label_drawn": "chosen"})
            if _is_drawn(case) and _policy(case) in uneven
            else case
            for case in cases
        ]
    )


def _is_drawn(case: EvalCase) -> bool:
    return bool(case.metadata.get("label_drawn") == "random")


def _policy(case: EvalCase) -> tuple[str, str]:
    return case.benchmark, case.model


def _params(path: Path) -> dict[str, Any]:
    params = read_json(path / _PARAMS)
    return params if isinstance(params, dict) else {}


def sources_of(path: Path) -> list[Path]:
    params = _params(path)
    given, folder = params.get("manifest") or (), Path(params.get("working_directory") or "")
    words = [given] if isinstance(given, str) else given
    return [Path(os.path.realpath(folder / word.split("=", 1)[-1])) for word in words]


def _joins_runs(path: Path) -> bool:
    return any(
        os.path.isfile(source / _PARAMS) for source in sources_of(path) if source != path.resolve()
    )


def _date(run: Run) -> str:
    """The one in the folder's name, since a run may be made again later; else when it began."""
    return date_in(run.root.resolve().name) or str(run.params.get("started_at") or "")[:10]


def _case(result: CaseResult, metadata: dict[str, Any], path: Path) -> EvalCase:
    case, label = result.case, result.outcome.label
    trace = result.trace if result.is_scored else None
    metadata = case.metadata | metadata
    if label is not None:
        marks = Marks(**attrs.asdict(label, filter=attrs.filters.include(*MARK_FIELDS)))
        case = dataclasses.replace(case, label=label.outcome, marks=marks)
        metadata |= {"label_source": label.source, "label_drawn": label.drawn}
    return dataclasses.replace(
        case,
        metadata=metadata,
        progress=result.unsmoothed.tolist() if trace else None,
        progress_path=None,
        source_scale="0_1" if trace else None,
        timestamps=trace.timestamps if trace else None,
        earlier_trace=trace,
        frame_interval=None,
        origin=str(path),
    )
