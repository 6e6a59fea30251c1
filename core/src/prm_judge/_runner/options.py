"""Which judge to run, and how."""

from pathlib import Path

import attrs

from prm_judge._base.options import operational, option

DEFAULT_JUDGE = "dopamine"


@attrs.frozen(kw_only=True)
class JudgeChoice:
    prm: str | None = option(None, f"The judge. Default: {DEFAULT_JUDGE}.", metavar="JUDGE")


@attrs.frozen(kw_only=True)
class RunOptions:
    run_root: Path | None = operational(None, "The run folder. An existing run is resumed.")
    output_root: Path = operational(Path("eval/results"), "Where new run folders are made.")
    skip_existing: bool = operational(
        False, "Without --run-root, resume the latest run of this manifest and judge."
    )
    until_decided: bool = operational(
        False, "Judge trials in a seeded random order, and stop once the verdict is known."
    )
    dry_run: bool = operational(
        False, "Check the rollouts and their files, without loading the judge's model."
    )
    executor: str = operational("local", "Where the workers run.", metavar="NAME")
    case_timeout: float | None = operational(
        None,
        "Replace a worker that spends longer than this on one rollout.",
        minimum=0.001,
        metavar="SECONDS",
    )
    cache: bool = operational(True, "Reuse the judge's curves across runs.")
    cache_dir: Path | None = operational(
        None, "The cache folder. Default: prm-judge in the user's cache folder."
    )
