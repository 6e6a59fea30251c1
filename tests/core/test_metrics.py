import csv
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import prm_judge
from tests.support import (
    CORE_ONLY,
    outside_data,
    read_json,
    read_jsonl,
    records,
    warning_codes,
    write_jsonl,
)

RAW = {"outlier_method": "none", "smoothing": "none"}


def test_a_recorded_run_equals_the_one_that_1_5_wrote(tmp_path):
    manifest, theirs = (
        outside_data("data/rollouts/cases.jsonl"),
        outside_data("data/rollouts/run_1.5"),
    )
    prm_judge.run(manifest, prm="recorded", run_root=tmp_path, plugins=CORE_ONLY)
    ours = records(tmp_path)
    assert list(ours) == list(records(theirs))
    for name, old in records(theirs).items():
        new = ours[name]
        assert old.keys() <= new.keys()
        for key in ("task", "task_name", "case_task", "label", "status", "progress_raw", "trace"):
            assert new[key] == old[key]
        assert new["progress_processed"] == pytest.approx(old["progress_processed"], abs=1e-9)
        assert new["postprocess"].keys() == old["postprocess"].keys()
        has_drawdown = np.diff(old["progress_processed"]).min() < -1e-12
        expected = old["metrics"] | ({} if has_drawdown else {"DRR": None})
        assert {key: new["metrics"][key] for key in expected} == pytest.approx(expected, abs=1e-9)
        assert read_json(tmp_path / old["output_dir"][8:] / "result_summary.json") == new
    new, old = (read_json(root / "run_summary.json")["metrics"] for root in (tmp_path, theirs))
    assert old["config"].items() <= new["config"].items()
    for table in ("groups", "leaderboard"):
        for row, expected in zip(new[table], old[table], strict=True):
            undefined = {name: None for name, count in row["counts"].items() if not count}
            assert all(expected[name] == 0 for name in undefined)
            assert {key: row[key] for key in expected} == pytest.approx(
                expected | undefined, abs=1e-9
            )


def test_version_1_0_reproduces_the_published_step_metrics(score):
    published = []
    for file in sorted(outside_data("data/rollouts").glob("*/step_metrics.csv")):
        rows = list(csv.DictReader(file.read_text().splitlines()))
        curve = [row["StepProgress"] for row in rows]
        published += [(file.parent.name, curve[: i + 1], row) for i, row in enumerate(rows)]
    run = score(*(curve for _, curve, _ in published), metric_version="1.0")
    misses = [
        (name, metric, row["Step"])
        for result, (name, _, row) in zip(run.results, published, strict=True)
        for metric in ("M25", "M50", "M75", "SR", "MP", "PPL", "CRA", "STR")
        if abs(100 * result.metrics[metric] - float(row.get(metric) or row["M100"])) > 0.011
    ]
    assert len(published) > 500
    # Its last step is exactly the stagnation threshold once rounded.
    assert [miss[:2] for miss in misses] == [("hang_mug", "STR")]


def test_formulas_on_a_worked_curve(score):
    (result,) = score([0.2, 0.8, 0.4, 0.4, 0.6], **RAW).results
    assert result.metrics == pytest.approx(
        {"M25": 1, "M50": 1, "M75": 1, "SR": 0, "MP": 0.8, "PPL": 0.64 / 1.4, "CRA": 0.25}
        | {"STR": 0.2, "DRR": 0.200001 / 0.400001, "FNS": 0.9, "SQS": None}
    )


def test_an_undefined_metric_is_null_and_left_out_of_means(score):
    run = score([0.5, 1.0], [0.4, 0.2, 0.3], **RAW)
    rising = records(run.root)["c0"]["metrics"]
    assert rising["DRR"] is None and rising["FNS"] is None
    (row,) = run.leaderboard
    assert (row["DRR"], row["counts"]["DRR"]) == (pytest.approx(0.5, abs=1e-4), 1)


def test_outliers_and_smoothing(score):
    (spike,) = score([0.1, 0.1, 0.9, 0.2, 0.2], smoothing="none").results
    assert spike.curve == pytest.approx([0.1, 0.1, 0.15, 0.2, 0.2])
    (ends,) = score([0, 0, 1], smoothing_weights="1,2,1").results
    assert ends.curve == pytest.approx([0, 0.25, 2 / 3])
    (kept,) = score([0.3], smoothing_weights=[1, 0, 1]).results
    assert kept.curve.tolist() == [0.3]


@pytest.mark.parametrize("level", [0.3, 0.75, 0.9, 0.99])
def test_rounding_on_a_plateau_is_no_drawdown(score, level):
    (result,) = score([level] * 9).results
    assert result.metrics["DRR"] is None and result.metrics["MP"] == pytest.approx(level)


@pytest.mark.parametrize(
    ("curve", "cause"),
    [
        ([0.1, float("nan")], "progress[1] is NaN"),
        ([0.1, 0.2, None], "progress[2] is null"),
        (["done"], "progress[0] is 'done'"),
        ([0.1, True], "progress[1] is True"),
        ([], "empty"),
        ({"video": "a.mp4"}, "a.mp4"),
        ({"progress": [0, 50], "source_scale": "0_1"}, "reaches 50"),
        ({"progress": [0, 1], "timestamps": [0]}, "1 values for 2 points"),
    ],
)
def test_a_bad_curve_is_an_error_never_a_score(score, curve, cause):
    run = score(curve, ["0.5", " 1 "])
    bad, good = read_jsonl(run.root / "per_case.jsonl")
    assert cause in bad["error"] and "metrics" not in bad
    assert good["progress_raw"] == [0.5, 1]
    assert (run.leaderboard[0]["num_cases"], run.leaderboard[0]["num_errors"]) == (1, 1)


