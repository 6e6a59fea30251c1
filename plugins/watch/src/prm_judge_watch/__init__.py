"""`prmjudge watch`: judge rollouts as they appear, and say when the trials may stop."""

import attrs

from prm_judge import PrmJudgeError
from prm_judge.notices import PLUGIN_FAILED
from prm_judge.plugin import Command, Context, hookimpl, option
from prm_judge.results import Run
from prm_judge.sessions import RUNNING, Session
from prm_judge_watch._operator import Operator
from prm_judge_watch._watching import Watcher


@attrs.frozen(kw_only=True)
class WatchOptions:
    sources: tuple[str, ...] = option(
        (), "Manifests or folders of rollouts, each as PATH or NAME=PATH.", positional=True
    )
    max_trials: int | None = option(None, "Stop at this many trials of each policy.", minimum=1)


def _watch(options: WatchOptions, context: Context) -> Run:
    session, operator = Session(context, options.sources), Operator()
    if session.options.dry_run:
        raise PrmJudgeError("To check the rollouts that exist, use `prmjudge run --dry-run`.")
    with operator.taking_keys():
        return session.run_live(
            lambda live: Watcher(session, live, operator).watch(), options.max_trials
        )


@hookimpl
def prmjudge_commands() -> list[Command]:
    return [
        Command(
            "watch",
            _watch,
            options=WatchOptions,
            help="Judge rollouts as they appear, and say when the trials may stop.",
            uses=RUNNING,
            status=lambda run, _: int(any(w.code == PLUGIN_FAILED for w in run.warnings)),
        )
    ]
