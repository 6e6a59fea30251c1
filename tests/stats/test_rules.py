"""Inputs on which a verdict could name the wrong winner under default settings."""

import json
import re
from xml.etree import ElementTree

import numpy as np
import pytest
from scipy import stats

import prm_judge
from tests.stats.runs import QUIET, case, comparison, judged, metric_plugin, policy, table, warning
from tests.support import EXAMPLES, outside_data, prmjudge, read_json, read_jsonl, write_jsonl

METAWORLD = "data/metaworld/embedding_curves.jsonl"


def by_default(folder, cases, **options):
    return judged(folder, cases, success_threshold=None, **options)


def labelled(model, outcomes, task="stack", **fields):
    """With shared trials, and curves that agree with the labels."""
    return [
        case(model, n, 0.9 if won else 0.3, task, trial=n, label=bool(won), **fields)
        for n, won in enumerate(outcomes)
    ]


def rates(run):
    return {standing.model: standing.success for standing in run.verdicts[0].policies}


def without_label(row):
    return {key: value for key, value in row.items() if key != "label"}


def test_one_label_fewer_moves_no_rate_and_passes_no_gate(tmp_path):
    rows = read_jsonl(outside_data(METAWORLD))
    place = next(n for n, row in enumerate(rows) if row["model"] == "steady")
    rows[place] = without_label(rows[place])
    run = by_default(tmp_path, rows)
    assert rates(run) == pytest.approx({"steady": 0.6, "erratic": 0.19, "replay": 0.09}, abs=0.0101)
    [verdict] = run.verdicts
    assert (verdict.leader, verdict.source, verdict.next_step.kind) == ("steady", "labels", "done")
    assert prm_judge.gate(run.root, new="replay", against="steady")["outcome"] == "fail"


def test_later_labels_bound_a_random_sample(tmp_path):
    run = by_default(tmp_path, policy("a", [0.9] * 59))
    lines = [{"case_id": f"a-stack-{n}", "label": n < 18, "drawn": "random"} for n in range(20)]
    lines += [{"case_id": f"a-stack-{n}", "label": False} for n in range(20, 50)]
    write_jsonl(run.root / "labels.jsonl", lines)
    [standing] = prm_judge.open_run(run.root).verdicts[0].policies
    assert standing.success == pytest.approx(27 / 59) and standing.ci_high < 0.6


def test_open_labels_put_the_judges_opinion_second(tmp_path):
    cases = policy("a", [1] * 60, trials=True) + policy("b", [0.3] * 60, trials=True)
    cases[0] |= {"label": True}
    cases[-1] |= {"label": False}
    [verdict] = judged(tmp_path, cases, random_labels=True).verdicts
    first, _, second = verdict.sentence.partition(" Unchecked: ")
    assert verdict.leader is None and "the labels so far leave open" in first
    assert second == "by the judge, a is ahead by 100 points."


def test_labels_on_an_early_stop_stand_when_it_is_run_again(tmp_path):
    """The judge prefers a, which never succeeds."""
    cases = policy("a", [1] * 40, trials=True) + policy("b", [0.3] * 40, trials=True)
    run = judged(tmp_path, cases, until_decided=True)
    assert run.verdicts[0].leader == "a"
    lines = [
        {"case_id": r.case.case_id, "label": r.case.trial % 2 and r.case.model == "b"}
        for r in run.results
    ]
    write_jsonl(run.root / "labels.jsonl", lines)
    again = judged(tmp_path, cases, until_decided=True)
    [verdict] = again.verdicts
    assert (verdict.leader, verdict.source, verdict.next_step.kind) == (None, "labels", "label")
    assert verdict.next_step.count == len(again.results) - len(lines) > 0


