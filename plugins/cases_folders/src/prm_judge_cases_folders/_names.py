"""The outcomes in the names of a folder's files, found by comparing the names with each other."""

import functools
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

import attrs

from prm_judge.grouping import grouped
from prm_judge_cases_folders._cameras import CAMERA_NAME
from prm_judge_cases_folders._labels import OUTCOME, outcome_in

SEPARATORS = "-_. "
CONTAINERS = ("videos", "video", "images", "frames", "rgb", "media")
EPISODE = r"ep|eps|episode|trial|demo|rollout|take|traj|trajectory|attempt"
COUNTER = rf"{EPISODE}|seed|run|session|env|worker|batch|step|iter|epoch|ckpt|checkpoint|idx|id"
NUMBERED_EPISODE = re.compile(rf"(?<![a-z])(?:{EPISODE})[-_ =]?\d", re.I)
_NO_OUTCOME = re.compile(rf"{COUNTER}|{'|'.join(CONTAINERS)}|eval|{CAMERA_NAME}", re.I)
_NUMBER_AFTER = re.compile(r"[-_ ](\d+(?:\.\d+)?)(?![a-z\d])", re.I)
_OPPOSITES = (("true", "false"), ("good", "bad"), ("win", "lose"), ("positive", "negative"))
_WORDS = r"[^\W\d_]+(?:[-_ ][^\W\d_]+){0,2}"
_MOST_PLACES = 8


@attrs.define(eq=False)
class Name:
    """A path below the source, without its suffix."""

    written: list[str]
    bare: list[str]
    """The same parts without their outcomes."""
    outcomes: dict[str, str] = attrs.Factory(dict)
    view: str = ""


@attrs.frozen
class _Mark:
    says: str
    before: str
    after: str

    @property
    def bare(self) -> str:
        return (self.before.rstrip(SEPARATORS) + self.after).strip(SEPARATORS)


def read_names(
    paths: Sequence[list[str]], codes: Collection[str], *, are_all_there_is: bool = False
) -> list[Name]:
    """`codes` are the user's own words for outcomes. Only where the names `are_all_there_is` to
    tell an outcome can words such as `good` and `bad` be one, and no policy's name."""
    names = [Name(list(parts), list(parts)) for parts in paths]
    levels = {-1: names} | {
        depth: [name for name in names if depth < len(name.written) - 1]
        for depth in range(max(map(len, paths), default=0) - 1)
    }
    marks = {depth: _marks(own, depth, codes) for depth, own in levels.items()}
    if are_all_there_is and not any(OUTCOME.search(t) for own in marks.values() for t in own):
        for depth, own in levels.items():
            marks[depth] |= _opposites({name.written[depth] for name in own})
    for depth, own in levels.items():
        _apply(marks[depth], own, depth)
    for depth, own in levels.items():
        unmarked = [name for name in own if not name.outcomes]
        others = sorted({name.written[depth] for name in unmarked})
        _apply(_in_their_place(others, marks[depth], are_files=depth < 0), unmarked, depth)
    return names


def _apply(marks: dict[str, _Mark], names: list[Name], depth: int) -> None:
    for name in names if marks else ():
        if mark := marks.get(name.written[depth]):
            name.outcomes["file name" if depth < 0 else "folder name"] = mark.says
            name.bare[depth] = mark.bare


def _marks(names: list[Name], depth: int, codes: Collection[str]) -> dict[str, _Mark]:
    """Of one level's names, those that have a known word for an outcome."""
    siblings = {(tuple(name.written[:depth]), name.written[depth]) for name in names}
    texts = {text for _, text in siblings}
    matches = {text: match for text in sorted(texts) if (match := OUTCOME.search(text))}
    marks = _qualified(_with_numbers(matches, siblings))
    if codes:
        words = "|".join(re.escape(code).replace(r"\ ", "[-_ ]") for code in codes)
        coded = re.compile(rf"(?<![^\W\d_])(?!\d)(?:{words})(?![^\W\d_])", re.I)
        for text in sorted(texts - marks.keys()):
            if match := coded.search(text):
                marks[text] = _Mark(match[0], text[: match.start()], text[match.end() :])
    if depth < 0:
        return marks
    # A folder such as failure_recovery is a task, unless a sibling differs only in the outcome.
    kinds = grouped(texts, lambda text: _shape(marks[text].bare if text in marks else text))
    places = {
        _shape(mark.after)
        for mark in marks.values()
        if not mark.bare or NUMBERED_EPISODE.search(mark.bare)
    }
    for own in kinds.values():
        if len({text in marks and marks[text].says for text in own}) > 1:
            places |= {_shape(marks[text].after) for text in own if text in marks}
    return {text: mark for text, mark in marks.items() if _shape(mark.after) in places}


def _opposites(texts: set[str]) -> dict[str, _Mark]:
    """A pair such as `good` and `bad`, at the start of the names or after their numbers."""
    # GR00T ends each name with s1 or s0. Seeds would recur.
    flags = {text: match for text in texts if (match := re.search(r"(?<=_)s[01]$", text))}
    if len({text[:-2] for text in flags}) == len(texts) > 2 == len({t[-1] for t in flags}):
        return {text: _Mark(match[0], text[:-2], "") for text, match in flags.items()}
    for pair in _OPPOSITES:
        word = re.compile(rf"(?:^|(?<=\d[-_ ]))(?:{'|'.join(pair)})(?![a-z])", re.I)
        found = {text: match for text in texts if (match := word.search(text))}
        if len({match[0].lower() for match in found.values()}) > 1:
            return {t: _Mark(m[0], t[: m.start()], t[m.end() :]) for t, m in found.items()}
    return {}


