"""The stages of a task, what each is worth, and the file in which a run keeps them."""

import itertools
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import attrs

from prm_judge._base.errors import PrmJudgeError, did_you_mean
from prm_judge._base.options import operational
from prm_judge.files import read_json, write_json
from prm_judge.marks import MarkError, Marks, parse_credit
from prm_judge.schema import EvalCase
from prm_judge.supplied import task_key
from prm_judge.text import listed, one_line

M = TypeVar("M", bound=Marks)
STAGES = "stages.json"
NO_STAGE = "none"
_EVERY_TASK = ""
_BETWEEN = re.compile("[,;\N{RIGHTWARDS ARROW}]|-+>")
_MOST_STAGES, _MOST_NAMES, _LONGEST_NAME = 30, 500, 80
_ROUNDING = 0.01
"""A sheet writes one third as 0.33."""


@attrs.frozen
class Rubric:
    """Stages in order, each with the credit of a rollout that ends there. The last is success."""

    stages: tuple[str, ...] = ()
    credits: tuple[float, ...] = ()

    @classmethod
    def parse(cls, text: str) -> "Rubric":
        """`reach,lift=0.4,place`. Raises `ValueError`."""
        parts = [one_line(part).partition("=") for part in _BETWEEN.split(text) if part.strip()]
        stages = tuple(name.strip() for name, _, _ in parts)
        if not 0 < len(stages) <= _MOST_STAGES or max(map(len, stages)) > _LONGEST_NAME:
            raise ValueError(
                f"needs 1 to {_MOST_STAGES} stages, of {_LONGEST_NAME} letters at most"
            )
        if len({stage.casefold() for stage in stages} - {"", NO_STAGE}) < len(stages):
            raise ValueError(f"each stage needs a name of its own, other than {NO_STAGE}")
        try:
            credits = tuple(
                parse_credit(credit) if equals else place / len(parts)
                for place, (_, equals, credit) in enumerate(parts, 1)
            )
        except ValueError:
            credits = (0,)
        if credits[-1] != 1 or any(a >= b for a, b in itertools.pairwise((0, *credits))):
            raise ValueError(
                "each stage's credit includes those before it, so it must be above theirs, and "
                "the last stage's is 1: reach=0.1,lift=0.4,place=1"
            )
        return cls(stages, credits)

    def __bool__(self) -> bool:
        return bool(self.stages)

    def __str__(self) -> str:
        if self == Rubric.parse(plain := ",".join(self.stages)):
            return plain
        return ",".join(f"{s}={c!r}" for s, c in zip(self.stages, self.credits, strict=True))

    def has_stages(self, names: Iterable[str]) -> bool:
        """Whatever they are worth."""
        return [name.casefold() for name in names] == [own.casefold() for own in self.stages]

    def name(self, place: int) -> str:
        """Of the stage with this number. They count from 1, and 0 is `none`."""
        return (NO_STAGE, *self.stages)[place]

    def credit(self, place: int) -> float:
        return (0.0, *self.credits)[place]

    def place(self, stage: str) -> int:
        """The number of a stage, given by name or by number. Raises `ValueError`."""
        names = [NO_STAGE, *(name.casefold() for name in self.stages)]
        for known in (names, [str(place) for place in range(len(names))]):
            if stage.casefold() in known:
                return known.index(stage.casefold())
        if stage.casefold() == "success":
            return len(self.stages)
        raise ValueError(
            f"{stage!r:.80} is not in the rubric.{did_you_mean(stage, self.stages)} Use "
            f"{', '.join(self.stages)} or {NO_STAGE}."
        )

    def place_of_credit(self, credit: float) -> int:
        """The furthest stage, short of success, that this credit pays for."""
        return sum(worth <= credit + _ROUNDING for worth in self.credits[:-1])

    def settled(self, word: str | None, marks: M) -> tuple[str | None, M]:
        """A label's word and marks with the rubric's own names. Raises `MarkError`."""
        if not self or not (marks.stage or marks.stage_times):
            return word, marks
        last = len(self.stages)
        moments = sorted(
            (self._place_in("stage_times", stage), seconds)
            for stage, seconds in (marks.stage_times or {}).items()
        )
        if marks.stage:
            place = self._place_in("stage", marks.stage)
        else:
            place = last if word == "success" else moments[-1][0]
        by_stage = "success" if place == last else "failure"
        if word not in (None, by_stage) and not marks.interventions:
            raise MarkError(
                f"stage: {self.name(place)} contradicts the label {word}, as only "
                f"{self.stages[-1]} is a success. Correct one of them."
            )
        if moments and moments[-1][0] > place:
            raise MarkError(
                f"stage_times: {self.name(moments[-1][0])} has a moment, but the furthest stage is "
                f"{self.name(place)}. Correct one of them."
            )
        ending = [(last, marks.time_to_success)] if place == last and marks.time_to_success else []
        for (one, earlier), (other, later) in itertools.pairwise([*moments, *ending]):
            if later < earlier and one != other:
                raise MarkError(
                    f"stage_times: the moments are out of order, with {self.name(other)} at "
                    f"{later:g} s before {self.name(one)} at {earlier:g} s. Correct them."
                )
        named = {self.name(reached): seconds for reached, seconds in moments if reached}
        # With an intervention, a trial may be a success past the stage that the policy reached.
        word = word if word == "success" else by_stage
        return word, attrs.evolve(marks, stage=self.name(place), stage_times=named or None)

    def _place_in(self, field: str, stage: str) -> int:
        try:
            return self.place(stage)
        except ValueError as error:
            raise MarkError(f"{field}: {error}") from None


