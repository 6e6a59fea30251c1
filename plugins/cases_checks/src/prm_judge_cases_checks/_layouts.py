"""Notice a video that is not one rollout from one camera, and ask how to read it."""

import contextlib
import shlex
import statistics
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

import attrs

from prm_judge import CaseError, frames
from prm_judge.files import map_over_files
from prm_judge.grouping import grouped
from prm_judge.plugin import Question, UnsureError
from prm_judge.schema import Clip, EvalCase, Notice
from prm_judge.text import count, listed
from prm_judge_cases_checks._cache import cached
from prm_judge_cases_checks._cuts import find_cuts
from prm_judge_cases_checks._splitting import splits_of
from prm_judge_cases_checks._tiles import Grid, find_grid, some_frames

_FIRST_LOOKS, _MOST_LOOKS = 3, 40
_MANY = 3
# How far cuts are sought: in a video among many of its size, and in one that stands out.
_BRIEFLY, _AT_LENGTH = 600, 9000
_CAMERAS = {2: "video,wrist", 3: "video,left,right", 4: "video,left,right,skip"}


@attrs.frozen
class _Layout:
    grid: Grid = Grid()
    cuts: tuple[int, ...] = ()


@attrs.define
class _Video:
    case: EvalCase
    rank: tuple[bool, bool, int]
    """Whether it is known to have cuts, whether it is its group's largest, and its size."""
    is_among_many: bool
    stands_out: bool
    layout: _Layout = _Layout()

    @property
    def shows_cameras(self) -> bool:
        grid = self.layout.grid
        signs = self.is_among_many + (not grid.repeats)
        return (grid.filled in (2, 3) and signs > 0) or (grid.filled == 4 and signs > 1)

    @property
    def reading(self) -> str:
        """The word of `--split` that makes several rollouts of it, if it seems to hold several."""
        grid = self.layout.grid
        is_grid = grid.filled > 1 and not self.shows_cameras
        # One jump may be a pause of the recorder.
        return _shape(grid) if is_grid else "cuts" if len(self.layout.cuts) > 1 else ""


def check_layouts(
    cases: Sequence[EvalCase], with_cuts: Collection[str], cache: Path | None
) -> tuple[dict[str, tuple[int, ...]], list[Notice]]:
    """Lone cuts by case key, and warnings. Raises `UnsureError` if a video seems to hold several
    rollouts. `with_cuts` has the keys of the cases in which the screening saw several cuts."""
    ranked = sorted(_videos(cases, with_cuts), key=lambda video: video.rank, reverse=True)

    def look(videos: list[_Video]) -> list[_Video]:
        return list(map_over_files(lambda video: _look(video, cache), videos, threads=True))

    seen = look(ranked[:_FIRST_LOOKS])
    if any(video.reading for video in seen):
        seen += look(ranked[_FIRST_LOOKS:_MOST_LOOKS])
        raise _unsure(seen, cases)
    cuts = {v.case.key: v.layout.cuts for v in seen if v.layout.cuts and v.stands_out}
    return cuts, list(_camera_notices([video for video in seen if video.shows_cameras]))


def _camera_notices(tiled: list[_Video]) -> Iterator[Notice]:
    if tiled:
        grid = tiled[0].layout.grid
        yield Notice(
            "tiled_cameras",
            f"{grid.filled} pictures lie side by side, as in {tiled[0].case.case_id}, and count "
            "as the cameras of one rollout. A judge sees them as one picture, unless you name each "
            f"tile's view, as in --split {_as_cameras(grid)}. To keep them as they are, give "
            f"--split none. If each tile is a rollout, give --split {_shape(grid)}.",
            [video.case.key for video in tiled],
        )


