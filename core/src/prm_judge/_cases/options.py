"""Which cases to judge."""

from typing import Any

import attrs

from prm_judge._base.options import operational
from prm_judge._codes import codes_option
from prm_judge._headers import columns_option
from prm_judge.supplied import SuppliedOptions


def _own_first(_cls: type, fields: list[Any]) -> list[Any]:
    return sorted(fields, key=lambda field: field.inherited)


@attrs.frozen(kw_only=True, field_transformer=_own_first)
class CaseOptions(SuppliedOptions):
    manifest: tuple[str, ...] = operational(
        attrs.NOTHING,
        "A table of rollouts, a folder or a dataset. Repeat it, as NAME=PATH, to compare policies.",
        metavar="SOURCE",
    )
    columns: tuple[str, ...] = columns_option()
    codes: tuple[str, ...] = codes_option()
    join_tasks: tuple[str, ...] = operational(
        (), "Count all tasks as one task NAME, or only those that have WORD.", metavar="NAME[=WORD]"
    )
    benchmark: tuple[str, ...] = operational((), "Keep these benchmarks.", metavar="NAME")
    task_filter: tuple[str, ...] = operational(
        (),
        "Keep rollouts whose task's name or instruction contains any of these words.",
        metavar="WORD",
    )
    model_filter: tuple[str, ...] = operational(
        (), "Keep rollouts whose policy's name contains any of these words.", metavar="WORD"
    )
    case_filter: tuple[str, ...] = operational(
        (),
        "Keep rollouts whose id contains any of these words.",
        metavar="WORD",
        aliases=("sample_filter",),
    )
    exact_filters: bool = operational(
        False, "Make --task-filter, --model-filter and --case-filter match whole names only."
    )
    limit: int | None = operational(None, "Keep the first N rollouts after filtering.", minimum=1)
    shard_index: int | None = operational(
        None, "Judge only this shard of --num-shards, counted from 0.", minimum=0
    )
    num_shards: int | None = operational(
        None, "Split the rollouts into N shards: rollout j goes to shard j mod N.", minimum=1
    )

    def __attrs_post_init__(self) -> None:
        if (self.shard_index is None) != (self.num_shards is None):
            raise ValueError("Give --shard-index and --num-shards together.")
        if self.num_shards and (self.shard_index or 0) >= self.num_shards:
            raise ValueError(f"--shard-index counts from 0, so it must be below {self.num_shards}.")
