"""Sheets that have no whole row for each rollout: blocks, steps, counts, or a column a policy."""

import contextlib
import itertools
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence

from prm_judge._headers import Columns, folded
from prm_judge._sheets import NAMING, POLICY_NAMES, TRIAL_NAMES, Row, header_of, outcome_columns
from prm_judge._totals import is_unticked
from prm_judge.grouping import grouped
from prm_judge.marks import GRADES, MARK_FIELDS, is_label, parse_credit, parse_label
from prm_judge.text import count, listed

SHAPE_FIELDS = ("step", "successes", "trials", "policies", "tasks")
_STEP = re.compile(r"(env|sim)?(t|time|timestamp|(time)?step|frame|tick)(s|id|idx|index|no)?")
_NUMBER_OF = "(n|num|no|number|total)?(of)?(eval)?"
_SUCCESSES = re.compile(rf"{_NUMBER_OF}(success(es|ful|count)?|succeeded|passe[sd]|solved|wins)")
_FAILURES = re.compile(rf"{_NUMBER_OF}(failures?|fails|failed)")
_TRIALS = re.compile(rf"n|total|outof|{_NUMBER_OF}(trials|episodes|rollouts|attempts|runs|tries)")
_RATE = re.compile(r"(eval|mean|avg)?(successrate|sr|pcsuccess)")
_FRACTION = re.compile(r"(\d{1,9}) *(?:/|of|out of) *(\d{1,9})")
_ROLLOUT_NAMES = {"caseid", "id", "trial", *map(folded, TRIAL_NAMES)} - {"seed"}
_OF_A_TASK = ("task_name", "task_id", "instruction")
_UNUSED = "unused"
_MOST_STAGES, _LONGEST_STRIDE, _MOST_ROLLOUTS = 8, 50, 2**20


class Unsure(Exception):
    """The question, which follows the table's name."""


