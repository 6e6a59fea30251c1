"""Select a run's rollouts, and write each file that was asked for."""

import json
import os
from pathlib import Path

import prm_judge
from prm_judge import PrmJudgeError
from prm_judge.columns import curve_columns, rollout_columns
from prm_judge.files import atomic_path
from prm_judge.plugin import Context
from prm_judge.results import Run
from prm_judge.text import count
from prm_judge_export._lerobot import by_episode, write_scores
from prm_judge_export._options import ExportOptions
from prm_judge_export._tables import check_format, write_table
from prm_judge_export._where import rows_where

_READ_BY_A_RUN = ("labels", "preferences", "votes", "metrics", "per_case", "run_params")


def export(options: ExportOptions, context: Context) -> dict[Path, str]:
    """Each file, with what it holds."""
    for path in filter(None, (options.to, options.curves)):
        check_format(path)
    run = prm_judge.open_run(options.run_root, **context.keywords)
    _refuse_own_files(run, [*filter(None, (options.to, options.curves, options.episodes))])
    kept = rows_where(rollout_columns(run, run.results), options.where)
    if not (results := [run.results[row] for row in kept]):
        raise PrmJudgeError(f"--where keeps none of {len(run.results)} rollouts. Loosen it.")
    written: dict[Path, str] = {}
    episodes = by_episode(results) if options.lerobot or options.episodes else {}
    if options.lerobot:
        written |= write_scores(run, episodes, options.lerobot, options.score_name, options.repo_id)
    if options.episodes:
        with atomic_path(options.episodes) as temporary:
            temporary.write_text(json.dumps(sorted(episodes), separators=(",", ":")) + "\n")
        written[options.episodes] = f"{count(len(episodes), 'episode')} of {len(run.results):,}"
    if options.to:
        write_table(options.to, rollout_columns(run, results))
        written[options.to] = count(len(results), "rollout")
    if options.curves:
        write_table(options.curves, curves := curve_columns(results))
        written[options.curves] = count(len(curves["point"]), "point")
    return written


def _refuse_own_files(run: Run, targets: list[Path]) -> None:
    if len({path.resolve() for path in targets}) < len(targets):
        raise PrmJudgeError("--to, --curves and --episodes each need a file of their own.")
    sources = run.params.get("manifest") or []
    given = [*([sources] if isinstance(sources, str) else sources), run.params.get("labels") or ""]
    start = run.params.get("working_directory") or ""
    inputs = {
        os.path.realpath(os.path.join(start, os.path.expanduser(name)))
        for source in given
        for name in (source, source.partition("=")[2])
    }
    for path in targets:
        is_in_run = path.resolve().parent == run.root.resolve()
        is_runs_own = path.stem in _READ_BY_A_RUN or path.suffix.startswith(".json")
        if str(path.resolve()) in inputs or (is_in_run and is_runs_own and path.stem != "episodes"):
            raise PrmJudgeError(f"{path} is a name that the run itself uses. Choose another.")
