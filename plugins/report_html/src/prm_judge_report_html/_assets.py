"""The page's fixed parts: styles, scripts, the chart library and the chart specifications.

The last two take seconds to build and depend only on installed code, so they are kept with
the Python environment, or in the user's cache where that is read-only.
"""

import base64
import hashlib
import importlib.metadata
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

from prm_judge.files import atomic_path, write_json
from prm_judge_report_html._cache import made_once, user_cache

_PACKAGE = Path(__file__).parent
VEGA_LITE = "6.4"
NO_CHARTS = (
    "The charts could not be built, as happens under `ulimit -v`. Run `prmjudge report` once "
    "without that limit, such as on the login node; this installation then keeps them."
)
_BUNDLER = (
    "import sys, vl_convert; "
    f"sys.stdout.buffer.write(vl_convert.javascript_bundle(vl_version='{VEGA_LITE}').encode())"
)


def styles() -> str:
    names = ("base.css", "report.css", "alike.css", "explorer.css")
    return "\n".join((_PACKAGE / "static" / name).read_text("utf-8") for name in names)


def import_map() -> dict[str, dict[str, str]]:
    """A page opened from disk can't import files, so each module travels as a data URL."""
    imports = {}
    for path in sorted((_PACKAGE / "static").glob("*.js")):
        source = path.read_bytes() + f"//# sourceURL={path.name}".encode()
        imports[f"report/{path.name}"] = (
            "data:text/javascript;base64," + base64.b64encode(source).decode()
        )
    return {"imports": imports}


def chart_library() -> str:
    """Empty if the bundler can't run."""

    def bundle(path: Path) -> None:
        # In a process of its own, because the bundler never gives back the 130 MB that it takes.
        with atomic_path(path) as temporary, temporary.open("wb") as file:
            subprocess.run(
                [sys.executable, "-c", _BUNDLER], stdout=file, stderr=subprocess.DEVNULL, check=True
            )

    version = importlib.metadata.version("vl-convert-python")
    try:
        return _built(f"vega-lite-{VEGA_LITE}-{version}.js", bundle)
    except subprocess.CalledProcessError:
        return ""


def chart_specifications() -> str:
    """JSON, with `charts` and `themes` by name."""

    def specify(path: Path) -> None:
        from prm_judge_report_html._charts import specifications

        write_json(path, specifications())

    source = hashlib.sha256((_PACKAGE / "_charts.py").read_bytes()).hexdigest()[:16]
    return _built(f"charts-{importlib.metadata.version('altair')}-{source}.json", specify)


def _built(name: str, make: Callable[[Path], None]) -> str:
    path = Path(sys.prefix, "share", "prm-judge", name)
    if not path.is_file() and not os.access(sys.prefix, os.W_OK):
        path = user_cache() / name
    return made_once(path, make).read_text("utf-8")
