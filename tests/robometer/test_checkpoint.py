"""Finding and loading checkpoints, and refusing broken ones."""

import hashlib
import json
import shutil

import attrs
import numpy as np
import pytest
import torch
from safetensors.torch import load_file, save_file

from prm_judge import PrmJudgeError
from prm_judge_robometer import _checkpoint
from prm_judge_robometer._options import ModelOptions
from tests.robometer.fake_server import FakeServer, _Handler
from tests.robometer.helpers import array_manifest, noise, refusal, run_here, trace_values
from tests.tiny_robometer import PROMPT, base_tokenizer, full_tokenizer, write_checkpoint

BACKBONE, HEADS = (f"model-0000{number}-of-00002.safetensors" for number in (1, 2))
NORM = "model.language_model.norm.weight"


@pytest.fixture
def copy(checkpoint, tmp_path):
    return shutil.copytree(checkpoint, tmp_path / "copy")


def scores(folder, checkpoint, **options):
    return trace_values(run_here(folder, {"clip": noise(3)}, checkpoint, **options).results[0])


def rewrite(name, changes):
    def damage(folder):
        tensors = {key: tensor.clone() for key, tensor in load_file(folder / name).items()}
        save_file({k: v for k, v in (tensors | changes).items() if v is not None}, folder / name)

    return damage


def overwrite(name, text):
    return lambda folder: (folder / name).write_text(text)


def remove(pattern):
    return lambda folder: [file.unlink() for file in folder.glob(pattern)]


def only_an_adapter(folder):
    remove("config.json")(folder)
    remove("model*")(folder)
    (folder / "adapter_config.json").write_text('{"peft_type": "LORA"}')


def config_above(text):
    def damage(folder):
        (folder / "config.yaml").unlink()
        (folder.parent / "config.yaml").write_text(text)

    return damage


def longer_tokenizer(folder):
    tokenizer = base_tokenizer()
    tokenizer.add_tokens(["<extra>"])
    tokenizer.save_pretrained(folder)


def odd_width(folder):
    config = json.loads((folder / "config.json").read_text())
    config["text_config"]["hidden_size"] = "wide"
    (folder / "config.json").write_text(json.dumps(config))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (rewrite(BACKBONE, {NORM: None}), r"lacks weights \(1, such as language_model.norm"),
        (rewrite(BACKBONE, {NORM: torch.ones(7)}), "another shape"),
        (
            rewrite(BACKBONE, {"model.visual.lora_A.weight": torch.ones(7)}),
            "LoRA.*merge_and_unload",
        ),
        (rewrite(BACKBONE, {"model.visual.spare.weight": torch.ones(7)}), "no place for.*spare"),
        (only_an_adapter, "LoRA.*merge_and_unload"),
        (config_above("loss: {progress_loss_type: l2}"), "only discrete"),
        (rewrite(HEADS, {"success_head.1.bias": None}), "lacks weights.*success_head.1.bias"),
        (remove(HEADS), "lacks weights.*progress_head"),
        (remove("*.safetensors"), "has no .safetensors file"),
        (overwrite(BACKBONE, "version https://git-lfs.github.com/spec/v1"), "git lfs pull"),
        (remove("config.json"), "Can't read .*config.json"),
        (overwrite("config.json", "{"), "Can't parse .*config.json"),
        (overwrite("config.json", '{"model_type": "bert"}'), "not describe a Qwen3-VL"),
        (odd_width, "config.json.*hidden_size"),
        (overwrite("config.yaml", "model: ["), "Can't parse .*config.yaml"),
        (overwrite("config.yaml", "loss: {progress_loss_type: l2}"), "only discrete"),
        (overwrite("config.yaml", "data: {use_multi_image: False}"), "use_multi_image: False"),
        (longer_tokenizer, "has 276 tokens .* embeds 275"),
        (overwrite("tokenizer.json", "{}"), "Can't read the tokenizer"),
        (overwrite("prompt.txt", "Score it."), "has no {task}"),
    ],
)
def test_a_broken_checkpoint_stops_the_run(tmp_path, copy, damage, cause):
    damage(copy)
    with pytest.raises(PrmJudgeError, match=cause):
        scores(tmp_path, copy)


def test_nan_weights_give_an_error_not_a_score(tmp_path, copy):
    rewrite(BACKBONE, {NORM: torch.full((48,), torch.nan)})(copy)
    assert "gave NaN" in run_here(tmp_path, {"clip": noise(2)}, copy).results[0].error


def test_a_missing_folder_is_a_wrong_call(tmp_path):
    manifest = array_manifest(tmp_path, {"clip": noise(2)})
    assert "no such folder" in refusal(manifest, tmp_path / "run", "--prm-path", tmp_path / "none")


def test_a_training_run_keeps_its_config_above_the_checkpoint(tmp_path, checkpoint, copy):
    (copy / "config.yaml").rename(tmp_path / "config.yaml")
    np.testing.assert_array_equal(scores(tmp_path, copy), scores(tmp_path, checkpoint))


def test_both_layouts_give_the_same_scores(tmp_path, checkpoint):
    lerobot = write_checkpoint(tmp_path / "lerobot", layout="lerobot")
    np.testing.assert_array_equal(scores(tmp_path, lerobot), scores(tmp_path, checkpoint))


def test_the_tokenizer_comes_from_the_flag_or_a_folder_nearby(tmp_path, checkpoint, copy):
    expected = scores(tmp_path, checkpoint)
    remove("tokenizer*")(copy)
    full_tokenizer().save_pretrained(tmp_path / "elsewhere")
    named = scores(tmp_path, copy, robometer_base_model=str(tmp_path / "elsewhere"))
    np.testing.assert_array_equal(named, expected)
    with pytest.raises(PrmJudgeError, match=r"has no tokenizer\.json"):
        scores(tmp_path, copy, robometer_base_model=str(copy))
    base_tokenizer().save_pretrained(tmp_path / "Qwen3-VL-4B-Instruct")
    np.testing.assert_array_equal(scores(tmp_path, copy), expected)


def test_files_as_editors_and_trainers_save_them_give_the_same_scores(tmp_path, checkpoint, copy):
    (copy / "config.yaml").write_text(
        "!!python/object:robometer.Config\nmodel:\n  torch_dtype: float32\n"
        "data:\n  use_multi_image: True\n  size: !!python/tuple [1, 2]\n"
    )
    for name in ("prompt.txt", "config.json", "config.yaml"):
        text = (copy / name).read_text()
        (copy / name).write_text(f"{text}\n\n", encoding="utf-8-sig", newline="\r\n")
    np.testing.assert_array_equal(scores(tmp_path, copy), scores(tmp_path, checkpoint))


def test_without_prompt_txt_the_authors_file_is_cut_to_its_range(copy, monkeypatch):
    wording = PROMPT.replace("{task}", "{sample.trajectory.task}").encode()
    source = b'prompt = f"' + wording + b'"\n'
    monkeypatch.setattr(_Handler, "do_GET", lambda handler: handler._send(source))
    (copy / "prompt.txt").unlink()
    with FakeServer() as host:
        pinned = attrs.evolve(
            _checkpoint._AUTHORS_PROMPT,
            url=f"{host.url}/source.py",
            sha256=hashlib.sha256(source).hexdigest(),
            start=11,
            end=11 + len(wording),
        )
        monkeypatch.setattr(_checkpoint, "_AUTHORS_PROMPT", pinned)
        files = _checkpoint.find_model(ModelOptions(prm_path=str(copy)))
    assert (files.prompt.template, files.identity["prompt_source"]) == (PROMPT, "authors")
