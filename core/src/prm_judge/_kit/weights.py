"""What the judges ask of a checkpoint before they load it."""

from __future__ import annotations

from pathlib import Path

from prm_judge._base.errors import PrmJudgeError


def refuse_adapter(folder: Path) -> None:
    if any(folder.glob("adapter_config.json")) or any(folder.glob("adapter_model.*")):
        raise unmerged_adapter(folder)


def unmerged_adapter(folder: Path) -> PrmJudgeError:
    return PrmJudgeError(
        f"{folder} holds a LoRA adapter that is not merged into its base model. Merge it with "
        "PEFT's merge_and_unload(), save the whole model to a new folder, and give that as "
        "--prm-path."
    )
