"""Select a run's rollouts, and write each file that was asked for."""

import json
import os
from pathlib import Path

import prm_judge
from prm_judge import PrmJudgeError
from prm_judge.columns import curve_columns, rollout_columns
from prm_judge.files import atomic_path
from prm_judge.marks import parse_label
from prm_judge.plugin import Columns, Context, read_table
from prm_judge.results import Row, Run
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
    everything = [*run.results, *run.unfair]
    rows = [everything[row] for row in rows_where(rollout_columns(run, everything), options.where)]
    if not rows:
        raise PrmJudgeError(f"--where keeps none of {len(everything)} rollouts. Loosen it.")
    results = [result for result in rows if result.label != "unfair"]
    written: dict[Path, str] = {}
    episodes = by_episode(results) if options.lerobot or options.episodes else {}
    if options.lerobot:
        written |= write_scores(run, episodes, options.lerobot, options.score_name, options.repo_id)
    if options.episodes:
        with atomic_path(options.episodes) as temporary:
            temporary.write_text(json.dumps(sorted(episodes), separators=(",", ":")) + "\n")
        written[options.episodes] = f"{count(len(episodes), 'episode')} of {len(run.results):,}"
    if options.to:
        write_table(options.to, rollout_columns(run, rows))
        written[options.to] = count(len(rows), "rollout")
        if unfair := len(rows) - len(results):
            written[options.to] += f", {unfair:,} of them labelled unfair"
    if options.curves:
        write_table(options.curves, curves := curve_columns(results))
        written[options.curves] = count(len(curves["point"]), "point")
    return written


def _refuse_own_files(run: Run, targets: list[Path]) -> None:
    if len({path.resolve() for path in targets}) < len(targets):
        raise PrmJudgeError("--to, --curves and --episodes each need a file of their own.")
    sources = run.params.get("manifest") or []
    given = [sources] if isinstance(sources, str) else sources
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
        if not _may_be_replaced(run, path):
            raise PrmJudgeError(
                f"{path} holds labels or other work that this would erase. Choose another name."
            )


def _may_be_replaced(run: Run, path: Path) -> bool:
    """Of tables, only an earlier export whose labels nobody has touched."""
    if not path.exists() or not path.stat().st_size:
        return True
    known = (label for file in run.label_files.values() for label in file.latest.values())
    if any(label.file == str(path.resolve()) for label in known):
        return False
    try:
        rows = read_table(path, Columns(("case_id", "label", "success", "judge_success"), {}))
        return all("unsmoothed" in row or _is_as_exported(row) for _, row in rows)
    except (PrmJudgeError, ValueError):
        return path.suffix == ".json"  # a list of episodes


def _is_as_exported(row: Row) -> bool:
    """An export's `success` follows its label, so an edited label no longer fits it."""
    if "label" not in row or "judge_success" not in row:
        return False
    if row["label"] in (None, "unfair"):
        return True
    is_by_label = row.get("outcome_source", "label") == "label"
    return is_by_label and parse_label(row["label"]) == parse_label(row.get("success"))
