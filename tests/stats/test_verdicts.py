"""Who decides, the worked examples of each method, and what the user is told."""

import csv
import re

import numpy as np
import openpyxl
import pytest
from scipy import stats

import prm_judge
from tests.stats.runs import QUIET, case, comparison, judged, policy
from tests.support import outside_data, prmjudge, read_json, warning_codes, write_jsonl

FAILS = 0.3


def outcomes(model, cells, task="stack", **fields):
    """`cells` counts the rollouts with each level of progress and label."""
    kinds = [kind for kind, number in cells.items() for _ in range(number)]
    return [case(model, i, v, task, label=label, **fields) for i, (v, label) in enumerate(kinds)]


def ends(row):
    return [round(100 * row[end]) for end in ("ci_low", "ci_high")]


def order(run):
    return [standing.model for standing in run.verdicts[0].policies]


def test_the_labels_overrule_the_judge_in_every_output(tmp_path):
    a = outcomes("a", {(1, True): 45, (1, False): 18, (FAILS, False): 37})
    b = outcomes("b", {(1, True): 44, (FAILS, True): 18, (FAILS, False): 38})
    run = prm_judge.run(
        write_jsonl(tmp_path / "c.jsonl", a + b),
        prm="recorded",
        run_root=tmp_path / "r",
        success_threshold=0.99,
    )
    [verdict] = read_json(run.root / "run_summary.json")["verdicts"]
    assert (verdict["benchmark"], verdict["leader"], verdict["source"]) == (
        "manifest",
        "b",
        "labels",
    )
    assert verdict["sentence"] == "b leads a in success by 17 points (3 to 30)."
    assert [(p["model"], p["success"]) for p in verdict["policies"]] == [("b", 0.62), ("a", 0.45)]
    assert [row["SR"] for row in run.leaderboard] == [0.63, 0.44]
    assert "The judge alone would have picked a" in verdict["basis"]
    assert comparison(run, "SR")["source"] == "labels"
    assert "labels contradict the judge" in comparison(run, "MP")["sentence"]

    markdown, latex = ((run.root / name).read_text() for name in ("report.md", "leaderboard.tex"))
    assert re.search(r"\| b \| 100 \| \*\*62.0%.*\n\| a \| 100 \| 45.0%", markdown)
    assert re.search(r"\nb & 100 & \\textbf\{62.0\}.*\na & 100 & 45.0", latex, re.S)
    assert verdict["sentence"] in markdown and "Holm's correction" in markdown
    rows = list(csv.DictReader((run.root / "leaderboard.csv").open()))
    assert [(row["model"], row["success"]) for row in rows] == [("b", "0.62"), ("a", "0.45")]
    sheet = openpyxl.load_workbook(run.root / "metrics.xlsx").active
    assert [row[1:3] for row in sheet.values][1:] == [("b", 0.62), ("a", 0.45)]


def test_two_paired_tasks(tmp_path):
    differences = {"one": (1, 1, 0, 1), "two": (1, 0, 0, 0, -1, 1)}
    cases = [
        rollout
        for task, own in differences.items()
        for model, side in (("a", 1), ("b", -1))
        for rollout in policy(model, [1 if d == side else FAILS for d in own], task, trials=True)
    ]
    row = comparison(judged(tmp_path, cases), "SR")
    figures = [row[key] for key in ("difference", "ci_low", "ci_high", "p_value")]
    assert figures == pytest.approx([0.4583, -0.0849, 0.8436, 0.0971], abs=1e-4)


def test_corrected_rates_and_their_difference(tmp_path):
    a = {
        (0.8, True): 8,
        (0.8, False): 2,
        (0.8, None): 60,
        (0.4, True): 2,
        (0.4, False): 8,
        (0.4, None): 20,
    }
    b = {(0.8, True): 4, (0.8, False): 6, (0.8, None): 40, (0.4, False): 10, (0.4, None): 40}
    run = judged(tmp_path, outcomes("a", a) + outcomes("b", b), random_labels=True)
    first, second = run.verdicts[0].policies
    # Within the policies, Sxy is 1.2 and 0.8 and Sxx is 0.8 each, so the slope is 1.25. The mean
    # score of a's rollouts lies 0.08 above that of its labelled ones, and b's is level.
    assert (first.source, first.labelled, second.success) == ("corrected", 20, pytest.approx(0.2))
    assert first.success == pytest.approx(0.5 + 1.25 * 0.08)
    row = comparison(run, "SR")
    assert (row["source"], row["level"], row["difference"]) == ("corrected", 0.995, 0.4)
    assert 0.005 < row["p_value"] < 0.05 and row["ci_low"] < 0 and row["leader"] is None

    picked = prm_judge.open_run(run.root, random_labels=False).verdicts[0]
    assert picked.source == "judge" and "the labels so far leave open" in picked.sentence
    assert "Label about 40 random rollouts" in picked.next_step.text


