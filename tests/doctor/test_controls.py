"""The doctor's test of the judge, proved both ways, and its estimate."""

import numpy as np
import pytest
from PIL import Image

import prm_judge
from tests.doctor.conftest import COUNTER, doctor
from tests.doctor.judges import FRAMES
from tests.support import EXAMPLES, numbered_frames, prmjudge
from tests.vlm.server import ChatServer

pytestmark = pytest.mark.slow

CONTROLS = ["played backwards", "frozen on frame 0", "cut off halfway", "another instruction"]
KEY = "made-up-key-0123456789"


def examine(manifest, **options):
    return prm_judge.command("doctor", manifest, plugins=COUNTER[1], **options)


def statuses(found):
    return {check.name: check.status for check in found.controls}


def test_a_sound_judge_passes_and_is_told_what_that_proves(tmp_path, manifest):
    done = prmjudge("doctor", manifest(), *COUNTER)
    assert done.stdout.count("Right on 1 of 1") == 4 and "proves no accuracy" in done.stdout
    assert [path.name for path in tmp_path.iterdir()] == ["cases.jsonl"]


def test_a_ramp_fails_every_control(manifest):
    done = prmjudge("doctor", manifest(), *COUNTER, "--vice", "ramp", status=1)
    assert done.stdout.count("FAILED") == 4 and "reading the clock" in done.stdout


@pytest.mark.parametrize(
    ("vice", "control"), [("motion", 0), ("stretches", 2), ("deaf", 3)], ids=str
)
def test_each_vice_fails_its_own_control(manifest, vice, control):
    assert [check.name for check in examine(manifest(), vice=vice).failures] == [CONTROLS[control]]


def test_a_judge_that_sees_no_progress_passes_nothing_that_needs_it(manifest):
    found = statuses(examine(manifest(), vice="constant"))
    assert found["progress"] == "warning" and found[CONTROLS[0]] == "skipped"
    assert statuses(examine(manifest(label="success"), vice="constant"))["progress"] == "failed"


@pytest.mark.parametrize("kind", ["array", "images", "range"])
def test_controls_are_made_from_any_kind_of_clip(tmp_path, manifest, video, kind):
    np.save(tmp_path / "array.npy", pictures := numbered_frames(range(FRAMES)))
    (tmp_path / "images").mkdir()
    for number, picture in enumerate(pictures):
        Image.fromarray(picture).save(tmp_path / "images" / f"{number}.png")
    clips = {"array": "array.npy", "range": {"path": str(video), "start_frame": 7, "end_frame": 38}}
    found = examine(manifest(1, video=clips.get(kind, kind)))
    assert statuses(found) == dict.fromkeys(CONTROLS, "ok") and found.estimate.cases == 1


def test_the_embedding_judge_passes_those_that_apply():
    found = doctor(EXAMPLES / "cases.jsonl", "--prm", "embedding", "--sample", 2)
    assert [found[name]["status"] for name in CONTROLS] == ["ok", "ok", "ok", "skipped"]


def test_the_tokens_of_the_whole_run_are_estimated(manifest):
    with ChatServer() as server:
        flags = ("--prm", "vlm", "--vlm-url", server.url, "--vlm-model", "m", "--vlm-max-images", 2)
        found = doctor(manifest(50), *flags, "--sample", 2, status=1)
    # Three requests for each case, at the server's 100 and 7 tokens.
    estimate = found["estimate"]
    assert (estimate["prompt_tokens"], estimate["completion_tokens"]) == (15_000, 1_050)
    assert estimate["seconds"] > 0
    # That server reads the frames but not the task.
    assert [found[name]["status"] for name in CONTROLS] == ["ok", "ok", "ok", "failed"]


def test_a_refused_key_is_found_without_rollouts_and_is_not_shown():
    with ChatServer() as server:
        server.default = lambda seen: (400, {}, f"Incorrect API key provided: {KEY}")
        flags = ("--prm", "vlm", "--vlm-url", server.url, "--vlm-model", "m")
        found = doctor(*flags, env={"PRMJUDGE_VLM_API_KEY": KEY}, status=1)
    assert "refused the key. Put its key in" in found["endpoint"]["detail"]
    assert not found["ok"] and KEY not in str(found)


def test_a_secret_that_a_judge_quotes_is_not_shown():
    found = doctor(*COUNTER, "--vice", "leaks", "--token", KEY, status=1)
    assert "the token [secret] was refused" in found["model"]["detail"] and KEY not in str(found)


def test_a_judge_that_reads_no_video_has_no_controls():
    found = doctor(EXAMPLES / "cases.jsonl", "--prm", "recorded")
    assert found["model"]["status"] == "skipped" and not found["controls"]
