"""Which start each rollout of a watched run counts as."""

import itertools
import re
from collections.abc import Sequence

from prm_judge.grouping import grouped
from prm_judge.schema import EvalCase
from prm_judge_metrics_stats._methods.race import Trial

# Too few for any stop, so that the pairing is settled before a look can decide.
_FIRST_TRIALS = 5


def starts_of(cases: Sequence[EvalCase]) -> dict[str, Trial]:
    """By key, the trial, or None to pair in the order run. Where two policies' first files have no
    number in common, their names come from a clock or a counter, and tell no start."""
    starts = {case.key: case.trial for case in cases}
    for task in grouped(cases, lambda case: case.task_name).values():
        policies = grouped(task, lambda case: case.model).values()
        firsts = [own[:_FIRST_TRIALS] for own in policies]
        trials = itertools.combinations(({case.trial for case in own} for own in firsts), 2)
        is_unshared = any(one.isdisjoint(other) for one, other in trials)
        if is_unshared and not any(map(_states_its_trial, itertools.chain(*firsts))):
            starts |= dict.fromkeys(case.key for case in task)
    return starts


def _states_its_trial(case: EvalCase) -> bool:
    """Unlike one whose trial is merely a part of its recording's name."""
    name, video = case.case_id.rpartition("/")[2], case.videos.get("video")
    if case.trial is None:
        return False
    # A sheet's row is named after its trial, and its video may be too.
    if name == str(case.trial) and re.fullmatch(r"\d{1,8}", name):
        return True
    is_its_recordings = video and any(part.startswith(name) for part in video.parts[-2:])
    is_in_name = str(case.trial) in case.case_id
    return not (is_its_recordings and is_in_name) or bool(re.search("(?i)trial|seed", name))
