"""Whose rollouts a sheet holds, where it has no column called `policy` or `model`."""

import functools
import os
import re
import shlex
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from prm_judge._base.errors import PrmJudgeError
from prm_judge._headers import folded
from prm_judge._sheets import POLICY_NAMES, Row, header_of
from prm_judge.marks import is_label, words_of
from prm_judge.supplied import absolute
from prm_judge.text import listed

_MONTH = (
    "jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    "|oct(ober)?|nov(ember)?|dec(ember)?"
)
# When the trials ran or how they ended, which tells nothing of whose they are.
_OCCASIONS = (
    r"(day|night(ly)?|week|session|sess|round|batch|part|shard|seed)([-_ ]?\d+|[-_ ][a-z])",
    r"20\d\d[-_.]?[01]\d[-_.]?[0-3]\d([-_ T]\d\d([-_.:]?\d\d){1,2})?",
    r"\d\d?[-_.]\d\d?[-_.](20)?\d\d",
    rf"(\d\d?[-_ ]?)?({_MONTH})([-_ ]?\d+)?",
    r"(mon|tues|wednes|thurs|fri|satur|sun|to|yester)day|mon|tue|wed|thu|fri|sat|sun",
    r"morning|afternoon|evening|am|pm",
    r"success(es|ful)?|fail(ed|s|ures?)?",
)
_WORD = r"(?<![^\W_])({})(?![^\W_])"
_OCCASION = re.compile(_WORD.format("|".join(_OCCASIONS)), re.IGNORECASE)
_DATED = {"date", "day", "night", "session"}
_NUMBER = re.compile(r"\d+")
_VERSION = re.compile(
    r"(?<![a-z])(v|pi|steps?|ckpt|checkpoint|epoch|iter|policy|model)[-_ ]?\d|\d[kmb]\b",
    re.IGNORECASE,
)
_FILLERS = {"which", "what", "the", "was", "used", "tested", "name", "id", "type"}
_MAY_BE_POLICIES = re.compile("policy|model|checkpoint|ckpt|variant|version|algo|method|agent")
# What a lab varies or notes within one policy's trials.
_CIRCUMSTANCES = re.compile(
    "session|day|date|night|time|operator|rater|reviewer|who|split|condition|scene|object|light"
    "|position|task|note|comment|reason|status|state|difficulty|level|site|room|email"
)
_MOST_POLICIES = 12


def policy_columns(rows: Sequence[Row], others: Sequence[str]) -> tuple[str | None, list[str]]:
    """Of the `others` columns, the one that is named for policies, or else those that may be."""
    cores = {" ".join(w for w in words_of(name) if w not in _FILLERS): name for name in others}
    if sure := next((cores[n] for n in ("policy", "model", *POLICY_NAMES) if n in cores), None):
        return sure, []

    def may_be(column: str) -> bool:
        times = Counter(str(row.get(column)) for row in rows)
        is_named = bool(_MAY_BE_POLICIES.search(folded(column)))
        if not 1 < len(times) <= _MOST_POLICIES or rows[0].get(column) is None:
            return False
        are_words = all(re.match(r"[^\W\d]", value) and not is_label(value) for value in times)
        is_open = are_words and not _CIRCUMSTANCES.search(folded(column))
        return is_named or (is_open and min(times.values()) > 1)

    found = filter(may_be, others[:100])
    return None, sorted(found, key=lambda name: not _MAY_BE_POLICIES.search(folded(name)))


def asking_for_policy(rows: Sequence[Row], column: str) -> str:
    values = dict.fromkeys(f"{cell!s:.40}" for row in rows if (cell := row.get(column)) is not None)
    return (
        f"names no policy, but {column} has {listed([*values])}. If these are policies, add "
        f"--columns {shlex.quote(f'model={column}')}. If all rows are of one policy, add "
        "--columns model=none."
    )


def policy_of_sheet(path: Path, rows: Sequence[Row], sources: Sequence[Path]) -> str | None:
    """Its name, as for a folder. None if the sources are all of one policy.

    The other sheets' rows play no part, so that a sheet's policy stays while they are filled.
    Raises `PrmJudgeError` if the names could as well count sessions as policies.
    """
    names = _names(tuple(sources)) if sources[1:] else {}
    if len(set(names.values())) < 2:
        return None
    name = names[path]
    if name.isdecimal() and not _DATED.isdisjoint(header_of(rows)):
        return None
    tasks = {folded(row.get("task_name") or row.get("task")) for row in rows}
    if len(tasks) == 1:
        task = r"[\W_]*".join(map(re.escape, tasks.pop()[:100]))
        if (rest := _without(re.compile(_WORD.format(task), re.IGNORECASE), name)) != name:
            return rest or None
    alike = [
        source
        for source, other in names.items()
        if other != name and _NUMBER.sub("", other) == _NUMBER.sub("", name)
    ]
    if alike and not _VERSION.search(name):
        named = shlex.join(
            f"{names[source] or source.stem}={source}" for source in (path, alike[0])
        )
        raise PrmJudgeError(
            f"{path} and {alike[0]} name no policy, and their names differ only by a number. If "
            f"each sheet is a policy, name each, as in {named}. If all are sessions of one, add "
            "--columns model=none."
        )
    return name or None


@functools.lru_cache(maxsize=1)
def _names(sources: tuple[Path, ...]) -> dict[Path, str]:
    paths = {source: absolute(source) for source in sources}
    shared = os.path.commonpath([path.parent for path in paths.values()])
    are_alike = len({path.stem for path in paths.values()}) == 1
    names = {}
    for source, path in paths.items():
        own = path.parent if are_alike else path.with_name(path.stem)
        names[source] = _without(_OCCASION, "/".join(own.relative_to(shared).parts))
    return names


def _without(words: re.Pattern[str], name: str) -> str:
    return "_".join(
        filter(None, (part.strip("-_. /") for part in words.sub("\0", name).split("\0")))
    )
