"""From `--manifest` sources to the selected cases."""

import contextlib
import functools
import logging
import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import attrs

from prm_judge._base.errors import PrmJudgeError, refuse_problems
from prm_judge._base.options import Settings, flag_of
from prm_judge._cases import manifest, trials
from prm_judge._cases.accounts import Accounts
from prm_judge._cases.in_memory import InMemory
from prm_judge._cases.options import CaseOptions
from prm_judge._plugins.install_hints import install_hint, separate_plugins
from prm_judge._plugins.registry import Registry
from prm_judge.frames._formats import HDF5_SUFFIXES
from prm_judge.plugin import CaseCheck, CaseLoader, Judge, LoadedCases
from prm_judge.schema import Clip, EvalCase
from prm_judge.supplied import Supplied, absolute

log = logging.getLogger("prm_judge")


def load_sources(options: CaseOptions, registry: Registry, settings: Settings) -> LoadedCases:
    """Every source's cases, before filtering."""
    combined, accounts = LoadedCases([]), Accounts(len(options.manifest))
    supplied = functools.cache(
        lambda: Supplied(options, lambda folder: _successes(folder, registry, settings))
    )
    shared_folder = functools.cache(lambda: _shared_folder(options.manifest))
    repeats = _repeating(options.manifest, registry)
    sheets: list[LoadedCases] = []
    for source in options.manifest:
        if source in repeats:
            log.info("%s: passed over, as it was made from other sources of this call.", source)
            continue
        model, path = split_source(source)
        if isinstance(given := settings.given.get("manifest"), InMemory):
            loaded = manifest.load_records(given.rows, options.columns, options.codes, supplied())
            loaded.cases += given.cases
            for case in given.cases if supplied() else ():
                manifest.supply(case, supplied())
        elif (loader := _loader_for(path, registry)).name == "manifest":
            loaded = manifest.load_manifest(path, options.columns, options.codes, supplied())
            sheets += [loaded] if loaded.has_generic_ids else []
        else:
            loaded = loader.load(path, settings.build(loader.options))
        for check in registry.all(CaseCheck):
            if check.split:
                loaded.cases = check.split(loaded.cases, settings.build(check.options))
        if model or options.join_tasks:
            with _warnings_following(loaded):
                for case in loaded.cases:
                    case.model = model or case.model
                _join_tasks(loaded.cases, options.join_tasks)
        if loaded.has_generic_ids and len(options.manifest) > 1 and not model:
            with _warnings_following(loaded):
                _name_after_source(loaded.cases, path, shared_folder())
        accounts.give(source, loaded)
        combined.cases += loaded.cases
        combined.warnings += loaded.warnings
        combined.problems += loaded.problems
    accounts.close()
    if len(sheets) > 1 and trials.count_apart([sheet.cases for sheet in sheets]):
        log.info("Trials are counted within each sheet.")
    combined.cases = _without_duplicates(combined.cases, combined.problems)
    for check in registry.all(CaseCheck):
        if check.warn:
            combined.warnings += check.warn(combined.cases, settings.build(check.options))
    return combined


def settings_of_sources(registry: Registry, settings: Settings) -> dict[str, Any]:
    """What the sources say of the flags that the call leaves out."""
    options, stated = settings.build(CaseOptions), list[Mapping[str, Any]]()
    repeats = _repeating(options.manifest, registry)
    sources = [source for source in options.manifest if source not in repeats]
    for source in sources:
        path, given = split_source(source)[1], settings.given.get("manifest")
        with contextlib.suppress(PrmJudgeError):  # loading it will say what is wrong
            if isinstance(given, InMemory):
                judge = None if given.cases else manifest.judge_for(given.rows, options.columns)
            elif (loader := _loader_for(path, registry)).name == "manifest":
                judge = manifest.judge_for(path, options.columns) if path.is_file() else None
            else:
                stated.append(loader.settings(path))
                continue
            stated.append({"prm": judge} if judge else {})
    agreed = {}
    for name in {name for one in stated for name in one if not settings.is_set(name)}:
        values = [one[name] for one in stated if name in one]
        if name == "prm" and len(values) == len(sources) and not registry.named(Judge):
            agreed[name] = max(values, key=lambda judge: judge != "none")
        elif name != "prm":
            if any(value != values[0] for value in values):
                raise PrmJudgeError(f"The sources differ in {flag_of(name)}. Give one for all.")
            agreed[name] = values[0]
    return agreed


def selected_cases(registry: Registry, settings: Settings) -> list[EvalCase]:
    options = settings.build(CaseOptions)
    loaded = load_sources(options, registry, settings)
    refuse_problems(loaded.problems)
    return own_shard(filter_cases(loaded, options), options)


def split_source(source: str) -> tuple[str | None, Path]:
    """`NAME=PATH` or `PATH`. An existing path that contains `=` is a path."""
    name, _, path = source.partition("=")
    if path and "/" not in name and not os.path.exists(source):
        return name.strip(), Path(path).expanduser()
    if path and not os.path.exists(source) and os.path.exists(os.path.expanduser(path)):
        return name.strip(), Path(path).expanduser()
    return None, Path(source).expanduser()


