from pathlib import Path

import attrs

from prm_judge.plugin import option


@attrs.frozen(kw_only=True)
class ServeOptions:
    sources: tuple[str, ...] = option(
        (), "Manifests or folders of rollouts, each as PATH or NAME=PATH.", positional=True
    )
    run_root: Path | None = option(
        None, "The run folder. Default: the one that these sources had, or a new one."
    )
    prm_path: Path | None = option(None, "Start from this fitted judge, such as last week's.")
    host: str = option("127.0.0.1", "The address to listen on.")
    port: int = option(8000, "The port; 0 picks a free one.", minimum=0, maximum=65535)
    allow_host: tuple[str, ...] = option(
        (), "Further names by which browsers may reach the server.", separator=",", metavar="NAME"
    )
