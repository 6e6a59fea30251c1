"""Find the installed plugins, and ask one for its components."""

import importlib
import importlib.metadata
import importlib.util
import inspect
import pkgutil
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

import attrs
import pluggy

from prm_judge import hookspecs
from prm_judge import plugin as api
from prm_judge._base.errors import PrmJudgeError, describe
from prm_judge._compat.adapters import adapters_in, module_name_for
from prm_judge._plugins.install_hints import spellings
from prm_judge.plugin import Judge, MetricFamily, Stages, _Component
from prm_judge.prm.base import BasePRMAdapter
from prm_judge.results import Metric

# Last on the path, so that a separately installed copy of a bundled plugin wins.
_BUNDLED = Path(__file__).parent.parent / "_bundled"
if _BUNDLED.is_dir():
    sys.path.append(str(_BUNDLED))

CORE = "prm-judge"
KINDS: dict[type[_Component], tuple[str, str]] = {
    api.CaseLoader: ("case loader", "prmjudge_load_cases"),
    api.CaseCheck: ("case check", "prmjudge_case_checks"),
    api.Container: ("container", "prmjudge_containers"),
    api.Judge: ("judge", "prmjudge_judges"),
    api.Learner: ("learner", "prmjudge_learners"),
    api.Postprocessor: ("curve step", "prmjudge_postprocessors"),
    api.Calibrator: ("calibrator", "prmjudge_calibrators"),
    api.MetricFamily: ("metric family", "prmjudge_metrics"),
    api.StoppingRule: ("stopping rule", "prmjudge_stopping_rules"),
    api.Reporter: ("reporter", "prmjudge_reporters"),
    api.Summary: ("summary", "prmjudge_summaries"),
    api.Executor: ("executor", "prmjudge_executors"),
    api.Command: ("command", "prmjudge_commands"),
    api.Routes: ("routes", "prmjudge_routes"),
}


@attrs.define
class Plugin:
    name: str
    module: str
    version: str | None = None
    distribution: str | None = None
    """None for a file or a module that is not installed."""
    attribute: str | None = None
    """The object that an entry point names inside its module."""
    requirements: Sequence[str] = ()
    file: Path | None = None
    components: list[_Component] = attrs.Factory(list)
    error: str | None = None
    requested: bool = False
    blocked: bool = False

    def answers_to(self, name: str) -> bool:
        return name.lower().replace("-", "_") in spellings(self.name, self.module)


def installed_plugins() -> list[Plugin]:
    core = Plugin("core", "prm_judge._cli.builtins", importlib.metadata.version(CORE), CORE)
    found: dict[tuple[str, str], Plugin] = {}
    for point in importlib.metadata.entry_points(group="prm_judge"):
        assert point.dist is not None
        about = point.dist.metadata
        plugin = Plugin(point.name, point.module, about["Version"], about["Name"], point.attr)
        if plugin.distribution != CORE:
            plugin.requirements = about.get_all("Requires-Dist") or ()
        if (point.name, point.module) not in found or plugin.distribution != CORE:
            found[point.name, point.module] = plugin
    return [core, *(found[name] for name in sorted(found))]


def load(plugin: Plugin) -> None:
    """Sets its `components`, or else its `error`."""
    try:
        _check_core_version(plugin.requirements)
        module = _import(plugin.module)
        plugin.file = Path(module.__file__) if module.__file__ else None
        target = plugin.attribute and pkgutil.resolve_name(f"{plugin.module}:{plugin.attribute}")
        holders = [module, *_hook_holders(target)]
        manager = pluggy.PluginManager("prm_judge")
        manager.add_hookspecs(hookspecs)
        for holder in holders:
            manager.register(holder, str(id(holder)))
        manager.check_pending()
        components = _components(manager)
        is_bare = plugin.distribution is None or _is_adapter(target)
        if is_bare and not any(isinstance(component, Judge) for component in components):
            components += adapters_in(module, plugin.name)
        if not components and not any(map(manager.get_hookcallers, holders)):
            raise PrmJudgeError("it has no prmjudge_* hook and no BasePRMAdapter subclass")
        plugin.components = components
    except (Exception, SystemExit) as error:
        plugin.error = describe(error)


def _check_core_version(requirements: Sequence[str]) -> None:
    """pip only warns when an upgrade of the core leaves a plugin behind."""
    for text in (text for text in requirements if text.lower().startswith(CORE)):
        from packaging.requirements import Requirement

        needed, version = Requirement(text), importlib.metadata.version(CORE)
        if needed.name == CORE and not needed.specifier.contains(version, prereleases=True):
            raise PrmJudgeError(f"it needs {needed}, but {version} is installed. Upgrade both.")


def _import(module_or_file: str) -> ModuleType:
    if not module_or_file.endswith(".py"):
        return importlib.import_module(module_or_file)
    path = Path(module_or_file)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # the file may import its neighbours
    spec: Any = importlib.util.spec_from_file_location(module_name_for(path), path)
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    # From the source: cached bytecode misses an edit made within the same second.
    exec(spec.loader.source_to_code(path.read_bytes(), path), vars(module))
    return module


def _is_adapter(target: object) -> bool:
    return inspect.isclass(target) and issubclass(target, BasePRMAdapter)


def _hook_holders(target: object) -> list[object]:
    if not target or _is_adapter(target):
        return []
    return [target() if inspect.isclass(target) else target]


def _components(manager: pluggy.PluginManager) -> list[_Component]:
    components: list[_Component] = []
    for kind, (_, hook) in KINDS.items():
        for returned in getattr(manager.hook, hook)():
            for item in [returned] if isinstance(returned, _Component | Metric) else returned:
                component = _as_family(item) if isinstance(item, Metric) else item
                if not isinstance(component, kind):
                    raise TypeError(f"{hook} must return a list of {kind.__name__}")
                components.append(component)
    return components


def _as_family(metric: Metric) -> MetricFamily:
    if metric.compute is None:
        raise TypeError(f"the metric {metric.name} needs a compute function")
    stages = Stages()
    stages.metrics = [metric]
    return MetricFamily(metric.name, lambda _options: stages, help=metric.meaning)
