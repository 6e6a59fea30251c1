"""Select a run's rollouts, and write each file that was asked for."""

import json
from pathlib import Path

import prm_judge
from prm_judge import PrmJudgeError
from prm_judge.columns import curve_columns, rollout_columns
from prm_judge.files import atomic_path
from prm_judge.plugin import Context
from prm_judge.text import count
from prm_judge_export._guard import refuse_own_files
from prm_judge_export._lerobot import by_episode, write_scores
from prm_judge_export._options import ExportOptions
from prm_judge_export._tables import check_format, write_table
from prm_judge_export._where import rows_where


def export(options: ExportOptions, context: Context) -> dict[Path, str]:
    """Each file, with what it holds."""
    for path in filter(None, (options.to, options.curves)):
        check_format(path)
    run = prm_judge.open_run(options.run_root, **context.keywords)
    refuse_own_files(run, [*filter(None, (options.to, options.curves, options.episodes))])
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
