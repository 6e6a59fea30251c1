"""What a dataset's columns say of its episodes, whichever format holds them."""

import functools
import re
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray

from prm_judge.marks import words_of
from prm_judge.supplied import INSTRUCTION_KEYS
from prm_judge_cases_folders._labels import OUTCOME, outcome_in_path, outcome_key, take_facts
from prm_judge_cases_folders._rollouts import Rollout

Columns = Mapping[Rollout, Mapping[str, Any]]
"""Each episode's values by name: one for the whole of it, or one for each step."""

_HELP = re.compile(r"interven(tions?|ed|ing|e)|intv|takeovers?|assist(s|ed)?")
_OF_HELP = {
    *("is", "was", "has", "had", "human", "operator", "expert", "teleop", "episode", "active"),
    *("n", "num", "number", "of", "total", "count", "flag", "flags", "label", "labels", "mask"),
}
_OF_A_RESULT = {
    *("outcome", "result", "verdict", "status", "annotation"),
    *("episode", "rollout", "trial", "task", "final", "eval", "human"),
}
_MOST_INTERVENTIONS, _LONGEST_PATH = 9999, 1000


@functools.lru_cache(maxsize=4096)
def role_of(name: str) -> str | None:
    """`outcome`, `help` or `reward`. A reader need load no other numbers."""
    if outcome_key([name]) or name == "label":
        return "outcome"
    last = words_of(re.split("[./]", name)[-1])
    if _HELP.fullmatch(" ".join(word for word in last if word not in _OF_HELP)):
        return "help"
    return "reward" if re.fullmatch(r"(next[._/])?rewards?", name.lower()) else None


def take_columns(episodes: Columns, source: str = "{}") -> None:
    """Outcomes and interventions. `source` names where they lie, around a column's name."""
    for rollout, columns in episodes.items():
        key = outcome_key(columns) or "label"
        if key in columns and (outcome := _outcome(columns[key])) is not None:
            take_facts(rollout, {"label": outcome}, source.format(key))
        take_interventions(rollout, columns)
    if not any(rollout.outcomes for rollout in episodes):
        _take_texts(episodes, source)


def take_interventions(rollout: Rollout, columns: Mapping[str, Any]) -> None:
    helped = [_numbers(columns[name]) for name in columns if role_of(name) == "help"]
    if counts := [_interventions(steps) for steps in helped if steps.size]:
        rollout.marks = attrs.evolve(rollout.marks, interventions=max(counts))


def take_rewards(episodes: Columns, *, is_sparse: bool = False) -> None:
    """Where nothing else gives an outcome, a reward does that is paid only for the goal.

    Recorders also fill in a constant, so both outcomes must occur unless the file `is_sparse`.
    """
    if any(rollout.outcomes for rollout in episodes):
        return
    rewards = {
        rollout: steps
        for rollout, columns in episodes.items()
        for name in columns
        if role_of(name) == "reward" and (steps := _numbers(columns[name])).size
    }
    levels = {level for steps in rewards.values() for level in np.unique(steps)[:3].tolist()}
    if not (levels <= {0, 1} or levels == {-1, 0}):
        return
    # One that is paid and then stops is for a step on the way.
    if any(steps[-1] < steps.max() for steps in rewards.values()):
        return
    goal = 0 if -1 in levels else 1
    reached = {rollout: bool(steps[-1] == goal) for rollout, steps in rewards.items()}
    if is_sparse or len(set(reached.values())) == 2:
        for rollout, outcome in reached.items():
            rollout.outcomes["the last reward"] = outcome


def _take_texts(episodes: Columns, source: str) -> None:
    """A path through a folder of an outcome, or the bare word in a column such as `result`."""
    paths: dict[str, dict[Rollout, str]] = defaultdict(dict)
    for rollout, columns in episodes.items():
        for name, text in columns.items():
            if isinstance(text, str) and len(text) < _LONGEST_PATH and name not in INSTRUCTION_KEYS:
                end = "/" if _OF_A_RESULT.issuperset(words_of(name)) else ""
                paths[name][rollout] = "/" + text.strip().replace("\\", "/") + end
    for name, column in paths.items():
        said = {rollout: outcome_in_path(path) for rollout, path in column.items()}
        # A word that stands where others have their outcome is one too.
        folders = (one for rollout in said if said[rollout] for one in _folders(column[rollout]))
        if places := {above for above, folder in folders if OUTCOME.fullmatch(folder)}:
            for rollout, path in column.items():
                beside = (folder for above, folder in _folders(path) if above in places)
                if outcome := said[rollout] or next(beside, None):
                    rollout.outcomes[source.format(name)] = outcome
            return


def _folders(path: str) -> list[tuple[str, str]]:
    """Each after all that lies above it."""
    return [(path[: one.start()], one[0]) for one in re.finditer(r"[^/]+(?=/)", path)]


def _outcome(value: Any) -> Any:
    """Success at any step counts. A share between 0 and 1 stays one."""
    if not isinstance(value, list | np.ndarray | np.generic):
        return None if value != value or isinstance(value, dict) else value  # NaN is none
    if (steps := _numbers(value)).size:
        return best if 0 < (best := float(steps.max())) < 1 else best > 0
    return next(
        (text for text in np.array(value, object).ravel()[::-1] if isinstance(text, str)), None
    )


def _interventions(steps: NDArray[np.float64]) -> int:
    """A flag counts once for each stretch in which it is up. A count is itself."""
    stretches = np.count_nonzero(np.diff((steps > 0).astype(np.int8), prepend=0) > 0)
    return int(min(max(stretches, steps.max()), _MOST_INTERVENTIONS))


def _numbers(value: Any) -> NDArray[np.float64]:
    try:
        steps = np.ravel(np.asarray(value, np.float64))
    except (ValueError, TypeError, OverflowError):
        return np.empty(0)
    return steps[~np.isnan(steps)]
