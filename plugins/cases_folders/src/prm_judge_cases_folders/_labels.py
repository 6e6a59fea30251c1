"""Outcomes and where each came from."""

from __future__ import annotations

from prm_judge._kit.supplied import instruction_in, read_json
from prm_judge.schema import parse_label
from prm_judge_cases_folders._rollouts import Rollout, fold_keys

_OUTCOME_KEYS = ("success", "is_success", "label")


def read_sidecar(rollout: Rollout) -> None:
    """Take the outcome and the instruction from a JSON file of the video's own name."""
    paths = [clip.path for clip in rollout.cameras.values() if clip.is_whole]
    candidates = [path.with_suffix(".json") for path in paths if path.suffix]
    candidates += [path.parent / f"{rollout.name.rpartition('/')[2]}.json" for path in paths[:1]]
    file = next((file for file in candidates if file.is_file()), None)
    if file is None or not isinstance(content := read_json(file), dict):
        return
    fields = fold_keys(content)
    if (key := next((key for key in _OUTCOME_KEYS if key in fields), None)) is not None:
        rollout.outcomes[file.name] = fields[key]
    if instruction := instruction_in(fields):
        rollout.instruction, rollout.doubt = instruction, None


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
