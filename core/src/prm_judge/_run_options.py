"""The core's own options."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Literal

import attrs

from prm_judge._options import option

DEFAULT_JUDGE = "dopamine"


def _operational(default: Any, help: str, **more: Any) -> Any:
    return option(default, help, affects_results=False, **more)


@attrs.frozen(kw_only=True)
class PluginOptions:
    plugins: tuple[str, ...] = _operational(
        (),
        "Plugin names, modules or .py files to use; no:NAME blocks one.",
        separator=",",
        metavar="PLUGIN",
    )


@attrs.frozen(kw_only=True)
class CaseOptions:
    manifest: tuple[str, ...] = _operational(
        attrs.NOTHING,
        "A JSONL manifest or a folder of rollouts. Repeat it, as NAME=PATH, to compare policies.",
        metavar="SOURCE",
    )
    benchmark: tuple[str, ...] = _operational((), "Keep these benchmarks.", metavar="NAME")
    task_filter: tuple[str, ...] = _operational(
        (), "Keep cases whose task contains any of these.", metavar="WORD"
    )
    model_filter: tuple[str, ...] = _operational(
        (), "Keep cases whose model contains any of these.", metavar="WORD"
    )
    case_filter: tuple[str, ...] = _operational(
        (), "Keep cases whose id contains any of these.", metavar="WORD", aliases=("sample_filter",)
    )
    limit: int | None = _operational(None, "Keep the first N cases after filtering.", minimum=1)
    shard_index: int | None = _operational(None, "Judge only this shard, from 0.", minimum=0)
    num_shards: int | None = _operational(None, "Case j goes to shard j mod N.", minimum=1)

    def __attrs_post_init__(self) -> None:
        if (self.shard_index is None) != (self.num_shards is None):
            raise ValueError("Give --shard-index and --num-shards together.")
        if self.num_shards and (self.shard_index or 0) >= self.num_shards:
            raise ValueError(f"--shard-index counts from 0, so it must be below {self.num_shards}.")


@attrs.frozen(kw_only=True)
class JudgeChoice:
    prm: str | None = option(None, f"The judge. Default: {DEFAULT_JUDGE}.", metavar="JUDGE")


@attrs.frozen(kw_only=True)
class RunOptions:
    run_root: Path | None = _operational(None, "The run folder. An existing run is resumed.")
    output_root: Path = _operational(Path("eval/results"), "Where new run folders are made.")
    skip_existing: bool = _operational(
        False, "Without --run-root, resume the latest run of this manifest and judge."
    )
    dry_run: bool = _operational(False, "Check the cases and their files; load no model.")
    executor: str = _operational("local", "Where the workers run.", metavar="NAME")
    case_timeout: float | None = _operational(
        None, "Replace a worker that spends longer on one case.", minimum=0.001, metavar="SECONDS"
    )
    cache: bool = _operational(True, "Reuse predictions across runs; --no-cache turns it off.")
    cache_dir: Path | None = _operational(None, "The cache folder. Default: the user's own.")


@attrs.frozen(kw_only=True)
class OutputOptions:
    visualize_output_dir: Path | None = _operational(
        None, "Where the report goes. Default: RUN/visualizations.", aliases=("output_dir",)
    )
    allow_partial: bool = _operational(False, "Exit with 0 even if some cases failed.")


@attrs.frozen(kw_only=True)
class ScaleOptions:
    normalize: Literal["auto", "0_1", "0_100"] = option(
        "auto", "The scale of the raw curves. auto follows the judge, or else the values."
    )
    source_type: Literal["absolute", "delta"] = option(
        "absolute", "delta sums the raw values cumulatively."
    )


@attrs.frozen(kw_only=True)
class SharedJudgeFlags:
    """Flags that scripts for PRM-as-a-Judge 1.5 pass whichever judge they select."""

    prm_path: str | None = option(None, "The judge's weights.", aliases=("grm_path",))
    frame_interval: str | None = option(None, "Frames between samples.", metavar="N")
    batch_size: str | None = option(None, "Samples scored at once.", metavar="N")
    eval_mode: str | None = option(None, "How a pairwise judge compares frames.")
    goal_fallback: Path | None = option(None, "The goal image for cases that have none.")
    keep_cache: bool = option(False, "Keep the sampled frames as PNG files.")
