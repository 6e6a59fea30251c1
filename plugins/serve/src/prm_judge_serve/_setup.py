"""The run of a call's sources, as its flags and the answers on the page read them."""

import contextlib
import datetime
import json
import shlex
import shutil
import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import attrs

import prm_judge
from prm_judge import PrmJudgeError
from prm_judge.files import to_json
from prm_judge.plugin import Question, UnsureError
from prm_judge.results import OWN_JUDGE
from prm_judge.reviews import is_same_video, label_files, video_digest
from prm_judge.schema import EvalCase
from prm_judge.sessions import Session, quietly
from prm_judge.text import count
from prm_judge_serve._memory import Memory, places, root_for

# A run folder may come from someone else, so its answers can't name plugins or files.
_ANSWERABLE = ("instruction", "path_pattern", "split")
_NEXT_WEEK_TOO = ("instruction", "task_instruction", "camera", "camera_transform", "join_tasks")


class Setup:
    """`learner` names the judge that is fitted meanwhile, and `earlier` is one to start from."""

    def __init__(
        self,
        sources: Sequence[str],
        keywords: Mapping[str, Any],
        root: Path | None,
        learner: str | None,
        earlier: Path | None,
    ) -> None:
        self._sources, self._learner, self.earlier = list(sources), learner, earlier
        self._command: dict[str, Any] = json.loads(to_json(keywords))
        with quietly():
            implied = Session.of({**keywords, "manifest": self._sources}, default_judge="none")
        self.has_curves = implied.judge.name != "none"
        """The sources come with curves, so there is nothing to fit."""
        if self.has_curves and earlier:
            raise PrmJudgeError("These sources have their own curves. Leave out --prm-path.")
        self.root = root or root_for(sources, implied.options.output_root)
        self.description = ""
        self.question: Question | None = None
        self._optional: Question | None = None
        self.has_run = False
        self.changing: Callable[[], contextlib.AbstractContextManager[object]]
        self.changing = contextlib.nullcontext
        """Holds while an answer makes the run anew."""
        self._lock = threading.Lock()
        self._warned_of: dict[str, Any] | None = None
        self._memory: Memory = Memory.read(self.root)
        self._open(self._memory)

    @property
    def answers(self) -> Mapping[str, Any]:
        return self._memory.answers

    @property
    def answered(self) -> set[str]:
        readings = self._optional.readings.values() if self._optional and not self.question else ()
        return {*self.answers, *(name for reading in readings for name in reading)}

    @property
    def is_confirmed(self) -> bool:
        return self._memory.is_confirmed

    @property
    def keywords(self) -> dict[str, Any]:
        """For `prm_judge.run`, without a judge. The run's rubric stands, as the page may set it."""
        return self._keywords(self.answers)

    def read(self, keywords: Mapping[str, Any]) -> list[EvalCase]:
        with quietly():
            given = self._keywords(self._answers_with(keywords))
            return Session.of(given, default_judge="none").cases()

    def answer(self, keywords: Mapping[str, Any]) -> None:
        if not keywords:  # the reading that the run already has
            self._accept()
            return
        answers = self._answers_with(keywords)
        with self._lock, quietly():
            self._warn_of_lost_labels(answers)
            with self.changing():
                is_reopened = not keywords.keys().isdisjoint(self.answered - self.answers.keys())
                passed_over = "" if is_reopened else self._memory.passed_over
                self._make(attrs.evolve(self._memory, answers=answers, passed_over=passed_over))

    def confirm(self) -> None:
        self._accept(is_confirmed=True)

    def save_judge(self) -> str:
        if not (self.root / OWN_JUDGE).is_dir():
            raise PrmJudgeError("No judge has been fitted yet.")
        copy = self.root / datetime.datetime.now().strftime("judge_%y%m%d_%H%M%S")
        shutil.copytree(self.root / OWN_JUDGE, copy, symlinks=True, dirs_exist_ok=True)
        words = ["prmjudge", "serve", "NEW_ROLLOUTS", "--prm-path", str(copy.absolute())]
        for name in (name for name in _NEXT_WEEK_TOO if name in self.keywords):
            values = value if isinstance(value := self.keywords[name], list) else [value]
            words += [f"--{name.replace('_', '-')}={one}" for one in values]
        return shlex.join(words)

    def _accept(self, **changes: Any) -> None:
        with self._lock:
            if not self.has_run:
                raise PrmJudgeError("Answer the question first.")
            passed_over = self.question.text if self.question else self._memory.passed_over
            self._memory = attrs.evolve(self._memory, passed_over=passed_over, **changes)
            self._memory.write(self.root)
            self.question = None

    def _warn_of_lost_labels(self, answers: dict[str, Any]) -> None:
        """Once: the same answers, given again, go through."""
        if answers == self._warned_of or not label_files(self.root):
            return
        keywords = self._keywords(answers)
        cases = {case.key: case for case in Session.of(keywords, default_judge="none").cases()}
        results = prm_judge.open_run(self.root).results
        lost = sum(
            one.key not in cases
            or not is_same_video(one.video_digest, video_digest(cases[one.key]))
            for one in results
            if one.label and not one.case.is_labelled
        )
        if lost:
            self._warned_of = answers
            raise PrmJudgeError(
                f"This changes {count(lost, 'labelled rollout')}, which you would have to label "
                "again. To go on all the same, do it once more."
            )

    def _open(self, last: Memory) -> None:
        """A flag that has changed since the last call overrules what the page has said of it."""
        names = {*last.command, *self._command}
        changed = {name for name in names if last.command.get(name) != self._command.get(name)}
        answers = {k: v for k, v in last.answers.items() if k in _ANSWERABLE and k not in changed}
        sources = places(self._sources, self.root.parent)
        is_known = sources in last.sources
        calls = last.sources if is_known else [*last.sources, sources]
        memory = Memory(
            calls, self._command, answers, last.is_confirmed and is_known, last.passed_over
        )
        self._make(memory, self._command.get("stages") if "stages" in changed else None)

    def _make(self, memory: Memory, stages: object = None) -> None:
        # Before the run exists, no page can have set its rubric.
        stages = stages or (None if self._is_run else self._command.get("stages"))
        keywords = self._keywords(memory.answers) | ({"stages": stages} if stages else {})
        try:
            self.description, question = self._run(keywords)
        except UnsureError as unsure:
            self.has_run, self.question, self._optional = False, unsure.question, None
        else:
            self._optional = question
            is_new = question and question.text != memory.passed_over
            self.has_run, self.question = True, question if is_new else None
        self._memory = attrs.evolve(memory, is_confirmed=False) if self.question else memory
        self._memory.write(self.root)

    def _run(self, keywords: dict[str, Any]) -> tuple[str, Question | None]:
        if self.has_curves:
            prm_judge.run(**keywords)
            return "", None
        if self._learner and (self.root / OWN_JUDGE).is_dir():
            # If it no longer fits the run, it is about to be fitted again.
            with contextlib.suppress(PrmJudgeError):
                own = {"prm": self._learner, "prm_path": self.root / OWN_JUDGE}
                return self._as_known(keywords | own)
        first = {"prm": self._learner, "prm_path": self.earlier}
        return self._as_known(keywords | (first if self.earlier else {"prm": "none"}))

    def _as_known(self, keywords: dict[str, Any]) -> tuple[str, Question | None]:
        loaded = Session.of(keywords).run_as_known(replacing=self.earlier)
        return loaded.description, loaded.question

    @property
    def _is_run(self) -> bool:
        return (self.root / "run_params.json").exists()

    def _keywords(self, answers: Mapping[str, Any]) -> dict[str, Any]:
        command = {name: value for name, value in self._command.items() if name != "stages"}
        return {**command, **answers, "manifest": self._sources, "run_root": str(self.root)}

    def _answers_with(self, keywords: Mapping[str, Any]) -> dict[str, Any]:
        """An empty one takes the earlier answer back."""
        if unknown := keywords.keys() - {*_ANSWERABLE}:
            raise PrmJudgeError(f"A page can't set {min(unknown)}.")
        return {name: value for name, value in {**self.answers, **keywords}.items() if value}
