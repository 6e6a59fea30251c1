"""Stage 3: the judge's call on each rollout, which with its label makes its outcome."""

from typing import Literal

import attrs

from prm_judge._base.options import option
from prm_judge.outcomes import CALIBRATED, Call, Outcome, SuccessRule
from prm_judge.records import Notes
from prm_judge.results import CaseResult, Run

_DEFAULT_THRESHOLD = 0.99


@attrs.frozen(kw_only=True)
class OutcomeOptions:
    success_threshold: float = option(
        _DEFAULT_THRESHOLD, "The progress that counts as success.", minimum=0, maximum=1
    )
    success_source: Literal["progress", "label", "raw", "judge"] = option(
        "progress",
        "What the judge's call goes by: the processed curve's peak, the peak before smoothing "
        "(raw), or its own last success probability. With label, the metric SR follows labels.",
    )
    metric_version: Literal["1.5", "1.0"] = option(
        "1.5", "1.0 gives the first paper's definitions, on unsmoothed curves."
    )

    @property
    def rule(self) -> SuccessRule:
        needs_all = self.metric_version == "1.0" and self.success_threshold == _DEFAULT_THRESHOLD
        return SuccessRule(
            source=self.success_source,
            threshold=1.0 if needs_all else self.success_threshold,
            metric_version=self.metric_version,
        )


def with_outcomes(run: Run) -> Run:
    rule = run.rule
    results = tuple(
        attrs.evolve(result, outcome=Outcome(result.outcome.label, _call(result, rule)))
        for result in run.results
    )
    run = attrs.evolve(run, results=results)
    warnings = _warnings(run)
    # Where some tasks keep the curve's call, the rule that decided those is the one to state.
    is_calibrated = bool(run.scored) and all(CALIBRATED in r.details for r in run.scored)
    if is_calibrated and rule.source != "label":
        rule = attrs.evolve(rule, source="judge")
    config = {
        "success_threshold": rule.threshold,
        "success_source": rule.source,
        "metric_version": rule.metric_version,
    }
    return (Notes(config=config) + warnings).added_to(attrs.evolve(run, rule=rule))


def _call(result: CaseResult, rule: SuccessRule) -> Call | None:
    if result.trace is None or result.error is not None:
        return None
    if rule.source == "judge" or CALIBRATED in result.details:
        probabilities = result.trace.success_probs
        return Call(probabilities[-1], 0.5) if probabilities else None
    return Call(rule.peak(result.unsmoothed, result.curve), rule.threshold)


def _warnings(run: Run) -> Notes:
    notes, rule, scored = Notes(), run.rule, run.scored
    unlabelled = [rollout for rollout in scored if rollout.label is None]
    by_curve = {"progress": scored, "label": unlabelled}.get(rule.source, [])
    if rule.source == "label" and unlabelled:
        notes += Notes.warning(
            "unlabelled_cases",
            f"{len(by_curve)} of {len(scored)} cases have no label, so their curves decide "
            "their success. Label them to use labels alone.",
            by_curve,
        )
    by_curve = [rollout for rollout in by_curve if CALIBRATED not in rollout.details]
    if hidden := [
        r for r in by_curve if not r.outcome.judge_success and r.unsmoothed.max() >= rule.threshold
    ]:
        notes += Notes.warning(
            "smoothing_hides_success",
            f"In {len(hidden)} of {len(scored)} cases the curve reaches {rule.threshold:g} "
            "only before smoothing, so the judge sees a failure. To count these as "
            "successes, use --success-source raw.",
            hidden,
        )
    if undecided := [rollout for rollout in scored if rollout.outcome.call is None]:
        notes += Notes.warning(
            "no_success_probability",
            f"The judge gave no success probability for {len(undecided)} of {len(scored)} "
            "cases, so SR leaves them out. To go by their curves, use --success-source progress.",
            undecided,
        )
    return notes