def filter_cases(loaded: LoadedCases, options: CaseOptions) -> list[EvalCase]:
    """The cases that pass the filters and the limit, of all shards."""
    benchmarks = {name.strip().casefold() for name in options.benchmark}
    mentions = functools.partial(_mentions, options.exact_filters)
    cases = [
        case
        for case in loaded.cases
        if (not benchmarks or case.benchmark.casefold() in benchmarks)
        and mentions(options.task_filter, case.task, case.task_name)
        and mentions(options.model_filter, case.model)
        and mentions(options.case_filter, case.case_id)
    ]
    if not cases and not loaded.problems:
        if loaded.cases:
            raise PrmJudgeError(f"The filters keep none of {len(loaded.cases)} cases. Loosen them.")
        raise PrmJudgeError(f"{', '.join(options.manifest)} holds no cases. Write one a line.")
    return cases[: options.limit]


def own_shard(cases: list[EvalCase], options: CaseOptions) -> list[EvalCase]:
    return cases[options.shard_index :: options.num_shards]


def _mentions(exactly: bool, words: tuple[str, ...], *texts: str) -> bool:
    matches = str.__eq__ if exactly else str.__contains__
    return not words or any(matches(t.casefold(), w.casefold()) for w in words for t in texts)


def _loader_for(path: Path, registry: Registry) -> CaseLoader:
    is_on_hub = str(path).startswith("hf:")
    if not os.path.exists(path) and not is_on_hub:
        message = f"--manifest {path!s:.500}: no such file or folder."
        if re.fullmatch(r"[\w-]+/[\w-]+", str(path)):
            message += f" For a dataset on the Hugging Face Hub, write hf:{path}."
        raise PrmJudgeError(message)
    is_dataset = not os.path.exists(path) or path.suffix.lower() in HDF5_SUFFIXES
    # The core's loader comes first and takes any file, so the others are asked before it.
    for loader in reversed(registry.all(CaseLoader)):
        if loader.accepts(path) and not (is_dataset and loader.name == "manifest"):
            return loader
    hints = [install_hint(name) for name in separate_plugins() if name.startswith("cases_")]
    kind = "dataset" if is_dataset else "folder"
    raise PrmJudgeError(f"{path} is a {kind}, which takes a plugin to read. {hints[0]}")


def _successes(folder: Path, registry: Registry, settings: Settings) -> Iterator[tuple[str, Clip]]:
    loader = _loader_for(folder, registry)
    cameras = Settings({k: v for k, v in settings.given.items() if k.startswith("camera")})
    for case in loader.load(folder, cameras.build(loader.options)).cases:
        if case.label == "success" or "label_source" not in case.metadata:
            yield case.task_name, case.clip()


@contextlib.contextmanager
def _warnings_following(loaded: LoadedCases) -> Iterator[None]:
    """The cases' keys may change in the block."""
    before = [case.key for case in loaded.cases]
    yield
    keys = dict(zip(before, (case.key for case in loaded.cases), strict=True))
    loaded.warnings = [
        attrs.evolve(warning, cases=tuple(keys.get(key, key) for key in warning.cases))
        for warning in loaded.warnings
    ]


def _repeating(sources: tuple[str, ...], registry: Registry) -> set[str]:
    """A run of many runs may lie among them, and would count their rollouts again."""
    paths = {source: split_source(source)[1] for source in sources}
    real, repeats = {os.path.realpath(path) for path in paths.values()}, set()
    for source, path in paths.items():
        with contextlib.suppress(PrmJudgeError):
            if len(paths) > 1 and os.path.isdir(path):
                made_from = {*map(os.path.realpath, _loader_for(path, registry).made_from(path))}
                if not real.isdisjoint(made_from - {os.path.realpath(path)}):
                    repeats.add(source)
    return repeats


def _shared_folder(sources: tuple[str, ...]) -> str:
    return os.path.commonpath([absolute(split_source(source)[1]).parent for source in sources])


def _name_after_source(cases: list[EvalCase], path: Path, shared_folder: str) -> None:
    """By as much of its path as tells it from the other sources."""
    name = absolute(path).relative_to(shared_folder).as_posix()
    for case in cases:
        case.case_id, case.metadata = f"{name}/{case.case_id}", {"run": name, **case.metadata}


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


def _join_tasks(cases: list[EvalCase], joins: tuple[str, ...]) -> None:
    """Each case keeps its own instruction."""
    rules = [join.partition("=") for join in joins]
    joined: dict[tuple[str, ...], list[EvalCase]] = defaultdict(list)
    for case in cases:
        text = f"{case.task}\n{case.task_name}".casefold()
        if name := next((n.strip() for n, _, word in rules if word.strip().casefold() in text), ""):
            case.task_name = name
            joined[case.benchmark, case.model, name].append(case)
    for group in joined.values():
        # Trials that were counted within each wording would now pair the wrong rollouts.
        trials = [case.trial for case in group if case.trial is not None]
        if len(set(trials)) < len(trials):
            for place, case in enumerate(group):
                case.trial = place