class Shape:
    """Makes one row of each rollout. Its methods raise `Unsure`."""

    def __init__(self, rows: list[Row], numbers: list[int], columns: Columns) -> None:
        self.rows, self.numbers, self._columns = rows, numbers, columns
        self.said: list[str] = []
        self.used: set[str] = set()

    def fill_down(self) -> None:
        """A name that is written once for a block of rows, as merged cells are, holds for all."""
        rows, header = self.rows, header_of(self.rows)
        names = map(folded, (*NAMING, *POLICY_NAMES))
        for column in (header[name] for name in names if name in header):
            cells = [row.get(column) for row in rows]
            given = [str(cell) for cell in cells if cell is not None]
            if cells[0] is None or len(given) == len(rows) or any(column not in r for r in rows):
                continue
            is_repeated = any(a is not None and a == b for a, b in itertools.pairwise(cells))
            if not is_repeated and (2 * len(given) <= len(rows) or len(set(given)) == len(given)):
                for above, row in itertools.pairwise(rows):
                    is_new = column in _OF_A_TASK and row.get("task") != above.get("task")
                    if row[column] is None and not is_new:
                        row[column] = above[column]
                self.said.append(f"Filled {self._columns.written(column)} down its empty cells.")

    def as_rollouts(self, codes: Mapping[str, str], policy_columns: Sequence[str]) -> None:
        """For a sheet without recordings."""
        self._stack_columns()
        for row in self.rows if "step" in self._columns.declined else ():
            if "original_step" in row:  # a checkpoint's, by which `--over` may go
                row["step"] = row.pop("original_step")
        header = header_of(self.rows)
        if "outcomesource" in header:
            return
        outcome = header.get("label") or next(iter(outcome_columns(header)), None)
        outcome = None if "label" in self._columns.declined else outcome
        if not self._expand_counts(header, outcome) and outcome:
            self._join_steps(header, outcome, [*NAMING, *policy_columns])
            self._settle_unused(outcome, codes, [*NAMING, *policy_columns])

    def _stack_columns(self) -> None:
        columns = self._columns
        for flag, field in (("policies", "model"), ("tasks", "task")):
            if not (given := columns.given.get(flag)):
                continue
            known = {folded(written): own[0] for written, own in columns.seen.items()}
            if lacking := [name for name in given.split(",") if folded(name) not in known]:
                raise Unsure(f"has no column {lacking[0]}. Correct --columns {flag}.")
            names = {known[folded(name)]: name.strip() for name in given.split(",")}
            self._replace(
                (number, rest | {field: name, "label": row[column]})
                for number, row in zip(self.numbers, self.rows, strict=True)
                for rest in [{key: cell for key, cell in row.items() if key not in names}]
                for column, name in names.items()
                if row.get(column) is not None
            )
            self.said.append(f"Read the columns {listed([*names.values()], 9)} as {flag}.")

    def _join_steps(self, header: Mapping[str, str], outcome: str, naming: Sequence[str]) -> None:
        """An episode's steps are one rollout, which succeeds if any of them does."""
        rows, is_chosen = self.rows, self._columns.is_chosen("step")
        names = ["step"] if is_chosen else [header[n] for n in header if _STEP.fullmatch(n)]
        keys = [header[n] for n in header if n in {*_ROLLOUT_NAMES, "seed", "env", "envid", "ep"}]
        for column in names if "step" not in self._columns.declined else ():
            steps = [step for row in rows if (step := _number(row.get(column))) is not None]
            if len(steps) < len(rows):
                continue
            groups = grouped(range(len(rows)), lambda at: _cells(rows[at], (*naming, *keys)))
            episodes: list[list[int]] = []
            for places in groups.values():
                episodes.append(places[:1])
                for before, place in itertools.pairwise(places):
                    if steps[place] <= steps[before]:
                        episodes.append([])
                    episodes[-1].append(place)
            pairs = [pair for own in episodes for pair in itertools.pairwise(own)]
            is_divided = bool(keys) or len(episodes) > len(groups)
            if not (is_chosen or (is_divided and len(pairs) >= len(episodes))):
                continue
            won = [_is_success(row.get(outcome)) for row in rows]
            written = self._columns.written(column)
            if not is_chosen and not _are_surely_steps(episodes, steps, won):
                # Checkpoints have steps too, but far apart, or each with all the seeds in turn.
                if [*map(folded, keys)] == ["seed"] and any(b != a + 1 for a, b in pairs):
                    continue
                stride = max(steps[b] - steps[a] for a, b in pairs)
                is_long = max(map(len, episodes)) > _MOST_STAGES
                from_start = all(steps[own[0]] <= 1 for own in episodes)
                if not ((is_long and stride <= _LONGEST_STRIDE) or (from_start and stride <= 1)):
                    continue
                raise Unsure(
                    f"has several rows for a rollout, by {written}. If they are steps in time, and "
                    f"a success in any is the rollout's, add {_flag(step=written)}. If each row is "
                    f"a rollout, add {_flag(step='none')}."
                )
            self.said.append(
                f"Took {count(len(rows), 'row')} for the steps ({written}) of "
                f"{count(len(episodes), 'rollout')}, each a success if any step is."
            )
            self.used.add(column)
            self._replace(
                (self.numbers[own[0]], _last_word([rows[at] for at in own], outcome))
                for own in episodes
            )
            return

    def _expand_counts(self, header: Mapping[str, str], outcome: str | None) -> bool:
        rows, columns = self.rows, self._columns

        def named(pattern: re.Pattern[str]) -> str | None:
            return next((header[name] for name in header if pattern.fullmatch(name)), None)

        is_chosen = columns.is_chosen("successes") or "trials" in columns.given
        column = header.get("successes") or outcome or named(_SUCCESSES) or named(_RATE)
        if not column or not (cells := [r[column] for r in rows if r.get(column) is not None]):
            return False
        is_numbered, written = not _ROLLOUT_NAMES.isdisjoint(header), columns.written(column)
        is_plain = all(map(is_label, cells))
        if not is_chosen and is_plain and column == outcome:
            return False
        total, failures = header.get("trials") or named(_TRIALS), named(_FAILURES)
        is_percent = "%" in written
        is_rate = is_percent or bool(_RATE.fullmatch(folded(written))) or any(map(_is_rate, cells))
        is_percent |= is_rate and any((_number(cell) or 0) > 1 for cell in cells)

        def counted(row: Row) -> tuple[int, int] | None:
            if fraction := _FRACTION.fullmatch(str(row.get(column))):
                return int(fraction[1]), int(fraction[2])
            share = "%" in (cell := str(row.get(column))) or is_percent
            won = _number(cell.rstrip("% "))
            of = _number(row.get(total) if total else columns.given.get("trials"))
            if of is None and won is not None and not is_rate:
                lost = _number(row.get(failures or ""))
                of = None if lost is None else won + lost
            if won is None or of is None or not of.is_integer():
                return None
            won *= of / (100 if share else 1) if is_rate else 1
            # A rate may be rounded to a whole per cent.
            slack = 0.0051 * of if is_rate else 0
            return (round(won), int(of)) if abs(won - round(won)) <= slack else None

        filled = [pair for pair in zip(self.numbers, rows, strict=True) if _has(pair[1], column)]
        counts = [own for _, row in filled if (own := counted(row)) and 0 <= own[0] <= own[1]]
        is_counted = len(counts) == len(filled)
        # With nothing but 2/4, only a row for each policy and task tells counts from credit.
        is_once = len({_cells(row, (*NAMING, *POLICY_NAMES)) for row in rows}) == len(rows)
        if not (is_counted and (is_chosen or (not is_numbered and (total or failures or is_once)))):
            rates = sum(map(_is_rate, cells))
            is_mostly = 2 * rates > len(cells) and not is_numbered
            is_many = rates == len(cells) or is_mostly or (is_counted and not is_numbered)
            is_many &= len(cells) > 1 and header.keys().isdisjoint(map(folded, GRADES))
            if is_chosen or is_many or (column != outcome and is_rate and not is_numbered):
                raise Unsure(_about_rates(written, cells[0], is_counted, is_chosen or bool(total)))
            return False
        if sum(of for _, of in counts) > _MOST_ROLLOUTS:
            raise Unsure(f"is over a table's limit of {_MOST_ROLLOUTS:,} rollouts. Split it.")
        # What else such a row says, such as a mean time, is true of none of its rollouts.
        dropped = {column, total, failures, "case_id", "id", "trial", *MARK_FIELDS}
        columns.declined |= {"trial", *MARK_FIELDS}
        self._replace(
            (number, rest | {"label": place < won})
            for (number, row), (won, of) in zip(filled, counts, strict=True)
            for rest in [{key: cell for key, cell in row.items() if key not in dropped}]
            for place in range(of)
        )
        self.said.append(f"Read {written} as the successes of many trials, which are not paired.")
        return True

    def _settle_unused(self, outcome: str, codes: Mapping[str, str], naming: Sequence[str]) -> None:
        """Rows that were prepared, with a box that says FALSE until someone ticks it."""
        rows, unused, lacking = self.rows, set[int](), set[str]()
        for places in grouped(range(len(rows)), lambda at: _cells(rows[at], naming)).values():
            boxes = [is_unticked(rows[place].get(outcome)) for place in places]
            for name in rows[places[0]] if boxes[-1] else ():
                given = [_has(rows[place], name) for place in places]
                end = sum(given)
                if all(given[:end]) and any(boxes[:end]) and all(boxes[end:]) and boxes[end + 2 :]:
                    unused.update(places[end:])
                    lacking.add(self._columns.written(name))
        if not unused or codes.get(_UNUSED) == "failure":
            return
        what = f"{count(len(unused), 'row')} with FALSE and no {listed(sorted(lacking))}"
        if codes.get(_UNUSED) != "skip":
            raise Unsure(
                f"has {what}, from row {self.numbers[min(unused)]}, unlike the failures before. If "
                f"they were never run, add --codes skip={_UNUSED}. If they failed, add --codes "
                f"failure={_UNUSED}."
            )
        self._replace((self.numbers[at], row) for at, row in enumerate(rows) if at not in unused)
        self.said.append(f"Passed over {what}.")

    def _replace(self, rows: Iterable[tuple[int, Row]]) -> None:
        numbered = list(rows)
        self.numbers[:], self.rows[:] = [n for n, _ in numbered], [row for _, row in numbered]


