"""Which files are views of one rollout."""

import functools
import re
import shlex
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from prm_judge import CaseError, PrmJudgeError, frames
from prm_judge.grouping import grouped
from prm_judge.text import listed
from prm_judge_cases_folders._cameras import CAMERA_NAME, is_picture
from prm_judge_cases_folders._names import COUNTER, NUMBERED_EPISODE, SEPARATORS, Name

_Group = dict[str, Name]
"""Names that differ only in a part, by that part."""
_Groups = dict[tuple[str, object], _Group]
"""By what their names share."""
_COUNTS = re.compile(rf"(?<![a-z])(?:{COUNTER}|task)(?![a-z])|^[est]\d+$", re.I)
_MOST_VIEWS, _USUAL_VIEWS = 8, 4
_SAME_SCENE = 4
"""Of 255: the mean difference of two pictures that differ only in where things lie."""
_GROUPS_MEASURED, _DRIFT = 6, 0.03


def rollouts_among(
    files: Mapping[Name, Path], named_cameras: Sequence[str], *, compares: bool
) -> list[list[Name]]:
    """Move each name's camera to its `view`, and group those that are then alike."""
    names = list(files)
    # Numbers that start again for each outcome name different rollouts.
    said = grouped((name for name in names if name.outcomes), lambda name: tuple(name.bare))
    starts_again = any(len({_says(name) for name in own}) > 1 for own in said.values())
    _take_known_cameras(names, named_cameras)
    if compares:
        _Comparison(files, starts_again).take_endings()

    def episode(name: Name) -> tuple[object, ...]:
        is_marked = starts_again or not any(name.bare)
        return *filter(None, name.bare), is_marked and _says(name)

    return list(grouped(names, episode).values())


def _says(name: Name) -> tuple[str, ...]:
    return tuple(name.outcomes.values())


def _take(name: Name, view: str, part: int = -1) -> None:
    name.view = view
    for parts in (name.written, name.bare):
        before, _, after = parts[part].rpartition(view)
        parts[part] = (before.rstrip(SEPARATORS) + after).strip(SEPARATORS)


def _take_known_cameras(names: list[Name], named_cameras: Sequence[str]) -> None:
    camera = "|".join([CAMERA_NAME, *map(re.escape, named_cameras)])
    whole = functools.cache(re.compile(camera, re.I).fullmatch)
    for name in names:
        parts = reversed(range(len(name.bare)))
        if (part := next((n for n in parts if whole(name.bare[n])), None)) is not None:
            _take(name, name.bare[part], part)
    for shape in (r"(?P<rest>.+?)[-_. ](?P<view>{})", r"(?P<view>{})[-_. ](?P<rest>.*\d.*)"):
        pattern = re.compile(shape.format(camera), re.I)
        found = {n: m for n in names if not n.view and (m := pattern.fullmatch(n.bare[-1]))}
        # A word like `top` is a camera only in a folder that clearly has several.
        numbered = {m["rest"] for m in found.values() if re.search(r"\d", m["rest"])}
        are_shared = 0 < 2 * len(numbered) <= len(found) and len(_views(found)) > 1
        if are_shared or any(_is_clearly_a_camera(v, named_cameras) for v in _views(found)):
            for name, match in found.items():
                _take(name, match["view"])


def _views(found: Mapping[Name, re.Match[str]]) -> set[str]:
    return {match["view"] for match in found.values()}


def _is_clearly_a_camera(word: str, named_cameras: Sequence[str]) -> bool:
    is_named = word.lower() in named_cameras or re.search("observation|cam|wrist", word, re.I)
    return bool(is_named) or not is_picture(word)


