import numpy as np
import pytest

import prm_judge
from tests.stats.runs import case, judged, policy, warning
from tests.support import prmjudge, records, warning_codes, write_jsonl


def relabelled(run, lines, **options):
    write_jsonl(run.root / "labels.jsonl", lines)
    return prm_judge.open_run(run.root, **options)


def biased_judge(size=400, rate=0.6):
    """Cases whose judge misses a quarter of the successes, and their true labels."""
    rng = np.random.default_rng(0)
    truth = rng.random(size) < rate
    cases = policy("a", np.where(truth & (rng.random(size) < 0.75), 1, 0.5))
    lines = [
        {"case_id": c["case_id"], "label": bool(t), "drawn": "random"}
        for c, t in zip(cases, truth, strict=True)
    ]
    return cases, lines


@pytest.mark.slow
def test_a_correction_counts_and_leaves_the_manifest_alone(tmp_path):
    run = judged(tmp_path, policy("a", [0.4, 1], label="success"), success_source="label")
    manifest = (tmp_path / "cases.jsonl").read_bytes()
    line = {"benchmark": "manifest", "model": "a", "task_name": "stack", "case_id": "a-stack-0"}
    lines = [line | {"label": label, "drawn": "chosen"} for label in ("success", "failure")]
    again = relabelled(run, lines)
    assert again.leaderboard[0]["SR"] == 0.5
    assert again.summary["audit"]["corrected_labels"] == [run.results[0].key]
    prmjudge("report", "--run-root", run.root)
    corrected, untouched = records(run.root).values()
    assert (corrected["label"], corrected["label_source"]) == ("success", "labels.jsonl")
    assert corrected["review"] == {"label": "failure", "drawn": "chosen"}
    assert untouched["label_source"] == "manifest"
    assert (tmp_path / "cases.jsonl").read_bytes() == manifest


def test_a_file_as_people_type_it(tmp_path):
    run = judged(tmp_path, [case("a", i, 1) | {"case_id": str(i)} for i in range(3)])
    text = (
        '\ufeff{"Case_ID": 0, "label": " Success"}\r\n\r\n# mine\r\n{"case_id": "1 ", "LABEL": 0}'
    )
    (run.root / "labels.jsonl").write_bytes(text.encode())
    again = prm_judge.open_run(run.root)
    assert [result.label for result in again.results] == ["success", "failure", None]
    assert "labels_skipped" not in warning_codes(again)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"case_id": "x", "lab', "not valid JSON"),
        ('{"label": "success"}', "no case_id"),
        ('{"case_id": "y", "label": "success"}', "no rollout with case_id 'y'"),
        ('{"case_id": "x", "label": "success"}', "2 rollouts have the case_id 'x'. Add model."),
        ('{"case_id": "x", "model": "a"}', "no label"),
        ('{"case_id": "x", "model": "a", "label": "maybe"}', "as success or failure"),
        ('{"case_id": "x", "model": "a", "label": 1, "drawn": "lot"}', "drawn is 'lot'"),
    ],
)
def test_a_bad_line_is_named_and_costs_nothing_else(tmp_path, line, cause):
    run = judged(tmp_path, [case(model, 0, 1) | {"case_id": "x"} for model in "ab"])
    (run.root / "labels.jsonl").write_text(
        f'{line}\n{{"case_id": "x", "model": "b", "label": 1}}\n'
    )
    again = prm_judge.open_run(run.root)
    message = warning(again, "labels_skipped").message
    assert "labels.jsonl:1: " in message and cause in message
    assert [result.label for result in again.results] == [None, "success"]


@pytest.mark.slow
def test_an_unreadable_file_does_not_cost_the_report(tmp_path):
    run = judged(tmp_path, policy("a", [1]))
    (run.root / "labels.jsonl").write_text('{"case_id": "a-stack-0", "label": 1}', "utf-16")
    assert "Save it as UTF-8" in prmjudge("report", "--run-root", run.root).stdout


