"""What `prmjudge compare` prints."""

from collections.abc import Iterator

from prm_judge.files import to_json
from prm_judge.results import Row
from prm_judge.text import count, listed
from prm_judge_metrics_stats._wording.sentences import ranking


def comparison_text(found: Row) -> str:
    parts = (_answer, _runs, _settings, _agreement, _rankings, _cases)
    return "\n\n".join(filter(None, ("\n".join(part(found)) for part in parts)))


def _answer(found: Row) -> Iterator[str]:
    if (auroc := found["auroc"]) is None:
        yield "Which judge is better takes labels of both outcomes. Give them with --labels FILE."
        return
    sign = 1 if auroc["difference"] >= 0 else -1
    first, second = ("a", "b")[::sign]
    low, high = sorted(sign * auroc[end] for end in ("ci_low", "ci_high"))
    if auroc["better"]:
        yield f"{first.upper()} is the better judge, by {count(auroc['labelled'], 'label')}."
    else:
        yield f"{count(auroc['labelled'], 'label')} can't tell yet which judge is better."
    yield (
        f"{first.upper()} scores a success above a failure {auroc[first]:.0%} of the time (AUROC) "
        f"and {second.upper()} {auroc[second]:.0%}: a gap of {100 * abs(auroc['difference']):.0f} "
        f"points ({100 * low:.0f} to {100 * high:.0f})."
    )


def _runs(found: Row) -> Iterator[str]:
    sides = {"A": found["run_a"], "B": found["run_b"]}
    for letter, side in sides.items():
        yield f"{letter}: {side['root']} ({side['judge']})"
    yield f"Compared: {count(found['cases_compared'], 'rollout')} scored in both."
    for letter, side in sides.items():
        for keys, reason in ((side["only_here"], "only"), (side["failed"], "failed")):
            if keys:
                cases = f"{count(len(keys), 'rollout')} ({listed(keys, 2)})"
                yield f"Left out, {reason} in {letter}: {cases}."


def _settings(found: Row) -> Iterator[str]:
    yield "Settings that differ:" if found["settings"] else "No recorded setting differs."
    for setting in found["settings"]:
        a, b = ("not set" if setting[s] is None else to_json(setting[s]).decode() for s in "ab")
        yield f"  {setting['name']}: {a} in A, {b} in B"
    if differently := found["curves"]["sampled_differently"]:
        yield f"The sampled frames differ in {count(differently, 'rollout')}."


def _agreement(found: Row) -> Iterator[str]:
    curves, calls = found["curves"], found["verdicts"]
    yield (
        f"Curves: {100 * curves['mean_difference']:.1f} points apart on average; "
        f"median correlation {_coefficient(curves['median_correlation'])}."
    )
    if compared := calls["compared"]:
        yield f"Calls: the same in {calls['agree']:,} of {count(compared, 'rollout')}."
    if calls["labelled"]:
        yield (
            f"At their own thresholds: A matches {calls['a_matches_labels']:,} and B "
            f"{calls['b_matches_labels']:,} of {calls['labelled']:,} labels."
        )
    for name, metric in found["metrics"].items():
        yield (
            f"{name}: {metric['mean_a']:.1%} in A, {metric['mean_b']:.1%} in B; "
            f"rank correlation over rollouts {_coefficient(metric['spearman'])}."
        )


def _rankings(found: Row) -> Iterator[str]:
    yield "Rankings:" if found["rankings"] else "No benchmark has two policies to rank."
    for row in found["rankings"]:
        place = f"  {row['benchmark']}, {row['metric']}"
        if row["alike"]:
            yield f"{place}: the same, {ranking(row['by_a'])}"
        else:
            yield f"{place}: different, Kendall tau {_coefficient(row['kendall_tau'])}"
            yield f"    A: {ranking(row['by_a'])}"
            yield f"    B: {ranking(row['by_b'])}"


def _cases(found: Row) -> Iterator[str]:
    if cases := [case for case in found["largest_differences"] if case["mean_difference"] > 1e-9]:
        yield "Rollouts that differ most:"
        yield "  Points apart  Peak in A  Peak in B  Rollout"
    for case in cases:
        gap = 100 * case["mean_difference"]
        yield f"  {gap:12.1f}  {case['peak_a']:9.1%}  {case['peak_b']:9.1%}  {case['key']}"


def _coefficient(value: float | None) -> str:
    return "undefined" if value is None else f"{value:.2f}"