def test_published_curves_without_labels_give_progress_and_no_rate(tmp_path):
    rows = [without_label(row) for row in read_jsonl(outside_data("data/rollouts/cases.jsonl"))]
    run = prm_judge.run(rows, prm="recorded", run_root=tmp_path)
    summary = read_json(tmp_path / "run_summary.json")
    assert {verdict["measure"] for verdict in summary["verdicts"]} == {"progress"}
    standings = [one for verdict in summary["verdicts"] for one in verdict["policies"]]
    assert all(one["success"] is None and 0 <= one["progress"] <= 1 for one in standings)
    assert (
        {one["value"] for one in summary["outcomes"]} == {r.success for r in run.results} == {None}
    )
    assert {row["SR"] for row in run.leaderboard} == {0}
    assert next(metric.label for metric in run.metrics if metric.name == "SR") == "Reached 99%"


@pytest.mark.parametrize(("threshold", "measure"), [(None, "progress"), (0.99, "success")])
def test_stopping_at_the_goal_costs_nothing(tmp_path, threshold, measure):
    rise = np.linspace(0, 1, 9).tolist()
    cases = [case("always", n, 1, trial=n) | {"progress": rise} for n in range(30)]
    cases += [case("half", n, 1 if n % 2 else 0.4, trial=n) for n in range(30)]
    run = judged(tmp_path, cases, success_threshold=threshold)
    assert (run.verdicts[0].leader, run.verdicts[0].measure) == ("always", measure)
    assert [row["SR"] for row in run.leaderboard] == [0, 0.5]
    assert prm_judge.open_run(run.root).verdicts == run.verdicts


def test_a_run_stored_with_the_default_threshold_has_no_rate(tmp_path):
    root = by_default(tmp_path, policy("a", [0.9] * 4)).root
    params = read_json(root / "run_params.json")
    del params["threshold_given"]
    (root / "run_params.json").write_text(json.dumps(params))
    assert params["success_threshold"] == 0.99 and rates(prm_judge.open_run(root)) == {"a": None}
    assert rates(prm_judge.open_run(root, success_threshold=0.99)) == {"a": 0}


def test_enough_labels_calibrate_the_judge_and_leave_sr_alone(tmp_path):
    cases = labelled("a", [1, 0] * 10)
    run = by_default(tmp_path, [*cases[:6], *map(without_label, cases[6:])])
    assert [result.success for result in run.results] == [True, False] * 10
    assert (rates(run), run.leaderboard[0]["SR"]) == ({"a": 0.5}, 0)


@pytest.mark.slow
def test_an_unchecked_judge_decides_a_gate_only_if_trusted(tmp_path):
    root = by_default(tmp_path, policy("old", [0.95] * 30) + policy("new", [0.02] * 30)).root
    gate = ("gate", "--run-root", root, "--new", "new", "--against", "old")
    assert "--trust-judge" in prmjudge(*gate, status=4).stdout
    assert ElementTree.parse(root / "gate.xml").getroot().get("failures") == "1"
    assert "progress changed by -93 points" in prmjudge(*gate, "--trust-judge", status=3).stdout


def test_every_rollout_counts_though_few_trials_are_shared(tmp_path):
    run = by_default(
        tmp_path, labelled("A", [1] * 8 + [0] * 2) + labelled("B", [0] * 10 + [1] * 90)
    )
    assert run.verdicts[0].sentence.startswith("No clear winner. B is ahead of A by 10 points")


def test_a_condition_differs_by_its_own_mean(tmp_path):
    simulated = labelled("a", [1] * 9 + [0] * 96 + [1] * 95, domain="sim")
    real = labelled("a", [1] * 13 + [0] * 17, domain="real")
    real = [row | {"case_id": f"real-{row['trial']}"} for row in real]
    cell = table(by_default(tmp_path, simulated + real, by="domain"), "conditions").rows[1]
    assert (cell["success"], cell["change"]) == pytest.approx((13 / 30, 13 / 30 - 0.52))


def test_a_time_is_compared_on_all_rollouts_that_have_one(tmp_path):
    rng = np.random.default_rng(0)
    fast, slow = rng.normal(12.9, 4, 24), rng.normal(20, 5, 10)
    cases = [case("a", n, 1, trial=n, seconds=s) for n, s in enumerate(fast)]
    cases += [case("b", n, 1, trial=16 + n, seconds=s) for n, s in enumerate(slow)]
    run = judged(tmp_path, cases, metric_plugin(tmp_path), compare_metrics="TIME")
    row = comparison(run, "TIME")
    assert row["leader"] == "a" and row["difference"] == pytest.approx(fast.mean() - slow.mean())


