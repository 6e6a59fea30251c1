"""Each frame's progress in LeRobot's scores format, version 1."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prm_judge import PrmJudgeError
from prm_judge.files import atomic_path, read_json
from prm_judge.plugin import library
from prm_judge.results import CaseResult, Run
from prm_judge.text import count

SIGNAL = "prm_judge.progress"
_PREFIX = "lerobot.scores."
_MAKER = "prm-judge"
_DESCRIPTOR = {
    "description": "Task progress by a judge, interpolated between the frames that it scored.",
    "greater_is_better": True,
    "bounds": [0.0, 1.0],
}


def by_episode(results: Sequence[CaseResult]) -> dict[int, CaseResult]:
    episodes: dict[int, CaseResult] = {}
    for result in results:
        case = result.case
        named = re.fullmatch(r"episode_(\d{1,9})", case.case_id)
        index = case.metadata.get("episode_index", int(named[1]) if named else None)
        if type(index) is not int:
            raise PrmJudgeError(
                f"{result.key} is not an episode of a LeRobot dataset. Leave it out with --where, "
                "or give it an episode_index in the manifest."
            )
        first = next(iter(episodes.values()), result)
        if index in episodes or case.model != first.case.model:
            raise PrmJudgeError(
                f"{episodes.get(index, first).key} and {result.key} are of different datasets. "
                "Keep one, as with --where model=NAME."
            )
        episodes[index] = result
    return episodes


def write_scores(
    run: Run, results: dict[int, CaseResult], root: Path, name: str, repo_id: str | None
) -> dict[Path, str]:
    arrow, parquet = (library(module, "--lerobot") for module in ("pyarrow", "pyarrow.parquet"))
    if not re.fullmatch(r"\w[\w.-]*", name):
        raise PrmJudgeError(f"--score-name {name}: use letters, digits, dots, dashes and _.")
    path = root / "scores" / f"{name}.parquet"
    try:
        fps, totals, spans = _dataset(root, parquet)
        if path.exists() and _maker(parquet.read_schema(path)) != _MAKER:
            raise PrmJudgeError(f"{path} is another tool's score. Choose another --score-name.")
    except (ValueError, LookupError, TypeError, arrow.ArrowException) as error:
        raise PrmJudgeError(f"{root} is damaged ({error!r:.200}). Copy it again.") from None
    if not (scored := sorted(index for index, result in results.items() if len(result.curve))):
        raise PrmJudgeError("None of these rollouts has a curve. Export a run that had a judge.")
    repo_id = repo_id or "/".join(root.resolve().parts[-2:])
    provenance = {"scorer": _MAKER, "judge": run.params.get("judge")}
    metadata = {
        "format": "lerobot.scores",
        "schema_version": "1",
        "dataset": json.dumps({"repo_id": repo_id, "revision": None, **totals}),
        "info": json.dumps({"provenance": provenance, "signals": {SIGNAL: _DESCRIPTOR}}),
    }
    keys = [(key, arrow.int64()) for key in ("index", "episode_index", "frame_index")]
    schema = arrow.schema(
        [*keys, (SIGNAL, arrow.float32())], {_PREFIX + key: text for key, text in metadata.items()}
    )
    curves = {i: _per_frame(results[i], len(spans.get(i, ())), fps, root) for i in scored}
    with atomic_path(path) as temporary, parquet.ParquetWriter(temporary, schema) as writer:
        for index, (frames, values) in curves.items():
            columns = [spans[index].start + frames, np.full(len(frames), index), frames, values]
            # LeRobot merges scores by their row groups, one to an episode.
            writer.write_table(arrow.table(columns, schema=schema), row_group_size=len(frames))
    return {
        path: f"{count(len(scored), 'episode')} of {len(spans):,}. LeRobot reads it for the id "
        f"{repo_id} (see --repo-id), with score_name={name} and signal_name={SIGNAL}"
    }


def _dataset(root: Path, parquet: Any) -> tuple[float, dict[str, int], dict[int, range]]:
    info = read_json(root / "meta" / "info.json")
    if not str(info["codebase_version"]).startswith("v3."):
        raise PrmJudgeError(f"LeRobot reads scores only of v3 datasets. Convert {root} first.")
    if root.resolve().parent.name == "snapshots":
        raise PrmJudgeError(f"{root} lies in the Hub's cache. Name a copy of your own.")
    names = ["episode_index", "dataset_from_index", "dataset_to_index"]
    spans = {
        row[names[0]]: range(row[names[1]], row[names[2]])
        for file in root.glob("meta/episodes/*/[!.]*.parquet")
        for row in parquet.read_table(file, columns=names).to_pylist()
    }
    totals = {key: int(info[key]) for key in ("total_episodes", "total_frames")}
    return float(info["fps"]), totals, spans


def _maker(schema: Any) -> object:
    info = json.loads((schema.metadata or {}).get(f"{_PREFIX}info".encode(), b"{}"))
    return info.get("provenance", {}).get("scorer")


def _per_frame(
    result: CaseResult, length: int, fps: float, root: Path
) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
    """Frames that the judge was not shown, such as another episode's, get no row."""
    case, trace = result.case, result.trace
    assert trace is not None
    left_out = case.metadata.get("frames_left_out", {})
    head, tail = left_out.get("first", 0), left_out.get("last", 0)
    frames = np.arange(head, length - tail)
    if trace.frame_indices:
        points = head + np.array(trace.frame_indices, float)
    elif trace.timestamps:
        points = head + (np.array(trace.timestamps) * fps).round(2)
    else:
        points = np.linspace(head, length - tail - 1, len(result.curve))
    clip = case.clips.get("video")
    shown = clip.end_frame - clip.start_frame if clip and clip.end_frame else len(frames)
    # An episode may be judged on a frame or two less than its length, but not on more.
    if not frames.size or points[-1] >= length or not 0 <= len(frames) - shown <= 2:
        raise PrmJudgeError(
            f"{result.key} does not fit that episode of {root}, which has {length} frames. Name "
            "the dataset that was judged."
        )
    frames = frames[:shown]
    return frames, np.interp(frames, points, result.curve).astype(np.float32)
