"""The command that installs one of the project's other plugins, from where the core came."""

import importlib.metadata
import json
import shlex
from pathlib import Path
from urllib.parse import unquote, urlparse

_ALSO_PROVIDES = {"prm_embedding": {"fit", "fitted"}}


def spellings(plugin: str, module: str) -> set[str]:
    """`prm_robometer` is also `robometer`, and its package or distribution name."""
    return {plugin.lower(), plugin.lower().partition("_")[2], module.lower()} - {""}


def separate_plugins() -> dict[str, str]:
    """Plugin names and their short forms, as the package metadata lists them."""
    return {point.name: point.name.partition("_")[2] for point in _catalogue()}


def install_hint(name: str) -> str | None:
    for point in _catalogue():
        if name.lower().replace("-", "_") in spellings(
            point.name, point.module
        ) | _ALSO_PROVIDES.get(point.name, set()):
            return f"Install it with:\n  pip install {_requirement(point.name, point.module)}"
    return None


def _catalogue() -> importlib.metadata.EntryPoints:
    return importlib.metadata.entry_points(group="prm_judge.separate")


def _requirement(plugin: str, package: str) -> str:
    # Never a bare name: the project is on no package index, where the name could be anyone's.
    origin = importlib.metadata.distribution("prm-judge").read_text("direct_url.json")
    source = json.loads(origin or "{}")
    path = Path(unquote(urlparse(source.get("url", "")).path))
    if "vcs_info" in source:
        commit = source["vcs_info"]["commit_id"]
        return shlex.quote(f"git+{source['url']}@{commit}#subdirectory=plugins/{plugin}")
    if "dir_info" in source and (path / "plugins" / plugin).is_dir():
        return shlex.quote(str(path / "plugins" / plugin))
    if "archive_info" in source and (wheels := sorted(path.parent.glob(f"{package}-*.whl"))):
        return shlex.quote(str(wheels[-1]))
    return f"./plugins/{plugin}   # in a clone of prm-judge"
