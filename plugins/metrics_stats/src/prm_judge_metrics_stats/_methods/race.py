"""Run policies side by side, drop the beaten ones, and stop when the answer is known.

The result depends only on the outcomes and their order, and more outcomes never undo a stop.
"""

import itertools
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from typing import Literal, NamedTuple

import attrs
import numpy as np

from prm_judge_metrics_stats._methods.betting import ENOUGH, Stream
from prm_judge_metrics_stats._methods.moments import ALPHA, Array

Trial = int | str | None
State = Literal["continue", "lead", "no_difference", "budget"]


class Entry(NamedTuple):
    model: str
    task: str
    trial: Trial
    outcome: float
    """NaN if it is unknown."""


class Turn(NamedTuple):
    model: str
    task: str
    trial: Trial


@attrs.frozen
class Race:
    state: State
    survivors: list[str]
    beaten_by: dict[str, str]
    outcomes: dict[str, Array]
    """Each policy's, in the rounds that counted while it ran."""
    round_size: int
    used: list[int]
    """The positions of the entries behind those outcomes."""
    turn: Turn | None
    """What to run next."""

    @property
    def pairs(self) -> int:
        return max(map(len, self.outcomes.values()))

    def between(self, one: str, other: str) -> Stream:
        return _stream(self.outcomes[one], self.outcomes[other], self.round_size)


def race(
    entries: Sequence[Entry], models: Sequence[str], margin: float, budget: int | None = None
) -> Race:
    """`entries` are in the order run. `budget` is the most trials for each policy."""
    tasks = list(dict.fromkeys(entry.task for entry in entries))
    starts = _starts(entries, tasks)
    size, survivors, beaten_by = max(len(tasks), 1), list(models), dict[str, str]()
    enough = np.log(max(ENOUGH, (len(models) - 1) / ALPHA))
    used: dict[str, list[int]] = {model: [] for model in models}
    state: State = "continue"

    def outcomes(positions: list[int]) -> Array:
        return np.array([entries[position].outcome for position in positions], np.float64)

    # Each pass runs until a policy is dropped, after which other starts may count as complete.
    while state == "continue" and len(survivors) > 1:
        done = len(used[survivors[0]]) // size
        rounds = _complete_rounds(starts, survivors)[
            : None if budget is None else budget // size - done
        ]
        ahead = {m: used[m] + [s[m] for one in rounds for s in one] for m in survivors}
        values = {model: outcomes(positions) for model, positions in ahead.items()}
        streams = {
            (a, b): _stream(values[a], values[b], size)
            for a, b in itertools.permutations(survivors, 2)
        }
        leads = {pair: stream.evidence_above(0) >= enough for pair, stream in streams.items()}
        level = np.all([s.is_within(margin) for (a, b), s in streams.items() if a < b], axis=0)
        events = np.flatnonzero(np.any([level, *leads.values()], axis=0))
        last = max(int(events[0]), done - 1) if len(events) else done + len(rounds) - 1
        for model in survivors:
            used[model] = ahead[model][: (last + 1) * size]
        for start in itertools.chain(*rounds[: last + 1 - done]):
            start.clear()
        if not len(events):
            break
        if losers := {b: a for (a, b), has_led in leads.items() if has_led[last]}:
            # In a cycle of leads, the policy with the most successes stays.
            if len(losers) == len(survivors):
                del losers[max(survivors, key=lambda model: np.nansum(outcomes(used[model])))]
            beaten_by |= losers
            survivors = [model for model in survivors if model not in losers]
            state = "lead" if len(survivors) == 1 else state
        else:
            state = "no_difference"
    if state == "continue" and budget is not None and len(used[survivors[0]]) + size > budget:
        state = "budget"
    return Race(
        state,
        survivors,
        beaten_by,
        {model: outcomes(positions) for model, positions in used.items()},
        size,
        sorted(itertools.chain(*used.values())),
        _turn(starts, survivors) if state == "continue" and tasks else None,
    )


_Start = dict[str, int]
"""Each policy's entry from one start."""
_Starts = dict[str, dict[tuple[Trial, int], _Start]]


def _starts(entries: Sequence[Entry], tasks: list[str]) -> _Starts:
    """A start is a trial's first run by each policy, or its second; without trials, the nth run."""
    starts: _Starts = {task: defaultdict(dict) for task in tasks}
    runs: Counter[Hashable] = Counter()
    for position, (model, task, trial, _) in enumerate(entries):
        starts[task][trial, runs[model, task, trial]][model] = position
        runs[model, task, trial] += 1
    return starts


def _complete(starts: dict[tuple[Trial, int], _Start], models: list[str]) -> list[_Start]:
    """In the order in which they became complete, which later entries can't change."""
    complete = [start for start in starts.values() if all(model in start for model in models)]
    return sorted(complete, key=lambda start: max(start[model] for model in models))


def _complete_rounds(starts: _Starts, models: list[str]) -> list[tuple[_Start, ...]]:
    return list(zip(*(_complete(own, models) for own in starts.values()), strict=False))


def _turn(starts: _Starts, models: list[str]) -> Turn:
    """On the task that holds the round up, whoever has yet to run its newest start."""
    task = min(starts, key=lambda task: len(_complete(starts[task], models)))
    begun = (
        Turn(lacking[0], task, trial)
        for (trial, _), start in reversed(starts[task].items())
        if 0 < len(lacking := [model for model in models if model not in start]) < len(models)
    )
    return next(begun, Turn(models[0], task, None))


def _stream(one: Array, other: Array, round_size: int) -> Stream:
    length = min(len(one), len(other))
    low, high = (
        np.nan_to_num(one[:length], nan=fill) - np.nan_to_num(other[:length], nan=1 - fill)
        for fill in (0, 1)
    )
    return Stream(low, high, round_size)
