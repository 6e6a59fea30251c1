"""What a label may say beside success or failure, and how people write it."""

import ast
import contextlib
import math
import re
from collections.abc import Callable, Mapping
from typing import Any

import attrs

from prm_judge._base import codec

_SUCCESS_WORDS = {"success", "succeeded", "successful", "true", "yes", "y", "pass", "passed"}
_FAILURE_WORDS = {"failure", "failed", "fail", "unsuccessful", "false", "no", "n"}
_BLANKS = {"", "-", "\N{EN DASH}", "\N{EM DASH}", "n/a"}
_NEVER = {"na", "none", "never", "timeout", "dnf", "inf"}
_CLOCK = re.compile(r"(?:(\d\d?):)?(\d\d?):(\d\d(?:\.\d+)?)")
_LONGEST_TEXT, _MOST_SECONDS = 2000, 1e6


@attrs.frozen(kw_only=True)
class Marks:
    stage: str | None = None
    """The furthest that the rollout reached, or `none`."""
    stage_times: dict[str, float] | None = attrs.field(default=None, hash=False)
    """The moments at which it reached stages, in seconds."""
    credit: float | None = None
    """A score that was given directly, from 0 to 1."""
    time_to_success: float | None = None
    """Beside a failure, it is how long the trial took."""
    reason: str = ""
    interventions: int | None = None


class MarkError(ValueError):
    """Its message starts with the field at fault."""


MARK_FIELDS = tuple(attrs.fields_dict(Marks))
NO_MARKS = Marks()
codec.stored_as(Marks, optional=MARK_FIELDS)


def parse_label(value: object) -> str | None:
    """`success`, `failure`, or None for an empty value. Raises `ValueError` otherwise."""
    word = "" if value is None else str(value).strip().lower()
    if not word:
        return None
    if word in _SUCCESS_WORDS or word in ("1", "1.0"):
        return "success"
    if word in _FAILURE_WORDS or word in ("0", "0.0"):
        return "failure"
    raise ValueError(f'{value!r} is not an outcome. Use "success" or "failure", or leave it out.')


def parse_marks(row: Mapping[str, Any]) -> tuple[str | None, Marks]:
    """The word of a row's label, and its marks. A label between 0 and 1 is credit.

    Raises `ValueError`, which starts with the field at fault.
    """
    word, credit = _word_or_credit(row.get("label"))
    # An export also lists what the judge said, which is nobody's label.
    is_judges = row.get("outcome_source") == "judge"
    if is_judges or (credit is None and row.keys().isdisjoint(MARK_FIELDS)):
        return word, NO_MARKS
    found: dict[str, Any] = {} if credit is None else {"credit": credit}
    for field, parse in _PARSERS.items():
        if (value := row.get(field)) is not None and str(value).strip().lower() not in _BLANKS:
            try:
                found[field] = parse(value)
            except ValueError as error:
                if field != "time_to_success" or word != "failure":
                    raise MarkError(f"{field}: {error}") from None
    marks = Marks(**found)
    if marks.credit is None:
        return word, marks
    by_credit = "success" if marks.credit == 1 else "failure"
    if word not in (None, by_credit) and not marks.interventions:
        raise MarkError(
            f"credit: {marks.credit:g} contradicts the label {word}, as only 1 is a success. "
            "Correct one of them."
        )
    return word or by_credit, marks


def parse_credit(value: object) -> float:
    """`0.5`, `0,5`, `50%` or `2/4`."""
    text = str(value).strip().replace("%", "/100")
    with contextlib.suppress(ValueError, ZeroDivisionError):
        points, _, out_of = text.partition("/")
        if 0 <= (credit := _number(points) / _number(out_of or 1)) <= 1:
            return credit
    raise ValueError(
        f"{_shown(value)} is not a credit from 0 to 1. If it counts stages, call the column stage "
        "and give --stages."
    )


def parse_seconds(value: object) -> float | None:
    """`12.5`, `12,5 s` or `1:05`. None for a word such as `timeout`."""
    text = str(value).strip().lower()
    if text in _NEVER | _BLANKS:
        return None
    if clock := _CLOCK.fullmatch(text):
        hours, minutes, seconds = (float(part or 0) for part in clock.groups())
        return 3600 * hours + 60 * minutes + seconds
    with contextlib.suppress(ValueError):
        if 0 <= (seconds := _number(text.removesuffix("sec").removesuffix("s"))) <= _MOST_SECONDS:
            return seconds
    raise ValueError(f"{_shown(value)} is not a number of seconds from 0 to a million. Correct it.")


def _word_or_credit(label: object) -> tuple[str | None, float | None]:
    try:
        return parse_label(label), None
    except ValueError as error:
        if not re.fullmatch(r"[-+\d.,%/ e]*\d[\d.,%/ ]*", str(label)):
            raise ValueError(f"label: {error}") from None
    try:
        return None, parse_credit(label)
    except ValueError as error:
        raise MarkError(f"label: {error}") from None


def _moments(value: Any) -> dict[str, float] | None:
    """An object, also as text, or `reach=1.2; lift=3`."""
    try:
        if isinstance(value, str) and value.lstrip().startswith("{"):
            value = ast.literal_eval(re.sub(r"\b(null|NaN|nan)\b", "None", _text(value)))
        elif isinstance(value, str):
            pairs = re.split(r";|,(?=[^=;]*=)", _text(value).strip(";"))
            value = dict(pair.split("=") for pair in pairs)
        items = list(value.items())
    except (ValueError, SyntaxError, TypeError, AttributeError, RecursionError, MemoryError):
        raise ValueError('must give seconds by stage, as {"reach": 1.2} or reach=1.2.') from None
    moments = {_stage(stage): parse_seconds(seconds) for stage, seconds in items}
    return {stage: seconds for stage, seconds in moments.items() if seconds is not None} or None


def _stage(value: object) -> str:
    return re.sub(r"^(\d+)\.0$", r"\1", _text(value))


def _count(value: object) -> int:
    with contextlib.suppress(ValueError):
        return int(parse_label(value) == "success")
    with contextlib.suppress(ValueError):
        if (number := 0.0 if str(value).lower() == "none" else _number(value)) in range(10**4):
            return int(number)
    raise ValueError(f"{_shown(value)} is not a count. Use a whole number from 0.")


def _text(value: object) -> str:
    if isinstance(value, list | dict):
        raise ValueError("must be text.")
    # JSON can spell half of a surrogate pair, which no output file could hold.
    return " ".join(str(value).split())[:_LONGEST_TEXT].encode(errors="replace").decode()


def _number(value: object) -> float:
    # With three digits after it, a comma may as well separate thousands.
    number = float(re.sub(r"(?<=^0),|,(?!\d{3}\s*$)", ".", str(value).strip()))
    if not math.isfinite(number):
        raise ValueError(value)
    return number + 0


def _shown(value: object) -> str:
    return repr(value)[:40]


_PARSERS: dict[str, Callable[[Any], Any]] = {
    "stage": _stage,
    "stage_times": _moments,
    "credit": parse_credit,
    "time_to_success": parse_seconds,
    "reason": _text,
    "interventions": _count,
}
