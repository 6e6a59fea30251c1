"""What the scheduler and a worker say to each other, beside tasks and predictions."""

from typing import Any

import attrs

from prm_judge.prm.base import WorkerContext


@attrs.frozen
class JudgeRecipe:
    """How a worker builds the same judge as the main process."""

    plugins: tuple[str, ...]
    name: str
    options: dict[str, Any] = attrs.field(repr=False)
    working_directory: str
    import_path: tuple[str, ...]


@attrs.frozen
class Start:
    recipe: JudgeRecipe
    context: WorkerContext


@attrs.frozen
class Ready:
    cases_at_once: int


@attrs.frozen
class Fatal:
    """The worker can't go on, and another would fare no better."""

    error: Exception