def asking_for_columns(rows: Sequence[Row], columns: Columns, others: Sequence[str]) -> str:
    """For a table in which several of the `others` hold outcomes, and none is named for them."""

    def has_outcomes(column: str) -> bool:
        cells = [row[column] for row in rows if _has(row, column)]
        return 2 * sum(map(is_label, cells)) > max(len(cells), len(rows) / 2)

    if len(names := [columns.written(name) for name in others[:100] if has_outcomes(name)]) < 2:
        return ""
    said = f"has outcomes in {listed(names, 9)}."
    if not any(_has(row, "model") or _has(row, "policy") for row in rows):
        said += f" If each is a policy, add {_flag(policies=','.join(names))}."
    return (
        f"{said} If each is a task, add {_flag(tasks=','.join(names))}. If only one tells whether "
        "the rollout succeeded, name it with --columns label=COLUMN."
    )


def _about_rates(column: str, example: object, is_counted: bool, has_trials: bool) -> str:
    if is_counted:
        remedy = f"add {_flag(successes=column)}"
    elif has_trials:
        remedy = "each needs a number of trials of which it is a whole number of successes"
    else:
        remedy = "add --columns trials=N, with the number of trials in a row or its column"
    return (
        f"has values such as {example!s:.40} under {column}, which are no plain outcomes. If each "
        f"row sums up many trials, {remedy}. Only if each is one rollout, with its credit, add "
        f"{_flag(credit=column)}."
    )


