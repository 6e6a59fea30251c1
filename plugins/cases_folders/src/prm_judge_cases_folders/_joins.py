"""Which record tells of which rollout: by a file's name, or by an episode's number."""

import functools
import re
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from pathlib import Path

import attrs

from prm_judge.grouping import grouped
from prm_judge.marks import words_of
from prm_judge_cases_folders._labels import OUTCOME
from prm_judge_cases_folders._names import EPISODE, NUMBERED_EPISODE
from prm_judge_cases_folders._records import EPISODE_KEY, TASK_KEYS, Record, counts_steps
from prm_judge_cases_folders._rollouts import Rollout
from prm_judge_cases_folders._tree import VIDEO_SUFFIXES

_Words = tuple[str, ...]
_Column = dict[Record, object]
# The likeliest to be the number in a video's name come first.
_COUNTERS = (
    EPISODE_KEY,
    r"id|idx|index|number|no|nr|video_id",
    r"seed|run(_?(id|idx|index|number))?",
)
_SUFFIX = re.compile(rf"({'|'.join(map(re.escape, VIDEO_SUFFIXES))}|\.np[yz]|\.h5|\.hdf5)$")
_MOST_LEVELS, _LONGEST_VALUE = 4, 200


@attrs.frozen
class Join:
    pairs: dict[Record, Rollout]
    names: Mapping[Record, str]
    groups: Mapping[Record, Hashable]
    """Records of one group are of one policy and task."""


def without_strays(records: list[Record]) -> list[Record]:
    """Where episodes are numbered, a row with no number and no outcome is a remark, or units."""
    numbered = [
        any(
            re.fullmatch("|".join(_COUNTERS), name) and number_in(str(value)) is not None
            for name, value in record.own.items()
        )
        for record in records
    ]
    return (
        [
            record
            for record, has_number in zip(records, numbered, strict=True)
            if has_number or record.own.get(record.column) not in (None, "")
        ]
        if any(numbered)
        else records
    )


def join(records: Sequence[Record], rollouts: Sequence[Rollout], folder: Path) -> Join | None:
    """None where no reading matches them one to one."""
    if not rollouts:
        return None
    columns = _columns(records, folder)
    for by_settings in (False, True):
        context = _settings(columns, rollouts, folder) if by_settings else []
        groups = {r: tuple(values[r] for values, _ in context) for r in records}
        theirs = {r: tuple(found[r] for _, found in context) for r in rollouts}
        for ids, keys_of, is_named in _identifiers(columns, records, rollouts, groups):
            keys = [((theirs[r], key), r) for r in rollouts for key in keys_of(r)]
            index = dict(keys)
            wanted = {record: (groups[record], ids[record]) for record in records}
            pairs = {record: index[key] for record, key in wanted.items() if key in index}
            times = Counter(key for key, _ in keys)
            is_unique = len(set(wanted.values())) == len(wanted)
            if not pairs or not is_unique or any(times[wanted[record]] > 1 for record in pairs):
                continue
            matched = len(set(pairs.values()))
            if is_named or matched == len(rollouts) or 1 < len(pairs) == len(records):
                names = {r: ids[r][-1] if is_named else f"episode_{ids[r][-1]}" for r in records}
                return Join(pairs, names, {r: (groups[r], ids[r][:-1]) for r in records})
    return None


def _columns(records: Sequence[Record], folder: Path) -> dict[str, _Column]:
    """The plain values that every record has. Where it lies counts as such columns too."""
    rows = {}
    files = {
        file: file.relative_to(folder).with_suffix("") if folder in file.parents else Path()
        for file in {record.file for record in records}
    }
    for record in records:
        fields = {k: v for k, v in record.fields.items() if type(v) in (str, int)}
        places = {f"/key{n}": key for n, key in enumerate(reversed(record.keys))}
        places |= {f"/part{n}": part for n, part in enumerate(files[record.file].parts)}
        rows[record] = {k: v for k, v in fields.items() if k != record.column} | places
    names = [name for name in rows[records[0]] if all(name in row for row in rows.values())]
    return {name: {record: row[name] for record, row in rows.items()} for name in names}


def _settings(
    columns: Mapping[str, _Column], rollouts: Sequence[Rollout], folder: Path
) -> list[tuple[dict[Record, _Words], dict[Rollout, _Words]]]:
    """The columns, such as the policy, of which every rollout's path has a value."""
    paths = {r: _words(str(r.path.relative_to(folder).with_suffix(""))) for r in rollouts}
    settings = []
    for name, column in columns.items():
        # A number is looked for after its column's name, as in task3.
        lead = name.partition("_")[0]
        values = {
            r: _words(f"{lead} {v}" if str(v).isdecimal() else str(v)) for r, v in column.items()
        }
        known = set(values.values())
        if len(known) < 2 or re.fullmatch(_COUNTERS[0], name):
            continue
        sizes, found = sorted({len(value) for value in known if value}, reverse=True), {}
        for rollout, path in paths.items():
            runs = (path[n : n + size] for size in sizes for n in range(len(path)))
            if (run := next((run for run in runs if run in known), None)) is None:
                break
            found[rollout] = run
        else:
            settings.append((values, found))
    return settings


