"""From `--manifest` sources to the selected cases."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from pathlib import Path

import attrs

from prm_judge._base.errors import PrmJudgeError
from prm_judge._base.options import Settings
from prm_judge._cases.options import CaseOptions
from prm_judge._plugins.install_hints import install_hint, separate_plugins
from prm_judge._plugins.registry import Registry
from prm_judge.plugin import CaseLoader, LoadedCases
from prm_judge.schema import EvalCase, Notice

log = logging.getLogger("prm_judge")
_PROBLEMS_SHOWN = 20


def load_sources(options: CaseOptions, registry: Registry, settings: Settings) -> LoadedCases:
    """Every source's cases, before filtering."""
    combined = LoadedCases([])
    for source in options.manifest:
        model, path = split_source(source)
        loader = _loader_for(path, registry)
        loaded = loader.load(path, settings.build(loader.options))
        if loaded.description:
            log.info("%s: %s", source, loaded.description)
        if model:
            _rename_model(loaded, model)
        combined.cases += loaded.cases
        combined.warnings += loaded.warnings
        combined.problems += loaded.problems
    combined.cases = _without_duplicates(combined.cases, combined.problems)
    combined.warnings += _names_differing_in_case(combined.cases)
    return combined


def split_source(source: str) -> tuple[str | None, Path]:
    """`NAME=PATH` or `PATH`. An existing path that contains `=` is a path."""
    name, _, path = source.partition("=")
    if path and "/" not in name and not Path(source).exists():
        return name.strip(), Path(path).expanduser()
    if path and not Path(source).exists() and Path(path).expanduser().exists():
        return name.strip(), Path(path).expanduser()
    return None, Path(source).expanduser()


def refuse_problems(problems: list[str]) -> None:
    if len(problems) == 1:
        raise PrmJudgeError(problems[0])
    if problems:
        lines = [f"The cases have {len(problems)} problems:", *problems[:_PROBLEMS_SHOWN]]
        if len(problems) > _PROBLEMS_SHOWN:
            lines.append("... and more, which --dry-run lists.")
        raise PrmJudgeError("\n  ".join(lines))


def filter_cases(loaded: LoadedCases, options: CaseOptions) -> list[EvalCase]:
    """The cases that pass the filters and the limit, of all shards."""
    benchmarks = {name.strip().casefold() for name in options.benchmark}
    cases = [
        case
        for case in loaded.cases
        if (not benchmarks or case.benchmark.casefold() in benchmarks)
        and _mentions(options.task_filter, case.task, case.task_name)
        and _mentions(options.model_filter, case.model)
        and _mentions(options.case_filter, case.case_id)
    ]
    if not cases and not loaded.problems:
        if loaded.cases:
            raise PrmJudgeError(f"The filters keep none of {len(loaded.cases)} cases. Loosen them.")
        raise PrmJudgeError(f"{', '.join(options.manifest)} holds no cases. Write one a line.")
    return cases[: options.limit]


def own_shard(cases: list[EvalCase], options: CaseOptions) -> list[EvalCase]:
    return cases[options.shard_index :: options.num_shards]


def _mentions(words: tuple[str, ...], *texts: str) -> bool:
    return not words or any(w.casefold() in text.casefold() for w in words for text in texts)


def _loader_for(path: Path, registry: Registry) -> CaseLoader:
    if not path.exists():
        raise PrmJudgeError(f"--manifest {path}: no such file or folder.")
    # The core's loader comes first and takes any file, so the others are asked before it.
    for loader in reversed(registry.all(CaseLoader)):
        if loader.accepts(path):
            return loader
    hints = [install_hint(name) for name in separate_plugins() if name.startswith("cases_")]
    raise PrmJudgeError(f"{path} is a folder, which takes a plugin to read. {hints[0]}")


def _rename_model(loaded: LoadedCases, model: str) -> None:
    keys = {}
    for case in loaded.cases:
        old_key, case.model = case.key, model
        keys[old_key] = case.key
    loaded.warnings = [
        attrs.evolve(warning, cases=tuple(keys.get(key, key) for key in warning.cases))
        for warning in loaded.warnings
    ]


def _without_duplicates(cases: list[EvalCase], problems: list[str]) -> list[EvalCase]:
    first: dict[str, EvalCase] = {}
    for case in cases:
        if (earlier := first.setdefault(case.key, case)) is not case:
            problems.append(
                f"{case.origin}: case_id: {case.case_id} is already at {earlier.origin}, with the "
                "same benchmark, model and task. Give it another id, or name each source's "
                "policy with NAME=PATH."
            )
    return list(first.values())


def _names_differing_in_case(cases: list[EvalCase]) -> Iterator[Notice]:
    for field in ("benchmark", "model", "task_name"):
        first: dict[str, str] = {}
        for name in dict.fromkeys(getattr(case, field) for case in cases):
            if (other := first.setdefault(name.casefold(), name)) != name:
                yield Notice(
                    "similar_names",
                    f'The {field} values "{other}" and "{name}" differ only in letter case, and '
                    "are counted apart. If they are one, spell them alike.",
                )
