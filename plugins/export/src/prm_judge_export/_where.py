"""Tests such as `MP>=0.8` on a table's columns."""

import operator
import re
from collections.abc import Sequence
from typing import Any

from prm_judge import PrmJudgeError
from prm_judge.columns import Columns
from prm_judge.marks import parse_label
from prm_judge.text import listed

_TEST = re.compile(r"(.+?)(>=|<=|!=|==?|>|<)(.*)", re.DOTALL)
_OPERATORS = {
    **dict.fromkeys(("=", "=="), operator.eq),
    "!=": operator.ne,
    ">=": operator.ge,
    "<=": operator.le,
    ">": operator.gt,
    "<": operator.lt,
}


def rows_where(columns: Columns, tests: Sequence[str]) -> list[int]:
    """An empty cell meets only `NAME=` and `NAME!=VALUE`."""
    rows = list(range(len(columns["case_id"])))
    names = {name.casefold(): name for name in columns}
    for test in tests:
        if not (match := _TEST.fullmatch(test)):
            raise PrmJudgeError(
                f"--where {test} is no test. Write it like 'MP>=0.8', in quotes for the shell."
            )
        name, sign, word = (part.strip() for part in match.groups())
        if name.casefold() not in names:
            raise PrmJudgeError(f"--where: no column {name}. Choose from {listed([*columns], 40)}.")
        cells = columns[name if name in columns else names[name.casefold()]]
        try:
            value = _like(next((cell for cell in cells if cell is not None), ""), word)
        except ValueError:
            raise PrmJudgeError(f"--where {test}: {name} has no values like {word}.") from None
        rows = [row for row in rows if _meets(cells[row], sign, value)]
    return rows


def _like(example: Any, word: str) -> Any:
    if not word:
        return None
    if isinstance(example, bool):
        return parse_label(word) == "success"
    if isinstance(example, str):
        return word.casefold()
    return float(word[:-1]) / 100 if word.endswith("%") else float(word)


def _meets(cell: Any, sign: str, value: Any) -> bool:
    if None in (cell, value) and sign[0] in "<>":
        return False
    return bool(_OPERATORS[sign](cell.casefold() if isinstance(cell, str) else cell, value))
