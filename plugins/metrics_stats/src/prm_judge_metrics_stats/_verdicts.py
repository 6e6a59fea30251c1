"""One benchmark's answer, what it rests on, and the next step."""

from __future__ import annotations

import itertools
import shlex

from prm_judge._kit.words import count, listed
from prm_judge.records import Study
from prm_judge.results import Source, Standing, Verdict
from prm_judge_metrics_stats import _sentences
from prm_judge_metrics_stats._audit import confusion, faults
from prm_judge_metrics_stats._comparisons import Comparison
from prm_judge_metrics_stats._policies import ENOUGH_LABELS, SUCCESS, weakest
from prm_judge_metrics_stats._standings import Benchmark

_SAID = ("few_labels", "failed_cases_not_compared", "labels_contradict_judge", "order_overridden")
# Once labels decide, these concern only the judge's own rate.
_OVERRULED = ("judge_disagrees_with_labels", "smoothing_hides_success")


def verdict(benchmark: Benchmark, study: Study, margin: float) -> Verdict:
    top, *others = benchmark.standings
    rows = [benchmark.between(top.model, other.model) for other in others]
    leads_all = bool(rows) and all(row and row.leader == top.model for row in rows)
    scored = [s for s in benchmark.standings if s.success is not None] or [top]
    source = weakest([*(s.source for s in scored), *(row.source for row in rows if row)])
    answer = _answer(benchmark, study, leads_all)
    if source == "judge" and top.success is not None:
        answer = f"Unchecked: {answer}"
    return Verdict(
        benchmark=benchmark.name,
        leader=top.model if leads_all else None,
        source=source,
        sentence=answer,
        basis=_basis(benchmark, source),
        next_step=_next_step(benchmark, study, source, margin),
        policies=tuple(benchmark.standings),
        covers=_OVERRULED * (source != "judge") + _SAID,
    )


def overridden(benchmark: Benchmark) -> str:
    """Says so if a comparison put a policy above one with a better figure."""
    for upper, lower in itertools.pairwise(benchmark.standings):
        if upper.success is not None and (lower.success or 0) > upper.success:
            return (
                f"{upper.model} is listed above {lower.model}, whose overall rate is higher: the "
                "order follows the comparisons, which weigh the shared tasks equally."
            )
    return ""


def _answer(benchmark: Benchmark, study: Study, leads_all: bool) -> str:
    top, *others = benchmark.standings
    if top.success is None:
        return "There is no answer yet: no rollout has a label or a judge's verdict."
    if not others:
        return f"{top.model} succeeds in {_rate(top)} of its rollouts."
    rows = {other.model: benchmark.between(top.model, other.model) for other in others}
    compared = [row for row in rows.values() if row]
    if leads_all:
        first, second, lead = _sentences.sides(min(compared, key=lambda row: abs(row.difference)))
        if len(others) == 1:
            return f"{first} leads {second} in success by {lead}."
        return f"{first} is the best of {len(others) + 1} policies: it leads {second} by {lead}."
    parts = []
    if level := [row for row in compared if row.leader != top.model]:
        first, second, lead = _sentences.sides(level[0])
        gap = (
            f"{first} is ahead of {second} by"
            if level[0].difference
            else f"{first} and {second} are level:"
        )
        parts.append(f"No clear winner. {gap} {lead}, too close to call.")
        parts += _by_progress(benchmark, study, level[0])
    else:
        parts.append(f"{top.model} has the highest success rate, {_rate(top)}.")
    if beaten := [model for model, row in rows.items() if row and row.leader == top.model]:
        parts.append(f"{top.model} does lead {listed(beaten)}.")
    if apart := [model for model, row in rows.items() if row is None]:
        parts.append(f"It could not be compared with {listed(apart)}.")
    return " ".join(parts)


def _by_progress(benchmark: Benchmark, study: Study, success: Comparison) -> list[str]:
    """Progress may tell two policies apart where success can't."""
    for metric in study.metrics:
        row = benchmark.between(success.model_a, success.model_b, metric.name)
        if row and row.further and row.further.leader and not success.contradicts_judge:
            return [f"By the judge, {_sentences.further(row, row.further, metric)}."]
    return []