def _qualified(marks: dict[str, _Mark]) -> dict[str, _Mark]:
    """Words that only some successes have, and no failure, belong to the outcome: `near_success`
    beside `success` is no plain one."""
    forms = defaultdict[bool, set[tuple[str, str]]](set)
    for mark in marks.values():
        forms[mark.says == "success"].add((_shape(mark.before), _shape(mark.after)))
    found = dict(marks)
    for text, mark in marks.items():
        start, end = len(mark.before), len(text) - len(mark.after)
        if mark.says != "success" or (_shape(mark.before), _shape(mark.after)) in forms[False]:
            continue
        if words := re.search(rf"{_WORDS}[-_ ]$", mark.before):
            rest = (_shape(mark.before[: words.start()]), _shape(mark.after))
            start = words.start() if rest in forms[True] else start
        if words := re.match(rf"[-_ ]({_WORDS})", mark.after):
            after = mark.after[words.end() :]
            is_view = text[:end] + after in marks or _NO_OUTCOME.fullmatch(words[1])
            if not is_view and (_shape(mark.before), _shape(after)) in forms[True]:
                end += words.end()
        if (start, end) != (len(mark.before), len(text) - len(mark.after)):
            found[text] = _Mark(text[start:end], text[:start], text[end:])
    return found


def _with_numbers(
    matches: dict[str, re.Match[str]], siblings: set[tuple[tuple[str, ...], str]]
) -> dict[str, _Mark]:
    """In `success0` and `ep3_success_0`, the number is the outcome unless it counts the files."""
    glued = {t: m["value"] for t, m in matches.items() if re.search(r"[a-z]\d+$", m[0], re.I)}
    apart = {
        text: number
        for text, match in matches.items()
        if not match["value"] and (number := _NUMBER_AFTER.match(text, match.end()))
    }
    numbers = glued | {text: number[1] for text, number in apart.items()}
    rests = [
        (folder, text[: matches[text].start()], text[apart[text].end() :])
        for folder, text in siblings
        if text in apart
    ]
    counts = len(set(rests)) < len(rests) or any(
        float(n) > 1 or matches[text]["negated"] or not matches[text]["success"]
        for text, n in numbers.items()
    )
    are_values = {n[1] for n in apart.values()} != {"0"}
    marks = {}
    for text, match in matches.items():
        says, end = outcome_in(text), match.end()
        if counts and text in glued:
            end = match.start("value")
            says = outcome_in(text[:end])
        elif not counts and text in apart and re.search(r"\d", text[: match.start()]):
            if are_values:
                says, end = outcome_in(f"{match[0]}={apart[text][1]}"), apart[text].end()
            else:
                says = text
        marks[text] = _Mark(says, text[: match.start()], text[end:])
    return marks


def _in_their_place(
    texts: list[str], marks: dict[str, _Mark], *, are_files: bool
) -> dict[str, _Mark]:
    """A word that stands where its siblings have an outcome is one too, as in `take3_timeout`."""
    places = Counter((_last_word(m.before), _shape(m.after)) for m in marks.values())
    usual = [place for place, _ in places.most_common(_MOST_PLACES)]
    # The longest ending first, so that a view's name is no part of the word.
    patterns = [_place(*place) for place in sorted(usual, key=lambda place: -len(place[1]))]
    found = {}
    for text in texts:
        match = next(filter(None, (pattern.search(text) for pattern in patterns)), None)
        if match and not _NO_OUTCOME.fullmatch(match[1]):
            found[text] = _Mark(match[1], text[: match.start(1)], text[match.end(1) :])
    # A word that comes once for each marked episode, whatever its outcome, names a view.
    episodes = sorted(mark.bare for mark in marks.values())
    if are_files and len({mark.says for mark in marks.values()}) > 1:
        by_word = grouped(found.values(), lambda mark: mark.says)
        views = {w for w, own in by_word.items() if sorted(m.bare for m in own) == episodes}
        found = {text: mark for text, mark in found.items() if mark.says not in views}
    failures = {mark.bare for mark in marks.values() if mark.says == "failure"}
    failures -= {mark.bare for mark in marks.values() if mark.says != "failure"}
    # Beside trials_failed, trials holds the rest.
    twins = [] if are_files else [text for text in texts if text in failures]
    return found | {text: _Mark("success", text, "") for text in twins}


def _last_word(text: str) -> str:
    return _shape(re.split(r"[-_. ]|\D(?=\d+$)", text.rstrip(SEPARATORS))[-1])


@functools.lru_cache(maxsize=256)
def _place(before: str, after: str) -> re.Pattern[str]:
    start, end = (re.escape(text).replace(r"\#", r"\d+") for text in (before, after))
    return re.compile(rf"{start or '^'}[-_. ]*({_WORDS}){end}$", re.I)


@functools.lru_cache(maxsize=1024)
def _shape(text: str) -> str:
    return re.sub(r"\d+", "#", text)
