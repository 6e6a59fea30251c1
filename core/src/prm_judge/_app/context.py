"""The plugins and settings of one call, and which options it takes."""

from __future__ import annotations

import contextlib
import logging
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs

from prm_judge._analysis.curves import ScaleOptions
from prm_judge._analysis.estimates import AggregateOptions
from prm_judge._analysis.outcomes import OutcomeOptions
from prm_judge._analysis.plan import OutputOptions, Plan
from prm_judge._analysis.reviews import LabelOptions
from prm_judge._base.errors import PrmJudgeError
from prm_judge._base.options import Settings, options_of
from prm_judge._cases.options import CaseOptions
from prm_judge._compat.flags import SharedJudgeFlags
from prm_judge._plugins.registry import C, PluginOptions, Registry
from prm_judge._runner.options import JudgeChoice, RunOptions
from prm_judge._store.stored_run import StoredRun
from prm_judge.plugin import (
    Calibrator,
    CaseCheck,
    CaseLoader,
    Executor,
    Judge,
    Learner,
    MetricFamily,
    Postprocessor,
    Reporter,
    Routes,
    StoppingRule,
    _Component,
)
from prm_judge.rubrics import Rubrics, read_rubrics

log = logging.getLogger("prm_judge")
Kinds = Iterable[type[_Component]]
ANALYSING = (Postprocessor, Calibrator, MetricFamily, Reporter)
LOADING = (CaseLoader, CaseCheck)
RUNNING = (*LOADING, Judge, Executor, *ANALYSING, StoppingRule)
# For each kind of component: its heading in `--help`, and the core's options that go with it.
_SECTIONS: dict[type[_Component], tuple[str, tuple[type, ...]]] = {
    CaseLoader: ("rollouts", (CaseOptions,)),
    CaseCheck: ("rollouts", ()),
    StoppingRule: ("metrics", ()),
    Judge: ("the run", (JudgeChoice, RunOptions)),
    Learner: ("the judge", ()),
    Executor: ("workers", ()),
    Postprocessor: ("curves", (ScaleOptions,)),
    Calibrator: ("metrics", ()),
    MetricFamily: ("metrics", (LabelOptions, OutcomeOptions, AggregateOptions)),
    Reporter: ("reports", (OutputOptions,)),
    Routes: ("pages", ()),
}
# What run_params.json holds beside the options.
_RUN_KEYS = (
    *("format_version", "command", "judge", "plugin_versions", "source_warnings"),
    *("working_directory", "started_at", "merged_from", "sequential", "threshold_given"),
    *("missing_shards", "sampling_steps", "id_prefixes"),
)


@attrs.frozen
class Context:
    registry: Registry
    settings: Settings

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> Context:
        settings = Settings(keywords)
        registry = Registry(settings.build(PluginOptions).plugins)
        registry.warn_of_failures()
        return cls(registry, settings)

    @property
    def keywords(self) -> Mapping[str, Any]:
        return self.settings.given

    def given(self, keywords: Mapping[str, Any]) -> Context:
        return Context(self.registry, Settings(keywords))

    def with_sources(self, sources: tuple[str, ...]) -> Context:
        """With the sources that were given as arguments before those given by --manifest."""
        if not sources:
            return self
        return self.given(
            {**self.keywords, "manifest": [*sources, *self.keywords.get("manifest", ())]}
        )

    @property
    def has_sources(self) -> bool:
        return self.settings.is_set("manifest")

    def components(self, kind: type[C]) -> list[tuple[C, Any]]:
        return [(one, self.settings.build(one.options)) for one in self.registry.all(kind)]

    def sections(self, kinds: Kinds, chosen: Judge | None = None) -> Iterator[tuple[str, type]]:
        """The options classes that go with these kinds, each with its heading in `--help`."""
        for kind in kinds:
            if kind not in _SECTIONS:
                continue
            heading, own = _SECTIONS[kind]
            yield from ((heading, cls) for cls in own)
            for one in sorted(self.registry.all(kind), key=lambda one: one is not chosen):
                yield f"judge {one.name}" if kind is Judge else heading, one.options
            if kind is Judge:
                yield "any judge with a model", SharedJudgeFlags
        yield "plugins", PluginOptions

    def refuse_unknown(self, kinds: Kinds, *own: type) -> None:
        self.settings.refuse_unknown([*own, *(cls for _, cls in self.sections(kinds))])

    def plan(self, stored: StoredRun) -> Plan:
        """The analysis of a stored run, whose settings hold unless others are given."""
        self.refuse_unknown(ANALYSING)
        plan = Plan(self.registry, attrs.evolve(self.settled(), stored=stored.params))
        plan.labels.check(stored.cases, stored.root, is_partial=stored.is_partial)
        if plan.labels.stages:
            _new_rubrics(plan.labels.stages, stored).check_tasks(stored.cases)
        plan.check(stored.cases)
        return plan

    def settled(self, judge: Judge | None = None) -> Settings:
        """The settings, with each option's name belonging to its first owner.

        All flags share one namespace. Judges and executors share theirs on purpose.
        """
        core = [cls for _, own in _SECTIONS.values() for cls in own]
        owners = [("the core", cls) for cls in (PluginOptions, *core)]
        for kind in (*LOADING, *ANALYSING):
            plugins = [(self.registry.plugin_of(one), one) for one in self.registry.all(kind)]
            owners += [(f"the plugin {plugin.name}", one.options) for plugin, one in plugins]
        for one in (*self.registry.all(Executor), judge) if judge else ():
            owners.append(("the judge", one.options))
        first: dict[str, tuple[str, Any]] = dict.fromkeys(_RUN_KEYS, ("the core", attrs.NOTHING))
        unrecorded = set()
        for owner, cls in owners:
            for field in (field for field in options_of(cls) if not field.spec.shared):
                other, default = first.setdefault(field.name, (owner, field.default))
                if other == owner:
                    continue
                clash = (
                    f"The name {field.flag} is used by both {other} and {owner}. Rename the "
                    "latter's option, or mark it shared=True."
                )
                if default != field.default:
                    unrecorded.add((cls, field.name))
                # With no default of its own it may mean the same thing, so a value can set both.
                if field.default not in (default, None, ()) and self.settings.is_set(field.name):
                    raise PrmJudgeError(clash)
                log.warning("%s", clash)
        return attrs.evolve(self.settings, unrecorded=frozenset(unrecorded))


def _new_rubrics(given: Rubrics, stored: StoredRun) -> Rubrics:
    """A filter or a shard may have left out a task that the run already has a rubric for."""
    new = dict(given.by_task)
    for root in (stored.root, *map(Path, stored.params.get("merged_from", ()))):
        with contextlib.suppress(PrmJudgeError):  # --stages is how a damaged file is replaced
            for task in read_rubrics(root).by_task:
                new.pop(task, None)
    return Rubrics(new)
