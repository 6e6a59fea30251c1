"""What to export."""

from pathlib import Path

import attrs

from prm_judge.plugin import option


@attrs.frozen(kw_only=True)
class ExportOptions:
    run_root: Path = option(help="The run folder.")
    to: Path | None = option(
        None, "Write a row for each rollout: .csv, .parquet or .xlsx.", metavar="FILE"
    )
    curves: Path | None = option(None, "Write a row for each point of each curve.", metavar="FILE")
    where: tuple[str, ...] = option(
        (),
        "Keep the rollouts that pass all these tests, such as success=true 'MP>=0.8'.",
        metavar="TEST",
    )
    lerobot: Path | None = option(
        None, "Add each frame's progress to this LeRobot dataset's scores/.", metavar="DATASET"
    )
    score_name: str = option(
        "prm_judge", "The name of the score that --lerobot adds.", metavar="NAME"
    )
    repo_id: str | None = option(
        None, "The id that LeRobot loads the dataset by. Default: its last two folders' names."
    )
    episodes: Path | None = option(
        None, "Write the episodes' numbers, for LeRobot's --dataset.episodes.", metavar="FILE"
    )

    def __attrs_post_init__(self) -> None:
        if not (self.to or self.curves or self.lerobot or self.episodes):
            raise ValueError("Say what to write: --to FILE, --curves, --lerobot or --episodes.")