class _Comparison:
    """An ending that recurs for every episode, at equal length, is a view."""

    def __init__(self, files: Mapping[Name, Path], starts_again: bool) -> None:
        self._files, self._starts_again = files, starts_again
        self._length = functools.cache(self._measured)

    def take_endings(self) -> None:
        groups: _Groups = defaultdict(dict)
        for name in self._files:
            for start, ending in _splits(name):
                groups[start, self._starts_again and _says(name)].setdefault(ending, name)
        alike = grouped(
            (key for key, group in groups.items() if 1 < len(group) <= _MOST_VIEWS),
            lambda key: frozenset(groups[key]),
        )
        # The longest first, so that `wrist_left` is taken whole.
        for endings in sorted(alike, key=lambda own: (-len(own), -sum(map(len, own)), sorted(own))):
            own = {key: groups[key] for key in alike[endings]}
            if self._are_views(sorted(endings), own):
                self._take_all(sorted(filter(None, endings), key=len, reverse=True), own)
        self._refuse_beginnings_of_views()

    def _are_views(self, endings: list[str], groups: _Groups) -> bool:
        names = [(ending, name) for group in groups.values() for ending, name in group.items()]
        if any(ending and name.view for ending, name in names) or _differ(groups):
            return False
        if any(_COUNTS.search(e) or re.match(r"\d+[-_. ]", e) for e in endings):
            return False
        start, are_numbers = next(iter(groups))[0], all(e.isdecimal() for e in endings if e)
        is_twin, episode = "" in endings, start.rstrip("/").rpartition("/")[2]
        is_numbered = re.search(r"\d", re.sub(r"(?i)task\D?\d+", "", episode))
        is_counted = are_numbers and re.search(rf"(?i)(?<![a-z])({COUNTER}|task)$", start)
        if is_counted or not (is_twin or is_numbered):
            return False
        are_sides = all(re.search("(?i)left|right|view", e) for e in endings if e)
        beside = self._beside(groups)
        recurs = len(names) >= 0.6 * sum(not name.view or is_twin for name in beside)
        is_lone_pair = is_twin and len(beside) == len(self._files) == len(names)
        if not (are_sides or is_lone_pair or (recurs and len(groups) > 1)):
            return False
        is_episode = bool(NUMBERED_EPISODE.search(episode))
        is_in_folder = not is_twin and all(name.bare[-1] == ending for ending, name in names)
        if not self._are_equally_long(groups):
            return is_twin and len(groups) > 2 and self._are_at_one_speed(groups)
        are_few, is_known = len(endings) <= _USUAL_VIEWS, any(name.view for _, name in names)
        outcomes_agree = len({_says(name) for _, name in names}) > 1
        if are_sides or is_known or outcomes_agree:
            return True
        lengths_vary = self._lengths_vary(groups)
        is_likely = (is_episode and are_few) if are_numbers else (is_episode or not is_in_folder)
        if lengths_vary and (is_likely or not are_numbers):
            return True
        if is_likely and (is_twin or not self._only_start_alike(next(iter(groups.values())))):
            return True
        # Where every rollout takes the same time, a folder of numbered files is the usual sight.
        if is_in_folder and not (is_likely or lengths_vary) and (are_numbers or not are_few):
            return False
        raise self._question(groups, f"--camera {shlex.quote(f'video={endings[0]}')}")

    @functools.cached_property
    def _by_folder(self) -> dict[tuple[str, ...], list[Name]]:
        return grouped(self._files, _folder)

    def _beside(self, groups: _Groups) -> list[Name]:
        folders = {_folder(name) for group in groups.values() for name in group.values()}
        return [name for folder in folders for name in self._by_folder[folder]]

    def _take_all(self, endings: list[str], groups: _Groups) -> None:
        """Also from the episodes that lack one of the views."""
        for name in self._beside(groups):
            own = {ending for _, ending in _splits(name)}
            if not name.view and (view := next((e for e in endings if e in own), None)):
                _take(name, view)

    def _refuse_beginnings_of_views(self) -> None:
        """Folders and first words are most often tasks or policies, but not at equal lengths."""
        for split in (_by_its_folder, _by_its_first_word):
            groups: _Groups = defaultdict(dict)
            for name in (name for name in self._files if not name.view):
                beginning, rest = split(name)
                groups[rest, self._starts_again and _says(name)][beginning] = name
            beginnings, *others = {frozenset(group) for group in groups.values()} or [frozenset()]
            recurs = len(groups) > 2 and not others and 1 < len(beginnings) <= _USUAL_VIEWS
            are_alike = recurs and not _differ(groups) and self._lengths_vary(groups)
            if are_alike and self._are_equally_long(groups):
                cameras = ",".join(f"video={word}" for word in sorted(beginnings))
                raise self._question(groups, f"--camera {shlex.quote(cameras)}")

    def _question(self, groups: _Groups, as_views: str) -> PrmJudgeError:
        group = next(iter(groups.values()))
        return PrmJudgeError(
            f"{listed([self._files[name] for name in group.values()])} are equally long, and so "
            f"are the other files that are named alike. If they are views of one rollout, add "
            f"{as_views}. If each is a rollout, add --no-join-views."
        )

    def _are_equally_long(self, groups: _Groups) -> bool:
        return all(
            _are_close([self._length(name) for name in group.values()]) for group in _some(groups)
        )

    def _are_at_one_speed(self, groups: _Groups) -> bool:
        """As copies are that were sped up."""
        lengths = [[self._length(group[e]) or 0 for e in sorted(group)] for group in _some(groups)]
        return all(map(all, lengths)) and _are_close([own[-1] / own[0] for own in lengths])

    def _only_start_alike(self, group: _Group) -> bool:
        """As rollouts in one scene do. Views differ from the start."""
        try:
            one, other = (_ends(self._files[name]) for name in list(group.values())[:2])
        except CaseError:
            return False
        start, end = np.abs(one - other).mean(axis=(1, 2, 3))
        return bool(start < _SAME_SCENE and end > 2 * start + 1)

    def _lengths_vary(self, groups: _Groups) -> bool:
        return not _are_close([self._length(next(iter(g.values()))) for g in _some(groups)])

    def _measured(self, name: Name) -> float | None:
        try:
            info = frames.probe(self._files[name])
        except CaseError:  # its own case will report it
            return None
        return info.frame_count / (info.fps or 1)