@pytest.mark.slow
def test_the_table_weighs_tasks_as_the_sentence_does(tmp_path):
    cases = labelled("a", [1] * 36 + [0] * 4, "large") + labelled("a", [1] + [0] * 5, "small")
    cases += labelled("b", [1] * 19 + [0] * 21, "large") + labelled("b", [1] * 5 + [0], "small")
    write_jsonl(tmp_path / "cases.jsonl", cases)
    shown = prmjudge("run", "cases.jsonl", "--prm", "none", cwd=tmp_path).stdout
    assert "b is ahead of a by 12 points" in shown
    assert re.findall(r"\n([ab]) +46 +(\d+)%", shown) == [("b", "65"), ("a", "53")]


def test_trials_past_a_stop_count(tmp_path):
    def watched(pairs):
        cases = labelled("a", [1] * pairs) + labelled("b", [0] * 10 + [1] * (pairs - 10))
        manifest = write_jsonl(tmp_path / "cases.jsonl", sorted(cases, key=lambda c: c["trial"]))
        return manifest, {"prm": "recorded", "run_root": tmp_path / "run", "plugins": QUIET}

    manifest, options = watched(10)
    assert prm_judge.watch(manifest, **options).verdicts[0].leader == "a"
    before = prm_judge.gate(options["run_root"], new="b", against="a")
    run = prm_judge.run(watched(350)[0], **options)
    after = prm_judge.gate(run.root, new="b", against="a")
    assert (before["outcome"], after["outcome"]) == ("fail", "pass")
    assert after["difference"] == pytest.approx(-10 / 350)


@pytest.mark.slow
def test_a_partial_merge_fails_and_replaces_a_passed_gate(tmp_path):
    cases = labelled("a", [1] * 60) + labelled("b", [0] * 60)
    shards = [
        by_default(tmp_path / str(n), cases, num_shards=2, shard_index=n).root for n in (0, 1)
    ]
    done = prmjudge("merge", shards[0], "--run-root", tmp_path / "part", status=1)
    assert "no answer yet" in done.stdout and "Merge this run with shards 1" in done.stdout
    prmjudge("merge", shards[0], "--run-root", tmp_path / "allowed", "--allow-partial")
    prmjudge("merge", tmp_path / "part", shards[1], "--run-root", tmp_path / "whole")
    gate = ("gate", "--new", "a", "--against", "b", "--markdown", tmp_path / "gate.md")
    for partial in (shards[0], tmp_path / "part", tmp_path / "allowed"):
        prmjudge(*gate, "--run-root", tmp_path / "whole")
        assert (tmp_path / "gate.md").read_text().startswith("**Pass")
        assert "shards" in prmjudge(*gate, "--run-root", partial, status=2).stderr
        assert (tmp_path / "gate.md").read_text().startswith("**Refused")


def test_a_merge_of_an_unfinished_shard_fails(tmp_path):
    root = by_default(tmp_path, labelled("a", [1] * 6)).root
    planned = read_json(root / "discovery_manifest.json")
    planned += [planned[0] | {"case_id": name} for name in "xy"]
    (root / "discovery_manifest.json").write_text(json.dumps(planned))
    done = prmjudge("merge", root, "--run-root", tmp_path / "merged", status=1)
    assert "the run lacks 2 rollouts" in done.stdout and "Nothing more" not in done.stdout


@pytest.mark.parametrize("marked", [3, 7])
def test_marks_of_one_outcome_give_no_rate(tmp_path, marked):
    cases = [case("a", n, 1, label=True if n < marked else None) for n in range(10)]
    [verdict] = prm_judge.run(cases, prm="none", run_root=tmp_path, plugins=QUIET).verdicts
    assert verdict.policies[0].success is None and "Every label says success" in verdict.basis
    assert (verdict.next_step.kind, verdict.next_step.count) == ("label", 10 - marked)


