"""What the terminal shows of a run and of a dry run."""

from prm_judge.plugin import Summary, hookimpl
from prm_judge.results import Run
from prm_judge.sessions import DryRun
from prm_judge_report_terminal._summary import dry_run_lines, run_lines


@hookimpl
def prmjudge_summaries() -> list[Summary]:
    return [
        Summary("run", Run, run_lines, help="The answer, one table and the next step."),
        Summary("dry run", DryRun, dry_run_lines, help="What each rollout will take."),
    ]