def _videos(cases: Sequence[EvalCase], with_cuts: Collection[str]) -> Iterable[_Video]:
    unsettled = (case for case in cases if "none" not in splits_of(case))
    for group in grouped(unsettled, lambda c: (c.benchmark, c.model, c.task_name)).values():
        # A file's size stands for its length and its number of tiles, and costs no decoding.
        sizes = [_size(case.videos["video"]) for case in group]
        usual, largest = statistics.median(sizes), sizes.index(max(sizes))
        for place, (case, size) in enumerate(zip(group, sizes, strict=True)):
            is_cut, is_among_many = bool(with_cuts) and case.key in with_cuts, len(group) >= _MANY
            stands_out = is_cut or len(group) <= _MANY or size > 2 * usual
            yield _Video(case, (is_cut, place == largest, size), is_among_many, stands_out)


def _size(path: Path) -> int:
    try:
        return path.stat().st_size
    except (OSError, ValueError):
        return 0


def _look(video: _Video, cache: Path | None) -> _Video:
    case, clip = video.case, video.case.clip()
    # Whoever gave a range or a length has said where the episode lies.
    is_bounded = clip.start_frame or clip.end_frame or clip.key or case.stated_frames
    is_settled = is_bounded or any(how.startswith("cuts") for how in splits_of(case))
    reach = 0 if is_settled else _AT_LENGTH if video.stands_out else _BRIEFLY
    # A case that can't be read gets its own error from the judging.
    with contextlib.suppress(CaseError, OSError):
        if digest := frames.footage_digest(clip):
            video.layout = cached(
                _Layout, lambda: _layout(clip, reach), clip, [digest, reach], cache
            )
    return video


def _layout(clip: Clip, reach: int) -> _Layout:
    grid = Grid() if clip.crops else find_grid(some_frames(clip))
    cuts = find_cuts(clip, reach)
    if cuts and frames.probe(clip).frame_count > reach:
        cuts = find_cuts(clip)
    return _Layout(grid, tuple(cuts))


def _unsure(seen: list[_Video], cases: Sequence[EvalCase]) -> UnsureError:
    found = [video for video in seen if video.reading]
    is_uniform = len(found) == len(seen) and len({v.reading for v in found}) == 1
    endings = [""] if is_uniform else [f"{_ending(video.case, cases)}=" for video in found]

    def words(hows: Iterable[str]) -> list[str]:
        return list(dict.fromkeys(ending + how for ending, how in zip(endings, hows, strict=False)))

    splits = {"each part is a rollout": words(video.reading for video in found)}
    if all(video.reading != "cuts" for video in found):
        cameras = words(_as_cameras(video.layout.grid) for video in found)
        splits["the tiles are cameras, named in reading order"] = cameras
    splits["it is one rollout as it is"] = words("none" for _ in found)
    findings = [f"  {video.case.clip().path}: {_finding(video)}" for video in found[:5]]
    findings += [f"  and {len(found) - 5} more"] if len(found) > 5 else []
    lines = ["No figure is given, as a video seems to hold several rollouts:", *findings]
    lines += ["Add one of these to the command:"]
    lines += [f"  --split {shlex.join(split)}  if {text}" for text, split in splits.items()]
    question = Question(
        "\n".join(["A video seems to hold several rollouts. How should it be read?", *findings]),
        {text.capitalize(): {"split": split} for text, split in splits.items()},
    )
    return UnsureError("\n".join(lines), question)


def _finding(video: _Video) -> str:
    grid, cuts = video.layout.grid, video.layout.cuts
    if video.reading == "cuts":
        return f"{count(len(cuts), 'cut')}, at frame {listed(cuts, 12)}"
    empty = grid.columns * grid.rows - grid.filled
    return f"{grid.columns}\N{MULTIPLICATION SIGN}{grid.rows} tiles" + f", {empty} empty" * bool(
        empty
    )


def _ending(case: EvalCase, cases: Sequence[EvalCase]) -> str:
    """As much of its path as tells it from the other videos."""
    own = case.videos["video"].parts
    others = {other.videos["video"].parts for other in cases} - {own}
    unique = (n for n in range(1, len(own)) if all(other[-n:] != own[-n:] for other in others))
    return str(Path(*own[-next(unique, len(own)) :]))


def _shape(grid: Grid) -> str:
    return f"{grid.columns}x{grid.rows}"


def _as_cameras(grid: Grid) -> str:
    return f"{_shape(grid)}:{_CAMERAS.get(grid.filled, 'video')}"
