"""Stage 3: the judge's verdict on each rollout, and whether it counts as a success."""

from __future__ import annotations

from typing import Literal

import attrs

from prm_judge._analysis.calibration import CALIBRATED
from prm_judge._base.options import option
from prm_judge.records import Notes, Rollout, Study, SuccessRule

_DEFAULT_THRESHOLD = 0.99


@attrs.frozen(kw_only=True)
class OutcomeOptions:
    success_threshold: float = option(
        _DEFAULT_THRESHOLD, "The progress that counts as success.", minimum=0, maximum=1
    )
    success_source: Literal["progress", "label", "raw", "judge"] = option(
        "progress",
        "What decides success: the processed curve's peak, the label, the peak before "
        "smoothing, or the judge's own last success probability.",
    )
    metric_version: Literal["1.5", "1.0"] = option(
        "1.5", "1.0 gives the first paper's definitions, on unsmoothed curves."
    )
    calibrate: bool = option(
        False, "Learn from each task's labels which curves are successes, out of fold."
    )

    @property
    def rule(self) -> SuccessRule:
        needs_all = self.metric_version == "1.0" and self.success_threshold == _DEFAULT_THRESHOLD
        return SuccessRule(
            source=self.success_source,
            threshold=1.0 if needs_all else self.success_threshold,
            metric_version=self.metric_version,
        )


def with_outcomes(study: Study) -> Study:
    rule = study.rule
    study = study._with(rollouts=tuple(_decided(rollout, rule) for rollout in study.rollouts))
    warnings = _warnings(study)
    # Where some tasks keep the curve's verdict, the rule that decided those is the one to state.
    if rule.source != "label" and {CALIBRATED in r.details for r in study.scored} == {True}:
        rule = attrs.evolve(rule, source="judge")
    config = {
        "success_threshold": rule.threshold,
        "success_source": rule.source,
        "metric_version": rule.metric_version,
    }
    return study._with(Notes(config=config) + warnings, rule=rule)


def _decided(rollout: Rollout, rule: SuccessRule) -> Rollout:
    if not rollout.is_scored:
        return rollout
    if rule.source == "judge" or CALIBRATED in rollout.details:
        probabilities = rollout.trace.success_probs if rollout.trace else None
        verdict = probabilities[-1] >= 0.5 if probabilities else None
    else:
        is_raw = rule.source == "raw" or rule.metric_version == "1.0"
        verdict = bool((rollout.unsmoothed if is_raw else rollout.curve).max() >= rule.threshold)
    label = rollout.label if rule.source == "label" else None
    return attrs.evolve(rollout, verdict=verdict, success=label.is_success if label else verdict)


def _warnings(study: Study) -> Notes:
    notes, rule, scored = Notes(), study.rule, study.scored
    by_curve = scored if rule.source == "progress" else []
    if rule.source == "label" and (by_curve := [r for r in scored if r.label is None]):
        notes += Notes.warning(
            "unlabelled_cases",
            f"{len(by_curve)} of {len(scored)} cases have no label, so their curves decide "
            "their success. Label them to use labels alone.",
            by_curve,
        )
    by_curve = [rollout for rollout in by_curve if CALIBRATED not in rollout.details]
    if hidden := [r for r in by_curve if not r.success and r.unsmoothed.max() >= rule.threshold]:
        notes += Notes.warning(
            "smoothing_hides_success",
            f"In {len(hidden)} of {len(scored)} cases the curve reaches {rule.threshold:g} "
            "only before smoothing, so the case counts as a failure. To count these as "
            "successes, use --success-source raw.",
            hidden,
        )
    if undecided := [rollout for rollout in scored if rollout.success is None]:
        notes += Notes.warning(
            "no_success_probability",
            f"The judge gave no success probability for {len(undecided)} of {len(scored)} "
            "cases, so SR leaves them out. To go by their curves, use --success-source progress.",
            undecided,
        )
    return notes
