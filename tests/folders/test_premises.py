"""Folders whose rate would mean nothing."""

import shutil

import numpy as np
import pytest

import prm_judge
from prm_judge.reviews import Label, add_label
from tests.folders.scenes import TASK, slide
from tests.folders.test_as_it_lies import BlockJudge
from tests.folders.test_layouts import openvla
from tests.stats.runs import QUIET
from tests.support import encode_video, warning_codes


@pytest.fixture
def verdict(tmp_path_factory):
    def verdict(source, **options):
        root = tmp_path_factory.mktemp("run")
        run = prm_judge.run(source, prm="none", run_root=root, plugins=QUIET, **options)
        [found] = run.verdicts
        assert {one.value for one in run.outcomes} == {found.policies[0].success}
        return found

    return verdict


def test_overwritten_trials_give_no_rate(make, verdict):
    found = verdict(
        make("a", *(f"rollout_lift_the_box_{end}.mp4" for end in ("failure", "success")))
    )
    assert (found.policies[0].success, found.next_step.kind) == (None, "mend")
    assert "writes each trial over the one before" in found.sentence


def test_pooled_evaluations_give_no_rate_until_the_user_says_what_they_are(make, verdict):
    later = "2026_03_02-18_00_00"
    root = make("a", openvla(1, True, "lift"), openvla(1, False, "lift", stamp=later))
    found = verdict(root)
    assert found.policies[0].success is None and "--replicate evaluation" in found.next_step.text
    assert verdict(root, replicate="evaluation").policies[0].success == 0.5
    assert verdict(root, case_filter=later).policies[0].success == 0


@pytest.mark.parametrize(("moves", "rate"), [(False, 0.2), (True, None)])
def test_equal_videos_of_numbered_trials(tmp_path, verdict, moves, rate):
    for n in range(4):
        encode_video(tmp_path / f"episode_{n}_success.mp4", slide()[n:])
    pictures = slide(1) if moves else np.repeat(slide()[:1], 30, axis=0)
    first = encode_video(tmp_path / "episode_4_failure.mp4", pictures)
    for n in range(5, 20):
        shutil.copy(first, tmp_path / f"episode_{n}_failure.mp4")
    assert verdict(tmp_path, instruction=TASK).policies[0].success == rate
    assert verdict(tmp_path, instruction=TASK, check_recordings=False).policies[0].success == 0.2


def test_a_black_recording_counts_by_its_label(tmp_path):
    encode_video(tmp_path / "in/episode_0_success.mp4", slide())
    encode_video(tmp_path / "in/episode_1_failure.mp4", np.zeros_like(slide()))
    run = prm_judge.run(
        tmp_path / "in", prm=BlockJudge(), instruction=TASK, run_root=tmp_path / "r"
    )
    assert (run.verdicts[0].policies[0].success, len(run.scored), run.failed) == (0.5, 1, [])
    assert warning_codes(run) == warning_codes(prm_judge.report(run.root)) == {"black_recording"}


def test_a_black_recording_keeps_a_label_given_before_there_was_a_judge(tmp_path):
    encode_video(tmp_path / "in/a.mp4", slide())
    encode_video(tmp_path / "in/b.mp4", np.zeros_like(slide()))
    options = {"instruction": TASK, "run_root": tmp_path / "run", "plugins": QUIET}
    results = prm_judge.run(tmp_path / "in", prm="none", **options).results
    for result, outcome in zip(results, ("success", "failure"), strict=True):
        add_label(tmp_path / "run", result.case, Label(outcome))
    run = prm_judge.run(tmp_path / "in", prm=BlockJudge(), **options)
    assert run.verdicts[0].policies[0].success == 0.5
