"""Pieces of sentences, and users' text made to stay text in a terminal or on one line."""

import re
import shlex
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

# With the marks that reverse the direction of the text after them.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")
_DATE = re.compile(
    r"(?<!\d)(20\d\d)[-_.]?(0[1-9]|1[0-2])[-_.]?(0[1-9]|[12]\d|3[01])(?:\d{4}|\d{6})?(?!\d)"
)


def count(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def listed(names: Sequence[object], most: int = 3) -> str:
    """`a, b and c`, or `a, b, c and 4 more`."""
    parts = [str(name) for name in names[:most]]
    if len(names) > most:
        parts.append(f"{len(names) - most:,} more")
    return " and ".join(filter(None, [", ".join(parts[:-1]), *parts[-1:]]))


def date_in(name: str) -> str | None:
    """As 2026-03-01, from a name such as `eval_20260301`, which a time may follow. Of several it is
    the latest, since a checkpoint or an experiment is older than its rollouts."""
    return max(map("-".join, _DATE.findall(name)), default=None)


def natural_order(name: str) -> list[str | int]:
    """A key for sorting, by which task 2 comes before task 10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d{1,99})", name))]


def reason_key(reason: str) -> str:
    """Equal for two spellings of one reason: letter case, spacing and a full stop make no other."""
    return " ".join(reason.casefold().split()).rstrip(". ")


def distinct_reasons(reasons: Iterable[str | None]) -> Counter[str]:
    """How often each is given, under its commonest spelling, in the order first given."""
    alike: dict[str, Counter[str]] = defaultdict(Counter)
    for reason in filter(None, reasons):
        alike[reason_key(reason)][reason] += 1
    return Counter({own.most_common(1)[0][0]: own.total() for key, own in alike.items() if key})


def root_flag(root: object) -> str:
    """For a command that the user is to paste."""
    return f"--run-root {shlex.quote(str(root))}"


def printable(text: str) -> str:
    """Users' text must not reach the terminal as escape sequences."""
    return _CONTROL.sub("?", text)


def one_line(text: str) -> str:
    """Line breaks and control characters would end a table's row."""
    return " ".join(_CONTROL.sub(" ", text).split())
