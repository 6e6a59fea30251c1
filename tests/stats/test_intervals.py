import numpy as np
import pytest
from scipy import stats

from tests.stats.runs import case, judged, metric_plugin, policy
from tests.support import prmjudge, read_json


@pytest.mark.slow
def test_nine_of_ten_has_its_count_and_its_interval_at_every_level(tmp_path):
    judged(tmp_path, policy("a", [1] * 9 + [0.3]))
    metrics = read_json(tmp_path / "run/run_summary.json")["metrics"]
    for level in ("groups", "leaderboard", "medians"):
        [row] = metrics[level]
        assert row["counts"]["SR"] == 10
        assert row["intervals"]["SR"] == pytest.approx([0.59, 1], abs=5e-5)
    assert "[59, 100]" in prmjudge("report", "--run-root", tmp_path / "run").stdout


@pytest.mark.parametrize("weighting", ["episodes", "tasks"])
def test_every_defined_figure_lies_in_an_interval_of_some_width(tmp_path, weighting):
    rng = np.random.default_rng(0)
    draws = (lambda n: rng.random(n), lambda n: rng.integers(0, 2, n), np.zeros, np.ones)
    cases = [
        rollout
        for model in range(24)
        for task in range(rng.choice([1, 2, 7]))
        for rollout in policy(f"m{model}", draws[model % 4](rng.choice([1, 1, 2, 8])), f"t{task}")
    ]
    run = judged(tmp_path, cases, task_weighting=weighting)
    for row in (*run.groups, *run.leaderboard, *run.medians):
        for metric in run.metrics:
            value, interval = row[metric.name], row["intervals"][metric.name]
            assert (value is None) == (interval is None)
            if interval:
                low, high = interval
                assert 0 <= low <= value + 1e-9 and value - 1e-9 <= high <= 1 and high - low > 1e-3
    for row in run.summary["comparisons"]:
        assert -1 <= row["ci_low"] <= row["difference"] <= row["ci_high"] <= 1
        assert row["ci_low"] < row["ci_high"]
        assert (row["p_adjusted"] < 0.05) == (row["ci_low"] > 0 or row["ci_high"] < 0)
        assert 0 <= row["p_value"] <= row["p_adjusted"] <= 1


def test_differences_between_tasks_do_not_widen_a_mean(tmp_path):
    noise = np.random.default_rng(1).normal(0, 0.03, 200)
    levels = np.repeat([0.2, 0.8], 100) + noise
    apart = policy("apart", levels[:100], "hard") + policy("apart", levels[100:], "easy")
    rows = judged(tmp_path, apart + policy("mixed", levels)).leaderboard
    by_task, pooled = (np.ptp(row["intervals"]["MP"]) for row in rows)
    assert by_task < pooled / 3
    assert pooled == pytest.approx(2 * 1.96 * stats.sem(levels), rel=0.05)


def test_the_interval_follows_the_task_weighting(tmp_path):
    cases = policy("a", [1] * 90, "easy") + policy("a", [0.2] * 10, "hard")
    [row] = judged(tmp_path, cases, task_weighting="tasks").leaderboard
    # Equal weights make 90 + 10 rollouts worth 4 / (1/90 + 1/10) = 36.
    half = stats.t.ppf(0.975, 35) * np.sqrt(0.5) / 38
    assert row["intervals"]["SR"] == pytest.approx([0.5 - half, 0.5 + half])
    assert row["intervals"]["MP"][1] < 0.7


def test_a_median_gets_order_statistics(tmp_path):
    [row] = judged(tmp_path, policy("a", np.arange(1, 21) / 25)).medians
    assert row["intervals"]["MP"] == pytest.approx([6 / 25, 15 / 25])


def test_a_third_partys_metric_gets_an_interval_on_its_own_scale(tmp_path):
    seconds = [11, 14, 12, 19, 13, 15, 12, 16]
    cases = [case("a", i, 1, seconds=s) for i, s in enumerate(seconds)] + [
        case("b", 0, 1, seconds=9)
    ]
    many, one = judged(tmp_path, cases, metric_plugin(tmp_path)).leaderboard
    student = stats.ttest_1samp(seconds, 0).confidence_interval()
    for name in ("TIME", "RAW"):
        low, high = many["intervals"][name]
        assert low == pytest.approx(student.low)
        assert student.high < high < student.high + 0.5
        assert one["intervals"][name] is None


def test_a_run_where_every_case_failed_has_only_its_labels(tmp_path):
    cases = [case(model, 0, 1, label="success") | {"progress": [0, "x"]} for model in "ab"]
    run = judged(tmp_path, cases)
    assert len(run.failed) == 2
    assert all(set(row["intervals"].values()) == {None} for row in run.leaderboard)
    assert [(row["metric"], row["source"]) for row in run.summary["comparisons"]] == [
        ("SR", "labels")
    ]


def test_statistics_work_without_the_other_families(tmp_path):
    run = judged(tmp_path, policy("a", [1, 0.5], label=1) + policy("b", [1]), ["metrics_stats"])
    assert [row["intervals"] for row in run.leaderboard] == [{}, {}]
    assert not run.warnings
