"""The simulated examples agree with themselves and with their README."""

from collections import Counter

import numpy as np
import pytest

import prm_judge
from prm_judge import frames
from tests.support import EXAMPLES, read_jsonl

MANIFEST = EXAMPLES / "cases.jsonl"
CASES = read_jsonl(MANIFEST)
BODIES = {"stack_blocks": ("red_block", "blue_block"), "can_on_plate": ("can", "plate")}


def states_of(case):
    with np.load(EXAMPLES / case["states"]) as states:
        return dict(states)


def test_every_file_is_used_and_they_stay_small():
    fields = ("video", "wrist_video", "states", "goal_image")
    judged = {EXAMPLES / case[field] for case in CASES for field in fields}
    references = {EXAMPLES / path for case in CASES for path in case["reference_videos"]}
    files = judged | references
    assert files == {path for path in (EXAMPLES / "rollouts").rglob("*.*") if path.name[0] != "."}
    shipped = [path for path in EXAMPLES.rglob("*.*") if "__pycache__" not in path.parts]
    assert sum(path.stat().st_size for path in shipped) < 5_000_000
    videos = [EXAMPLES / case["video"] for case in CASES] + list(references)
    assert len({path.read_bytes() for path in videos}) == len(videos)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["case_id"])
def test_views_states_and_progress_share_their_frames(case):
    count = len(case["progress"])
    for view in ("video", "wrist_video"):
        info = frames.probe(EXAMPLES / case[view])
        assert (info.frame_count, info.codec) == (count, "h264")
        assert info.timestamps(range(count)) == pytest.approx(case["timestamps"])
    states, (item, target) = states_of(case), BODIES[case["task_name"]]
    shapes = {name: rows.shape for name, rows in states.items()}
    assert shapes == {"world": (count, 8), item: (count, 13), target: (count, 13)}
    offset = states[item][-1, :3] - states[target][-1, :3]
    is_released_on_target = np.hypot(*offset[:2]) < 0.025 and states["world"][-1, 7] > 0
    assert is_released_on_target == (case["label"] == "success")


def test_policies_share_each_trials_start():
    starts = Counter(
        (case["trial"], *states_of(case)[BODIES[case["task_name"]][0]][0]) for case in CASES
    )
    assert list(starts.values()) == [3] * 10


def test_true_progress_gives_the_labels_after_smoothing(tmp_path):
    run = prm_judge.run(MANIFEST, prm="recorded", run_root=tmp_path / "run")
    assert all(
        result.outcome.judge_success == (result.case.label == "success") for result in run.results
    )
    successes = Counter(result.case.model for result in run.results if result.outcome.judge_success)
    assert successes == {"scripted_steady": 10, "scripted_clumsy": 6, "scripted_hesitant": 2}


def test_each_behaviour_shows_in_its_curve():
    for case in CASES:
        curve, behaviour = np.array(case["progress"]), case["behaviour"]
        fell = (np.maximum.accumulate(curve) - curve).max() > 0.3
        assert fell == (behaviour in ("drop_and_regrasp", "knock_away"))
        assert (np.ptp(curve[-25:]) < 0.005) == behaviour.startswith("stall")