def _identifiers(
    columns: Mapping[str, _Column],
    records: Sequence[Record],
    rollouts: Sequence[Rollout],
    groups: Mapping[Record, Hashable],
) -> Iterator[tuple[Mapping[Record, _Words], Callable[[Rollout], set[_Words]], bool]]:
    """Ways to tell episodes apart: the records' ids, a rollout's, and whether they are names."""
    for column in (own for own in columns.values() if len(set(own.values())) > 1 or len(own) == 1):
        if all(type(value) is int for value in column.values()):
            continue
        paths = {record: _path(str(value)) for record, value in column.items()}
        if not all(path and not path[-1].isdecimal() for path in paths.values()):
            is_file = all(str(value).lower().endswith(VIDEO_SUFFIXES) for value in column.values())
            if not is_file:
                continue
        for size in range(min(_MOST_LEVELS, *map(len, paths.values())), 0, -1):
            ids = {record: path[-size:] for record, path in paths.items()}
            yield ids, functools.partial(_paths, size), True
    numbers = {rollout: number_in(rollout.name) for rollout in rollouts}

    def numbered(rollout: Rollout) -> set[_Words]:
        return {(str(numbers[rollout]),)}

    known = {n for n in numbers.values() if n is not None}
    are_from_1 = bool(known) and min(known) == 1 and max(known) == len(known)
    counters = [name for kind in _COUNTERS for name in columns if re.fullmatch(kind, name)]
    places = [n for n, own in columns.items() if n.startswith("/") and len(set(own.values())) > 1]
    # A key such as cam0 numbers something else.
    places = [n for n in places if "key" not in n or all(map(_counts, columns[n].values()))]
    has_numbers = False
    for name in (*counters, *places):
        own = {record: number_in(str(value)) for record, value in columns[name].items()}
        if None not in own.values():
            has_numbers |= name in counters and not name.startswith("seed")
            # Rows from 0 may be the videos from 1, or lack the first video.
            if not (are_from_1 and 0 in own.values()):
                yield {record: (str(n),) for record, n in own.items()}, numbered, False
    by_group = grouped(records, groups.__getitem__).values()
    if all(len(own) == 1 for own in by_group):
        yield dict.fromkeys(records, ("0",)), lambda _: {("0",)}, False
    elif not has_numbers and len(records) >= len(rollouts) and all(map(_are_a_list, by_group)):
        start = int(are_from_1 and len(records) == len(rollouts))
        order = {record: (str(n),) for own in by_group for n, record in enumerate(own, start)}
        yield order, numbered, False


def _counts(key: object) -> bool:
    return str(key).isdecimal() or bool(NUMBERED_EPISODE.search(str(key)))


def _are_a_list(records: list[Record]) -> bool:
    """Of episodes, and not of steps or of tasks, which only their order could tell from those."""
    first = records[0]
    tasks = ({str(record.own.get(key)) for record in records} for key in TASK_KEYS)
    is_by_task = any(len(own) == len(records) > 1 for own in tasks)
    return not (is_by_task or counts_steps(first) or any(r.keys != first.keys for r in records))


def _paths(size: int, rollout: Rollout) -> set[_Words]:
    files = [str(clip.path) for clip in rollout.cameras.values()]
    beside = [str(rollout.path.parent / rollout.name.rpartition("/")[2])]
    return {_path(path)[-size:] for path in (*files, *beside)}


def _path(text: str) -> _Words:
    parts = re.split(r"[/\\]", _SUFFIX.sub("", text.strip().lower()))
    return tuple(part for part in parts if part not in ("", ".", ".."))


def _words(text: str) -> _Words:
    return tuple(word.lstrip("0") or "0" for word in words_of(text[-_LONGEST_VALUE:]))


def number_in(text: str) -> int | None:
    """The episode's, or else the last."""
    text = OUTCOME.sub(lambda match: "" if "=" in match[0] else match["value"] or "", text)
    numbers = re.findall(rf"(?i)(?<![a-z])(?:{EPISODE})[-_ =]?(\d+)", text) or re.findall(
        r"\d+", text
    )
    return int(numbers[-1][:18]) if numbers else None
