"""What a page that is not blind says of a run's troubles."""

from prm_judge.results import Run
from prm_judge.text import count

_MOST_NAMED = 3


def failures(run: Run) -> list[str]:
    """Of the rollouts that have neither a score nor a label."""
    causes = [result.error for result in run.failed if result.label is None and result.error]
    if not causes:
        return []
    opening = (
        f"{count(len(causes), 'rollout')} could not be read or judged, so the intervals allow "
        "for any outcome there. Mend or remove the files, and give the same command again."
    )
    return [" ".join([opening, *causes[:_MOST_NAMED]])]
