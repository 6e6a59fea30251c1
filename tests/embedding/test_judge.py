"""The contract, options and errors, on a tiny DINOv2 with random weights."""

import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import prm_judge
import prm_judge_embedding
from prm_judge.prm.base import WorkerContext
from prm_judge.schema import Clip, EvalCase
from prm_judge.testing import check_judge
from tests.support import prmjudge, write_jsonl

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory):
    import torch
    from transformers import Dinov2Config, Dinov2Model

    torch.manual_seed(0)
    folder = tmp_path_factory.mktemp("tiny-dinov2")
    config = Dinov2Config(hidden_size=32, num_hidden_layers=2, num_attention_heads=2)
    Dinov2Model(config).save_pretrained(folder)
    return folder


def new_judge(checkpoint, **options):
    judge = prm_judge_embedding.prmjudge_judges()[0]
    return judge.factory(judge.options(prm_path=str(checkpoint), **options))


def started_judge(checkpoint, **options):
    judge = new_judge(checkpoint, **options)
    judge.on_worker_start(WorkerContext(index=0, run_root=checkpoint))
    return judge


def noise(path, count, seed=0):
    np.save(path, np.random.default_rng(seed).integers(256, size=(count, 8, 8, 3), dtype=np.uint8))
    return path


def case_of(video, *references):
    return EvalCase("a", "task", {"video": video}, reference_videos=list(map(Clip, references)))


def test_keeps_the_contract(checkpoint):
    run = check_judge("embedding", prm_path=str(checkpoint), frame_interval=10)
    (trace,) = [result.trace for result in run.results if result.case.case_id == "plain"]
    assert trace.frame_indices == [0, 10, 20, 30, 39]
    assert trace.timestamps is not None


def test_a_reference_is_encoded_once(checkpoint, tmp_path, monkeypatch):
    from transformers import Dinov2Model

    encoded, forward = [], Dinov2Model.forward
    monkeypatch.setattr(
        Dinov2Model, "forward", lambda self, x: encoded.append(len(x)) or forward(self, x)
    )
    judge, reference = started_judge(checkpoint), noise(tmp_path / "reference.npy", 100)
    for seed in range(3):
        judge.predict(case_of(noise(tmp_path / f"{seed}.npy", 5, seed), reference), tmp_path)
    assert sum(encoded) == 33 + 3 * 5


@settings(max_examples=15)
@given(length=st.integers(2, 40), hold=st.integers(0, 30), batch_size=st.integers(1, 9))
def test_a_reference_goes_from_0_to_1_along_itself(
    checkpoint, tmp_path_factory, length, hold, batch_size
):
    folder = tmp_path_factory.mktemp("own")
    moving = np.load(noise(folder / "moving.npy", length, seed=length))
    np.save(folder / "held.npy", [*moving, *[moving[-1]] * hold])
    judge = started_judge(checkpoint, batch_size=batch_size)
    curve = judge.predict(case_of(folder / "held.npy", folder / "held.npy"), folder).progress
    assert (curve[0], curve[-1]) == pytest.approx((0, 1), abs=1e-3)
    assert all(0 <= point <= 1 for point in curve)


@pytest.mark.parametrize("count", [24, 47, 48, 79, 80, 1000, 20_000])
def test_auto_gives_a_few_dozen_points(checkpoint, tmp_path, count):
    video = noise(tmp_path / "video.npy", count)
    assert 24 <= new_judge(checkpoint).plan_case(case_of(video, video)).points <= 49


def test_a_case_that_cannot_be_judged_says_why(checkpoint, tmp_path):
    noise(tmp_path / "long.npy", 10_001)
    noise(tmp_path / "a.npy", 3)
    rows = [
        {"case_id": "neither"},
        {"case_id": "long", "video": "long.npy", "reference_videos": ["a.npy"]},
        {"case_id": "many", "reference_videos": ["a.npy"] * 129},
    ]
    manifest = write_jsonl(
        tmp_path / "cases.jsonl", [{"task": "t", "video": "a.npy"} | row for row in rows]
    )
    options = {"prm_path": str(checkpoint), "frame_interval": 1}
    run = prm_judge.run(manifest, prm="embedding", run_root=tmp_path / "run", **options)
    errors = {result.case.case_id: result.error for result in run.results}
    assert "reference_videos" in errors["neither"] and "goal_image" in errors["neither"]
    assert "10,001 points" in errors["long"]
    assert "129 reference_videos" in errors["many"]


@pytest.mark.parametrize("interval", ["0", "often"])
def test_a_wrong_interval_is_refused(tmp_path, interval):
    manifest = write_jsonl(tmp_path / "cases.jsonl", [{"case_id": "a", "task": "t", "video": "a"}])
    flags = ["--prm", "embedding", "--frame-interval", interval]
    done = prmjudge("run", "--manifest", manifest, *flags, status=2, cwd=tmp_path)
    assert f"--frame-interval {interval}: must be" in done.stderr


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model_type": "bert"}, "model_type is bert"),
        ({"num_hidden_layers": 8}, "lacks the weights"),
        (None, "as DINOv2"),
    ],
)
def test_a_wrong_checkpoint_is_refused(checkpoint, tmp_path, change, cause):
    folder = shutil.copytree(checkpoint, tmp_path / "wrong")
    if change:
        config = json.loads((folder / "config.json").read_text())
        (folder / "config.json").write_text(json.dumps(config | change))
    else:
        (folder / "model.safetensors").write_bytes(b"cut short")
    assert new_judge(folder).fingerprint() != new_judge(checkpoint).fingerprint()
    with pytest.raises(prm_judge.PrmJudgeError, match=cause):
        started_judge(folder)


def test_a_dry_run_needs_no_model(tmp_path):
    noise(tmp_path / "a.npy", 3)
    row = {"case_id": "a", "task": "t", "video": "a.npy", "reference_videos": ["a.npy"]}
    write_jsonl(tmp_path / "cases.jsonl", [row])
    script = (
        "import sys, prm_judge\n"
        "(case,) = prm_judge.check('cases.jsonl', prm='embedding', prm_path='absent').cases\n"
        "print(case.plan.points, 'torch' in sys.modules, 'transformers' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert output.split()[-3:] == ["3", "False", "False"]
