"""What must hold of a verdict on any mix of tasks, trials, labels and judges."""

import random
import re
import statistics

import pytest

import prm_judge
from prm_judge.grouping import grouped
from tests.stats.runs import QUIET, case
from tests.support import warning_codes, write_jsonl

SEEDS = pytest.mark.parametrize("seed", range(30))


def study(seed, *, least=3):
    """Rollouts, each one's true outcome, and flags. The judge is good, useless or fooled."""
    rng, cases, truth = random.Random(seed), [], {}
    skill, has_trials = rng.choice([0.4, 0, -0.4]), rng.random() < 0.7
    for model in "abc"[: rng.choice([2, 2, 3])]:
        for task in range(rng.choice([1, 2, 2, 3])):
            rate = rng.choice([0.05, 0.5, 0.95])
            for n in range(rng.randint(least, 40)):
                won = rng.random() < rate
                level = min(1, 0.5 + skill * (2 * won - 1) + rng.uniform(-0.1, 0.15))
                cases.append(case(model, n, level, f"t{task}", trial=n if has_trials else None))
                truth[cases[-1]["case_id"]] = won
    flags = rng.choice([{}, {}, {"success_threshold": 0.7}, {"prm": "none"}])
    return cases, truth, {"prm": "recorded", "plugins": QUIET} | flags


def some_labels(seed, truth):
    """A random sample, and picked ones of one outcome."""
    rng = random.Random(seed)
    drawn, picked = rng.choice([0, 0.05, 0.3, 0.9]), rng.choice([0, 0.2, 1])
    favoured, lines = rng.random() < 0.5, []
    for name, won in truth.items():
        if rng.random() < drawn:
            lines.append({"case_id": name, "label": won, "drawn": "random"})
        elif won == favoured and rng.random() < picked:
            lines.append({"case_id": name, "label": won})
    return lines


def analysed(folder, cases, lines, flags):
    write_jsonl(folder / "labels.jsonl", lines)
    run = prm_judge.run(cases, run_root=folder, **flags)
    assert "plugin_failed" not in warning_codes(run), run.warnings
    return run


def allowed(run, model, tasks):
    """The least and the most that the labels leave possible, with tasks weighted equally."""
    own = (r for r in run.results if r.case.model == model and r.case.task_name in tasks)
    by_task = grouped(own, lambda result: result.case.task_name).values()
    least = statistics.fmean(statistics.fmean(r.label == "success" for r in t) for t in by_task)
    most = statistics.fmean(statistics.fmean(r.label != "failure" for r in t) for t in by_task)
    return least - 1e-9, most + 1e-9


def covered_tasks(run, model):
    """Every policy runs the first few tasks, so its count of rollouts tells which they are."""
    own = [result.case.task_name for result in run.results if result.case.model == model]
    return set(own[: run.standings["manifest", model].rollouts])


def shared_tasks(run, models):
    tasks = ({r.case.task_name for r in run.results if r.case.model == m} for m in models)
    return set.intersection(*tasks)


@pytest.mark.slow
@SEEDS
def test_a_rate_lies_within_what_its_labels_allow(tmp_path, seed):
    cases, truth, flags = study(seed)
    run = analysed(tmp_path, cases, some_labels(seed, truth), flags)
    for figure in (figure for figure in run.outcomes if figure.value is not None):
        tasks = {figure.task} if figure.task else covered_tasks(run, figure.model)
        least, most = allowed(run, figure.model, tasks)
        assert least <= figure.value <= most and figure.ci_low <= figure.value <= figure.ci_high


@pytest.mark.slow
@SEEDS
def test_taking_one_label_moves_nothing_far(tmp_path, seed):
    cases, truth, flags = study(seed, least=20)
    drawn = "random" if seed % 2 else "chosen"
    lines = [{"case_id": name, "label": won, "drawn": drawn} for name, won in truth.items()]
    whole = analysed(tmp_path / "whole", cases, lines, flags)
    del lines[random.Random(seed).randrange(len(lines))]
    less = analysed(tmp_path / "less", cases, lines, flags)
    for key, before in whole.standings.items():
        after = less.standings[key]
        assert after.success == pytest.approx(before.success, abs=1 / 20 + 1e-9)
        assert (after.ci_low, after.ci_high) == pytest.approx(
            (before.ci_low, before.ci_high), abs=0.08
        )
    assert "Unchecked" not in less.verdicts[0].sentence.partition(" points")[0]


@pytest.mark.slow
@SEEDS
def test_frames_after_the_end_change_no_outcome(tmp_path, seed):
    cases, truth, flags = study(seed)
    rng, lines = random.Random(seed), some_labels(seed, truth)
    stopped = [row | {"progress": row["progress"][:5]} for row in cases]
    lingering = [row | {"progress": row["progress"][: rng.randint(5, 12)]} for row in cases]
    one = analysed(tmp_path / "stopped", stopped, lines, flags)
    other = analysed(tmp_path / "lingering", lingering, lines, flags)
    assert [r.outcome for r in one.results] == [r.outcome for r in other.results]
    assert one.verdicts[0].policies == other.verdicts[0].policies
    assert one.verdicts[0].sentence == other.verdicts[0].sentence


@SEEDS
def test_the_gap_in_the_sentence_is_the_gap_in_the_table(tmp_path, seed):
    cases, truth, flags = study(seed)
    lines = some_labels(seed, truth) + [
        {"case_id": name, "label": won} for name, won in truth.items() if flags["prm"] == "none"
    ]
    [verdict] = analysed(tmp_path, cases, lines, flags).verdicts
    figures = [getattr(standing, verdict.measure) for standing in verdict.policies]
    if " point" not in verdict.sentence:
        assert verdict.leader is None and "could not be compared" in verdict.sentence
        return
    gap, low, high = map(
        float, re.search(r"([\d.]+) points? \((\S+) to (\S+)\)", verdict.sentence).groups()
    )
    rival = re.search(r"(?:leads|ahead of|and) ([abc])\b", verdict.sentence)[1]
    place = [standing.model for standing in verdict.policies].index(rival)
    assert gap == pytest.approx(100 * abs(figures[0] - figures[place]), abs=0.51)
    if "leave success open" not in verdict.sentence:
        assert ("No clear winner" in verdict.sentence) == (low <= 0 <= high)


@pytest.mark.slow
@SEEDS
@pytest.mark.parametrize("trust_judge", [False, True])
def test_no_gate_passes_against_the_labels(tmp_path, seed, trust_judge):
    cases, truth, flags = study(seed)
    run = analysed(tmp_path, cases, some_labels(seed, truth), flags)
    for new, old in ("ab", "ba"):
        outcome = prm_judge.gate(run.root, new=new, against=old, trust_judge=trust_judge)["outcome"]
        tasks = shared_tasks(run, "ab")
        at_best = allowed(run, new, tasks)[1] - allowed(run, old, tasks)[0]
        assert outcome != "pass" or at_best > -0.1
        if not trust_judge and not any(result.label for result in run.results):
            assert outcome == "undecided"
