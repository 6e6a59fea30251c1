"""What a label may say beside success or failure, and how people write it."""

import ast
import contextlib
import difflib
import functools
import math
import re
from collections.abc import Callable, Mapping
from typing import Any, Literal

import attrs

from prm_judge._base import codec

_SUCCESS_WORDS = {"success", "succeeded", "successful", "true", "yes", "y", "pass", "passed"}
_FAILURE_WORDS = {"failure", "failed", "fail", "unsuccessful", "false", "no", "n"}
# As Excel writes truth values in its other common languages, and as people tick a box.
_TRUE_WORDS = {
    *("wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar", "prawda", "pravda", "истина"),
    *("sant", "sann", "tosi", "igaz", "doğru", "ja", "oui", "sí", "sì", "✓", "✔", "✅"),
}
_FALSE_WORDS = {
    *("falsch", "faux", "falso", "onwaar", "fałsz", "nepravda", "ложь", "falskt", "falsk"),
    *("usann", "epätosi", "hamis", "yanliş", "yanlış", "nein", "non", "nee", "✗", "✘", "❌"),
}
# Each may well mean a success, but not surely enough to count as one.
_PRAISE = {
    *("ok", "okay", "good", "great", "fine", "perfect", "excellent", "optimal", "clean", "done"),
    *("complete", "completed", "finished", "solved", "achieved", "reached", "correct", "win"),
    *("won", "worked", "works", "succ", "suc", "recovered", "full", "positive", "erfolg", "sand"),
}
_DIMINISHERS = {
    *("no", "not", "non", "never", "partial", "partially", "partly", "part", "half", "semi"),
    *("near", "nearly", "almost", "sub"),
}
_NOT_KNOWN = re.compile(
    r"\b(n a|na|nan|null|none|tb[dac]|to ?do|to be \w+|pending|unknown|unclear|unsure|uncertain"
    r"|undecided|ambiguous|maybe|idk|missing|blank|empty|skip(ped)?|void|invalid|unfair|withdrawn"
    r"|excluded?|discard(ed)?|ignored?|redo|rerun|review|check|running|in progress"
    r"|no (data|video|label|result|recording)|(don t|can t|cannot) (know|tell|see|say)"
    r"|(un|not )(yet|run|sure|known|applicable|available|(label+|test|record|rat|scor|grad"
    r"|evaluat|annotat|review|attempt|judg|sort|classifi|categori[sz]|check|process|verifi)ed))\b"
)
# Only alone, as `other object` may well be a failure's reason.
_NOT_SORTED = re.compile(
    "misc(ellaneous)?|others?|raw|rest|extras?|new|inbox|te?mp|wip|unused|to ?(sort|label)"
)
_OF_THE_WHOLE = {
    *("episode", "ep", "rollout", "trial", "traj", "trajectory", "task", "env", "eval", "info"),
    *("is", "was", "has", "next", "final", "overall", "binary", "label", "flag", "infos", "per"),
    *("once", "at", "end", "list", "human", "did", "the", "it", "robot"),
}
_BLANKS = {"", "-", "\N{EN DASH}", "\N{EM DASH}", "n/a"}
_NEVER = {"na", "none", "never", "timeout", "dnf", "inf"}
_CLOCK = re.compile(r"(?:(\d\d?):)?(\d\d?):(\d\d(?:\.\d+)?)")
_LONGEST_TEXT, _MOST_SECONDS = 2000, 1e6


@attrs.frozen(kw_only=True)
class Marks:
    stage: str | None = None
    """The furthest that the rollout reached, or `none`."""
    stage_times: dict[str, float] | None = attrs.field(default=None, hash=False)
    """The moments at which it reached stages, in seconds. Empty if it reached none."""
    credit: float | None = None
    """A score that was given directly, from 0 to 1."""
    time_to_success: float | None = None
    """Beside a failure, it is how long the trial took."""
    reason: str = ""
    interventions: int | None = None


class MarkError(ValueError):
    """Its message starts with the field at fault."""


MARK_FIELDS = tuple(attrs.fields_dict(Marks))
GRADES = ("stage", "stage_times", "credit")
"""The marks that tell an outcome without a label."""
NO_MARKS = Marks()
codec.stored_as(Marks, optional=MARK_FIELDS)


