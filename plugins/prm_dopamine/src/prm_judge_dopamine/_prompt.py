"""The prompt template: `{task}` and eight `<image>` slots."""

from importlib import resources
from pathlib import Path

from prm_judge import PrmJudgeError
from prm_judge.prm.checkpoint import AuthorsPrompt, Prompt, resolve_prompt

TASK, IMAGE, SLOTS = "{task}", "<image>", 8

AUTHORS = AuthorsPrompt(
    url="https://raw.githubusercontent.com/FlagOpen/Robo-Dopamine/"
    "7d4415fd173a01c07c12306ab1fb42dd8db92efb/examples/inference.py",
    sha256="d9637ae28cf5a47cb1b5c94cac870f191645d84cd3fb0c61332fb319ba353288",
    start=673,
    end=3735,
)


def load_prompt(choice: str | None, folder: Path | None) -> Prompt:
    builtin = (resources.files("prm_judge_dopamine") / "builtin_prompt.txt").read_text("utf-8")
    prompt = resolve_prompt(
        choice, folder, authors=AUTHORS, builtin=builtin, flag="--dopamine-prompt"
    )
    if (slots := prompt.template.count(IMAGE)) != SLOTS:
        raise PrmJudgeError(
            f"{choice or Path(folder or '', 'prompt.txt')} has {slots} {IMAGE} slots. Mark "
            f"{SLOTS}: the start, the goal, three views before and three views after."
        )
    return prompt
