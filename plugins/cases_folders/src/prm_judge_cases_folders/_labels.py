"""Outcomes and where each came from."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import attrs

from prm_judge import PrmJudgeError
from prm_judge.marks import MARK_FIELDS, is_label, names_success, parse_label, parse_marks, words_of
from prm_judge.plugin import decode
from prm_judge.supplied import instruction_in
from prm_judge_cases_folders._rollouts import Rollout, fold_keys

OUTCOME = re.compile(
    r"(?<![a-z])(?:is[-_])?(?P<negated>(?:not?|non|un)[-_ ]?)?(?P<partial>partial(?:ly)?[-_ ]?)?"
    r"(?:(?P<success>succ(?:ess(?:ful|es)?|eeded)?)|fail(?:ed|ures?)?)"
    r"(?:(?:[=:]|[-_ ]?(?=true|false)|(?=\d))(?P<value>true|false|yes|no|\d+(?:\.\d+)?))?(?![a-z])",
    re.IGNORECASE,
)
"""An outcome in the name of a file or a folder."""


def outcome_key(names: Iterable[str]) -> str | None:
    """The plainest name of an episode's success. `grasp_success` and `success_rate` are none."""
    return min(outcome_keys(names), key=lambda name: len(words_of(name)), default=None)


def outcome_keys(names: Iterable[str]) -> list[str]:
    return list(filter(names_success, names))


def outcome_in_path(text: str) -> str | None:
    """What the last folder that is named for an outcome says."""
    folders = [part for part in re.split(r"[/\\]", text)[:-1] if OUTCOME.fullmatch(part)]
    return outcome_in(folders[-1]) if folders else None


def outcome_in(name: str) -> str:
    """`success`, `failure`, a credit, words such as `partial_success`, or else the unclear name."""
    [match, *others] = OUTCOME.finditer(name)
    value = re.sub(r"\.0+$", "", (match["value"] or "true").lower())
    if others or (match["value"] and match["partial"]):
        return name
    if match["partial"] or re.fullmatch(r"0\.\d*[1-9]\d*", value):
        return match["value"] or match[0]
    if not is_label(value):
        return name
    is_denied = bool(match["negated"]) != (parse_label(value) == "failure")
    return "success" if bool(match["success"]) != is_denied else "failure"


def take_facts(
    rollout: Rollout, facts: dict[str, Any], source: str, key: str | None = None
) -> None:
    """`key` is that of the outcome, where the caller knows it."""
    fields = fold_keys(facts)
    key = key or outcome_key(fields) or "label"
    if key in fields and not isinstance(fields[key], list | dict):
        rollout.outcomes[source] = fields[key]
    _take_marks(rollout, fields, key, source)
    if instruction := instruction_in(fields):
        rollout.instruction, rollout.doubt = instruction, None


def _take_marks(rollout: Rollout, fields: dict[str, Any], key: str, source: str) -> None:
    given = {name: fields[name] for name in MARK_FIELDS if name in fields}
    if isinstance(steps := given.get("interventions"), list):
        given["interventions"] = len(steps)
    # Another program's structures under these names are no marks.
    given = {n: v for n, v in given.items() if n == "stage_times" or not isinstance(v, list | dict)}
    label = fields.get(key)
    share = fields.get("partial_success")
    if is_label(label) and parse_label(label) == "failure" and (share == 0 or is_credit(share)):
        given.setdefault("credit", share)
    if given:
        is_clear = is_label(label) or is_credit(label)
        try:
            word, rollout.marks = parse_marks(given | {"label": label if is_clear else None})
        except ValueError as error:
            rollout.problem = f"{rollout.path} ({rollout.name}), in {source}: {error}"
            return
        if word:
            rollout.outcomes[source] = word


def decode_outcomes(rollouts: Sequence[Rollout], codes: Mapping[str, str]) -> str:
    """Put credits and odd words, such as `timeout`, into plain outcomes, and say what was counted
    as what. Raises `PrmJudgeError` where the user must say."""
    claims = [
        (rollout, source, {"label": value})
        for rollout in rollouts
        for source, value in (rollout.outcomes or {"--codes": None}).items()
        if not _is_garbled(value)
    ]
    decoded = decode([row for *_, row in claims], codes)
    if decoded.question:
        raise PrmJudgeError(f"Going by {claims[decoded.open[0]][1]}, {decoded.question}")
    has_credit = any(is_credit(row["label"]) for *_, row in claims)
    for rollout, source, row in claims:
        label, marks = row["label"], rollout.marks
        if is_credit(label) or (has_credit and str(label) in ("0", "0.0")):
            label, marks = "failure", attrs.evolve(marks, credit=float(label))
        if "reason" in row and not marks.reason:
            marks = attrs.evolve(marks, reason=row["reason"].replace("_", " "))
        if source in rollout.outcomes or label:
            rollout.outcomes[source], rollout.marks = label, marks
    return decoded.said


def is_credit(value: object) -> bool:
    return bool(re.fullmatch(r"0?\.\d*[1-9]\d*", str(value)))


def _is_garbled(value: object) -> bool:
    """A name such as fail_then_success, which no code can settle."""
    if not isinstance(value, str) or is_label(value):
        return False
    words = len(OUTCOME.findall(value))
    return words > 1 or (words == 1 and bool(re.search(r"\d", value)))


def settle(rollout: Rollout) -> tuple[str | None, str]:
    """The label and its sources. If they disagree or are unclear, no label and what each says."""
    claims = {source: _claim(value) for source, value in rollout.outcomes.items()}
    claims = {source: claim for source, claim in claims.items() if claim}
    if set(claims.values()) in ({"success"}, {"failure"}):
        return next(iter(claims.values())), " and ".join(claims)
    return None, "; ".join(f"{source} says {claim}" for source, claim in claims.items())


def _claim(value: object) -> str | None:
    try:
        return parse_label(value)
    except ValueError:
        return f"{value!r:.80}"