def test_labels_on_one_side_count_and_leave_the_other_unknown(tmp_path):
    run = judged(tmp_path, outcomes("a", {(1, False): 30}) + outcomes("b", {(FAILS, None): 30}))
    assert [s.source for s in run.verdicts[0].policies] == ["labels", "judge"]
    row = comparison(run, "SR")
    assert (row["source"], row["difference"], run.verdicts[0].source) == ("judge", 0, "judge")
    assert row["ci_low"] == -1 and row["leader"] is None


def test_rare_falls_may_be_unseen_but_who_gets_further_is_clear(tmp_path):
    run = judged(
        tmp_path, policy("a", [0.95] * 10, trials=True) + policy("b", [0.86] * 10, trials=True)
    )
    row = comparison(run, "MP")
    assert (row["leader"], ends(row), row["further"]["leader"]) == (None, [-19, 34], "a")
    assert "a gets further in 10 of 10 trials" in run.verdicts[0].sentence


def test_unpaired_who_gets_further_is_mann_and_whitneys_statistic(tmp_path):
    a, b = np.random.default_rng(0).integers(1, 9, (2, 12)) / 10
    row = comparison(judged(tmp_path, policy("a", a) + policy("b", b[:9])), "MP")
    assert row["further"]["chance"] == pytest.approx(stats.mannwhitneyu(a, b[:9]).statistic / 108)


@pytest.mark.parametrize(("last", "low"), [(-0.05, -23), (-0.1, -24)])
def test_the_interval_does_not_jump(tmp_path, last, low):
    a = policy("a", [0.55] * 9 + [0.5 + last], trials=True)
    assert (
        ends(comparison(judged(tmp_path, a + policy("b", [0.5] * 10, trials=True)), "MP"))[0] == low
    )