def parse_label(value: object) -> str | None:
    """`success`, `failure`, or None for an empty value. Raises `ValueError` otherwise."""
    word = "" if value is None else str(value).strip().lower()
    if not word:
        return None
    if word in _SUCCESS_WORDS or word in _TRUE_WORDS or word in ("1", "1.0"):
        return "success"
    if word in _FAILURE_WORDS or word in _FALSE_WORDS or word in ("0", "0.0"):
        return "failure"
    raise ValueError(f'{value!r} is not an outcome. Use "success" or "failure", or leave it out.')


def is_label(value: object) -> bool:
    try:
        return parse_label(value) is not None
    except ValueError:
        return False


def is_empty(mark: object) -> bool:
    """People also type a dash or `n/a` where they have nothing to say."""
    return mark is None or str(mark).strip().lower() in _BLANKS


def words_of(name: str) -> list[str]:
    """`episodeSuccess`, `episode_success` and `episode/success` have the same."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())


@functools.lru_cache(maxsize=4096)
def names_success(name: str) -> bool:
    """Whether a column or key is named for a whole rollout's success, as `episodeSuccessful`,
    `Success (1/0)` and `Pass/Fail` are. `grasp_success` and `success_rate` are not."""
    first, *legend = [word for word in words_of(name) if word not in _OF_THE_WHOLE] or [""]
    is_success = re.fullmatch("succ(ess(ful|es)?|eed(ed)?)?|pass(ed)?|solved", first)
    is_legend = all(map(is_label, legend)) and legend not in (["0"], ["1"])
    return bool(is_success) and is_legend


@functools.lru_cache(maxsize=4096)
def other_outcome(word: str) -> Literal["failure", "unknown", "unclear"]:
    """What a word that `parse_label` refuses means, where its siblings say success and failure.

    It is a `failure`, such as `timeout`, unless it says that the outcome is `unknown`, such as
    `tbd`. It is `unclear`, and the user must say, if it may mean success: a slip such as `sucess`,
    praise such as `ok`, a short code, or a word in another script.
    """
    text = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", word[:200]).strip().casefold()
    parts = re.findall(r"[^\W\d_]+", text)
    if not text.strip("?-\N{EN DASH}\N{EM DASH}._ ") or _NOT_KNOWN.fullmatch(" ".join(parts)):
        return "unknown"
    if _NOT_SORTED.fullmatch(" ".join(parts)):
        return "unknown"
    if "?" in text or _NOT_KNOWN.search(" ".join(parts)):
        return "unclear"
    if not _DIMINISHERS.isdisjoint(parts[:1]) or not _FAILURE_WORDS.isdisjoint(parts[:1]):
        return "failure"
    # With a digit or a #, it may be a score or a formula's error.
    is_word = len("".join(parts)) > 2 and text.isascii() and not re.search(r"[\d#]|^.?inf$", text)
    return "failure" if is_word and not any(map(_may_mean_success, parts)) else "unclear"


def _may_mean_success(word: str) -> bool:
    if re.match(r"un|in(?=co)|im|sub|non|semi", word):
        return False
    known = _SUCCESS_WORDS | _PRAISE
    is_slip = any(sorted(word) == sorted(one) for one in _SUCCESS_WORDS) or word.startswith("succ")
    return word in known or is_slip or bool(difflib.get_close_matches(word, known, 1, 0.8))


def parse_marks(row: Mapping[str, Any]) -> tuple[str | None, Marks]:
    """The word of a row's label, and its marks. A label between 0 and 1 is credit.

    Raises `ValueError`, which starts with the field at fault.
    """
    word, credit = _word_or_credit(row.get("label"))
    if credit is None and row.keys().isdisjoint(MARK_FIELDS):
        return word, NO_MARKS
    found: dict[str, Any] = {} if credit is None else {"credit": credit}
    for field, parse in _PARSERS.items():
        if not is_empty(value := row.get(field)):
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
        if not re.fullmatch(r"[-+\d.,%/ eE]*\d[\d.,%/ ]*", str(label)):
            raise ValueError(f"label: {error}") from None
    try:
        return None, parse_credit(label)
    except ValueError as error:
        raise MarkError(f"label: {error}") from None


def _moments(value: Any) -> dict[str, float]:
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
    return {stage: seconds for stage, seconds in moments.items() if seconds is not None}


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
