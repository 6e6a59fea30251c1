"""Which row of a table is its header, and which field each of its columns holds."""

import functools
import re
import statistics
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from prm_judge._base.options import operational, pairs
from prm_judge.marks import is_label

NO_COLUMN = "none"
# Any column may be one of these besides what it is.
_SECOND_JOBS = {"case_id", "reason"}


def columns_option() -> Any:
    return operational(
        (),
        "What a table of rollouts, labels or votes calls a field, such as case_id=Episode.",
        metavar="FIELD=COLUMN",
        validator=pairs,
        shared=True,
    )


def folded(name: object) -> str:
    return re.sub(r"[\W_]+", "", str(name).casefold())


class Columns:
    """Gives each column its field's name, whatever its letter case, spaces and punctuation.

    A synonym counts where the field has no column of its own. `chosen`, as `FIELD=COLUMN`, wins
    over both, and may give a column several fields, or a field `none`. Other columns keep their
    names. `usual` names help to find the header, and may be chosen as fields.
    """

    def __init__(
        self,
        fields: Iterable[str],
        synonyms: Mapping[str, str],
        chosen: Iterable[str] = (),
        usual: Iterable[str] = (),
    ) -> None:
        self._fields = {folded(field): field for field in fields}
        self._synonyms = {folded(name): field for name, field in synonyms.items()}
        self._usual = {folded(name): name for name in usual}
        targets = self._usual | self._synonyms | self._fields
        self._chosen: dict[str, list[str]] = {}
        self.declined: set[str] = set()
        """The fields that the user says no column holds."""
        self.given: dict[str, str] = {}
        """What the user says of each other field, as it was typed."""
        self.passed_over = ""
        """What the reader has to say of rows that it left out."""
        for field, column in pairs(chosen):
            if (target := targets.get(folded(field))) and folded(column) == NO_COLUMN:
                self.declined.add(target)
            elif target and target not in self._chosen.setdefault(folded(column), []):
                self._chosen[folded(column)].append(target)
                self.given[target] = column
        self.seen: dict[str, tuple[str, ...]] = {}
        """The columns so far as they were written, each with the names that it was given."""
        self.named = functools.lru_cache(maxsize=256)(self._named)

    def knows(self, name: object) -> bool:
        known = (self._chosen, self._fields, self._synonyms)
        return any(names.get(folded(name)) for names in known)

    def expects(self, name: object) -> bool:
        return self.knows(name) or folded(name) in self._usual

    def is_chosen(self, field: str) -> bool:
        return any(field in self._chosen.get(folded(column), ()) for column in self.seen)

    def written(self, name: str) -> str:
        """What the table calls the column that has this name in its rows."""
        return next((column for column, names in self.seen.items() if name in names), name)

    def _named(self, header: tuple[str, ...]) -> tuple[tuple[str, ...], ...]:
        """Each column's names. Raises `ValueError` if two columns are one field."""
        names = [list(self._chosen.get(folded(column), ())) for column in header]
        is_free = [_SECOND_JOBS.issuperset(own) for own in names]
        chosen = [field for own in names for field in own]
        twice = [field for field, times in Counter(chosen).items() if times > 1]
        taken = {*chosen, *self.declined}
        for known in (self._fields, self._synonyms):
            for place, column in enumerate(header):
                if not is_free[place] or not (field := known.get(folded(column))):
                    continue
                is_free[place] = False
                if field not in taken:
                    taken.add(field)
                    names[place].append(field)
                elif known is self._fields and field not in (*chosen, *self.declined):
                    twice.append(field)
                elif known is self._fields and not names[place]:
                    names[place].append(f"original_{field}")
        if twice:
            raise ValueError(f"{twice[0]}: appears twice, in different spellings. Keep one.")
        for place, column in enumerate(header):
            if not names[place] or (is_free[place] and folded(column) in self._usual):
                names[place].append(f"original_{column}" if column in taken else column)
        self.seen |= zip(header, map(tuple, names), strict=True)
        return tuple(map(tuple, names))


def find_header(rows: Sequence[Sequence[Any]], columns: Columns) -> tuple[int, int, int]:
    """How many of the header's names are known, how many it has, and its place among the first
    rows. It has none if all are data.

    Two known names make a header. One does not, as a cell may say `ID` or `success`.
    """
    filled = [{n: c for n, c in enumerate(row) if str(c).strip()} for row in rows]
    known = [{folded(c) for c in row.values() if columns.expects(c)} for row in filled]
    sure = [sum(not is_label(name) for name in names) for names in known]
    if max(sure, default=0) > 1:
        place = sure.index(max(sure))
        return len(known[place]), len(filled[place]), place
    width = statistics.median_high([len(row) for row in filled if row] or [0])
    headings: list[int] = []
    for place, row in enumerate(filled):
        if 2 * len(row) <= width or (len(row) == 2 and str(row[min(row)]).endswith(":")):
            continue  # a title, or a remark such as `Operator:, Kim`
        if (sure[place] and not headings) or not _is_data(row, filled, columns):
            headings.append(place)
        elif headings:
            break
    if not headings:
        return 0, 0, 0
    place = max(headings, key=lambda place: len(filled[place]))
    return len(known[place]), len(filled[place]), place


def _is_data(row: dict[int, Any], rows: Sequence[dict[int, Any]], columns: Columns) -> bool:
    """It has a number or an outcome, or shares a word with another row of its column."""
    return any(
        not isinstance(cell, str)
        or (len(cell) > 1 and is_label(cell))
        or re.fullmatch(r"[-+\d.,:/% ]+", cell)
        or any(other is not row and other.get(place) == cell for other in rows)
        for place, cell in row.items()
        if not columns.expects(cell)
    )