def test_one_bad_byte_costs_only_its_line(tmp_path):
    run = judged(tmp_path, policy("a", [1, 1, 1]))
    lines = [
        b'{"case_id": "a-stack-%d", "label": 1, "note": "%s"}' % pair
        for pair in enumerate([b"", b"caf\xe9", b""])
    ]
    (run.root / "labels.jsonl").write_bytes(b"\n".join(lines))
    again = prm_judge.open_run(run.root)
    assert [result.label for result in again.results] == ["success", None, "success"]
    assert "labels.jsonl:2: the line is not UTF-8" in warning(again, "labels_skipped").message


def test_labels_count_whichever_plugins_are_loaded(tmp_path):
    run = judged(tmp_path, policy("a", [1, 1]))
    lines = [{"case_id": "a-stack-0", "label": "failure"}]
    again = relabelled(run, lines, plugins="metrics_default", success_source="label")
    assert again.leaderboard[0]["SR"] == 0.5


def test_random_labels_correct_a_biased_judge(tmp_path):
    cases, lines = biased_judge()
    run = relabelled(judged(tmp_path, cases), lines[:80])
    [row] = run.summary["audit"]["corrected_rates"]
    assert run.leaderboard[0]["intervals"]["SR"][1] < 0.6
    assert row["ci_low"] < 0.6 < row["ci_high"]
    assert row["ci_high"] - row["ci_low"] < np.ptp(row["label_interval"])
    assert run.verdicts[0].basis.startswith("Based on 80 random labels and the judge")


def test_chosen_labels_stay_out_of_the_correction(tmp_path):
    cases, lines = biased_judge(100)
    run = judged(tmp_path, cases)
    chosen = [line | {"drawn": "chosen"} for line in lines if line["label"]]
    assert "corrected_rates" not in relabelled(run, chosen).summary["audit"]
    alone, mixed = (relabelled(run, lines[:20] + more) for more in ([], chosen))
    assert mixed.summary["audit"]["corrected_rates"] == alone.summary["audit"]["corrected_rates"]
    assert mixed.verdicts[0].policies[0].success == alone.verdicts[0].policies[0].success


def test_a_manifests_labels_count_as_random_only_when_declared(tmp_path):
    cases, lines = biased_judge(100)
    run = judged(
        tmp_path,
        [c | {"label": line["label"]} for c, line in zip(cases, lines[:40], strict=False)]
        + cases[40:],
    )
    assert "corrected_rates" not in run.summary["audit"]
    assert any("--random-labels" in finding for finding in run.findings)
    [row] = prm_judge.open_run(run.root, random_labels=True).summary["audit"]["corrected_rates"]
    assert (row["labelled"], row["num_cases"]) == (40, 100)


def test_curves_still_help_when_the_threshold_passes_nothing(tmp_path):
    truth = np.random.default_rng(1).random(200) < 0.5
    cases = policy("a", np.where(truth, 0.9, 0.1))
    lines = [
        {"case_id": c["case_id"], "label": bool(t), "drawn": "random"}
        for c, t in zip(cases, truth, strict=True)
    ]
    [row] = relabelled(judged(tmp_path, cases), lines[:40]).summary["audit"]["corrected_rates"]
    assert (row["score"], row["judge_rate"]) == ("raw peak", 0)
    assert row["ci_low"] < truth.mean() < row["ci_high"]
    assert row["ci_high"] - row["ci_low"] < 0.7 * np.ptp(row["label_interval"])


def test_a_policy_without_random_labels_gets_no_corrected_rate(tmp_path):
    run = judged(tmp_path, policy("a", [1, 0.5, 1]) + policy("b", [1, 1]))
    again = relabelled(run, [{"case_id": "a-stack-0", "label": "success", "drawn": "random"}])
    [row] = again.summary["audit"]["corrected_rates"]
    assert row["model"] == "a" and row["ci_low"] < 0.25
