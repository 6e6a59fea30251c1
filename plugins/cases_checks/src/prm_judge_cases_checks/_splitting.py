"""Take recordings apart as `--split` says: into rollouts, or into the cameras of one."""

import contextlib
import dataclasses
import itertools
import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path

import attrs

from prm_judge import CaseError, PrmJudgeError, frames
from prm_judge.files import map_over_files
from prm_judge.marks import NO_MARKS
from prm_judge.schema import Clip, EvalCase, view_name
from prm_judge.text import count, listed
from prm_judge_cases_checks._cuts import find_cuts
from prm_judge_cases_checks._tiles import boxes, filled_tiles, some_frames

log = logging.getLogger("prm_judge")
_GRID = re.compile(r"([1-9]\d?)[x\N{MULTIPLICATION SIGN}]([1-9]\d?)(?::(.+))?")
_CUTS = re.compile(r"cuts(?::([1-9]\d{0,8}(?:,[1-9]\d{0,8})*))?")
_SKIP = "skip"
_VIEW_SETS = ((), ("wrist_video",), ("left_wrist_video", "right_wrist_video"))
_Views = dict[str, Clip]


@attrs.frozen
class Split:
    """One word of the flag."""

    how: str
    only: str = ""
    """The end of the paths that it is for."""
    grid: tuple[int, int] | None = None
    views: tuple[str, ...] = ()
    cuts: tuple[int, ...] = ()

    def is_for(self, case: EvalCase) -> bool:
        # A dry run's manifest holds the parts, and may be run with the same flags.
        if "video" not in case.videos or self.how in splits_of(case):
            return False
        ending = Path(self.only).parts
        return not ending or case.videos["video"].parts[-len(ending) :] == ending


def parse_splits(words: Iterable[str]) -> list[Split]:
    """It also serves as the flag's validator."""
    return [
        _parse(how.strip().lower(), only) for only, _, how in (w.rpartition("=") for w in words)
    ]


def _parse(how: str, only: str) -> Split:
    if how == "none":
        return Split(how, only)
    if cuts := _CUTS.fullmatch(how):
        return Split(how, only, cuts=tuple(sorted({*map(int, re.findall(r"\d+", cuts[0]))})))
    if not (grid := _GRID.fullmatch(how)):
        raise ValueError("give COLUMNSxROWS, as in 5x4, or 2x1:video,wrist, or cuts, or none")
    columns, rows, names = int(grid[1]), int(grid[2]), grid[3].split(",") if grid[3] else []
    views = tuple(name if name == _SKIP else view_name(name) for name in names)
    used = sorted(view for view in views if view != _SKIP)
    if len(views) > columns * rows or (
        views and used not in [sorted(["video", *s]) for s in _VIEW_SETS]
    ):
        raise ValueError(
            "name each tile once: video, and wrist or both left and right, with skip for any other"
        )
    return Split(how, only, (columns, rows), views)


def splits_of(case: EvalCase) -> list[str]:
    """The words of the flag that made the case."""
    return str(case.metadata.get("split_by", "")).split()


def split_cases(cases: list[EvalCase], words: Iterable[str]) -> list[EvalCase]:
    for split in parse_splits(words):
        cases = _split_all(cases, split)
    return cases


def _split_all(cases: list[EvalCase], split: Split) -> list[EvalCase]:
    def task(case: EvalCase) -> tuple[str, ...]:
        return case.benchmark, case.model, case.task_name

    sizes = Counter(map(task, cases))
    found = list(map_over_files(lambda case: _parts(case, split), cases, threads=True))
    result, told, unlabelled = [], [], []
    for case, parts in zip(cases, found, strict=True):
        if not parts:
            result.append(case)
            continue
        metadata = case.metadata | {"split_by": " ".join([*splits_of(case), split.how])}
        whole = dataclasses.replace(case, metadata=metadata)
        if split.how == "none" or split.views or (not split.grid and len(parts) == 1):
            result.append(_with_views(whole, parts[1]))
        else:
            result += (
                _rollout(whole, n, views, sizes[task(case)] == 1) for n, views in parts.items()
            )
            unlabelled += [case.case_id] if case.label or case.marks != NO_MARKS else []
        if split.how != "none" and not split.views:
            told.append(f"{case.case_id} into {_described(parts, split)}")
    if told:
        log.info("Split %s.", listed(told, 6))
    if unlabelled:
        log.warning(
            "The outcome of %s is of a whole video, and is left out. Give each part's with "
            "--labels, or on the labelling page.",
            listed(unlabelled),
        )
    return result


