"""The chosen judge as the main process sees it, without its model."""

import contextlib
import functools
import inspect
import json
import os
import sys
from pathlib import Path
from typing import Any

import attrs

from prm_judge._base.errors import PrmJudgeError, describe
from prm_judge._base.options import Settings, recorded
from prm_judge._compat.adapters import ClassFactory
from prm_judge._plugins.registry import Registry
from prm_judge._runner.digests import code_digest
from prm_judge._runner.messages import JudgeRecipe
from prm_judge._runner.options import DEFAULT_JUDGE, JudgeChoice
from prm_judge.digests import value_digest
from prm_judge.files import to_json
from prm_judge.plugin import Judge
from prm_judge.prm.base import BasePRMAdapter
from prm_judge.schema import EvalCase, ProgressTrace

_PLANNING_METHODS = ("fingerprint", "case_inputs", "plan_case")


def choose_judge(registry: Registry, settings: Settings) -> Judge:
    adapter = settings.given.get("prm")
    if isinstance(adapter, BasePRMAdapter):
        return Judge(type(adapter).__name__, lambda _options: adapter, in_process=True)
    name, named = settings.build(JudgeChoice).prm, registry.named(Judge)
    if name and (not named or "prm" in settings.given):
        try:
            return registry.get(Judge, name)
        except PrmJudgeError:
            # In 1.5 a custom adapter's name lived in cli.py, so its file can't tell us it.
            bare = [judge for judge in named if isinstance(judge.factory, ClassFactory)]
            if len(bare) == 1 and not registry.knows(name):
                return bare[0]
            raise
    if len(named) > 1:
        names = ", ".join(judge.name for judge in named)
        raise PrmJudgeError(f"--plugins names several judges: {names}. Choose one with --prm.")
    return named[0] if named else registry.get(Judge, DEFAULT_JUDGE)


class _Unplanned(BasePRMAdapter):
    """Stands in for an adapter that may load its model as it is built."""

    def predict(self, case: EvalCase, output_dir: Path) -> ProgressTrace:
        raise NotImplementedError("only workers predict")


class SelectedJudge:
    def __init__(self, registry: Registry, settings: Settings) -> None:
        self._registry = registry
        self.description = choose_judge(registry, settings)
        self.name = self.description.name
        self.options: Any = settings.build(self.description.options)
        self.is_object = isinstance(settings.given.get("prm"), BasePRMAdapter)

    @functools.cached_property
    def planner(self) -> BasePRMAdapter:
        factory = self.description.factory
        cls = factory.adapter if isinstance(factory, ClassFactory) else factory
        if isinstance(cls, type) and not self.description.in_process and not _plans(cls):
            stand_in = _Unplanned()
            stand_in.uses_gpu = getattr(cls, "uses_gpu", True)
            return stand_in
        try:
            return factory(self.options)
        except Exception as error:
            raise self.load_error(error) from error

    def identity(self, *, with_fingerprint: bool = True) -> dict[str, Any]:
        planner = self.planner
        try:
            fingerprint = json.loads(to_json(planner.fingerprint() if with_fingerprint else None))
        except Exception as error:
            raise self.load_error(error) from error
        settings = recorded(self.options, results_only=True)
        code = {"code": self.code_digest} if self.code_digest else {}
        return {"name": self.name, "settings": settings, "fingerprint": fingerprint, **code}

    @functools.cached_property
    def code_digest(self) -> str | None:
        """For a judge that is not installed, and so has no version to go by."""
        if self.is_object:
            with contextlib.suppress(OSError, TypeError):  # a notebook's class may have no source
                return value_digest(inspect.getsource(type(self.planner)))
            return None
        plugin = self._registry.plugin_of(self.description)
        is_source = plugin.file and plugin.file.suffix == ".py" and not plugin.distribution
        return code_digest(plugin.file) if plugin.file and is_source else None

    def recipe(self) -> JudgeRecipe:
        plugins = [p.module for p in self._registry.plugins if p.requested]
        plugins += [f"no:{p.name}" for p in self._registry.plugins if p.blocked]
        options = attrs.asdict(self.options, recurse=False)
        return JudgeRecipe(tuple(plugins), self.name, options, os.getcwd(), tuple(sys.path))

    def load_error(self, error: Exception) -> PrmJudgeError:
        hint = " To go by labels alone, give --prm none." if self.name == DEFAULT_JUDGE else ""
        return PrmJudgeError(f"The judge {self.name} can't load. {describe(error)}{hint}")

    def close(self) -> None:
        if "planner" in vars(self) and not self.is_object:
            self.planner.close()


def _plans(cls: type) -> bool:
    return any(getattr(cls, m) is not getattr(BasePRMAdapter, m) for m in _PLANNING_METHODS)
