"""A case's fields, by the names that users give them."""

import operator
import re
from collections import defaultdict
from collections.abc import Sequence

from prm_judge import PrmJudgeError
from prm_judge.plugin import did_you_mean
from prm_judge.results import CaseResult
from prm_judge.schema import EvalCase
from prm_judge.text import listed

Value = int | float | str
Series = dict[tuple[str, str], dict[Value, list[CaseResult]]]
_NUMBER = re.compile(r"[-+]?(\d{1,15}(\.\d{0,15})?|\.\d{1,15})(e[-+]?\d)?", re.I | re.A)
_OWN = {
    name: operator.attrgetter(attribute)
    for attribute, names in {
        "benchmark": ("benchmark",),
        "model": ("model", "policy"),
        "trial": ("trial",),
        "task_name": ("task", "task_name"),
        "marks.stage": ("stage",),
    }.items()
    for name in names
}


def value_of(case: EvalCase, field: str) -> str | None:
    """A metadata key in any letter case, or one of the case's own fields. 7.0 is 7."""
    name = field.strip().lower()
    found = [value for key, value in case.metadata.items() if key.strip().lower() == name]
    value = found[0] if found else _OWN[name](case) if name in _OWN else None
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return None if value is None or value != value else str(value).strip() or None


def is_task(field: str) -> bool:
    return field.strip().lower() in ("task", "task_name")


def check_field(flag: str, field: str, cases: Sequence[EvalCase]) -> None:
    if cases and not any(value_of(case, field) is not None for case in cases):
        known = sorted({key for case in cases for key in case.metadata} | {"task"})
        raise PrmJudgeError(
            f"{flag} {field}: no rollout has this field.{did_you_mean(field, known)} They have "
            f"{listed(known, 12)}. Add it to the manifest, or read it from folder names with "
            "--path-pattern."
        )


def as_typed(value: str) -> Value:
    """A number where the text is one, so that `010` and 10 are one step."""
    if not _NUMBER.fullmatch(value):
        return value
    return int(float(value)) if float(value).is_integer() else float(value)


def split(rollouts: Sequence[CaseResult], field: str) -> tuple[Series, list[CaseResult]]:
    """The rollouts by benchmark and policy, then by value; and those that lack the field.

    Where no policy has two values, as when each checkpoint has a name, they are all one policy.
    """
    series: Series = defaultdict(lambda: defaultdict(list))
    values = {rollout: value_of(rollout.case, field) for rollout in rollouts}
    typed = {rollout: as_typed(value) for rollout, value in values.items() if value is not None}
    models = {rollout.case.model for rollout in typed}
    is_one = len({(rollout.case.model, value) for rollout, value in typed.items()}) == len(models)
    stems = {re.split(r"[\W_]", model)[0] for model in models}
    stem = (stems.pop() if len(stems) == 1 else "") or "all policies"
    for rollout, value in typed.items():
        name = stem if is_one and len(models) > 1 else rollout.case.model
        series[rollout.case.benchmark, name][value].append(rollout)
    return dict(sorted(series.items())), [rollout for rollout in rollouts if rollout not in typed]