NO_RUBRIC = Rubric()


@attrs.frozen
class Rubrics:
    """A run's: one for every task, under the empty name, and those of single tasks."""

    by_task: Mapping[str, Rubric] = attrs.Factory(dict)

    @classmethod
    def parse(cls, words: Iterable[str]) -> "Rubrics":
        """Each word is `[TASK=]STAGE,STAGE`, or one more stage for every task. `none` gives no
        rubric. Raises `ValueError`."""
        texts: dict[str, list[str]] = {}
        for word in words:
            task, equals, stages = word.partition("=")
            if not equals or "," in task or _is_credit(stages.split(",")[0]):
                task, stages = _EVERY_TASK, word
            texts.setdefault(task_key(task), []).append(stages)
        if texts == {_EVERY_TASK: [NO_STAGE]}:
            return cls()
        rubrics = {task: Rubric.parse(",".join(parts)) for task, parts in texts.items()}
        if len({stage for one in rubrics.values() for stage in one.stages}) > _MOST_NAMES:
            raise ValueError(f"the limit is {_MOST_NAMES} names of stages. Let tasks share them")
        return cls(rubrics)

    @classmethod
    def learnt(cls, known: Mapping[str, Rubric], cases: Iterable[EvalCase]) -> "Rubrics":
        """A judge's, for these cases' tasks, or for all that it knows if there is no case yet."""
        known = {task_key(task): rubric for task, rubric in known.items()}
        tasks = sorted(map(task_key, {case.task_name for case in cases})) or known
        own = {task: known.get(task, NO_RUBRIC) for task in tasks}
        if len(shared := set(own.values())) == 1:
            own = {_EVERY_TASK: shared.pop()}
        return cls({task: rubric for task, rubric in own.items() if rubric})

    def __bool__(self) -> bool:
        return bool(self.by_task)

    @property
    def words(self) -> list[str]:
        """As `--stages` takes them."""
        return [f"{task}={one}" if task else str(one) for task, one in self.by_task.items()]

    def of(self, case: EvalCase) -> Rubric:
        return self.of_task(case.task_name)

    def of_task(self, task: str) -> Rubric:
        for_all = self.by_task.get(_EVERY_TASK, NO_RUBRIC)
        if len(self.by_task) == bool(for_all):
            return for_all
        return self.by_task.get(task_key(task), for_all)

    def with_rubric(self, rubric: Rubric, task: str = _EVERY_TASK) -> "Rubrics":
        return Rubrics({**self.by_task, task_key(task): rubric})

    def check_tasks(self, cases: Iterable[EvalCase]) -> None:
        """Raises `PrmJudgeError` if a rubric is for a task that none of the cases has."""
        named = self.by_task.keys() - {_EVERY_TASK}
        tasks = sorted({case.task_name for case in cases}) if named else []
        if unknown := sorted(named - set(map(task_key, tasks))):
            raise PrmJudgeError(
                f"--stages names the task {listed(unknown)}, but the tasks are {listed(tasks, 9)}."
            )


NO_RUBRICS = Rubrics()


def stages_option() -> Any:
    return operational(
        (),
        "The rubric, in order, such as reach,lift=0.4,place. The last stage is success.",
        metavar="[TASK=]STAGES",
        validator=Rubrics.parse,
        shared=True,
    )


def read_rubrics(run_root: Path) -> Rubrics:
    if not (path := run_root / STAGES).exists():
        return Rubrics()
    try:
        return Rubrics({task: Rubric.parse(text) for task, text in read_json(path).items()})
    except (ValueError, AttributeError) as error:
        raise PrmJudgeError(f"{path} is damaged: {error}. Give --stages again.") from None


def write_rubrics(run_root: Path, rubrics: Rubrics) -> None:
    write_json(run_root / STAGES, {task: str(one) for task, one in rubrics.by_task.items()})


def _is_credit(text: str) -> bool:
    return not text.strip("0123456789.%/- ")
