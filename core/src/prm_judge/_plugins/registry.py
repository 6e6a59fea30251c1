"""Select plugins and their components. A registry is built for each run."""

import importlib
import importlib.metadata
import importlib.util
import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import attrs

from prm_judge._base.errors import PrmJudgeError, did_you_mean
from prm_judge._base.options import operational
from prm_judge._plugins.install_hints import install_hint, separate_plugins
from prm_judge._plugins.loading import KINDS, Plugin, installed_plugins, load
from prm_judge.frames import _containers
from prm_judge.plugin import Container, _Component

C = TypeVar("C", bound=_Component)

log = logging.getLogger("prm_judge")


@attrs.frozen(kw_only=True)
class PluginOptions:
    plugins: tuple[str, ...] = operational(
        (),
        "Plugin names, modules or .py files to use; no:NAME blocks one.",
        separator=",",
        metavar="PLUGIN",
    )


class Registry:
    def __init__(self, requests: Sequence[str] = ()) -> None:
        self.plugins = installed_plugins()
        self.requests = [word for request in requests for word in _words(request)]
        for request in self.requests:
            if request.startswith("no:"):
                for plugin in self._matching(request.removeprefix("no:")):
                    plugin.blocked = True
        for plugin in self.plugins:
            if not plugin.blocked:
                load(plugin)
        for request in self.requests:
            if not request.startswith("no:"):
                self._request(request)
        self._refuse_duplicates()
        _containers.offer(self.all(Container))

    def warn_of_failures(self) -> None:
        for plugin in self.plugins:
            if plugin.error:
                log.warning("The plugin %s failed to load: %s", plugin.name, plugin.error)

    def all(self, kind: type[C]) -> list[C]:
        return [c for plugin in self.plugins for c in plugin.components if isinstance(c, kind)]

    def named(self, kind: type[C]) -> list[C]:
        return [c for c in self.all(kind) if self.plugin_of(c).requested]

    def selected(self, kind: type[C]) -> list[C]:
        """Naming installed plugins selects them. A file or a module only adds."""
        always = [c for c in self.all(kind) if getattr(c, "always", False)]
        named = [c for c in self.named(kind) if c not in always]
        is_selection = any(self.plugin_of(c).distribution for c in named)
        return always + named if is_selection else self.all(kind)

    def plugin_of(self, component: _Component) -> Plugin:
        return next(p for p in self.plugins if any(c is component for c in p.components))

    def get(self, kind: type[C], name: str) -> C:
        components = self.all(kind)
        wanted = name.strip().lower()
        exact = [c for c in components if c.name.lower() == wanted]
        matches = exact or [c for c in components if self.plugin_of(c).answers_to(wanted)]
        if len(matches) == 1:
            return matches[0]
        for plugin in self.plugins:
            if plugin.answers_to(wanted):
                _require_usable(plugin)
        noun, names = KINDS[kind][0], [c.name for c in components]
        if hint := install_hint(wanted):
            raise PrmJudgeError(
                f"The {noun} {name} is not installed. {hint}\n"
                f"Or choose an installed one: {', '.join(names)}."
            )
        suggestion = did_you_mean(wanted, [*names, *separate_plugins().values()])
        raise PrmJudgeError(f"Unknown {noun} {name}.{suggestion} Installed: {', '.join(names)}.")

    def knows(self, name: str) -> bool:
        """Whether the name is that of a plugin, installed or not."""
        return bool(install_hint(name)) or any(plugin.answers_to(name) for plugin in self.plugins)

    def versions(self) -> dict[str, str | None]:
        return {plugin.name: plugin.version for plugin in self.plugins if plugin.components}

    def _matching(self, name: str) -> list[Plugin]:
        if not self.knows(name):
            raise self._unknown(name)
        return [plugin for plugin in self.plugins if plugin.answers_to(name)]

    def _request(self, request: str) -> None:
        plugins = [plugin for plugin in self.plugins if plugin.answers_to(request)]
        for plugin in plugins or [self._load_unlisted(request)]:
            _require_usable(plugin)
            plugin.requested = True

    def _load_unlisted(self, request: str) -> Plugin:
        if request.endswith(".py"):
            path = Path(request).expanduser().resolve()
            if not path.is_file():
                raise PrmJudgeError(f"--plugins {request}: no such file.")
            plugin = Plugin(path.stem, str(path))
        elif hint := install_hint(request):
            raise PrmJudgeError(f"The plugin {request} is not installed. {hint}")
        elif _is_importable(request):
            plugin = Plugin(request, request)
        else:
            raise self._unknown(request)
        for loaded in self.plugins:
            if loaded.module == plugin.module:
                return loaded
        self.plugins.append(plugin)
        load(plugin)
        return plugin

    def _unknown(self, name: str) -> PrmJudgeError:
        names = [plugin.name for plugin in self.plugins] + list(separate_plugins())
        known = [*names, *(known.partition("_")[2] for known in names)]
        suggestion = did_you_mean(name, known)
        return PrmJudgeError(f"Unknown plugin {name}.{suggestion} `prmjudge plugins` lists them.")

    def _refuse_duplicates(self) -> None:
        for kind, (noun, _) in KINDS.items():
            owners: dict[str, Plugin] = {}
            for component in self.all(kind):
                plugin = self.plugin_of(component)
                if other := owners.get(component.name):
                    raise PrmJudgeError(
                        f"Both {other.name} and {plugin.name} define the {noun} {component.name}. "
                        f"Rename one, or block one with --plugins no:{other.name}."
                    )
                owners[component.name] = plugin


def _words(request: str) -> list[str]:
    """Names may be separated by spaces, but a path may contain them."""
    return [request] if Path(request).expanduser().is_file() else request.split()


def _require_usable(plugin: Plugin) -> None:
    if plugin.blocked:
        raise PrmJudgeError(f"The plugin {plugin.name} is needed, but --plugins blocks it.")
    if plugin.error:
        raise PrmJudgeError(f"The plugin {plugin.name} failed to load: {plugin.error}")


def _is_importable(name: str) -> bool:
    try:
        return importlib.util.find_spec(name) is not None
    except (ImportError, ValueError):
        return False
