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
        "A table of cases, a folder or a dataset. Repeat it, as NAME=PATH, to compare policies.",
        metavar="SOURCE",
    )
    columns: tuple[str, ...] = columns_option()
    codes: tuple[str, ...] = codes_option()
    join_tasks: tuple[str, ...] = operational(
        (), "Count all tasks, or those that have the word, as one.", metavar="NAME[=WORD]"
    )
    benchmark: tuple[str, ...] = operational((), "Keep these benchmarks.", metavar="NAME")
    task_filter: tuple[str, ...] = operational(
        (), "Keep cases whose task contains any of these.", metavar="WORD"
    )
    model_filter: tuple[str, ...] = operational(
        (), "Keep cases whose model contains any of these.", metavar="WORD"
    )
    case_filter: tuple[str, ...] = operational(
        (), "Keep cases whose id contains any of these.", metavar="WORD", aliases=("sample_filter",)
    )
    exact_filters: bool = operational(False, "The filters match whole names only.")
    limit: int | None = operational(None, "Keep the first N cases after filtering.", minimum=1)
    shard_index: int | None = operational(None, "Judge only this shard, from 0.", minimum=0)
    num_shards: int | None = operational(None, "Case j goes to shard j mod N.", minimum=1)

    def __attrs_post_init__(self) -> None:
        if (self.shard_index is None) != (self.num_shards is None):
            raise ValueError("Give --shard-index and --num-shards together.")
        if self.num_shards and (self.shard_index or 0) >= self.num_shards:
            raise ValueError(f"--shard-index counts from 0, so it must be below {self.num_shards}.")
