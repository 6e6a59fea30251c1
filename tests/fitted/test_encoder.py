"""The fitted judge's encoder against transformers, on tiny DINOv2s with random weights."""

import importlib.metadata
import json
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from transformers import Dinov2Config, Dinov2ForImageClassification, Dinov2Model

from prm_judge import PrmJudgeError
from prm_judge_embedding import _encoder
from prm_judge_embedding._encoder import fastest_encoder
from prm_judge_embedding._onnx_encoder import OnnxEncoder
from prm_judge_embedding._onnx_graph import rounded_rows
from prm_judge_embedding._torch_encoder import TorchEncoder
from tests.fitted.scenes import film

pytestmark = pytest.mark.slow
ENCODER = Path(__file__).parents[1] / "data/fitted_1/encoder"
SIDE = 56
FRAMES = list(film(True, 0))


@pytest.fixture
def no_gpu(monkeypatch):
    monkeypatch.setattr(_encoder, "_has_gpu", lambda: False)


def checkpoint(folder, kind=Dinov2Model, dtype=torch.float32, shard="1GB", **settings):
    """Gains and biases are random too, so that none can be left out unseen."""
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "image_size": 98}
    model, random = kind(Dinov2Config(**sizes | settings)), np.random.default_rng(0)
    for name, weights in model.named_parameters():
        is_gain = "lambda" in name or ("norm" in name and name.endswith("weight"))
        drawn = random.uniform(*((0.5, 1.5) if is_gain else (-0.2, 0.2)), weights.shape)
        weights.data = torch.from_numpy(drawn).float()
    model.to(dtype).save_pretrained(folder, max_shard_size=shard)
    return folder


def by_transformers(folder):
    pixels = (np.stack(FRAMES) / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    model = Dinov2Model.from_pretrained(folder, dtype=torch.float32)
    tokens = model(torch.from_numpy(pixels).float().permute(0, 3, 1, 2)).last_hidden_state
    return torch.nn.functional.normalize(tokens[:, 1:], dim=-1).detach().numpy()


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"image_size": SIDE},
        {"image_size": 28},
        {"patch_size": 16, "mlp_ratio": 2, "layer_norm_eps": 0.1},
        {"dtype": torch.float16},
        {"kind": Dinov2ForImageClassification},
    ],
)
def test_the_graph_in_float32_equals_transformers(tmp_path, settings):
    folder = checkpoint(tmp_path, **settings)
    features = OnnxEncoder(folder, SIDE, exact=True).encode(FRAMES)
    np.testing.assert_allclose(features, by_transformers(folder), atol=1e-5)


def test_8_bit_features_are_near_exact_whatever_their_batch(tmp_path, no_gpu):
    encoder = fastest_encoder(checkpoint(tmp_path), SIDE, flag="")
    encoder.threads = 3
    features = encoder.encode(FRAMES)
    assert 1e-4 < np.abs(features - by_transformers(tmp_path)).max() < 0.02
    assert np.array_equal(features, [encoder.encode([frame])[0] for frame in FRAMES])


def test_no_pair_of_products_saturates_16_bits():
    weight = np.random.default_rng(0).normal(size=(500, 33)).astype(np.float32)
    weight[0], weight[1], weight[2] = 1, -1, 0
    rounded, steps = rounded_rows(weight)
    assert 255 * np.abs(rounded[:, :32].astype(int).reshape(-1, 2).sum(axis=1)).max() < 2**15
    assert (np.abs(rounded * steps[:, None] - weight) <= 0.501 * steps[:, None]).all()


@pytest.mark.parametrize(
    "settings",
    [
        {"use_swiglu_ffn": True},
        {"hidden_act": "relu"},
        {"qkv_bias": False},
        {"dtype": torch.bfloat16},
        {"shard": "50KB"},
    ],
)
def test_other_kinds_of_checkpoint_work_too(tmp_path, no_gpu, settings):
    folder = checkpoint(tmp_path, **settings)
    features = fastest_encoder(folder, SIDE, flag="").encode(FRAMES)
    np.testing.assert_allclose(features, by_transformers(folder), atol=0.02)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model_type": "bert"}, "model_type is bert"),
        ({"num_hidden_layers": 8}, "lacks the weights"),
        ({"hidden_size": 32}, "as DINOv2"),
        ({"patch_size": 0}, "as DINOv2"),
        (None, "as DINOv2"),
    ],
)
def test_a_wrong_checkpoint_is_refused(tmp_path, no_gpu, change, cause):
    folder = shutil.copytree(ENCODER, tmp_path / "wrong")
    if change:
        config = json.loads((folder / "config.json").read_text())
        (folder / "config.json").write_text(json.dumps(config | change))
    else:
        os.truncate(folder / "model.safetensors", 10_000)
    with pytest.raises(PrmJudgeError, match=f"{cause}.*Give --encoder a whole DINOv2"):
        fastest_encoder(folder, SIDE, flag="--encoder")


def test_the_cpu_needs_no_torch_and_leaves_no_file(tmp_path):
    code = f"""
import os, pathlib, sys, numpy
from prm_judge_embedding import _encoder
_encoder._may_have_gpu = lambda: False
encoder = _encoder.fastest_encoder(pathlib.Path(sys.argv[1]), {SIDE}, flag="")
encoder.encode(numpy.zeros((1, {SIDE}, {SIDE}, 3), numpy.uint8))
assert not {{"torch", "transformers"}} & set(sys.modules)
assert os.environ["ORT_DISABLE_TELEMETRY"] == "1"
"""
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME", "TMPDIR"), str(tmp_path))
    env = {name: value for name, value in os.environ.items() if "ORT_DISABLE" not in name}
    subprocess.run([sys.executable, "-c", code, ENCODER], env=env | homes, check=True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("asked", "threads"), [("3", 3), ("2,1", 2), ("", 5), ("0", 5), ("x", 5)])
def test_threads_are_those_asked_for_or_the_usable_cores(monkeypatch, asked, threads):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(5), raising=False)
    monkeypatch.setenv("OMP_NUM_THREADS", asked)
    assert OnnxEncoder(ENCODER, SIDE).threads == threads


@pytest.mark.parametrize(
    ("system", "build", "driver", "visible", "expected"),
    [
        ("Linux", "", "nvidia-smi", "0", TorchEncoder),
        ("Linux", "+cu130", "/dev/nvidiactl", "0", TorchEncoder),
        ("Linux", "+rocm7.1", None, "0", TorchEncoder),
        ("Darwin", "", None, "0", TorchEncoder),
        ("Linux", "", None, "0", OnnxEncoder),
        ("Linux", "", "nvidia-smi", "", OnnxEncoder),
        ("Linux", "+cpu", "nvidia-smi", "0", OnnxEncoder),
    ],
)
def test_a_gpu_is_left_to_torch(monkeypatch, system, build, driver, visible, expected):
    monkeypatch.setattr(platform, "system", lambda: system)
    monkeypatch.setattr(platform, "machine", lambda: "arm64")
    monkeypatch.setattr(importlib.metadata, "version", lambda _: f"2.13.0{build}")
    monkeypatch.setattr(shutil, "which", lambda name: name if name == driver else None)
    exists = os.path.exists
    monkeypatch.setattr(
        os.path, "exists", lambda path: path == driver if "/dev/" in str(path) else exists(path)
    )
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    # The CPU stands in for the GPU that torch finds.
    monkeypatch.setattr(torch.accelerator, "current_accelerator", lambda **_: torch.device("cpu"))
    assert isinstance(fastest_encoder(ENCODER, SIDE, flag=""), expected)
