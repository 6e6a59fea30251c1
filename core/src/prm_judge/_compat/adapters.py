"""Describe a bare adapter class as a judge, so that one written for 1.5 runs unedited."""

import inspect
import re
from pathlib import Path
from types import ModuleType
from typing import Any

import attrs

from prm_judge._base.options import option
from prm_judge.plugin import Judge
from prm_judge.prm.base import BasePRMAdapter

_TYPES = {"bool": bool, "int": int, "float": float, "str": str, "Path": Path}
# What an adapter of 1.5 was given when these flags were left out.
_DEFAULTS = {"frame_interval": 72, "batch_size": 10, "eval_mode": "incremental"}
_SECRET = re.compile(r"(^|_)(key|token|secret|password)$")


@attrs.frozen
class ClassFactory:
    """Builds an adapter whose constructor takes the options as keywords."""

    adapter: type[BasePRMAdapter]

    def __call__(self, options: Any) -> BasePRMAdapter:
        return self.adapter(**attrs.asdict(options, recurse=False))


def module_name_for(file: Path) -> str:
    """Under this package, an adapter's `from .base import ...` finds what it found in 1.5."""
    return f"prm_judge.prm._file_{file.stem.replace('.', '_')}"


def adapters_in(module: ModuleType, plugin_name: str) -> list[Judge]:
    classes = [
        cls
        for _, cls in inspect.getmembers(module, inspect.isclass)
        if issubclass(cls, BasePRMAdapter)
        and cls.__module__.startswith(module.__name__)
        and not inspect.isabstract(cls)
    ]
    only_name = plugin_name.rpartition(".")[2] if len(classes) == 1 else None
    return [_as_judge(cls, only_name) for cls in classes]


def _as_judge(cls: type[BasePRMAdapter], only_name: str | None) -> Judge:
    declared = vars(cls).get("name")
    from_class = re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", cls.__name__.removesuffix("Adapter"))
    name = declared if isinstance(declared, str) else only_name or from_class.lower()
    fields = {
        parameter.name: _as_option(parameter)
        for parameter in inspect.signature(cls).parameters.values()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }
    options = attrs.make_class(f"{cls.__name__}Options", fields, frozen=True, kw_only=True)
    summary = (cls.__doc__ or "").strip().partition("\n")[0]
    return Judge(name, ClassFactory(cls), options=options, help=summary)


def _as_option(parameter: inspect.Parameter) -> Any:
    default = parameter.default
    if default is parameter.empty:
        default = _DEFAULTS.get(parameter.name, attrs.NOTHING)
    words = re.findall(r"\w+", f"{parameter.annotation} {type(default).__name__}")
    field = option(
        default,
        "An argument of the adapter.",
        secret=bool(_SECRET.search(parameter.name)),
        aliases=("prm_path",) if parameter.name == "model_path" else (),
        affects_results=parameter.name != "batch_size",
    )
    field.type = next((_TYPES[word] for word in words if word in _TYPES), str) | None
    return field
