from pathlib import Path

import attrs

from prm_judge.plugin import option


@attrs.frozen(kw_only=True)
class ReportOptions:
    visualize: bool = option(
        False, "Also draw each rollout's curve as a PNG.", affects_results=False
    )
    visualize_max_cases: int = option(
        0,
        "With --visualize, draw only the first N rollouts; 0 draws all.",
        affects_results=False,
        aliases=("max_cases",),
        minimum=0,
    )
    bundle: Path | None = option(
        None,
        "Also write the report with its videos to this folder, which then works anywhere.",
        affects_results=False,
        metavar="DIR",
    )
