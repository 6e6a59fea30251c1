"""The components and options of an analysis, settled before any judging so that a wrong flag
costs nothing."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar, cast

import attrs

from prm_judge._analysis.curves import ScaleOptions
from prm_judge._analysis.estimates import ROW_KEYS, AggregateOptions
from prm_judge._analysis.outcomes import OutcomeOptions
from prm_judge._analysis.reviews import Given, LabelOptions
from prm_judge._base.errors import PrmJudgeError
from prm_judge._base.options import Settings, operational
from prm_judge._plugins.registry import Registry
from prm_judge.plugin import Calibrator, MetricFamily, Postprocessor, Reporter, Stages
from prm_judge.schema import EvalCase
from prm_judge.text import listed

T = TypeVar("T")

log = logging.getLogger("prm_judge")


@attrs.frozen(kw_only=True)
class OutputOptions:
    visualize_output_dir: Path | None = operational(
        None, "Where the report goes. Default: RUN/visualizations.", aliases=("output_dir",)
    )
    allow_partial: bool = operational(
        False,
        "Exit with 0 even if some rollouts could not be judged or are missing. The verdict then "
        "goes by those that are there.",
    )


@attrs.frozen
class Family:
    name: str
    plugin: str
    work: Stages


class Plan:
    def __init__(self, registry: Registry, settings: Settings) -> None:
        steps, reporters = registry.all(Postprocessor), registry.selected(Reporter)
        self.calibrators = registry.all(Calibrator)
        components = (
            *steps,
            *self.calibrators,
            *registry.all(MetricFamily),
            *registry.all(Reporter),
        )
        own = (LabelOptions, ScaleOptions, OutcomeOptions, AggregateOptions, OutputOptions)
        self._options: dict[type, Any] = {
            cls: settings.build(cls) for cls in (*own, *(c.options for c in components))
        }
        self.steps = [(s, self._options[s.options]) for s in sorted(steps, key=lambda s: s.order)]
        self.reporters = [(reporter, self._options[reporter.options]) for reporter in reporters]
        self.notebooks = [one.notebook for one in registry.all(Reporter) if one.notebook]
        self.plugins = {plugin.name for plugin in registry.plugins}
        self.families = self._families(registry)
        was_given = settings.is_set("success_threshold") or settings.stored.get("threshold_given")
        self.rule = self.options(OutcomeOptions).rule(bool(was_given))
        self.settings = settings.record(*self._options.values())
        self.labels = Given.of(self.options(LabelOptions), settings)
        self.settings["threshold_given"] = self.rule.is_given
        self.settings["random_labels"] = self.labels.others_are_random
        self.curve_settings = settings.record(
            self.options(ScaleOptions), *(options for _, options in self.steps)
        ) | {"clip_min": 0.0, "clip_max": 1.0}

    def options(self, cls: type[T]) -> T:
        return cast(T, self._options[cls])

    def check(self, cases: Sequence[EvalCase]) -> None:
        for family in self.families:
            family.work.check(cases)

    @property
    def files(self) -> list[str]:
        """What the reporters write beside the run's own files."""
        return [name for reporter, _ in self.reporters for name in reporter.files]

    def _families(self, registry: Registry) -> list[Family]:
        """Where two define one metric, a family that was named takes the place of the other."""
        named, families = registry.named(MetricFamily), []
        owners = dict.fromkeys(ROW_KEYS, "the core")
        for family in sorted(registry.selected(MetricFamily), key=lambda f: f not in named):
            plugin, work = (
                registry.plugin_of(family).name,
                family.factory(self.options(family.options)),
            )
            taken = next((metric.name for metric in work.metrics if metric.name in owners), None)
            if taken is None:
                owners |= {metric.name: plugin for metric in work.metrics}
                families.append(Family(family.name, plugin, work))
            elif family in named or owners[taken] not in {
                registry.plugin_of(f).name for f in named
            }:
                one, other = sorted((owners[taken], plugin))
                raise PrmJudgeError(f"Both {one} and {other} define the name {taken}. Rename one.")
        used = [family.name for family in families]
        if unused := [f.name for f in registry.all(MetricFamily) if f.name not in used]:
            log.info("--plugins leaves out these metric families: %s.", listed(unused))
        order = [f.name for f in sorted(registry.all(MetricFamily), key=lambda f: f.order)]
        return sorted(families, key=lambda family: order.index(family.name))
