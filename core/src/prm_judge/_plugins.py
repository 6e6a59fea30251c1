"""Find, load and select plugins. A registry is built for each run."""

from __future__ import annotations

import importlib
import importlib.metadata
import importlib.util
import logging
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

import attrs
import pluggy

from prm_judge import _builtins, hookspecs
from prm_judge._adapters import adapters_in
from prm_judge._errors import PrmJudgeError, describe, did_you_mean
from prm_judge._install_hints import install_hint, separate_plugins, spellings
from prm_judge.plugin import (
    Analyser,
    CaseLoader,
    Command,
    Executor,
    Judge,
    MetricFamily,
    Postprocessor,
    Reporter,
    _Component,
)
from prm_judge.results import Metric

C = TypeVar("C", bound=_Component)

log = logging.getLogger("prm_judge")
KINDS: dict[type[_Component], tuple[str, str]] = {
    CaseLoader: ("case loader", "prmjudge_load_cases"),
    Judge: ("judge", "prmjudge_judges"),
    Postprocessor: ("curve step", "prmjudge_postprocessors"),
    MetricFamily: ("metric family", "prmjudge_metrics"),
    Reporter: ("reporter", "prmjudge_reporters"),
    Executor: ("executor", "prmjudge_executors"),
    Command: ("command", "prmjudge_commands"),
}


@attrs.define
class Plugin:
    name: str
    module: str
    version: str | None = None
    distribution: str | None = None
    components: list[_Component] = attrs.Factory(list)
    error: str | None = None
    requested: bool = False
    blocked: bool = False

    def answers_to(self, name: str) -> bool:
        return name.lower().replace("-", "_") in spellings(self.name, self.module)


class Registry:
    def __init__(self, requests: Sequence[str] = ()) -> None:
        self._manager = pluggy.PluginManager("prm_judge")
        self._manager.add_hookspecs(hookspecs)
        self.plugins = _installed_plugins()
        self.requests = [word for request in requests for word in _words(request)]
        for request in self.requests:
            if request.startswith("no:"):
                for plugin in self._matching(request.removeprefix("no:")):
                    plugin.blocked = True
        for plugin in self.plugins:
            if not plugin.blocked:
                self._load(plugin)
        for request in self.requests:
            if not request.startswith("no:"):
                self._request(request)
        self._refuse_duplicates()

    def warn_of_failures(self) -> None:
        for plugin in self.plugins:
            if plugin.error:
                log.warning("The plugin %s failed to load: %s", plugin.name, plugin.error)

    def all(self, kind: type[C]) -> list[C]:
        return [c for plugin in self.plugins for c in plugin.components if isinstance(c, kind)]

    def named(self, kind: type[C]) -> list[C]:
        return [c for c in self.all(kind) if self.plugin_of(c).requested]

    def selected(self, kind: type[C]) -> list[C]:
        """The named ones of this kind or, if none is named, all."""
        return self.named(kind) or self.all(kind)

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
        self._load(plugin, find_adapters=True)
        if not plugin.components and not plugin.error:
            plugin.error = "it has no prmjudge_* hook and no BasePRMAdapter subclass"
        return plugin

    def _unknown(self, name: str) -> PrmJudgeError:
        names = [plugin.name for plugin in self.plugins] + list(separate_plugins())
        known = [*names, *(known.partition("_")[2] for known in names)]
        suggestion = did_you_mean(name, known)
        return PrmJudgeError(f"Unknown plugin {name}.{suggestion} `prmjudge plugins` lists them.")

    def _load(self, plugin: Plugin, *, find_adapters: bool = False) -> None:
        module = None
        try:
            module = _import(plugin.module)
            self._manager.register(module, plugin.module)
            self._manager.check_pending()
            components = self._components_of(module)
            if find_adapters and not any(isinstance(c, Judge) for c in components):
                components += adapters_in(module, plugin.name)
            plugin.components = components
        except (Exception, SystemExit) as error:
            plugin.error = describe(error)
            if module is not None and self._manager.is_registered(module):
                self._manager.unregister(module)

    def _components_of(self, module: ModuleType) -> list[_Component]:
        others = self._manager.get_plugins() - {module}
        components: list[_Component] = []
        for kind, (_, hook) in KINDS.items():
            for returned in self._manager.subset_hook_caller(hook, others)():
                for item in [returned] if isinstance(returned, _Component | Metric) else returned:
                    component = _as_family(item) if isinstance(item, Metric) else item
                    if not isinstance(component, kind):
                        raise TypeError(f"{hook} must return a list of {kind.__name__}")
                    components.append(component)
        return components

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


def _installed_plugins() -> list[Plugin]:
    # Last on the path, so that a separately installed copy of a bundled plugin wins.
    bundled = str(Path(__file__).parent / "_bundled")
    if bundled not in sys.path and Path(bundled).is_dir():
        sys.path.append(bundled)
    core = Plugin("core", _builtins.__name__, importlib.metadata.version("prm-judge"), "prm-judge")
    found: dict[tuple[str, str], Plugin] = {}
    for point in importlib.metadata.entry_points(group="prm_judge"):
        assert point.dist is not None
        plugin = Plugin(point.name, point.module, point.dist.version, point.dist.name)
        if (point.name, point.module) not in found or plugin.distribution != "prm-judge":
            found[point.name, point.module] = plugin
    return [core, *(found[name] for name in sorted(found))]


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


def _import(module_or_file: str) -> ModuleType:
    if not module_or_file.endswith(".py"):
        return importlib.import_module(module_or_file)
    path = Path(module_or_file)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # the file may import its neighbours
    # Under this package, a 1.5 adapter's `from .base import ...` finds what it found there.
    name = f"prm_judge.prm._file_{path.stem.replace('.', '_')}"
    spec: Any = importlib.util.spec_from_file_location(name, path)
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _as_family(metric: Metric) -> MetricFamily:
    if metric.compute is None:
        raise TypeError(f"the metric {metric.name} needs a compute function")
    analyser = Analyser()
    analyser.metrics = [metric]
    return MetricFamily(metric.name, lambda _options: analyser, help=metric.meaning)
