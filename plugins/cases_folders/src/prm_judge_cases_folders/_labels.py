"""Outcomes and where each came from."""

import functools
import re
from collections.abc import Iterable
from typing import Any

from prm_judge.files import read_json
from prm_judge.marks import MARK_FIELDS, parse_label, parse_marks
from prm_judge.supplied import instruction_in
from prm_judge_cases_folders._rollouts import Rollout, fold_keys

OUTCOME_KEYS = ("success", "is_success", "next.success", "successful", "succeeded", "label")
_OF_THE_WHOLE = {
    *("episode", "ep", "rollout", "trial", "traj", "trajectory", "task", "env", "eval", "info"),
    *("is", "was", "has", "next", "final", "overall", "binary", "label", "flag", "infos", "per"),
    *("once", "at", "end", "list", "human"),
}
_WORDS = ("success", "failure")
OUTCOME = re.compile(
    r"(?<![a-z])(?:is[-_])?(?P<negated>(?:not?|non|un)[-_ ]?)?(?P<partial>partial(?:ly)?[-_ ]?)?"
    r"(?:(?P<success>succ(?:ess(?:ful|es)?|eeded)?)|fail(?:ed|ures?)?)"
    r"(?:(?:[=:]|[-_ ]?(?=true|false)|(?=\d))(?P<value>true|false|yes|no|\d+(?:\.\d+)?))?(?![a-z])",
    re.IGNORECASE,
)
"""An outcome in the name of a file or a folder."""
# In ep3_success_0, the 0 may be a count or the outcome.
_COUNT_OR_OUTCOME = re.compile(r"\d.*success[-_ ][01](?!\d)", re.IGNORECASE)


def words_of(name: str) -> list[str]:
    """`episodeSuccess`, `episode_success` and `episode/success` have the same."""
    return re.findall(r"[^\W\d_]+|\d+", re.sub("(?<=[a-z])(?=[A-Z])", " ", name).lower())


def outcome_key(names: Iterable[str]) -> str | None:
    """The plainest name of an episode's success. `grasp_success` and `success_rate` are none."""
    return min(filter(_names_success, names), key=lambda name: len(words_of(name)), default=None)


@functools.lru_cache(maxsize=4096)
def _names_success(name: str) -> bool:
    rest = [word for word in words_of(name) if word not in _OF_THE_WHOLE]
    return len(rest) == 1 and bool(re.fullmatch("succ(ess(ful|es)?|eeded)?", rest[0]))


def outcome_in_path(text: str) -> str | None:
    """What the last folder that is named for an outcome says."""
    folders = [part for part in re.split(r"[/\\]", text)[:-1] if OUTCOME.fullmatch(part)]
    return outcome_in(folders[-1]) if folders else None


def outcome_in(name: str, *, numbers_count: bool = False) -> str:
    """`success` or `failure` or, where the name is unclear, the name itself.

    `numbers_count` says that `success0` is the first success, and no failure.
    """
    [match, *others] = OUTCOME.finditer(name)
    value = (match["value"] or "true").lower()
    if numbers_count and value.isdecimal() and "=" not in match[0]:
        value = "true"
    is_clear = value in ("true", "yes", "1", "1.0", "false", "no", "0", "0.0")
    if others or match["partial"] or not is_clear or _COUNT_OR_OUTCOME.search(name):
        return name
    is_denied = bool(match["negated"]) != (value in ("false", "no", "0", "0.0"))
    return "success" if bool(match["success"]) != is_denied else "failure"


def numbers_count(names: list[str]) -> bool:
    """Whether the numbers that follow outcomes, as in `success2` or `fail0`, count the files."""
    glued = (m for name in names for m in OUTCOME.finditer(name) if re.search(r"[a-z]\d+$", m[0]))
    return any(int(match["value"]) > 1 or not match["success"] for match in glued)


def read_sidecar(rollout: Rollout) -> None:
    """Take the outcome and the instruction from a JSON file of the video's own name."""
    paths = [clip.path for clip in rollout.cameras.values() if clip.is_whole]
    candidates = [path.with_suffix(".json") for path in paths if path.suffix]
    candidates += [path.parent / f"{rollout.name.rpartition('/')[2]}.json" for path in paths[:1]]
    file = next((file for file in candidates if file.is_file()), None)
    if file is not None and isinstance(content := read_json(file), dict):
        take_facts(rollout, content, file.name)


def take_facts(rollout: Rollout, facts: dict[str, Any], source: str) -> None:
    fields = fold_keys(facts)
    if (key := next((key for key in OUTCOME_KEYS if key in fields), None)) is not None:
        rollout.outcomes[source] = fields[key]
    _take_marks(rollout, fields, key, source)
    if instruction := instruction_in(fields):
        rollout.instruction, rollout.doubt = instruction, None


def _take_marks(rollout: Rollout, fields: dict[str, Any], key: str | None, source: str) -> None:
    given = {name: fields[name] for name in MARK_FIELDS if name in fields}
    if isinstance(steps := given.get("interventions"), list):
        given["interventions"] = len(steps)
    # Another program's structures under these names are no marks.
    given = {n: v for n, v in given.items() if n == "stage_times" or not isinstance(v, list | dict)}
    label = fields.get(key or "")
    is_credit = key == "label" and isinstance(label, float) and 0 < label < 1
    if given or is_credit:
        is_clear = is_credit or _claim(label) in _WORDS
        try:
            word, rollout.marks = parse_marks(given | {"label": label if is_clear else None})
        except ValueError as error:
            rollout.problem = f"{rollout.path} ({rollout.name}), in {source}: {error}"
            return
        if word:
            rollout.outcomes[source] = word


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
