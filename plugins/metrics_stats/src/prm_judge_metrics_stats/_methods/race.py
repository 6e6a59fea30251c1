"""Run policies side by side, drop the beaten ones, and stop when the answer is known.

The result depends only on the outcomes and their order. Outcomes past a stop undo it only if they
contradict it.
"""

import functools
import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Literal, NamedTuple

import attrs
import numpy as np

from prm_judge_metrics_stats._methods.betting import Stream, enough_among
from prm_judge_metrics_stats._methods.moments import Array

Trial = int | str | None
_Between = Callable[[str, str], Stream]
State = Literal["continue", "lead", "no_difference", "budget"]


class Entry(NamedTuple):
    model: str
    task: str
    trial: Trial
    outcome: float
    """NaN if it is unknown."""
    limits: tuple[float, float] = (0, 1)
    """What an unknown one can be."""

    @property
    def extremes(self) -> tuple[float, float]:
        return self.limits if math.isnan(self.outcome) else (self.outcome, self.outcome)


class Turn(NamedTuple):
    model: str
    task: str
    trial: Trial


@attrs.frozen
class Race:
    state: State
    survivors: list[str]
    beaten_by: dict[str, str]
    trials: dict[str, int]
    """How many of each policy's counted while it ran."""
    round_size: int
    enough: float
    turn: Turn | None
    """What to run next."""
    between: _Between
    """Every whole round that two policies share, also past a stop."""

    @property
    def pairs(self) -> int:
        return max(self.trials.values(), default=0)


def race(
    entries: Sequence[Entry],
    models: Sequence[str],
    margin: float,
    budget: int | None = None,
    *,
    follows_a_look: bool = False,
) -> Race:
    """`entries` are in the order run. `budget` is the most trials for each policy."""
    tasks = list(dict.fromkeys(entry.task for entry in entries))
    all_starts, starts = _starts(entries, tasks), _starts(entries, tasks)
    size, survivors, beaten_by = max(len(tasks), 1), list(models), dict[str, str]()
    outcomes = np.array([entry.extremes for entry in entries], np.float64).reshape(-1, 2)
    used: dict[str, list[int]] = {model: [] for model in models}
    enough = enough_among(len(models), follows_a_look=follows_a_look)
    state: State = "continue"

    @functools.cache
    def between(one: str, other: str) -> Stream:
        shared = list(itertools.chain(*_complete_rounds(all_starts, [one, other])))
        own, rivals = (outcomes[[start[model] for start in shared]] for model in (one, other))
        return _stream(own, rivals, size)

    # Each pass runs until a policy is dropped, after which other starts may count as complete.
    while state == "continue" and len(survivors) > 1:
        done = len(used[survivors[0]]) // size
        rounds = _complete_rounds(starts, survivors)[
            : None if budget is None else budget // size - done
        ]
        ahead = {m: used[m] + [s[m] for one in rounds for s in one] for m in survivors}
        values = {model: outcomes[positions] for model, positions in ahead.items()}
        lead, losers = _first_leads(values, size, enough, between)
        level = _first_level(values, size, margin, between)
        event = min(lead, level)
        last = done + len(rounds) - 1 if event == math.inf else max(int(event), done - 1)
        for model in survivors:
            used[model] = ahead[model][: (last + 1) * size]
        for start in itertools.chain(*rounds[: last + 1 - done]):
            start.clear()
        if event == math.inf:
            break
        if lead <= last:
            # In a cycle of leads, the policy with the most successes stays.
            if len(losers) == len(survivors):
                del losers[max(survivors, key=lambda model: outcomes[used[model], 0].sum())]
            beaten_by |= losers
            survivors = [model for model in survivors if model not in losers]
            state = "lead" if len(survivors) == 1 else state
        else:
            state = "no_difference"
    trials = {model: len(positions) for model, positions in used.items()}
    if state == "continue" and len(survivors) > 1:
        # Two policies may share trials past the budget, or that a third one lacks.
        runs = Counter(entry.model for entry in entries)
        ahead_of_race = [model for model in survivors if runs[model] >= trials[model] + size]
        for winner, loser in itertools.permutations(ahead_of_race, 2):
            if {winner, loser} <= set(survivors) and between(winner, loser).is_above(0, enough):
                beaten_by[loser] = winner
                survivors.remove(loser)
        state = "lead" if len(survivors) == 1 else state
    if state == "continue" and budget is not None and trials[survivors[0]] + size > budget:
        state = "budget"
    turn = _turn(starts, survivors) if state == "continue" and tasks else None
    return Race(state, survivors, beaten_by, trials, size, enough, turn, between)


def _first_leads(
    values: dict[str, Array], round_size: int, enough: float, between: _Between
) -> tuple[float, dict[str, str]]:
    """The first look at which a policy is beaten, if any, and who is then beaten by whom."""
    names, everyone, leads = list(values), np.array(list(values.values())), []
    for winner, own in values.items():
        has_led = _stream(own, everyone, round_size).evidence_above(0) >= np.log(enough)
        for loser in np.flatnonzero(has_led.any(axis=1)):
            leads.append((int(has_led[loser].argmax()), winner, names[loser]))
    first, losers = math.inf, dict[str, str]()
    for look, winner, name in sorted(leads):
        if look <= first and name not in losers and between(winner, name).is_above(0, enough):
            first, losers[name] = look, winner
    return first, losers


def _first_level(
    values: dict[str, Array], round_size: int, margin: float, between: _Between
) -> float:
    """The first look at which all are within the margin of each other, if any."""
    first = 0
    for a, b in itertools.combinations(values, 2):
        is_within = _stream(values[a], values[b], round_size).is_within(margin)
        if not is_within.any() or not all(between(*p).is_above(-margin) for p in ((a, b), (b, a))):
            return math.inf
        first = max(first, int(is_within.argmax()))
    return first


_Start = dict[str, int]
"""Each policy's entry from one start."""
_Starts = dict[str, dict[tuple[Trial, int], _Start]]


def _starts(entries: Sequence[Entry], tasks: list[str]) -> _Starts:
    """A start is a trial's first run by each policy, or its second; without trials, the nth run."""
    starts: _Starts = {task: defaultdict(dict) for task in tasks}
    runs: Counter[Hashable] = Counter()
    for position, (model, task, trial, *_) in enumerate(entries):
        starts[task][trial, runs[model, task, trial]][model] = position
        runs[model, task, trial] += 1
    return starts


def _complete(starts: dict[tuple[Trial, int], _Start], models: list[str]) -> list[_Start]:
    """In the order in which they became complete, which later entries can't change."""
    wanted = set(models)
    complete = [start for start in starts.values() if wanted <= start.keys()]
    return sorted(complete, key=lambda start: max(map(start.__getitem__, models)))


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
    """The last axis has each outcome at its worst and at its best."""
    return Stream(one[..., 0] - other[..., 1], one[..., 1] - other[..., 0], round_size)