def _described(parts: dict[int, _Views], split: Split) -> str:
    starts = [views["video"].start_frame for views in parts.values()]
    where = "" if split.grid else f" (from frame {listed(starts, 20)})"
    return count(len(parts), "rollout") + where


def _parts(case: EvalCase, split: Split) -> dict[int, _Views]:
    """Each rollout's views, by its place from 1. Nothing if the case stays as it is."""
    if not split.is_for(case):
        return {}
    views = {view: case.clip(view) for view in case.videos}
    # A video that can't be read gets its own error from the judging.
    with contextlib.suppress(CaseError, OSError):
        if split.grid:
            return (_cameras if split.views else _tiles)(views, split, *split.grid)
        return {1: views} if split.how == "none" else _trials(views, split)
    return {}


def _tiles(views: _Views, split: Split, columns: int, rows: int) -> dict[int, _Views]:
    tiles = {view: _cropper(clip, split, columns, rows) for view, clip in views.items()}
    filled = filled_tiles(some_frames(views["video"]), columns, rows)
    return {
        place + 1: {view: tile(place) for view, tile in tiles.items()}
        for place, is_filled in enumerate(filled)
        if is_filled
    }


def _cameras(views: _Views, split: Split, columns: int, rows: int) -> dict[int, _Views]:
    tile = _cropper(views["video"], split, columns, rows)
    named = {view: tile(place) for place, view in enumerate(split.views) if view != _SKIP}
    return {1: named if len(named) > 1 else views | named}


def _cropper(clip: Clip, split: Split, columns: int, rows: int) -> Callable[[int], Clip]:
    [frame] = frames.read_frames(clip, [0])
    if frame.shape[1] < 8 * columns or frame.shape[0] < 8 * rows:
        raise PrmJudgeError(
            f"--split {split.how}: {clip.path} is only {frame.shape[1]}x{frame.shape[0]} pixels."
        )
    crops = ["crop:{}:{}:{}:{}".format(*box) for box in boxes(frame, columns, rows)]
    return lambda place: attrs.evolve(clip, transform="+".join([*clip.steps, crops[place]]))


def _trials(views: _Views, split: Split) -> dict[int, _Views]:
    main = views["video"]
    length = frames.probe(main).frame_count
    if split.cuts and split.cuts[-1] >= length:
        raise PrmJudgeError(f"--split {split.how}: {main.path} has only {count(length, 'frame')}.")
    if not (cuts := split.cuts or find_cuts(main)):
        return {1: views}
    return {
        number: {
            view: attrs.evolve(
                clip, start_frame=clip.start_frame + start, end_frame=clip.start_frame + stop
            )
            for view, clip in views.items()
        }
        for number, (start, stop) in enumerate(itertools.pairwise([0, *cuts, length]), 1)
    }


def _with_views(case: EvalCase, views: _Views) -> EvalCase:
    return dataclasses.replace(
        case,
        videos={view: clip.path for view, clip in views.items()},
        clips={view: clip for view, clip in views.items() if clip.fps or not clip.is_whole},
    )


def _rollout(whole: EvalCase, number: int, views: _Views, is_alone: bool) -> EvalCase:
    """One of several, so nothing that was said of the whole video's outcome holds for it."""
    within = whole.case_id if whole.trial is None else whole.trial
    metadata = {key: value for key, value in whole.metadata.items() if key != "label_source"}
    return dataclasses.replace(
        _with_views(whole, views),
        case_id=f"{whole.case_id}_{number:02d}",
        trial=number if is_alone else f"{within}_{number}",
        metadata=metadata | {"part_of": whole.case_id},
        label=None,
        marks=NO_MARKS,
        progress=None,
        progress_path=None,
        timestamps=None,
        earlier_trace=None,
        states=None,
        stated_frames=None,
    )
