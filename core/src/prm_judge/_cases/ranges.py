"""The part of a video that a row of a manifest means, in seconds or in frames."""

import contextlib
import itertools
import re
import shlex
from collections.abc import Sequence
from typing import Any

import attrs
import numpy as np

from prm_judge._base.errors import CaseError
from prm_judge._headers import Columns, folded
from prm_judge._sheets import NAMING, Row, header_of
from prm_judge.frames import probe
from prm_judge.grouping import grouped
from prm_judge.marks import parse_seconds
from prm_judge.schema import Clip, EvalCase
from prm_judge.text import count, listed

RANGE_FIELDS = ("start", "end", "start_frame", "end_frame")
_EDGES = {
    **dict.fromkeys(("start", "begin", "from", "first"), "start"),
    **dict.fromkeys(("end", "stop", "to", "last"), "end"),
}
_AROUND = "clip|video|segment|episode|trial|time(?:stamp)?|frame|index|idx|number|no|at|in|[hms]+|t"
_NAME = re.compile(rf"((?:{_AROUND})*?)({'|'.join(_EDGES)})((?:{_AROUND}|sec(?:ond)?s?)*)")
_SLACK_S = 1.0
"""People round an end up."""


@attrs.frozen
class _Edge:
    column: str
    in_frames: bool
    scale: float = 1
    shift: int = 0

    def of(self, value: object) -> float:
        """Raises `ValueError`."""
        if not self.in_frames:
            if self.scale != 1:
                return float(str(value)) * self.scale
            if (seconds := parse_seconds(value)) is not None:
                return seconds
        elif re.fullmatch(r"\d{1,9}(\.0)?", str(value).strip()):
            return float(str(value)) + self.shift
        raise ValueError(value)


class Ranges:
    """The columns of a table that give ranges. `question` says why that can't be told."""

    def __init__(self, rows: Sequence[Row], columns: Columns) -> None:
        self._rows, self._columns = rows, columns
        self._edges: dict[tuple[str, bool], _Edge] = {}
        self._next_starts: dict[tuple[str, float], float] = {}
        self._divided: set[str] = set()
        self.question = ""
        edges = filter(None, map(self._edge, header_of(rows).values()))
        for side, edge in sorted(edges, key=lambda one: one[1].column not in RANGE_FIELDS):
            if ("start_frame" if edge.in_frames else "start") not in columns.declined:
                self._edges.setdefault((side, edge.in_frames), edge)
        self._settle()

    @property
    def names(self) -> list[str]:
        return [edge.column for edge in self._edges.values()]

    @property
    def account(self) -> str:
        units = dict.fromkeys("frames" if frames else "seconds" for _, frames in self._edges)
        names = listed([*map(self._columns.written, self.names)], 4)
        said = f"Read {names} as each rollout's part of its video, in {listed([*units])}."
        return said if units else ""

    def cut(self, case: EvalCase, row: Row) -> None:
        """Narrow each of the case's views. Raises `ValueError`, which starts with the column."""
        given = {key: e for key, e in self._edges.items() if row.get(e.column) not in (None, "")}
        if _video_of(row) in self._divided and all(side != "start" for side, _ in given):
            raise ValueError("start: is missing, though other rows have parts of this video.")
        if not given:
            return
        in_frames, names = next(iter(given))[1], listed([e.column for e in given.values()])
        start, end = (self._at(given.get((side, in_frames)), row) for side in ("start", "end"))
        if end is None and start is not None:
            end = self._next_starts.get((_video_of(row), start))
        if end is not None and end <= (start or 0):
            raise ValueError(f"{names}: the end is not after the start. Correct them.")
        for view in case.videos:
            try:
                case.clips[view] = _part(case.clip(view), start or 0, end, in_frames)
            except ValueError as error:
                raise ValueError(f"{names}: {error}") from None

    def _edge(self, name: str) -> tuple[str, _Edge] | None:
        if not (match := _NAME.fullmatch(folded(name))):
            return None
        around, word = match[1] + match[3], match[2]
        in_frames = bool(re.search("frame|index|idx", around))
        if word in ("first", "last") and "frame" not in around:
            return None
        # Without the word, `from_index` counts the rows of a dataset.
        if in_frames and "frame" not in around and word in ("from", "to"):
            return None
        is_ms = around.endswith("ms") and not around.endswith("hms")
        edge = _Edge(name, in_frames, 0.001 if is_ms else 1, shift=int(word == "last"))
        values = [value for row in self._rows if (value := row.get(name)) not in (None, "")]
        # Dates, clocks since 1970 and places such as `left` are none.
        fitting = sum(_fits(edge, value) for value in values)
        is_meant = name in RANGE_FIELDS and (in_frames or self._columns.is_chosen(name))
        return (_EDGES[word], edge) if 2 * fitting > len(values) or (is_meant and values) else None

    def _settle(self) -> None:
        by_video = grouped(self._rows, _video_of)
        is_shared, chosen = len(by_video) < len(self._rows), self._columns.is_chosen
        if not is_shared:  # other names may then as well tell of a log or a dataset
            self._edges = {key: e for key, e in self._edges.items() if e.column in RANGE_FIELDS}
        if not is_shared and self._are_times_of_day():
            self._edges = {key: edge for key, edge in self._edges.items() if edge.in_frames}
        seconds, frames = (
            [edge.column for edge in self._edges.values() if edge.in_frames == kind]
            for kind in (False, True)
        )
        if any(_has_any(row, seconds) and _has_any(row, frames) for row in self._rows):
            self.question = (
                f"has ranges both in seconds ({listed(seconds)}) and in frames ({listed(frames)}). "
                "Add --columns start=none to go by the frames, or --columns start_frame=none to go "
                "by the seconds."
            )
        elif seconds in (["start"], ["end"]) and not (is_shared or chosen(seconds[0])):
            self.question = (
                f"has the column {seconds[0]} without its other half. If it gives seconds in the "
                f"video, add --columns {seconds[0]}={seconds[0]}. If it is something else, add "
                "--columns start=none."
            )
        for edge in (edge for (side, _), edge in self._edges.items() if side == "start"):
            for video, rows in by_video.items():
                cells = (row.get(edge.column) for row in rows)
                starts = sorted({edge.of(cell) for cell in cells if _fits(edge, cell)})
                self._divided |= {video} if starts else set()
                self._next_starts |= {(video, a): b for a, b in itertools.pairwise(starts)}

    def _are_times_of_day(self) -> bool:
        """14:05 in every row, and each row with a video of its own: no rollout starts that late."""
        if (edge := self._edges.get(("start", False))) is None or self._columns.is_chosen("start"):
            return False
        cells = [str(cell) for row in self._rows if (cell := row.get(edge.column)) is not None]
        return all(re.match(r"(0?[6-9]|1\d|2[0-3]):\d\d", cell) for cell in cells)

    def _at(self, edge: _Edge | None, row: Row) -> float | None:
        try:
            return edge.of(row[edge.column]) if edge else None
        except ValueError as error:
            assert edge is not None
            kind = "a frame's number" if edge.in_frames else "seconds, such as 65.5 or 1:05"
            raise ValueError(f"{edge.column}: {row[edge.column]!r:.40} is not {kind}.") from error


