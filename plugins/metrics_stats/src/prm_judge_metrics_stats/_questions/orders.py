"""The order of a field's values, and whether their names really tell it."""

import itertools
import re
from collections.abc import Collection, Iterable

from prm_judge_metrics_stats._questions.fields import Value

_Key = list[tuple[str, float]]
"""Each number of a name, with the text before it."""
_NUMBERS = re.compile(
    r"(\D*)(\d{1,15}(?:\.\d{1,15})?(?:e-\d\d?)?)(?:([kmb])(?![a-z]))?|(\D+)", re.A
)
_PLACES = re.compile(r"(\D*)(\d{1,15})()|(\D+)", re.A)
_THOUSANDS = re.compile(r"(?<=\d),(?=\d{3}\b)", re.A)
_SIZES = {"": 1, "k": 1e3, "m": 1e6, "b": 1e9}
# In these, each number outweighs all those after it.
_BY_PLACES = re.compile(
    r"""(?<!\d)(20\d\d[-./_]\d | 20\d{6}(?!\d) | \d{6}[-_t]\d{4})  # a date or a time stamp
    | (?<![a-z])v\d+(\.\d|$) | (?<!\d)\d+\.\d+\.\d                 # a version
    | ^\D*(epoch|step|iter)\D?\d+[-_]                              # a step, and then its scores
    """,
    re.A | re.X,
)
# The digits of -5cm, 1:00 PM and 0p25 are not their sizes.
_MISLEADING = re.compile(r"^-\d|\d ?[ap]m\b|\dp\d", re.A)
_DECIMAL = re.compile(r"\d\.\d+(?![\dkmbe])", re.A)
_WITHOUT_YEAR = re.compile(r"\D*(\d\d?)(?:[-/]|\.(?=\d+\.$))(\d\d?)\D*", re.A)
_ENDS = {"init": -1, "initial": -1, "last": 1, "latest": 1, "final": 1}
_TRIPLE = re.compile(r"(?<!\d)(\d+)([-./_])(\d+)\2(\d+)", re.A)
# Where the year, the month and the day stand.
_YEAR_FIRST, _YEAR_LAST = (0, 1, 2), ((2, 1, 0), (2, 0, 1))


def by_name(values: Iterable[Value]) -> list[Value]:
    """Numbers by size, then words with the numbers in them by size. `5k` is 5,000."""
    return sorted(values, key=lambda value: _key(value, _NUMBERS))


def known_order(values: Collection[Value]) -> list[Value] | None:
    """None if it would be a guess: for words, and for dates that can be read in two orders."""
    days = [day.groups() for value in values if (day := _WITHOUT_YEAR.fullmatch(str(value)))]
    # Unless they stay within a month, such dates may pass the end of a year.
    if days and all(len(set(part)) > 1 for part in zip(*days, strict=True)):
        return None
    ends = {value: _end(value, values) for value in values}
    first, between, last = ([v for v in values if ends[v] == end] for end in (-1, 0, 1))
    order, *others = map(_order, _readings(between))
    if order is None or any(other != order for other in others) or first[1:] or last[1:]:
        return None
    return [*first, *order, *last]


def _end(value: Value, values: Iterable[Value]) -> int:
    """`run_final` ends the steps of `run`, but `stage1_final` not those of `stage2`."""
    word = re.split(r"[\W_]", str(value))[-1]
    end, stem = _ENDS.get(word.lower(), 0), str(value).removesuffix(word)
    return end if end and all(str(other).startswith(stem) for other in values) else 0


def _order(names: dict[Value, Value]) -> list[Value] | None:
    texts = [name.lower() for name in names.values() if isinstance(name, str)]
    if any(map(_MISLEADING.search, texts)):
        return None
    if len(texts) == len(names) and all(map(_BY_PLACES.search, texts)):
        return _sorted(names, by_places=True)
    order = _sorted(names, by_places=False)
    # In a name, 1.10 may come before 1.9, as a decimal does, or after it, as a version.
    is_ambiguous = any(map(_DECIMAL.search, texts)) and order != _sorted(names, by_places=True)
    return None if is_ambiguous else order


def _sorted(names: dict[Value, Value], *, by_places: bool) -> list[Value] | None:
    keys = {value: _key(name, _PLACES if by_places else _NUMBERS) for value, name in names.items()}
    order = sorted(names, key=keys.__getitem__)
    pairs = itertools.pairwise(map(keys.__getitem__, order))
    return order if all(_rises(one, other, by_places) for one, other in pairs) else None


def _rises(one: _Key, other: _Key, by_places: bool) -> bool:
    """Whether only numbers part two names, and none contradicts the others."""
    differing = [(a, b) for a, b in zip(one, other, strict=False) if a != b]
    if by_places:
        differing = differing[:1]
    elif differing and len(one) != len(other):
        return False
    return all(a[0] == b[0] and a[1] < b[1] for a, b in differing)


def _key(value: Value, parts: re.Pattern[str]) -> _Key:
    if not isinstance(value, str):
        return [("", value)]
    return [
        (text, float(number) * _SIZES[size]) if number else (rest, -1)
        for text, number, size, rest in parts.findall(_THOUSANDS.sub("", value.lower()))
    ]


def _readings(values: Collection[Value]) -> list[dict[Value, Value]]:
    """The values with their dates year first, in each way that makes every one a date."""
    as_written: dict[Value, Value] = {value: value for value in values}
    found = {value: _TRIPLE.search(str(value)) for value in values}
    dates = {
        value: date
        for value, date in found.items()
        if date and len(date[1]) <= 2 and len(date[3]) <= 2 and len(date[4]) in (2, 4)
    }
    has_full_years = any(len(date[4]) == 4 for date in dates.values())
    # Versions such as 1.2.9 and 1.2.10 are no dates.
    if not has_full_years and len(dates) < len(values):
        return [as_written]
    readings = []
    for places in _YEAR_LAST if has_full_years else (_YEAR_FIRST, *_YEAR_LAST):
        texts = {value: _year_first(date, places) for value, date in dates.items()}
        if all(texts.values()):
            readings.append(as_written | texts)
    return readings or [as_written]


def _year_first(date: re.Match[str], places: tuple[int, int, int]) -> Value:
    """The whole name, or nothing if that reading is no date."""
    year, month, day = (int(date.group(1, 3, 4)[place]) for place in places)
    if not (1 <= month <= 12 and 1 <= day <= 31):
        return ""
    year += 2000 if year < 100 else 0
    return f"{date.string[: date.start()]}{year}-{month}-{day}{date.string[date.end() :]}"
