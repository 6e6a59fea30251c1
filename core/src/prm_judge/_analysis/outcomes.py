"""Stage 3: the judge's call on each rollout, which with its label makes its outcome."""

from collections.abc import Sequence
from typing import Literal

import attrs

from prm_judge._base.options import option
from prm_judge.outcomes import CALIBRATED, Call, SuccessRule
from prm_judge.records import Notes
from prm_judge.results import CaseResult, Run

_DEFAULT_THRESHOLD = 0.99


@attrs.frozen(kw_only=True)
class OutcomeOptions:
    success_threshold: float = option(
        _DEFAULT_THRESHOLD,
        "The progress that counts as success in SR and, if given, in calls.",
        minimum=0,
        maximum=1,
    )
    success_source: Literal["progress", "label", "raw", "judge"] = option(
        "progress",
        "What the metric SR goes by: the curve's peak (progress), its peak before smoothing (raw), "
        "the judge's probability of success (judge), or any label before the peak (label).",
    )
    metric_version: Literal["1.5", "1.0"] = option(
        "1.5", "The metrics' definitions. 1.0 gives the first paper's, on unsmoothed curves."
    )

    def rule(self, was_given: bool) -> SuccessRule:
        is_default = self.success_threshold == _DEFAULT_THRESHOLD
        needs_all = self.metric_version == "1.0" and is_default
        return SuccessRule(
            source=self.success_source,
            threshold=1.0 if needs_all else self.success_threshold,
            metric_version=self.metric_version,
            is_given=was_given or not is_default,
        )


def with_outcomes(run: Run) -> Run:
    rule = run.rule
    results = tuple(
        attrs.evolve(
            result,
            outcome=attrs.evolve(result.outcome, call=_with_stages(_call(result, rule), result)),
        )
        for result in run.results
    )
    config = {
        "success_threshold": rule.threshold,
        "success_source": rule.source,
        "metric_version": rule.metric_version,
    }
    notes = Notes(config=config) + _other_stages(results)
    return notes.added_to(attrs.evolve(run, results=results))


def _other_stages(results: Sequence[CaseResult]) -> Notes:
    """The rubric may be changed after the judging."""
    staged = [(r, r.trace.stages) for r in results if r.trace and r.trace.stages]
    others = [(r, s) for r, s in staged if r.outcome.rubric and not r.outcome.rubric.has_stages(s)]
    if not others:
        return Notes()
    first, stages = others[0]
    return Notes.warning(
        "stages_differ",
        f"The judge knows the stages {','.join(stages)} of {first.case.task_name}, but the run's "
        f"are {first.outcome.rubric}. So it tells only success, and its curve follows its own "
        "stages. Give those as --stages, or fit the judge to the run's.",
        [result for result, _ in others],
    )


def _with_stages(call: Call | None, result: CaseResult) -> Call | None:
    """The call alone says whether the last stage was reached."""
    trace, stages = result.trace, result.outcome.rubric.stages
    if not (call and trace and trace.stages_reached) or call.success is None:
        return call
    if not result.outcome.rubric.has_stages(trace.stages or ()):
        return call
    reached = len(stages) if call.success else min(trace.stages_reached[-1], len(stages) - 1)
    moments = {
        stage: _since([done > place for done in trace.stages_reached], trace.timestamps)
        for place, stage in enumerate(stages[:reached])
    }
    known = {stage: seconds for stage, seconds in moments.items() if seconds is not None}
    return attrs.evolve(call, stages_reached=reached, stage_times=known)


def _since(holds: list[bool], clock: list[float] | None) -> float | None:
    """The moment counts from the last time that the judge changed its mind."""
    start = next((place + 1 for place in reversed(range(len(holds))) if not holds[place]), 0)
    return clock[start] if clock and start < len(clock) else None


def _call(result: CaseResult, rule: SuccessRule) -> Call | None:
    """Before smoothing, so it is the same whether a recording stops at the goal or lingers."""
    if result.trace is None or result.error is not None:
        return None
    if CALIBRATED in result.details:
        return Call(result.details[CALIBRATED], 0.5, is_probability=True)
    by_threshold = rule.is_given and rule.source != "judge"
    clock = result.trace.timestamps
    if (chances := result.trace.success_probs) and not by_threshold:
        moment = _since([chance >= 0.5 for chance in chances], clock)
        return Call(chances[-1], 0.5, is_probability=True, time_to_success=moment)
    peak = float(result.unsmoothed.max())
    if not by_threshold:
        return Call(peak, None)
    moment = None
    if clock and peak >= rule.threshold:
        moment = clock[int((result.unsmoothed >= rule.threshold).argmax())]
    return Call(peak, rule.threshold, time_to_success=moment)
