"""Whole runs of the tiny trained checkpoint, and checkpoints that must be refused."""

import json
import shutil

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

import prm_judge
from prm_judge.prm.base import WorkerContext
from prm_judge.testing import check_judge
from prm_judge_dopamine._judge import DopamineJudge
from prm_judge_dopamine._options import DopamineOptions
from tests import tiny_dopamine
from tests.support import prmjudge, read_json, records

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def rollouts(tmp_path_factory):
    return tiny_dopamine.write_rollouts(tmp_path_factory.mktemp("rollouts"))


def test_the_curve_follows_true_progress_in_every_mode(tmp_path, trained, rollouts):
    command = ["run", "--manifest", rollouts, "--grm-path", trained, "--eval-mode", "fused"]
    prmjudge(*command, "--run-root", tmp_path / "first")
    first = records(tmp_path / "first")
    for name, (_, *truth) in tiny_dopamine.ROLLOUTS.items():
        curves = first[name]["trace"]["metadata"]["curves"]
        assert curves.keys() == {"incremental", "forward", "backward"}
        for curve in [*curves.values(), first[name]["progress_raw"]]:
            assert curve == pytest.approx(truth, abs=0.01)
    fingerprint = read_json(tmp_path / "first" / "run_params.json")["judge"]["fingerprint"]
    assert fingerprint["prompt_source"] == "checkpoint"

    (tmp_path / "torch.py").write_text("raise SystemExit('a cached run imported torch')")
    prmjudge(*command, "--run-root", tmp_path / "again", env={"PYTHONPATH": str(tmp_path)})
    again = records(tmp_path / "again")["setback"]
    assert again["progress_raw"] == first["setback"]["progress_raw"]
    assert len(read_json(tmp_path / "again" / again["trace"]["raw_output_path"])) == 24


def test_it_keeps_the_judges_contract(trained):
    judge = DopamineJudge(DopamineOptions(prm_path=str(trained), frame_interval=13))
    check_judge(judge)
    judge.close()


def test_bfloat16_is_used_and_recorded(tmp_path, trained, rollouts):
    judge = DopamineJudge(DopamineOptions(prm_path=str(trained), dopamine_dtype="bfloat16"))
    judge.on_worker_start(WorkerContext(index=0, run_root=tmp_path))
    trace = judge.predict(prm_judge.load_cases(rollouts)[1], tmp_path)
    assert trace.metadata["dtype"] == "bfloat16"
    assert trace.progress == pytest.approx(tiny_dopamine.ROLLOUTS["setback"][1:], abs=0.01)


@pytest.mark.parametrize(("gpus", "device_map"), [(("0",), "cuda"), (("2", "3"), "balanced")])
def test_the_model_is_spread_over_the_workers_gpus(trained, monkeypatch, gpus, device_map):
    def stop_at_loading(folder, **arguments):
        raise InterruptedLoad(arguments["device_map"], arguments["dtype"])

    class InterruptedLoad(Exception):
        pass

    monkeypatch.setattr(
        transformers.AutoModelForImageTextToText, "from_pretrained", stop_at_loading
    )
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda including_emulation: True)
    judge = DopamineJudge(DopamineOptions(prm_path=str(trained)))
    with pytest.raises(InterruptedLoad) as load:
        judge.on_worker_start(WorkerContext(index=0, run_root=trained, gpus=gpus))
    assert load.value.args == (device_map, torch.bfloat16)


def _with_head(change):
    def damage(folder):
        weights = load_file(folder / "model.safetensors")
        weights |= change(weights.pop("lm_head.weight").clone())
        save_file({name: w.clone() for name, w in weights.items()}, folder / "model.safetensors")

    return damage


def _write(name, text):
    return lambda folder: (folder / name).write_text(text)


def _remove(*names):
    return lambda folder: [(folder / name).unlink() for name in names]


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (_with_head(lambda head: {}), "lacks 1 of the weights.*lm_head.weight"),
        (_with_head(lambda head: {"lm_head.weight": head[:5]}), "lacks 1 of the weights"),
        (_write("model.safetensors", "version https://git-lfs"), "Can't read the weights"),
        (_remove("model.safetensors"), "Can't read the weights"),
        (_remove("config.json"), "no readable config.json"),
        (_write("config.json", json.dumps({"model_type": "llama"})), "holds a llama model"),
        (_remove("chat_template.jinja"), "no chat template"),
        (_write("chat_template.jinja", "{{ messages }}"), "made 0 image slots"),
        (_remove("tokenizer.json", "tokenizer_config.json"), "tokenizer"),
        (_remove("preprocessor_config.json"), "preprocessor_config.json"),
        (_write("prompt.txt", "{task}"), r"prompt.txt has 0 <image> slots"),
    ],
)
def test_a_damaged_checkpoint_stops_the_run(tmp_path, trained, manifest, damage, message):
    damage(folder := shutil.copytree(trained, tmp_path / "checkpoint"))
    judge = DopamineJudge(DopamineOptions(prm_path=str(folder)))
    with pytest.raises(prm_judge.PrmJudgeError, match=message):
        prm_judge.run(manifest(), prm=judge, run_root=tmp_path / "run")