def _splits(name: Name) -> Iterator[tuple[str, str]]:
    """Each way to cut an ending off the last part, with nothing as one."""
    *folders, last = [*filter(None, name.bare)] or [""]
    above = "".join(f"{folder}/" for folder in folders)
    yield above + last, ""
    if folders and last == name.bare[-1]:
        yield above[:-1], last
    for gap in re.finditer(r"(?<=[^-_. ])[-_. ]+(?=.)", last if last == name.bare[-1] else ""):
        yield above + last[: gap.start()], last[gap.end() :]


def _ends(file: Path) -> NDArray[np.float64]:
    pictures = frames.read_frames(file, sorted({0, frames.probe(file).frame_count - 1}))
    small = [np.asarray(Image.fromarray(picture).resize((32, 32))) for picture in pictures]
    return np.array([small[0], small[-1]], np.float64)


def _by_its_folder(name: Name) -> tuple[str, str]:
    *above, folder, last = ["", *name.bare]
    return folder, "/".join([*above, last])


def _by_its_first_word(name: Name) -> tuple[str, str]:
    word, *rest = re.split("[-_. ]", name.bare[-1], maxsplit=1)
    is_word = rest and not word[:1].isdecimal()
    return word if is_word else "", "/".join(
        [*name.bare[:-1], *(rest if is_word else name.bare[-1:])]
    )


def _folder(name: Name) -> tuple[str, ...]:
    return tuple(re.sub(r"\d+", "", part) for part in name.bare[:-1])


def _differ(groups: _Groups) -> bool:
    return any(len({_says(n) for n in group.values()} - {()}) > 1 for group in groups.values())


def _some(groups: _Groups) -> list[_Group]:
    return list(groups.values())[:: -(-len(groups) // _GROUPS_MEASURED)]


def _are_close(lengths: list[float | None]) -> bool:
    known = [length for length in lengths if length is not None]
    return not known or max(known) - min(known) <= _DRIFT * max(known)
