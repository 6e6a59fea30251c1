"""What the terminal shows of a run and of a dry run."""

from collections.abc import Iterable

from prm_judge.plugin import Summary, hookimpl
from prm_judge.results import Run
from prm_judge.sessions import DryRun


# Rich is imported only when there is something to show.
def _run_lines(run: Run) -> Iterable[str]:
    from prm_judge_report_terminal._summary import run_lines

    return run_lines(run)


def _dry_run_lines(found: DryRun) -> Iterable[str]:
    from prm_judge_report_terminal._summary import dry_run_lines

    return dry_run_lines(found)


@hookimpl
def prmjudge_summaries() -> list[Summary]:
    return [
        Summary("run", Run, _run_lines, help="The answer, one table and the next step."),
        Summary("dry run", DryRun, _dry_run_lines, help="What each case will take."),
    ]
