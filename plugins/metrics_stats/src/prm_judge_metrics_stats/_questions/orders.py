"""The order of a field's values, and whether their names really tell it."""

import itertools
import re
from collections.abc import Collection, Iterable

from prm_judge_metrics_stats._questions.fields import Value

_Key = list[tuple[str, float]]
"""Each number of a name, with the text before it."""
_COUNT = r"(\d{1,15}(?:\.\d{1,6}(?=[kmb](?![a-z])))?)(?:([kmb])(?![a-z]))?"
_PART = re.compile(rf"(\D*){_COUNT}|(\D+)", re.I | re.A)
_SIZES = {"": 1, "k": 1e3, "m": 1e6, "b": 1e9}
_TRIPLE = re.compile(r"(?<!\d)(\d+)([-./_])(\d+)\2(\d+)", re.A)
_DECIMAL = re.compile(r"(?<![\d.])(\d+)\.(\d+)(?!\.?\d)", re.A)
_WITHOUT_YEAR = re.compile(r"\D*(\d\d?)[-/](\d\d?)\D*", re.A)
# Where the year, the month and the day stand.
_YEAR_FIRST, _YEAR_LAST = (0, 1, 2), ((2, 1, 0), (2, 0, 1))


def by_name(values: Iterable[Value]) -> list[Value]:
    """Numbers by size, then words with the numbers in them by size. `5k` is 5,000."""
    return sorted(values, key=_key)


def known_order(values: Collection[Value]) -> list[Value] | None:
    """None if it would be a guess: for words, and for numbers that can be read in two orders."""
    yearless = [_WITHOUT_YEAR.fullmatch(str(value)) for value in values]
    parts = [found.groups() for found in yearless if found]
    if parts and all(len(set(column)) > 1 for column in zip(*parts, strict=True)):
        return None
    orders = []
    for reading, key in itertools.product(_readings(values), (_key, _key_with_decimals)):
        keys = {value: key(text) for value, text in reading.items()}
        orders.append(order := sorted(values, key=keys.__getitem__))
        if not all(_is_by_number(keys[a], keys[b]) for a, b in itertools.pairwise(order)):
            return None
    return orders[0] if all(order == orders[0] for order in orders) else None


def _key(value: Value) -> _Key:
    if not isinstance(value, str):
        return [("", value)]
    return [
        (text, float(number) * _SIZES[size.lower()]) if number else (rest, -1)
        for text, number, size, rest in _PART.findall(value)
    ]


def _key_with_decimals(value: Value) -> _Key:
    """In a name, 0.25 may come before 0.5, as a level of noise does, or after it, as a version."""
    if isinstance(value, str):
        value = _DECIMAL.sub(lambda number: f"{number[1]}.{number[2]:0<6}", value)
    return _key(value)


def _is_by_number(one: _Key, other: _Key) -> bool:
    """Whether a number parts them, and not the alphabet."""
    first = next(((a, b) for a, b in zip(one, other, strict=False) if a != b), None)
    return first is None or first[0][0].casefold() == first[1][0].casefold()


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