def _are_surely_steps(
    episodes: Sequence[Sequence[int]], steps: Sequence[float], won: Sequence[bool]
) -> bool:
    """They count from the start, in rows that follow each other. Unlike stages, they are many, or
    no failure follows a success."""
    pairs = [pair for own in episodes for pair in itertools.pairwise(own)]
    is_long = max(map(len, episodes)) > _MOST_STAGES
    return (
        all(steps[own[0]] <= 1 for own in episodes)
        and all(b == a + 1 and steps[b] - steps[a] <= 1 for a, b in pairs)
        and (is_long or not any(won[a] and not won[b] for a, b in pairs))
    )


def _last_word(steps: Sequence[Row], outcome: str) -> Row:
    told = [row for row in steps if _has(row, outcome)] or steps
    row = next((row for row in told if _is_success(row.get(outcome))), told[-1])
    helped = [n for step in steps if (n := step.get("interventions")) and _number(n) != 0]
    return row | {"interventions": helped[-1]} if helped else row


def _flag(**columns: str) -> str:
    return f"--columns {shlex.join(f'{field}={name}' for field, name in columns.items())}"


def _cells(row: Row, names: Sequence[str]) -> tuple[str, ...]:
    return tuple(str(row.get(name)) for name in names)


def _has(row: Row, name: str) -> bool:
    return row.get(name) not in (None, "")


def _is_success(cell: object) -> bool:
    return is_label(cell) and parse_label(cell) == "success"


def _is_rate(cell: object) -> bool:
    with contextlib.suppress(ValueError):
        return "/" in str(cell) or "%" in str(cell) if parse_credit(cell) in (0, 1) else True
    return False


def _number(cell: object) -> float | None:
    with contextlib.suppress(ValueError):
        if abs(number := float(str(cell))) < 1e15:
            return number
    return None
