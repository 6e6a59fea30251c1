"""What the random labels did for each policy, and what more of them would."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from prm_judge._kit.words import listed
from prm_judge.records import Notes, Study
from prm_judge.results import Column, Row, Table
from prm_judge_metrics_stats._audit_tables import SECTION
from prm_judge_metrics_stats._corrected import corrected_rate
from prm_judge_metrics_stats._means import Sample, mean
from prm_judge_metrics_stats._policies import ENOUGH_LABELS, Policy
from prm_judge_metrics_stats._standings import Benchmark

_COLUMNS = [
    Column("benchmark", "Benchmark"),
    Column("model", "Model"),
    Column("rate", "Corrected rate", "rate"),
    Column("ci_low", "95% low", "rate"),
    Column("ci_high", "95% high", "rate"),
    Column("judge_rate", "Judge alone", "rate"),
    Column("label_rate", "Labels alone", "rate"),
    Column("labelled", "Random labels"),
    Column("num_cases", "Cases"),
]


def label_use(study: Study, benchmarks: Sequence[Benchmark]) -> tuple[list[Row], Notes]:
    """The corrected rates, for policies with random labels."""
    policies = [(b.name, b.policies[s.model]) for b in benchmarks for s in b.standings]
    if not any(policy.is_random.any() for _, policy in policies):
        is_partial = any(0 < policy.labelled < len(policy.rollouts) for _, policy in policies)
        hint = "If the labels are of a random subset, --random-labels lets them decide the verdict."
        return [], Notes(findings=[hint] * is_partial)
    rows = [
        {"benchmark": benchmark, "model": policy.name} | _figures(policy, study)
        for benchmark, policy in policies
        if policy.is_random.any() or policy.labelled == len(policy.rollouts)
    ]
    description = (
        "The judge's scores on all cases, corrected by the labels of a random subset "
        f"(prediction-powered inference). From {ENOUGH_LABELS} such labels, it decides."
    )
    title = "Success rates corrected for the judge's bias"
    notes = Notes(tables=[Table("corrected_rates", title, _COLUMNS, rows, description, SECTION)])
    if few := [
        f"{p.name} has {p.is_random.sum() or 'none'}" for _, p in policies if p.source == "judge"
    ]:
        notes += Notes.warning(
            "few_labels",
            f"Labels decide a policy's success from {ENOUGH_LABELS} random ones: {listed(few)}. "
            "Label more under `prmjudge serve`.",
        )
    return rows, notes


def _figures(policy: Policy, study: Study) -> Row:
    equal_tasks = study.equal_tasks
    is_whole = policy.labelled == len(policy.rollouts)
    found = policy.success() if is_whole else corrected_rate(policy.scores, equal_tasks=equal_tasks)
    drawn = np.where(policy.is_random | is_whole, policy.labels, np.nan)
    by_labels, by_judge = (
        mean(Sample(policy.design, values, np.zeros((1, 1), bool)), equal_tasks=equal_tasks).ends()
        for values in (drawn, policy.verdicts)
    )
    return dict(zip(("rate", "ci_low", "ci_high"), found.ends(), strict=True)) | {
        "judge_rate": by_judge[0],
        "label_rate": by_labels[0],
        "label_interval": by_labels[1:],
        "labelled": int((~np.isnan(drawn)).sum()),
        "num_cases": len(policy.rollouts),
        "score": "success_probability" if study.rule.source == "judge" else "MP",
    }
