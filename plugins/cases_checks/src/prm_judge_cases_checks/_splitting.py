"""Take recordings apart as `--split` says: into rollouts, or into the cameras of one."""

import contextlib
import dataclasses
import itertools
import logging
import re
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from urllib.parse import unquote

import attrs

from prm_judge import CaseError, PrmJudgeError, frames
from prm_judge.files import map_over_files
from prm_judge.marks import NO_MARKS
from prm_judge.schema import Clip, EvalCase, view_name
from prm_judge.text import count, listed
from prm_judge_cases_checks._cuts import find_cuts
from prm_judge_cases_checks._resets import find_starts
from prm_judge_cases_checks._tiles import boxes, filled_tiles, some_frames

log = logging.getLogger("prm_judge")
_GRID = re.compile(r"([1-9]\d?)[x\N{MULTIPLICATION SIGN}]([1-9]\d?)(?::(.+))?")
_CUTS = re.compile(r"cuts(?::([1-9]\d{0,8}(?:,[1-9]\d{0,8})*))?")
_PART = re.compile(r"(\d{1,9})(?:@(.*))?", re.ASCII | re.DOTALL)
_SKIP, _RESETS, _LISTED = "skip", "cuts:resets", "cuts:parts"
_VIEW_SETS = ((), ("wrist_video",), ("left_wrist_video", "right_wrist_video"))
_Views = dict[str, Clip]


@attrs.frozen
class Split:
    """One word of the flag."""

    how: str
    """What its cases record of it, which names no policy."""
    only: str = ""
    """The end of the paths that it is for."""
    grid: tuple[int, int] | None = None
    views: tuple[str, ...] = ()
    cuts: tuple[int, ...] = ()
    policies: dict[int, str | None] = attrs.Factory(dict)
    """By each listed part's first frame. None keeps the video's own, and "" leaves the part out."""

    @property
    def picks_trials(self) -> bool:
        """Its parts may leave gaps, and their order says nothing of their starts."""
        return self.how in (_RESETS, _LISTED)

    def is_for(self, case: EvalCase) -> bool:
        # A dry run's manifest holds the parts, and may be run with the same flags.
        if "video" not in case.videos or self.how in splits_of(case):
            return False
        # Whoever has said what a video's trials are is not overruled by a later word for all.
        if self.how.startswith("cuts") and {"none", _LISTED} & {*splits_of(case)}:
            return False
        ending = Path(self.only).parts
        return not ending or case.videos["video"].parts[-len(ending) :] == ending


def parse_splits(words: Iterable[str]) -> list[Split]:
    """It also serves as the flag's validator."""
    return [_parse(how.strip(), only) for only, _, how in (w.rpartition("=") for w in words)]


def _parse(written: str, only: str) -> Split:
    how = written.lower()
    if how in ("none", _RESETS):
        return Split(how, only)
    if cuts := _CUTS.fullmatch(how):
        return Split(how, only, cuts=tuple(sorted({*map(int, re.findall(r"\d+", cuts[0]))})))
    if how.startswith("cuts:"):
        return Split(_LISTED, only, policies=_policies(written.partition(":")[2]))
    if not (grid := _GRID.fullmatch(how)):
        raise ValueError(
            "give COLUMNSxROWS, as in 5x4, or 2x1:video,wrist, or cuts, or none"
            + ". In a policy's name, write = as %3D" * ("@" in only)
        )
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


def _policies(parts: str) -> dict[int, str | None]:
    policies: dict[int, str | None] = {}
    for written in parts.split(","):
        if not (part := _PART.fullmatch(written.strip())) or int(part[1]) in policies:
            raise ValueError(
                "give each part's first frame once, as in cuts:0@act,300@,350@pi0. In a policy's "
                "name, write a comma as %2C"
            )
        policies[int(part[1])] = part[2] and unquote(part[2]).strip()
    if 0 not in policies:
        raise ValueError("begin with the part at frame 0, as in cuts:0@act, or 0@ to leave it out")
    if set(policies.values()) == {""}:
        raise ValueError("leaves out every part. Name a policy after one, as in cuts:0@act")
    return dict(sorted(policies.items()))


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
    # A pool's thread would hold up a server's exit for as long as one long video is searched.
    threads = sum(map(split.is_for, cases)) > 1
    found = list(map_over_files(lambda case: _parts(case, split), cases, threads=threads))
    result, told, unlabelled = [], [], []
    for case, parts in zip(cases, found, strict=True):
        if not parts:
            result.append(case)
            continue
        metadata = case.metadata | {"split_by": " ".join([*splits_of(case), split.how])}
        whole = dataclasses.replace(case, metadata=metadata)
        if split.picks_trials:
            result += (_picked(whole, n, views, split) for n, views in parts.items())
        elif split.how == "none" or split.views or (not split.grid and len(parts) == 1):
            result.append(_with_views(whole, parts[1]))
        else:
            result += (
                _numbered(whole, n, views, sizes[task(case)] == 1) for n, views in parts.items()
            )
        if (case.label, case.marks) != (result[-1].label, result[-1].marks):
            unlabelled.append(case.case_id)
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
    """Each rollout's views, by its place from 1, or by its first frame if the split picks trials.
    Nothing if the case stays as it is."""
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
    if (last := max([0, *split.cuts, *split.policies])) >= length:
        raise PrmJudgeError(
            f"--split has a cut at frame {last}, but {main.path} has only {count(length, 'frame')}."
        )
    if split.picks_trials:
        starts = [*split.policies] or find_starts(main)
    elif len(starts := [0, *(split.cuts or find_cuts(main))]) == 1:
        return {1: views}
    return {
        start if split.picks_trials else number: {
            view: attrs.evolve(
                clip, start_frame=clip.start_frame + start, end_frame=clip.start_frame + stop
            )
            for view, clip in views.items()
        }
        for number, (start, stop) in enumerate(itertools.pairwise([*starts, length]), 1)
        if split.policies.get(start) != ""
    }


def _with_views(case: EvalCase, views: _Views) -> EvalCase:
    return dataclasses.replace(
        case,
        videos={view: clip.path for view, clip in views.items()},
        clips={view: clip for view, clip in views.items() if clip.fps or not clip.is_whole},
    )


def _numbered(whole: EvalCase, number: int, views: _Views, is_alone: bool) -> EvalCase:
    within = whole.case_id if whole.trial is None else whole.trial
    trial = number if is_alone else f"{within}_{number}"
    return _rollout(whole, views, f"{whole.case_id}_{number:02d}", trial)


def _picked(whole: EvalCase, start: int, views: _Views, split: Split) -> EvalCase:
    """It is named by its first frame, so that it keeps its labels when other cuts change. It has
    no trial, as nothing says that it shares its start with another."""
    name, policy = f"{whole.case_id}_f{start:06d}", split.policies.get(start) or whole.model
    # Two sources may each have a video of this name, which only their own policies told apart.
    if whole.model not in (policy, whole.case_id, "default"):
        name = f"{whole.model}/{name}"
    return dataclasses.replace(_rollout(whole, views, name, None), model=policy)


def _rollout(whole: EvalCase, views: _Views, case_id: str, trial: int | str | None) -> EvalCase:
    """One of several, so nothing that was said of the whole video's outcome holds for it."""
    metadata = {key: value for key, value in whole.metadata.items() if key != "label_source"}
    return dataclasses.replace(
        _with_views(whole, views),
        case_id=case_id,
        trial=trial,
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