def test_scales_and_deltas(score):
    overshoot = {"progress": [0.5, 1.6], "source_scale": "0_1"}
    run = score([0, 50, 100], [0, 0], overshoot, {"progress": [1], "source_scale": "0_100"})
    assert [r.unsmoothed.tolist() for r in run.results] == [[0, 0.5, 1], [0, 0], [0.5, 1], [0.01]]
    (summed,) = score([40, 40, -20], source_type="delta").results
    assert summed.unsmoothed == pytest.approx([0.4, 0.8, 0.6])


def test_an_ambiguous_scale_is_an_error_that_report_can_mend(score):
    run = score([0, 50, 100], [0, 1, 1])
    assert "--normalize" in run.results[1].error
    mended = prm_judge.report(run.root, normalize="0_100", plugins=CORE_ONLY)
    assert mended.results[1].unsmoothed.max() == 0.01 and not mended.failed
    assert not prm_judge.open_run(run.root).failed, "the run keeps the changed setting"
    assert prm_judge.open_run(run.root, normalize="auto").failed


def test_success_sources(score):
    rows = [{"progress": [0, 0.5, 1]}, {"progress": [0.2], "label": "success"}]
    run = score(*rows)
    assert [r.success for r in run.results] == [None, True]
    assert [r.metrics["SR"] for r in run.results] == [0, 0]
    assert [r.metrics["SR"] for r in score(*rows, success_source="raw").results] == [1, 0]
    labelled = score(*rows, success_source="label")
    assert [row["metrics"]["SR"] for row in records(run.root).values()] == [0, 1]
    assert not labelled.results[1].outcome.call.success
    undecided = score(*rows, success_source="judge")
    assert undecided.leaderboard[0]["SR"] is None
    assert "no_success_probability" in warning_codes(undecided)


def test_task_weighting_and_medians(score):
    rows = [{"progress": [p], "task": task} for p, task in zip((1, 0.2, 0, 0), "abbb", strict=True)]
    run = score(*rows)
    assert (run.leaderboard[0]["MP"], run.medians[0]["MP"]) == pytest.approx((0.3, 0.1))
    assert run.medians[0]["SR"] == 0.25
    assert score(*rows, task_weighting="tasks").leaderboard[0]["SR"] == 0.5


def ramp(*levels, steps=10):
    return np.interp(
        np.arange((len(levels) - 1) * steps + 1) / steps, range(len(levels)), levels
    ).tolist()


@pytest.mark.parametrize(
    ("levels", "events", "kind"),
    [
        ((0, 0.5, 1, 1), [], None),
        ((0, 0, 0), ["stall"], "never_started"),
        ((0, 0.4, 0.4), ["stall"], "stalled"),
        ((0, 0.95, 0.95), ["stall"], "stalled"),
        ((0, 0.6, 0.2), ["drop"], "regressed"),
        ((0, 0.5, 0.97, 0.5), ["drop"], "lost_goal"),
        ((0, 0.6, 0.2, 1, 1), ["drop", "recovery"], None),
        ((0, 0.7, 0.3, 0.7, 0.1), ["drop", "recovery", "drop"], "regressed"),
    ],
)
def test_events_and_failure_kinds(score, levels, events, kind):
    run = score(ramp(*levels), success_threshold=0.99)
    row = records(run.root)["c0"]
    assert [event["kind"] for event in row["events"]] == events
    assert row["failure_kind"] == kind
    assert sum(run.groups[0]["failure_kinds"].values()) == (kind is not None)


def test_a_drop_is_timed_at_its_moment_on_the_episodes_clock(score):
    curve = [0.8] * 6 + [0.1] * 14
    (result,) = score({"progress": curve, "timestamps": [i / 2 for i in range(20)]}).results
    assert [event["time"] for event in result.details["events"] if event["kind"] == "drop"] == [3]


@pytest.mark.slow
@settings(max_examples=20)
@given(st.lists(st.lists(st.floats(-0.5, 1.5), min_size=1, max_size=30), min_size=1, max_size=8))
def test_any_curves_give_bounded_metrics_that_do_not_depend_on_their_neighbours(curves):
    with tempfile.TemporaryDirectory() as folder:
        rows = [{"case_id": i, "task": "t", "progress": curve} for i, curve in enumerate(curves)]
        manifest = write_jsonl(Path(folder, "cases.jsonl"), rows)
        options = {"prm": "recorded", "plugins": CORE_ONLY, "output_root": folder}
        run, alone = prm_judge.run(manifest, **options), prm_judge.run(manifest, limit=1, **options)
    assert run.results[0].metrics == alone.results[0].metrics
    for result in run.results:
        values = result.metrics
        assert all(0 <= value <= 1 for value in values.values() if value is not None)
        assert values["PPL"] <= values["MP"] + 1e-12
        assert (values["FNS"] is None) != (values["SQS"] is None)
        for event in result.details["events"]:
            assert 0 <= event["start"] <= event["point"] <= event["end"] < len(result.curve)