def about_shared_videos(rows: Sequence[Row], others: Sequence[str]) -> tuple[str, str]:
    """For rows without a range: what to say of those that have one video, and what to ask."""
    groups = grouped(rows, lambda row: (_video_of(row), *(str(row.get(f)) for f in NAMING)))
    if not (shared := [own for own in groups.values() if len(own) > 1]):
        return "", ""
    alike, name = [row for own in shared for row in own], str(shared[0][0].get("video"))
    said = f"{count(len(alike), 'row')} share a whole video with others, such as {name:.200}."
    pair = next((p for p in itertools.permutations(others[:20], 2) if _is_range(shared, *p)), None)
    if not pair:
        return said, ""
    seconds, frames = (
        shlex.join([f"start{unit}={pair[0]}", f"end{unit}={pair[1]}"]) for unit in ("", "_frame")
    )
    return said, (
        f"{said} If {listed(pair)} give each one's part, add --columns {seconds} for seconds, or "
        f"--columns {frames} for frames. To go by the labels alone, add --columns video=none."
    )


def _is_range(groups: Sequence[Sequence[Row]], start: str, end: str) -> bool:
    """Whether the two give parts that follow each other."""
    with contextlib.suppress(ValueError):
        edge = _Edge("", in_frames=False)
        for rows in groups:
            parts = sorted((edge.of(row.get(start)), edge.of(row.get(end))) for row in rows)
            if any(a >= b for a, b in parts) or any(
                one[1] > other[0] + _SLACK_S or one[0] == other[0]
                for one, other in itertools.pairwise(parts)
            ):
                return False
        return True
    return False


def _part(clip: Clip, start: float, end: float | None, in_frames: bool) -> Clip:
    try:
        info = probe(clip)
    except CaseError:
        # Judging names the fault. Until then, the range only tells this rollout from the others.
        first = clip.start_frame + int(start)
        return attrs.evolve(clip, start_frame=first, end_frame=first + 1)
    length = info.frame_count
    if in_frames:
        first, last = int(start), length if end is None else int(end)
        if first >= length or last > length:
            raise ValueError(f"the range is past the {length:,} frames of {clip.path}. Correct it.")
    elif not info.fps or (times := info.timestamps(range(length))) is None:
        raise ValueError(f"{clip.path} has no clock. Give start_frame and end_frame, or its fps.")
    else:
        lasts = times[-1] + 1 / info.fps
        if start >= lasts or (end or 0) > lasts + _SLACK_S:
            raise ValueError(
                f"the range is past the {lasts:.1f} s of {clip.path}. Give seconds or m:ss from "
                "its start, or add --columns start=none if these are no ranges."
            )
        first, last = np.searchsorted(times, [start - 1e-4, (end or lasts) - 1e-4]).tolist()
        if first >= last:
            raise ValueError("the range holds no frame. Correct it.")
    offset = clip.start_frame
    return attrs.evolve(clip, start_frame=offset + first, end_frame=offset + last)


def _fits(edge: _Edge, value: Any) -> bool:
    try:
        return 0 <= edge.of(value) < 1e9
    except ValueError:
        return False


def _has_any(row: Row, names: Sequence[str]) -> bool:
    return any(row.get(name) not in (None, "") for name in names)


def _video_of(row: Row) -> str:
    return str(row.get("video") or row.get("videos"))
