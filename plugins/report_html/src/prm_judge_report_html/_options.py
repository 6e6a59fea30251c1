from pathlib import Path

import attrs

from prm_judge.plugin import option


@attrs.frozen(kw_only=True)
class ReportOptions:
    visualize: bool = option(False, "Also draw each case's curve as a PNG.", affects_results=False)
    visualize_max_cases: int = option(
        0,
        "Draw only the first N cases; 0 draws all.",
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


@attrs.frozen(kw_only=True)
class ServeOptions:
    run_root: Path = option(help="The run folder.")
    host: str = option("127.0.0.1", "The address to listen on.")
    port: int = option(8000, "The port; 0 picks a free one.", minimum=0, maximum=65535)
    allow_host: tuple[str, ...] = option(
        (), "Further names by which browsers may reach the server.", separator=",", metavar="NAME"
    )