@pytest.mark.parametrize(
    ("other", "cause"), [("dim", "every rollout"), ("bright", "no policy has")]
)
def test_a_view_with_nothing_to_compare_names_the_cause(tmp_path, other, cause):
    cases = labelled("a", [1, 0], "one", light="dim") + labelled("a", [1, 1], "two", light=other)
    run = by_default(tmp_path, cases, by="light")
    assert cause in warning(run, "nothing_to_compare").message
    assert not any(one.chart for one in run.tables)


def test_conditions_and_checkpoints_go_by_progress_without_labels(tmp_path):
    cases = [case("a", f"{s}-{n}", v, step=s) for s, v in ((1, 0.9), (2, 0.2)) for n in range(20)]
    run = by_default(tmp_path, cases, by="step", over="step")
    assert (
        "In progress, against step 1, 2 costs a 70 points" in table(run, "conditions").description
    )
    assert [row["success"] for row in table(run, "trends").rows] == pytest.approx([0.9, 0.2])
    assert table(run, "trends").title == "Final progress over step"


def test_a_large_gap_asks_for_few_trials_under_watch(tmp_path):
    run = prm_judge.run(EXAMPLES / "cases.jsonl", prm="recorded", run_root=tmp_path, plugins=QUIET)
    step = run.verdicts[0].next_step
    assert step.kind == "run_trials" and step.count <= 36 and "prmjudge watch" in step.text


def test_two_losers_ask_for_nothing(tmp_path):
    cases = labelled("a", [1] * 30) + labelled("b", [1, 0, 0] * 10) + labelled("c", [0, 1, 0] * 10)
    assert by_default(tmp_path, cases).verdicts[0].next_step.kind == "done"


def test_a_small_run_asks_for_all_of_its_labels(tmp_path):
    step = (
        by_default(tmp_path, policy("a", [1] * 20) + policy("b", [0.5] * 20)).verdicts[0].next_step
    )
    assert step.count == 40 and "Label all 40 rollouts, which takes about 9 minutes" in step.text


@pytest.mark.slow
def test_a_run_of_errors_has_no_rate_and_says_what_to_do(tmp_path):
    broken = [case("a", n, 1) | {"progress": []} for n in range(8, 2000)]
    [verdict] = judged(tmp_path, policy("a", [1] * 8) + broken).verdicts
    assert (verdict.policies[0].success, verdict.next_step.kind) == (None, "resume")


def test_a_plain_case_is_near_wilson_and_mcnemar(tmp_path):
    """docs/reference/statistics.md shows these figures."""
    a, b = [1] * 40 + [0] * 10, [1] * 25 + [0] * 15 + [1] * 4 + [0] * 6
    run = by_default(tmp_path, labelled("a", a) + labelled("b", b))
    ours, wilson = (
        run.verdicts[0].policies[0],
        stats.binomtest(40, 50).proportion_ci(method="wilson"),
    )
    assert [round(100 * end, 1) for end in (ours.ci_low, ours.ci_high)] == [67.5, 90.2]
    assert [round(100 * end, 1) for end in wilson] == [67.0, 88.8]
    mcnemar = stats.binomtest(15, 19).pvalue
    assert (round(comparison(run, "SR")["p_value"], 3), round(mcnemar, 3)) == (0.014, 0.019)


def test_a_sample_that_missed_a_small_task_names_no_winner(tmp_path):
    """Over both tasks, a succeeds in 45% and b in 60%."""
    cases = labelled("a", [0, *[1] * 9] * 20, "large") + labelled("a", [0] * 10, "small")
    cases += labelled("b", [1, 0, 0, 0, 0] * 40, "large") + labelled("b", [1] * 10, "small")
    cases = [c if c["task"] == "large" and c["trial"] < 20 else without_label(c) for c in cases]
    run = prm_judge.run(cases, prm="none", run_root=tmp_path, random_labels=True, plugins=QUIET)
    assert run.verdicts[0].leader is None
    assert prm_judge.gate(run.root, new="a", against="b")["outcome"] == "undecided"


