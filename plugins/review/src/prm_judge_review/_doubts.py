"""The labels that the judge doubts."""

from prm_judge.results import CaseResult, Run
from prm_judge.reviews import LABELS, Labels
from prm_judge_review._opinions import settlement

_SURE = 0.8


def doubted(run: Run, now: Labels | None = None) -> list[str]:
    """The keys of the rollouts whose label the judge is sure is wrong, and that nobody has settled
    since, most doubted first. `now` is the run's own file of labels, if it is newer than `run`."""
    file = now or run.label_files.get(run.root / LABELS, Labels())
    doubts = {result.key: _doubt(result, file) for result in run.results}
    keys = [key for key, doubt in doubts.items() if doubt >= _SURE and not settlement(file, key)]
    return sorted(keys, key=lambda key: -doubts[key])


def _doubt(result: CaseResult, file: Labels) -> float:
    """The judge's probability of the other outcome."""
    label, call = file.latest.get(result.key, result.outcome.label), result.outcome.call
    if label is None or call is None or not call.is_probability:
        return 0
    if label.outcome == "failure":
        return call.score
    # Neither call contradicts a success that took an intervention.
    return 1 - call.score if label.success else 0
