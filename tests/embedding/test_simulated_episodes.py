"""One run of the real model, on rollouts whose every event is known."""

import numpy as np
import pytest
from PIL import Image

import prm_judge
from prm_judge import frames
from tests.embedding import truth
from tests.support import encode_video, numbered_frames, write_jsonl

pytestmark = pytest.mark.slow

CLEAN, DROP, KNOCK, STALL = (
    f"stack_blocks-{name}" for name in ("steady-3", "clumsy-0", "clumsy-1", "hesitant-0")
)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("simulated")
    cases = truth.simulated_cases()
    clean = cases[CLEAN]
    start, middle, end = frames.read_frames(clean["video"], [0, 40, 80])
    Image.fromarray(start).save(folder / "start.jpg")

    def video(name, pictures):
        np.save(folder / f"{name}.npy", pictures)
        return f"{name}.npy"

    short = clean | {"video": video("short", [start, middle, end])}
    claims = {"label": "failure", "progress": [1, 0, 0], "timestamps": [0, 50, 51], "task": "wait"}
    variants = {
        "short": short,
        "other_claims": short | claims,
        "shuffled": short | {"video": video("shuffled", [end, middle, middle, middle, start])},
        "one_frame": short | {"video": video("one", [middle])},
        "goal_only": short
        | {"video": video("undone", [start, middle, end, start]), "reference_videos": []},
        "goal_is_start": short | {"goal_image": "start.jpg", "reference_videos": []},
        "still_reference": short
        | {"reference_videos": [str(encode_video(folder / "still.mp4", [start] * 3))]},
        "looping_reference": short | {"reference_videos": [video("loop", [start, end, start])]},
        "other_scene": short | {"video": video("other", numbered_frames([1, 300, 700]))},
    }
    rows = [cases[name] for name in (CLEAN, DROP, KNOCK, STALL)]
    rows += [row | {"case_id": name} for name, row in variants.items()]
    manifest = write_jsonl(folder / "cases.jsonl", rows)
    options = {"success_threshold": 0.95, "cache": False}
    run = prm_judge.run(manifest, prm="embedding", run_root=folder / "run", **options)
    return {result.case.case_id: result for result in run.results}


def codes(result):
    return [warning.code for warning in result.trace.warnings]


@pytest.mark.parametrize("name", [CLEAN, DROP, KNOCK, STALL])
def test_follows_the_simulator(results, name):
    result = results[name]
    pearson, error = truth.agreement(result.trace, truth.simulated_progress)
    assert pearson >= 0.85 and error <= 0.1
    assert result.outcome.judge_success == (result.case.label == "success")
    assert codes(result) == []


def test_a_stall_stays_flat(results):
    stalled = results[STALL].trace.progress[-12:]
    assert np.ptp(stalled) < 0.005 and 0.45 < stalled[-1] < 0.7


def test_a_drop_falls_and_recovers(results):
    curve = results[DROP].curve
    assert (np.maximum.accumulate(curve) - curve).max() > 0.25
    assert curve[-1] > 0.95


def test_a_knocked_away_placement_falls(results):
    curve = results[KNOCK].curve
    assert curve.max() > 0.75 and curve[-1] < 0.2


def test_ignores_the_label_the_recorded_curve_and_the_task_text(results):
    assert results["other_claims"].trace.progress == results["short"].trace.progress


def test_a_frame_scores_the_same_whenever_it_comes(results):
    start, middle, end = results["short"].trace.progress
    assert start < 0.05 < middle < 0.95 < end
    shuffled = [end, middle, middle, middle, start]
    assert results["shuffled"].trace.progress == pytest.approx(shuffled, abs=1e-3)
    assert results["one_frame"].trace.progress == pytest.approx([middle], abs=1e-3)


def test_a_goal_image_alone_is_enough(results):
    trace = results["goal_only"].trace
    start, middle, end, undone = trace.progress
    assert start == undone == 0 and 0.1 < middle < 0.7 < end
    assert trace.metadata["guide"] == "goal_image"


def test_a_guide_that_shows_no_change_is_an_error_and_not_a_score(results):
    assert "looks the same as the first frame" in results["goal_is_start"].error
    assert "Nothing changes in the reference" in results["still_reference"].error


def test_warns_where_the_references_cannot_serve(results):
    assert codes(results["looping_reference"]) == ["reference_ends_like_start"]
    assert codes(results["other_scene"]) == ["unlike_references"]