@pytest.mark.parametrize("threshold", [None, 0.8])
def test_a_trusted_judge_passes_nothing_against_the_labels(tmp_path, threshold):
    cases = [case("new", n, 0.95, f"t{n}", label=False if n < 40 else None) for n in range(50)]
    cases += [case("old", n, 0.9, f"t{n}", label=True if n < 18 else None) for n in range(50)]
    root = judged(tmp_path, cases, success_threshold=threshold).root
    assert prm_judge.gate(root, new="new", against="old", trust_judge=True)["outcome"] != "pass"


@pytest.mark.parametrize("labels", [30, 14])
def test_a_policy_without_a_rate_does_not_hand_the_verdict_to_the_judge(tmp_path, labels):
    cases = [case("a", n, 0.5, f"t{n}", label=True if n < labels else None) for n in range(30)]
    cases += [case("b", n, 0.9, f"t{n}", label=False) for n in range(30)]
    cases += [case("c", n, 0.7, f"t{n}") for n in range(30)]
    [verdict] = by_default(tmp_path, cases).verdicts
    assert [one.model for one in verdict.policies] == ["a", "b", "c"]
    assert verdict.measure == "success" and "a does lead b" in verdict.sentence


def test_a_small_extra_policy_costs_the_others_no_task(tmp_path):
    cases = labelled("a", [1] * 20, "one") + labelled("b", [0] * 20, "one")
    cases += [row for model in "ab" for row in labelled(model, [0] * 20, "two")]
    run = by_default(tmp_path, cases + labelled("c", [1] * 5, "two"))
    assert list(rates(run).items()) == [("a", 0.5), ("b", 0), ("c", 1)]
    assert "a does lead b. It could not be compared with c." in run.verdicts[0].sentence
    assert run.verdicts[0].next_step.text == "Run c on one, which it lacks."


def test_trials_past_the_budget_decide(tmp_path):
    cases = sorted(labelled("a", [1, 0] * 50) + labelled("b", [0] * 100), key=lambda c: c["trial"])
    options = {"prm": "recorded", "run_root": tmp_path / "run", "plugins": QUIET}
    prm_judge.watch(write_jsonl(tmp_path / "cases.jsonl", cases[:12]), max_trials=6, **options)
    assert (
        prm_judge.run(write_jsonl(tmp_path / "cases.jsonl", cases), **options).verdicts[0].leader
        == "a"
    )


def test_random_labels_do_not_make_a_later_file_random(tmp_path):
    def given(name, numbers):
        return write_jsonl(
            tmp_path / name, [{"case_id": f"a-stack-{n}", "label": 1} for n in numbers]
        )

    root = judged(tmp_path, policy("a", [1] * 30), labels=given("early.jsonl", [9])).root
    prm_judge.report(root, labels=given("drawn.jsonl", range(3)), random_labels=True, plugins=QUIET)
    run = prm_judge.report(root, labels=given("picked.jsonl", range(3, 8)), plugins=QUIET)
    drawn = [r.outcome.label.drawn for r in run.results if r.label]
    assert drawn == ["random"] * 3 + ["chosen"] * 6


def test_a_calibration_that_fails_on_held_out_labels_makes_no_call(tmp_path):
    cases = [case("a", n, 0.5 + n // 2 / 20, label=n % 2) for n in range(12)]
    run = by_default(tmp_path, cases + policy("b", [0.9] * 12))
    assert rates(run) == {"a": 0.5, "b": None}


def test_one_failed_case_does_not_hold_up_the_labels(tmp_path):
    cases = [*policy("a", [1] * 20), *policy("b", [0.5] * 20), case("b", 99, 1) | {"progress": []}]
    step = by_default(tmp_path, cases).verdicts[0].next_step
    assert (step.kind, step.count) == ("label", 40)


@pytest.mark.slow
def test_a_stored_merge_that_only_warned_of_its_shards_is_partial(tmp_path):
    root = by_default(tmp_path, labelled("a", [1] * 20) + labelled("b", [0] * 20)).root
    params = read_json(root / "run_params.json")
    message = "The merge lacks shards [1, 3], so its figures leave their cases out."
    params["source_warnings"] = [{"code": "missing_shards", "message": message}]
    (root / "run_params.json").write_text(json.dumps(params))
    assert "shards 1 and 3" in prmjudge("report", "--run-root", root, status=1).stdout
