"""What the doctor found."""

from typing import Any, Literal

import attrs

Status = Literal["ok", "warning", "failed", "skipped"]


@attrs.frozen
class Check:
    name: str
    status: Status
    detail: str
    """For a warning or a failure, it ends with the remedy."""


@attrs.frozen
class Estimate:
    """For the whole run, if none of it is cached."""

    cases: int
    workers: int
    seconds: float
    prompt_tokens: int | None
    completion_tokens: int | None


@attrs.define
class Diagnosis:
    judge: str
    settings: dict[str, Any]
    versions: dict[str, str]
    checks: list[Check] = attrs.Factory(list)
    controls: list[Check] = attrs.Factory(list)
    estimate: Estimate | None = None

    @property
    def failures(self) -> list[Check]:
        return [check for check in (*self.checks, *self.controls) if check.status == "failed"]


def size(nbytes: float) -> str:
    return f"{nbytes / 1e9:.1f} GB" if nbytes >= 1e9 else f"{nbytes / 1e6:.0f} MB"
