"""A lab's own words and codes in a column of outcomes, and the flag that says what they mean."""

import contextlib
import difflib
import re
import shlex
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any

import attrs

from prm_judge._base.options import option, pairs
from prm_judge.marks import GRADES, is_label, other_outcome, parse_label, parse_marks
from prm_judge.text import listed, one_line

Row = dict[str, Any]
BLANK = "blank"
_MEANINGS = ("success", "failure", "skip")
_MOST_SHOWN = 12


def codes_option() -> Any:
    return option(
        (),
        "What a table's outcomes mean, such as success=S: the others are then reasons of "
        "failures. Also failure=CODES, and skip=CODES for no outcome.",
        metavar="MEANING=CODES",
        validator=parse_codes,
        shared=True,
    )


def parse_codes(words: Iterable[str]) -> dict[str, str]:
    """Each code's meaning. Raises `ValueError`."""
    meanings: dict[str, str] = {}
    for meaning, codes in pairs(words):
        if meaning.lower() not in _MEANINGS:
            raise ValueError("needs success, failure or skip, then =, then the codes: success=S")
        # A code may itself hold a comma.
        for code in filter(None, map(code_of, [codes, *codes.split(",")])):
            if meanings.setdefault(code, meaning.lower()) != meaning.lower():
                raise ValueError(f"gives {code} two meanings")
    return meanings


def code_of(value: object) -> str:
    return re.sub(r"^(-?\d+)\.0$", r"\1", " ".join(str(value).casefold().split()))


@attrs.define
class Decoded:
    said: str = ""
    """What was counted as what, for the user."""
    question: str = ""
    """About the `open` rows. Nothing may be computed while there is one."""
    open: list[int] = attrs.Factory(list)
    skipped: list[int] = attrs.Factory(list)
    """Like `open`, places among the rows."""


def decode(rows: Sequence[Row], codes: Mapping[str, str], kept: Container[str] = ()) -> Decoded:
    """Put each odd `label` into plain words, with a failure's own word as its `reason`."""
    cells = {place: cell for place, row in enumerate(rows) if (cell := _cell(row, codes))}
    times, written = Counter[str](), dict[str, str]()
    for cell, number in Counter(cells.values()).items():
        times[code_of(cell)] += number
        written.setdefault(code_of(cell), one_line(cell))
    meanings = _meanings([code for code in times if code not in kept], written, codes)
    found = Decoded()
    for place, cell in cells.items() if meanings else ():
        row, meaning = rows[place], meanings.get(code := code_of(cell))
        if meaning:
            row["label"] = meaning if meaning in ("success", "failure") else None
        if meaning == "failure" and code != BLANK and row.get("reason") in (None, ""):
            row["reason"] = written[code]
        elif meaning in ("skip", "unknown", "unclear"):
            (found.skipped if meaning == "skip" else found.open).append(place)

    def named(*wanted: str) -> str:
        own = [code for code, _ in times.most_common() if meanings.get(code) in wanted]
        return listed([f"{written[code]!r:.40} ({times[code]:,})" for code in own], _MOST_SHOWN)

    headings = ("Counted as successes", "Counted as failures", "Taken as no outcome")
    found.said = " ".join(
        f"{heading}: {named(meaning)}."
        for heading, meaning in zip(headings, _MEANINGS, strict=True)
        if meaning in meanings.values()
    )
    if found.open:
        unclear, unknown = (
            [written[code] for code, _ in times.most_common() if meanings.get(code) == kind]
            for kind in ("unclear", "unknown")
        )
        found.question = _question(named("unclear", "unknown"), unclear, unknown)
    return found


def _cell(row: Row, codes: Container[str]) -> str:
    if (label := row.get("label")) is not None and (text := str(label).strip()):
        return text
    cells = [row[field] for field in ("label", *GRADES) if field in row]
    is_blank = BLANK in codes and cells and all(cell in (None, "") for cell in cells)
    return BLANK if is_blank else ""


def _meanings(
    present: Sequence[str], written: Mapping[str, str], codes: Mapping[str, str]
) -> dict[str, str]:
    """Of the codes that are no plain label or credit."""
    # A code for success that the column lacks may be mistyped, or meant for another table.
    named = [code for code in present if codes.get(code) == "success"]
    # Beside success=3 or success=G, a 1 or a Y is just another code.
    are_short = any(map(_is_short, named))
    # Without a plain success beside them, any of the other words may be the lab's word for it.
    has_success = any(is_label(code) and parse_label(code) == "success" for code in present)
    meanings = {}
    for code in present:
        if code in codes:
            meanings[code] = codes[code]
        elif _is_plain(code) and not (are_short and _is_short(code)):
            continue
        elif (meaning := other_outcome(written[code])) == "unknown":
            meanings[code] = meaning
        elif named:
            is_slip = difflib.get_close_matches(code, [*named, "success"], 1, 0.8) or "?" in code
            is_sure = meaning == "failure" and not difflib.get_close_matches(code, named, 1, 0.8)
            meanings[code] = "unclear" if is_slip and not is_sure else "failure"
        else:
            meanings[code] = meaning if has_success else "unclear"
    return meanings


def _is_short(code: str) -> bool:
    return len(code) == 1 or code.removeprefix("-").isdecimal()


def _is_plain(code: str) -> bool:
    """A label, a credit, or a fraction whose fault is named with its row."""
    with contextlib.suppress(ValueError):
        parse_marks({"label": code})
        return True
    return bool(re.fullmatch(r"[-+]?\d*[.,/]\d+|[\d.,]+ ?%", code))


def _question(named: str, unclear: Sequence[str], unknown: Sequence[str]) -> str:
    def flag(**meanings: Sequence[str]) -> str:
        words = (f"{name}={','.join(codes)}" for name, codes in meanings.items() if codes)
        return f"--codes {shlex.join(words)}"

    question = f"{named} can't be read as success or failure."
    if len(unclear) + len(unknown) > _MOST_SHOWN:
        return (
            f"{question} If these are outcomes, add --codes success=CODE,CODE. If they are not, "
            "name the column that is with --columns label=COLUMN."
        )
    if not unclear:
        return (
            f"{question} Fill them in, or add {flag(skip=unknown)} to give them no outcome, or "
            f"{flag(failure=unknown)} to count them as failures."
        )
    likely = max(unclear, key=_likeness_to_success)
    question += (
        f" Say which are successes, and the others count as reasons of failures: if {likely} is, "
        f"add {flag(success=[likely], skip=unknown)}. If none is, add "
        f"{flag(failure=unclear, skip=unknown)}."
    )
    if unknown:
        question += f" Write failure= for skip= to count {listed(unknown)} as failures."
    if all(code.isdecimal() for code in unclear):
        question += " If they count stages, add --columns stage=COLUMN and --stages."
    return question


def _likeness_to_success(code: str) -> tuple[int, bool, float]:
    likeness = difflib.SequenceMatcher(None, code.casefold(), "success").ratio()
    is_doubtful = other_outcome(code) == "unclear"
    return int(code) if code.isdecimal() and len(code) < 9 else 0, is_doubtful, likeness
