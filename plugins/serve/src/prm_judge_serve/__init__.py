"""`prmjudge serve`: from folders of rollouts, or from a run, to a verdict in the browser."""

from prm_judge.plugin import Calibrator, Command, Context, Learner, MetricFamily, Routes, hookimpl
from prm_judge.results import Run
from prm_judge.sessions import LOADING
from prm_judge_serve._options import ServeOptions


@hookimpl
def prmjudge_commands() -> list[Command]:
    summary = "Label rollouts in the browser until there is a verdict, or show a run's report."
    uses = (Routes, Learner, *LOADING, Calibrator, MetricFamily)
    return [Command("serve", _serve, options=ServeOptions, help=summary, uses=uses)]


def _serve(options: ServeOptions, context: Context) -> Run | None:
    from prm_judge_serve._server import serve

    return serve(options, context)
