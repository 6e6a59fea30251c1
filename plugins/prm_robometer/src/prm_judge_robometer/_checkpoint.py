"""Find and identify a checkpoint, its tokenizer and its prompt, without importing torch."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

import attrs
import yaml

from prm_judge import PrmJudgeError
from prm_judge.prm.checkpoint import (
    AuthorsPrompt,
    Checkpoint,
    Prompt,
    refuse_adapter,
    resolve_checkpoint,
    resolve_prompt,
)
from prm_judge_robometer._options import ModelOptions
from prm_judge_runner_local.devices import refuse_unusable_gpu

_ALGORITHM = 1
_BASE_MODEL = "Qwen/Qwen3-VL-4B-Instruct"
_TOKENIZER_FILES = ("tokenizer*.json", "*_tokens*.json", "vocab.json", "merges.txt")
_SUPPORTED = {
    "progress_loss_type": "discrete",
    "use_multi_image": "true",
    "use_per_frame_progress_token": "true",
}
_AUTHORS_PROMPT = AuthorsPrompt(
    url="https://raw.githubusercontent.com/robometer/robometer/"
    "c7f38e266e1c00ec1203f4f8dbfa64de36590a0c/robometer/data/collators/rbm_heads.py",
    sha256="78e8ce7014e97adea06585031f3d379d3a1ff1c27bb3a8da4376285a8dd102b6",
    start=15727,
    end=16063,
    task_placeholder="{sample.trajectory.task}",
)
_BUILTIN_PROMPT = (
    "A robot was told: '{task}'. The pictures below follow its attempt in order. Rate how much of "
    "that job is done in each picture, from 0 for untouched to 1 for finished. Work on any other "
    "job counts as 0."
)


@attrs.frozen(kw_only=True)
class ModelFiles:
    weights: Checkpoint
    tokenizer: Checkpoint
    prompt: Prompt
    backbone_config: dict[str, Any]
    dtype: str

    @property
    def identity(self) -> dict[str, Any]:
        return {
            "weights": self.weights.identity,
            "tokenizer": self.tokenizer.identity,
            "prompt_source": self.prompt.source,
            "prompt_sha256": self.prompt.sha256,
            "dtype": self.dtype,
            "algorithm": _ALGORITHM,
        }


def find_model(options: ModelOptions) -> ModelFiles:
    weights = resolve_checkpoint(options.prm_path, before_download=refuse_unusable_gpu)
    folder = weights.folder
    refuse_adapter(folder)
    backbone, settings = _read_configuration(folder)
    if not any(folder.glob("*.safetensors")):
        raise PrmJudgeError(f"{folder} has no .safetensors file. Download the weights too.")
    for name, supported in _SUPPORTED.items():
        if str(settings.get(name, supported)).strip().lower() != supported:
            raise PrmJudgeError(
                f"{folder} was trained with {name}: {settings[name]}, and only {supported} is "
                "supported. Run it on RoboMeter's own server, with --robometer-server-url."
            )
    stated = str(settings.get("torch_dtype") or backbone.get("dtype")).removeprefix("torch.")
    tokenizer = _find_tokenizer(options, folder, str(settings.get("base_model_id") or _BASE_MODEL))
    prompt = resolve_prompt(
        options.robometer_prompt,
        folder,
        authors=_AUTHORS_PROMPT,
        builtin=_BUILTIN_PROMPT,
        flag="--robometer-prompt",
    )
    return ModelFiles(
        weights=weights,
        tokenizer=tokenizer,
        # The newline that an editor adds would be a token, and change every score.
        prompt=attrs.evolve(prompt, template=prompt.template.strip()),
        backbone_config=backbone,
        dtype=options.robometer_dtype
        or (stated if stated in ("float32", "float16") else "bfloat16"),
    )


def _read_configuration(folder: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The backbone's configuration and RoboMeter's own settings, from either layout."""
    config = _read_mapping(folder / "config.json", json.loads)
    backbone = config.get("vlm_config", config)
    if not isinstance(backbone, dict) or backbone.get("model_type") != "qwen3_vl":
        raise PrmJudgeError(
            f"{folder / 'config.json'} does not describe a Qwen3-VL backbone. "
            "Give --prm-path a RoboMeter checkpoint."
        )
    if backbone is not config:
        return backbone, config
    settings: dict[str, Any] = {}
    # A training run keeps one above all its checkpoints.
    files = [place / "config.yaml" for place in (folder, folder.resolve().parent)]
    if file := next(filter(Path.is_file, files), None):
        # BaseLoader reads past the Python tags of a training run, and builds no objects.
        sections = _read_mapping(file, lambda text: yaml.load(text, yaml.BaseLoader))
        for name in ("model", "loss", "data"):
            if isinstance(sections.get(name), dict):
                settings |= sections[name]
    return backbone, settings


def _read_mapping(path: Path, parse: Callable[[str], object]) -> dict[str, Any]:
    remedy = "Give --prm-path a whole RoboMeter checkpoint."
    try:
        content = parse(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise PrmJudgeError(f"Can't read {path}: {error.strerror}. {remedy}") from None
    except (ValueError, RecursionError, yaml.YAMLError) as error:
        raise PrmJudgeError(f"Can't parse {path}: {error}. {remedy}") from None
    if not isinstance(content, dict):
        raise PrmJudgeError(f"{path} holds no settings. {remedy}")
    return content


def _find_tokenizer(options: ModelOptions, checkpoint: Path, base_model: str) -> Checkpoint:
    flag = "--robometer-base-model"
    nearby = (checkpoint, checkpoint.parent / base_model, checkpoint.parent / Path(base_model).name)
    source = options.robometer_base_model or next(
        (str(folder) for folder in nearby if (folder / "tokenizer.json").is_file()), base_model
    )
    found = resolve_checkpoint(source, flag=flag, patterns=_TOKENIZER_FILES)
    if not (found.folder / "tokenizer.json").is_file():
        raise PrmJudgeError(f"{source} has no tokenizer.json. Give {flag} the base model's folder.")
    return found