def test_repeats_of_a_trial_count_once(tmp_path):
    run = judged(
        tmp_path, [case("a", i, 1 if i < 70 else FAILS, trial=i // 10) for i in range(100)]
    )
    assert [round(100 * end) for end in run.leaderboard[0]["intervals"]["SR"]] == [36, 97]
    assert "70% (36 to 97)" in run.verdicts[0].sentence


def test_a_leader_is_listed_first_whatever_the_mix_of_tasks(tmp_path):
    cells = (
        ("a", "easy", 72, 90),
        ("a", "hard", 1, 10),
        ("b", "easy", 10, 10),
        ("b", "hard", 45, 90),
    )
    cases = [c for m, t, won, n in cells for c in policy(m, [1] * won + [FAILS] * (n - won), t)]
    run = judged(tmp_path, cases)
    assert (run.verdicts[0].leader, order(run)) == ("b", ["b", "a"])
    assert [row["model"] for row in run.ranked(run.leaderboard)] == ["b", "a"]
    assert [one.success for one in run.verdicts[0].policies] == pytest.approx([0.75, 0.45])


def test_unjudged_cases_make_no_winner_unless_they_are_labelled(tmp_path):
    levels = [1] * 20 + [FAILS] * 20
    a, b = policy("a", levels), policy("b", levels)
    broken = [rollout | {"progress": [0, "x"]} for rollout in a[22:]]
    run = judged(tmp_path / "1", a[:22] + broken + b)
    row = comparison(run, "SR")
    assert (row["leader"], ends(row), row["p_value"]) == (None, [-23, 61], 1)
    assert "the rollouts that failed, then judge them" in run.verdicts[0].next_step.text
    labelled = [row | {"label": row["progress"][-1] == 1} for row in a[:22] + broken + b]
    assert ends(comparison(judged(tmp_path / "2", labelled), "SR")) == [-23, 23]


def test_training_seeds_widen_the_interval(tmp_path):
    rates = {"a": (63, 90, 93), "b": (50, 55, 75)}
    cases = [
        case(model, f"{seed}-{i}", 1 if i < rate else FAILS, Seed=seed)
        for model, own in rates.items()
        for seed, rate in enumerate(own)
        for i in range(100)
    ]
    pooled = judged(tmp_path, cases)
    row = comparison(prm_judge.open_run(pooled.root, replicate="seed"), "SR")
    welch = stats.ttest_ind(*np.divide(list(rates.values()), 100), equal_var=False)
    assert pooled.verdicts[0].leader == "a" and row["p_value"] == pytest.approx(welch.pvalue)
    assert [row["ci_low"], row["ci_high"]] == pytest.approx(welch.confidence_interval())


def test_votes_on_the_same_trials_count_as_those_trials(tmp_path):
    votes = [
        {"model_a": "a", "model_b": "b", "winner": "ba"[trial > 0]} | {"trial": trial}
        for trial in range(5)
    ] * 10
    by_rollouts = [v | {"trial": None, "key_a": f"a{v['trial']}", "key_b": "b"} for v in votes]
    independent = [vote | {"trial": number} for number, vote in enumerate(votes)]
    for lines, expected in (
        (votes, [-1.04, 2.43]),
        (by_rollouts, [-1.04, 2.43]),
        (independent, [0.35, 1.04]),
    ):
        best = prm_judge.rank(write_jsonl(tmp_path / "votes.jsonl", lines))["models"][0]
        assert [best["ci_low"], best["ci_high"]] == pytest.approx(expected, abs=0.005)
    fisher, once = (
        prm_judge.rank(write_jsonl(tmp_path / "votes.jsonl", lines), errors="fisher")["models"][0]
        for lines in (votes, votes[:5])
    )
    assert fisher["se"] == pytest.approx(once["se"])


@pytest.mark.slow
def test_labels_from_a_file_stay_with_the_run_and_need_no_judge(tmp_path):
    cases = [
        {"case_id": f"{m}{i}", "task": "t", "model": m, "video": "gone.mp4"}
        for m in "ab"
        for i in range(12)
    ]
    manifest = write_jsonl(tmp_path / "cases.jsonl", cases)
    labels = write_jsonl(tmp_path / "mine.jsonl", [c | {"label": c["model"] == "b"} for c in cases])
    arguments = ("run", manifest, "--prm", "none", "--run-root", tmp_path / "run")
    assert "There is no answer yet" in prmjudge(*arguments).stdout
    assert "b leads a" in prmjudge(*arguments, "--labels", labels).stdout
    labels.write_text('{"case_id": "x", "label": 1}')
    assert (
        "has no label for these rollouts"
        in prmjudge(*arguments, "--labels", labels, status=2).stderr
    )
    run = prm_judge.report(tmp_path / "run")
    assert (run.verdicts[0].leader, run.verdicts[0].source, run.warnings) == ("b", "labels", [])
    assert {row[m.name] for row in run.leaderboard for m in run.metrics} == {None}
    assert not run.scored and not run.failed and "Progress" not in run.summary["methods"]


def test_with_no_judge_a_missing_label_widens_the_interval(tmp_path):
    cases = [{"case_id": i, "task": "t", "label": i < 10} for i in range(20)]
    cases += [{"case_id": i, "task": "t", "video": "a.mp4"} for i in range(20, 40)]
    manifest = write_jsonl(tmp_path / "cases.jsonl", cases)
    run = prm_judge.run(manifest, prm="none", run_root=tmp_path / "run", plugins=QUIET)
    [picked], [drawn] = (
        r.verdicts[0].policies for r in (run, prm_judge.open_run(run.root, random_labels=True))
    )
    assert picked.success == drawn.success == 0.5 and drawn.source == "corrected"
    assert picked.ci_low < 0.25 < drawn.ci_low and drawn.ci_high < 0.75 < picked.ci_high


def test_the_audit_says_where_the_judge_is_wrong_and_whether_thresholds_mend_it(tmp_path):
    cases = outcomes("a", {(0.5, True): 10, (0.2, False): 10}, "dim")
    cases += outcomes("a", {(1, True): 10, (0.7, False): 10}, "bright")
    run = judged(tmp_path, cases)
    audit = run.summary["audit"]
    assert [(row["task"], row["wrong"]) for row in audit["by_task"]] == [
        ("bright", False),
        ("dim", True),
    ]
    assert audit["task_thresholds"] == {"cross_validated_accuracy": 1, "mends": True}
    assert any("wrong on dim (it misses 10 of 10" in finding for finding in run.findings)


@pytest.mark.slow
def test_compare_prefers_the_judge_whose_threshold_alone_is_off(tmp_path):
    rng = np.random.default_rng(0)
    truth = rng.random(120) < 0.5
    sharp = judged(tmp_path / "a", policy("p", np.where(truth, 0.7, 0.2))).root
    noisy = judged(
        tmp_path / "b", policy("p", np.where(truth == (rng.random(120) < 0.75), 1, 0.2))
    ).root
    lines = [{"case_id": f"p-stack-{i}", "label": bool(label)} for i, label in enumerate(truth)]
    labels = write_jsonl(tmp_path / "labels.jsonl", lines)
    found = prm_judge.compare(sharp, noisy, labels=labels)
    assert found["verdicts"]["b_matches_labels"] > found["verdicts"]["a_matches_labels"]
    assert (found["auroc"]["a"], found["auroc"]["better"]) == (1, "a")
    assert found["auroc"]["difference"] == pytest.approx(1 - found["auroc"]["b"])
    assert prmjudge("compare", noisy, sharp, "--labels", labels).stdout.startswith(
        "B is the better"
    )
    few = write_jsonl(tmp_path / "few.jsonl", lines[:8])
    assert "8 labels can't tell yet" in prmjudge("compare", sharp, noisy, "--labels", few).stdout


@pytest.mark.parametrize(
    ("clock", "codes"),
    [
        (np.arange(12) * 1.0, set()),
        (np.r_[np.arange(11), 10.1], set()),
        (np.arange(12) * 0.1, {"sampling_rates_differ"}),
        (np.r_[np.arange(6), 20 + np.arange(6)] * 1.0, {"uneven_sampling"}),
    ],
)
def test_rollouts_that_were_sampled_unlike_are_named(tmp_path, clock, codes):
    cases = policy("a", [1], timestamps=list(range(12))) + policy(
        "b", [1], timestamps=clock.tolist()
    )
    assert warning_codes(judged(tmp_path, cases)) == codes


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags", [["--prm", "recorded", "--success-threshold", "0.95"], ["--prm", "none"]]
)
def test_a_run_ends_on_one_screen(tmp_path, flags):
    curves = outside_data("data/metaworld/embedding_curves.jsonl")
    lines = prmjudge("run", curves, *flags, env={"COLUMNS": ""}, cwd=tmp_path).stdout.splitlines()
    assert lines[0].startswith("steady is the best of 3 policies: it leads erratic by 41 points")
    assert len(lines) <= 20 and max(map(len, lines)) <= 120


@pytest.mark.slow
def test_a_troubled_run_ends_on_one_screen_too(tmp_path):
    cases = [
        case(m * 40, i, i / 30, f"task {m}{i % 2}", trial=i, sucess=1)
        for m in "abc"
        for i in range(30)
    ]
    cases += [case("a" * 40, 99 + i, 1) | {"progress": [0] * i + ["x"]} for i in range(9)]
    write_jsonl(tmp_path / "cases.jsonl", cases)
    done = prmjudge(
        "run", "cases.jsonl", "--prm", "recorded", env={"COLUMNS": ""}, cwd=tmp_path, status=1
    )
    lines = done.stdout.splitlines()
    assert len(lines) <= 20 and max(map(len, lines)) <= 120
    assert "9 rollouts failed" in lines[0] and "More in the report" in done.stdout


@pytest.mark.parametrize("judge", ["dopamine", "robometer", "vlm", "embedding", "recorded"])
def test_the_help_is_short_and_shows_only_the_chosen_judge(judge):
    short = prmjudge("run", "--prm", judge, "--help").stdout
    assert len(short.splitlines()) <= 60 and "examples:" in short
    assert ("--vlm-url" in short) == (judge == "vlm")


def test_help_all_lists_every_flag():
    everything = prmjudge("run", "--help-all").stdout
    assert all(flag in everything for flag in ("--vlm-url", "--dopamine-url", "--smoothing"))
