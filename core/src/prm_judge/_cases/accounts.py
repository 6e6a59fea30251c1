"""What was understood of each source, so that a misreading shows before any figure."""

import logging
import re
from collections.abc import Iterable, Sequence

from prm_judge.plugin import LoadedCases
from prm_judge.schema import EvalCase
from prm_judge.text import count, listed, one_line

log = logging.getLogger("prm_judge")
_MOST_SOURCES, _LONGEST_NAME = 6, 32


class Accounts:
    """Of many sources, the first few and each that was read another way get lines of their own."""

    def __init__(self, sources: int) -> None:
        self._room = sources if sources <= _MOST_SOURCES else _MOST_SOURCES // 2
        self._descriptions, self._readings = {""}, set[str]()
        self._others: list[list[EvalCase]] = []

    def give(self, source: str, loaded: LoadedCases) -> None:
        if loaded.problems and not loaded.cases:
            return
        reading = re.sub(r"\d[\d,]*", "", loaded.description)
        if self._room <= 0 and reading in self._readings:
            self._others.append(loaded.cases)
            return
        part = "apart from what is refused below, " if loaded.problems else ""
        log.info("%s: %s%s", source, part, _contents(loaded.cases, not loaded.problems))
        if loaded.description not in self._descriptions:
            log.info("  %s", loaded.description)
        elif loaded.description:
            log.info("  Read in the same way.")
        self._room -= 1
        self._descriptions = {"", loaded.description}
        self._readings.add(reading)

    def close(self) -> None:
        if self._others:
            cases = [case for own in self._others for case in own]
            sources = count(len(self._others), "more source")
            log.info("%s, read alike: %s", sources, _contents(cases))


def _contents(cases: Sequence[EvalCase], is_whole: bool = True) -> str:
    if not cases:
        return "no rollouts."
    policies = _named((case.model for case in cases), "policy", "policies")
    tasks = _named((case.task_name for case in cases), "task")
    labelled = [case for case in cases if case.is_labelled]
    said = "none labelled"
    if labelled:
        said = f"{'all' if len(labelled) == len(cases) else f'{len(labelled):,}'} labelled"
    # What a stage is worth takes a rubric, which a source doesn't have.
    if is_whole and labelled and all(case.label for case in labelled):
        successes = [case for case in labelled if case.label == "success"]
        assisted = sum(bool(case.marks.interventions) for case in successes)
        said += f", with {count(len(successes) - assisted, 'success', 'successes')}"
        said += f" and {assisted:,} more that had help" if assisted else ""
    if unfilmed := sum(not (case.videos or case.remote_videos) for case in cases):
        said += "; no videos" if unfilmed == len(cases) else f"; {unfilmed:,} without a video"
    return f"{count(len(cases), 'rollout')} of {policies} in {tasks}; {said}."


def _named(names: Iterable[str], noun: str, plural: str = "") -> str:
    distinct = list(dict.fromkeys(names))
    if distinct in (["default"], [""]):
        return count(1, noun)
    shown = [
        one_line(name if len(name) <= _LONGEST_NAME else f"{name[:19]}…{name[-12:]}")
        for name in distinct[:3]
    ]
    return f"{count(len(distinct), noun, plural)} ({listed([*shown, *distinct[3:]])})"
