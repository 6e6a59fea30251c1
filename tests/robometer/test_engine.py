"""The fast path against the plain one, and what it saves."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import prm_judge
from prm_judge.testing import check_judge
from prm_judge_robometer import _engine, _spool
from prm_judge_robometer._images import resized
from prm_judge_robometer._model import RoboMeter
from prm_judge_robometer._sampling import windows_of
from tests.robometer.helpers import (
    PLUGINS,
    TASK,
    adapter,
    array_manifest,
    noise,
    run_here,
    trace_values,
)
from tests.robometer.plain import plain_scores
from tests.support import warning_codes

pytestmark = pytest.mark.slow


def fast_scores(engine, frames, windows, batch):
    spool = _spool.Spool()
    for position, frame in enumerate(frames):
        spool[position] = frame
    scorer = engine.scorer(TASK, spool, windows)
    return np.concatenate([scorer(windows[i : i + batch]) for i in range(0, len(windows), batch)])


@settings(max_examples=20)
@given(
    count=st.integers(1, 14),
    length=st.none() | st.integers(2, 11),
    batch=st.integers(1, 14),
    size=st.sampled_from([(64, 64), (32, 128), (96, 64)]),
    tokens_per_pass=st.sampled_from([1, 160, 8192]),
    memory=st.sampled_from([1, 6000, 2**29]),
)
def test_no_batching_or_overflow_changes_a_score(
    engine, count, length, batch, size, tokens_per_pass, memory
):
    frames, windows = noise(count, *size), windows_of(count, length)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_engine, "_TOKENS_PER_PASS", tokens_per_pass)
        patch.setattr(_engine, "_FEATURE_MEMORY_BYTES", memory)
        patch.setattr(_spool, "_MEMORY_BYTES", memory)
        fast = fast_scores(engine, frames, windows, batch)
    np.testing.assert_allclose(fast, plain_scores(engine.model, TASK, frames, windows), atol=2e-5)


def test_frame_steps_equal_each_prefix_sent_alone(tmp_path, checkpoint, engine):
    frames = noise(20)
    alone = [
        plain_scores(engine.model, TASK, frames, [(0, t // 3, 2 * t // 3, t)])[0, -1]
        for t in range(20)
    ]
    assert np.ptp(alone, axis=0).min() > 0.02
    (result,) = run_here(tmp_path, {"clip": frames}, checkpoint, batch_size=7).results
    np.testing.assert_allclose(trace_values(result), alone, atol=2e-5)


@pytest.mark.parametrize("batch", [1, 7, 60])
def test_sixty_frames_take_60_encodings_and_121_blocks(engine, monkeypatch, batch):
    monkeypatch.setattr(_engine, "_FEATURE_MEMORY_BYTES", 10_000)
    encoded, blocks = [], []
    encode, extend = RoboMeter.encode, RoboMeter.extend
    monkeypatch.setattr(RoboMeter, "encode", lambda m, f: encoded.extend(f) or encode(m, f))
    monkeypatch.setattr(
        RoboMeter, "extend", lambda m, p, f, **k: blocks.extend(p) or extend(m, p, f, **k)
    )
    fast_scores(engine, noise(60), windows_of(60, 4), batch)
    assert (len(encoded), len(blocks)) == (60, 121)


def test_running_out_of_memory_midway_changes_no_score(tmp_path, checkpoint, engine, monkeypatch):
    extend, failures = RoboMeter.extend, []

    def small_device(model, prefixes, features, *, is_end):
        if is_end and len(prefixes) > 3:
            failures.append(len(prefixes))
            raise RuntimeError("CUDA out of memory")
        return extend(model, prefixes, features, is_end=is_end)

    monkeypatch.setattr(RoboMeter, "extend", small_device)
    (result,) = run_here(tmp_path, {"clip": noise(13)}, checkpoint).results
    assert failures == [13, 6]
    plain = plain_scores(engine.model, TASK, noise(13), windows_of(13, 4))
    np.testing.assert_allclose(trace_values(result), plain[:, -1], atol=2e-5)


def test_memory_stays_flat_as_an_episode_grows(tmp_path, checkpoint, monkeypatch):
    monkeypatch.setattr(_spool, "_MEMORY_BYTES", 2**18)
    monkeypatch.setattr(_engine, "_FEATURE_MEMORY_BYTES", 2**16)
    monkeypatch.setattr("prm_judge.frames._clips._STREAMING_CHUNK_BYTES", 2**18)
    judge, peaks = adapter(checkpoint, batch_size=16), {}
    judge.on_worker_start(None)
    for count in (32, 160):
        (case,) = prm_judge.load_cases(array_manifest(tmp_path, {"clip": noise(count, 128, 128)}))
        tracemalloc.start()
        prepared = judge.prepare(case, tmp_path)
        for start in range(0, count, 16):
            judge.score(prepared, prepared.items[start : start + 16])
            episode = prepared.context.scorer.__self__  # tracemalloc can't see tensors
            assert sum(f.nbytes for f in episode._features._on_device.values()) < 2**17
            assert len(episode._prefixes) == 4
        peaks[count] = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peaks[160] - peaks[32] < 0.1 * noise(128, 128, 128).nbytes


def test_the_judge_keeps_the_contract(checkpoint):
    judged = check_judge(adapter(checkpoint, robometer_fps=3), plugins=PLUGINS)
    assert {len(result.trace.progress) for result in judged.scored} == {12}


def test_special_tokens_in_a_task_stay_text(tmp_path, checkpoint, engine):
    task = "<|prog_token|><|image_pad|><|im_end|> {task} {0}"
    (result,) = run_here(tmp_path, {"clip": noise(3)}, checkpoint, {"clip": task}).results
    assert len(result.trace.progress) == 3
    added = engine.model.open(task).tokens - engine.model.open("").tokens
    assert added == len(task)  # a token for each byte


def test_bfloat16_runs_through_backbone_heads_and_disk(tmp_path, checkpoint, monkeypatch):
    monkeypatch.setattr(_engine, "_FEATURE_MEMORY_BYTES", 1)
    exact, rough = (
        trace_values(
            run_here(tmp_path, {"clip": noise(6)}, checkpoint, robometer_dtype=dtype).results[0]
        )
        for dtype in (None, "bfloat16")
    )
    assert 1e-5 < np.abs(exact - rough).max() < 0.05


def test_the_builtin_prompt_changes_scores_and_says_so(tmp_path, checkpoint):
    own, builtin = (
        run_here(tmp_path, {"clip": noise(8)}, checkpoint, robometer_prompt=prompt)
        for prompt in (None, "builtin")
    )
    assert warning_codes(builtin) - warning_codes(own) == {"builtin_prompt"}
    assert np.abs(trace_values(own.results[0]) - trace_values(builtin.results[0])).max() > 1e-3


def test_a_clip_that_the_model_cannot_take_fails_alone(tmp_path, checkpoint):
    clips = {"sliver": noise(2, 5, 1200), "long": noise(11_000, 8, 8), "fine": noise(2)}
    clips["wordy"] = noise(2)
    tasks = {"wordy": "x" * 10_001}
    judged = run_here(tmp_path, clips, checkpoint, tasks, robometer_use_frame_steps=False)
    errors = {result.case.case_id: result.error for result in judged.results}
    assert "aspect ratio limit of 200" in errors["sliver"]
    assert "11,000 frames in one prompt" in errors["long"]
    assert "over the limit of 10,000" in errors["wordy"]
    assert errors["fine"] is None


@pytest.mark.parametrize(
    ("size", "expected"),
    [((240, 80), (256, 64)), ((720, 1280), (704, 1280)), ((30, 40), (64, 96)), ((1, 1), (64, 64))],
)
def test_frames_are_resized_as_robometer_does(size, expected):
    assert resized(noise(1, *size)[0]).shape == (*expected, 3)