def _basis(benchmark: Benchmark, source: Source) -> str:
    policies, standings = benchmark.policies.values(), benchmark.standings
    rollouts = [rollout for policy in policies for rollout in policy.rollouts]
    labels, has_judge = sum(s.labelled for s in standings), any(p.has_judge for p in policies)
    if source == "judge":
        checked = [s.model for s in standings if s.source != "judge"]
        fixed = sum(int(policy.is_corrected.sum()) for policy in policies)
        but = f", but for {count(fixed, 'correction')}" * bool(fixed)
        parts = [f"Based on the judge alone{but}." if has_judge else "This run has no judge."]
        parts += [f"Only {listed(checked)} can go by labels."] * bool(checked)
    elif source == "labels" and labels == len(rollouts):
        parts = [f"Based on the labels of all {count(len(rollouts), 'rollout')}."]
    else:
        kind = "random label" if all(s.source == "corrected" for s in standings) else "label"
        helped = " and the judge's scores" * has_judge
        parts = [f"Based on {count(labels, kind)}{helped}, for {count(len(rollouts), 'rollout')}."]
    if source != "judge":
        parts += _judge_in_doubt(benchmark)
    if any(0 < p.failed < len(p.rollouts) for p in policies) and source != "labels":
        parts.append("The intervals allow for any outcome of the rollouts that were not judged.")
    return " ".join(filter(None, [*parts, overridden(benchmark)]))


def _judge_in_doubt(benchmark: Benchmark) -> list[str]:
    rollouts = [r for policy in benchmark.policies.values() for r in policy.rollouts]
    contradicted = [row for row in benchmark.comparisons[SUCCESS] if row.contradicts_judge]
    top = benchmark.standings[0].model
    rivals = {
        min(row.pair - {top}): lead
        for row in contradicted
        if top in row.pair
        and (lead := (row.judge_difference or 0) * (-1 if row.model_a == top else 1)) > 0
    }
    care = "so read its progress figures with care."
    if rivals:
        return [f"The judge alone would have picked {max(rivals, key=rivals.__getitem__)}, {care}"]
    if wrong := faults(confusion(rollouts)):
        return [f"The judge {' and '.join(wrong)}, {care}"]
    return [f"The labels contradict the judge, {care}"] * bool(contradicted)


def _next_step(benchmark: Benchmark, study: Study, source: Source, margin: float) -> str:
    policies = benchmark.policies.values()
    rollouts = [rollout for policy in policies for rollout in policy.rollouts]
    root = f"--run-root {shlex.quote(str(study.root))}"
    has_videos = any(rollout.case.videos for rollout in rollouts)
    labelling = (
        f"`prmjudge serve {root}`"
        if has_videos
        else f"`prmjudge report {root} --labels FILE --random-labels`"
    )
    neighbours = (
        benchmark.between(a.model, b.model) for a, b in itertools.pairwise(benchmark.standings)
    )
    doubt = next((row for row in neighbours if row and not row.leader), None)
    failed = sum(policy.failed for policy in policies)
    has_no_figure = any(standing.success is None for standing in benchmark.standings)
    if study.unfinished or (failed and source != "labels" and (doubt or has_no_figure)):
        return f"Judge the rollouts that are missing: run the same command with `{root}`"
    if lacking := sum(
        min(ENOUGH_LABELS - int(p.is_random.sum()), len(p.rollouts) - p.labelled)
        for p in policies
        if p.source != "corrected" and p.labelled < len(p.rollouts)
    ):
        purpose = " to check the judge" * any(policy.has_judge for policy in policies)
        return f"Label about {count(lacking, 'random rollout')}{purpose}: {labelling}"
    if has_videos and faults(confusion(rollouts)) and study.params.get("prm") != "fitted":
        is_top_open = doubt is not None and benchmark.standings[0].model in doubt.pair
        if source == "corrected" or not is_top_open:
            return f"Teach a better judge from these labels: `prmjudge fit {root} --out my_judge`"
    if doubt and doubt.more_rollouts:
        gap, pair = _sentences.points(margin), listed(sorted(doubt.pair))
        goal = f"to see a gap of {gap} between {pair}"
        if doubt.source != "corrected":
            return f"Run about {count(doubt.more_rollouts, 'more trial')} of each {goal}."
        left = sum(len(policy.rollouts) - policy.labelled for policy in policies)
        if (wanted := doubt.more_rollouts * len(policies)) < left:
            return f"Label about {count(wanted, 'more rollout')} {goal}: {labelling}"
        return f"Label the other {count(left, 'rollout')} to narrow the intervals: {labelling}"
    return "Nothing more is needed. The report has a methods paragraph for your paper."


def _rate(standing: Standing) -> str:
    rate, low, high = (
        100 * (end or 0) for end in (standing.success, standing.ci_low, standing.ci_high)
    )
    return f"{rate:.0f}% ({low:.0f} to {high:.0f})"
