"""From `--manifest` sources to the selected cases."""

import contextlib
import functools
import logging
import operator
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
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
from prm_judge._store.stored_run import is_run
from prm_judge._tables import TABLE_SUFFIXES
from prm_judge.frames._formats import HDF5_SUFFIXES
from prm_judge.grouping import grouped
from prm_judge.plugin import CaseCheck, CaseLoader, Judge, LoadedCases
from prm_judge.schema import UNNAMED, Clip, EvalCase
from prm_judge.supplied import Supplied, absolute
from prm_judge.text import date_in, listed

log = logging.getLogger("prm_judge")


class Sources:
    """One reading of a call's sources. `prefixes` are those of `id_prefixes`."""

    def __init__(
        self,
        registry: Registry,
        settings: Settings,
        prefixes: Mapping[str, str] | None = None,
        *,
        needs_instructions: bool = False,
    ) -> None:
        self._needs_instructions = needs_instructions
        self._registry, self._settings = registry, settings
        self._options = options = settings.build(CaseOptions)
        self._names = _names(options.manifest)
        self._prefixes = id_prefixes(options.manifest) if prefixes is None else prefixes
        self._sheets: set[str] = set()
        self.needed = _without_repeats(options.manifest, registry)

    def selected(self) -> list[EvalCase]:
        loaded = self.load_all()
        refuse_problems(loaded.problems)
        return own_shard(filter_cases(loaded, self._options), self._options)

    def load_all(self) -> LoadedCases:
        """Every source's cases, before filtering."""
        for source in (s for s in self._options.manifest if s not in self.needed):
            log.info("%s: passed over, as it was made from other sources of this call.", source)
        return self.joined((source, self.load(source)) for source in self.needed)

    def load(self, source: str) -> LoadedCases:
        options, settings, (model, path) = self._options, self._settings, split_source(source)
        if isinstance(given := settings.given.get("manifest"), InMemory):
            supplied = self._supplied
            loaded = manifest.load_records(given.rows, options.columns, options.codes, supplied)
            loaded.cases += given.cases
            for case in given.cases if supplied else ():
                manifest.supply(case, supplied)
        elif (loader := _loader_for(path, self._registry)).name == "manifest":
            paths = [] if model else [split_source(one)[1] for one in options.manifest]
            loaded = manifest.load_manifest(
                path, options.columns, options.codes, self._supplied, paths
            )
            if loaded.has_generic_ids:
                self._sheets.add(source)
        else:
            loaded = loader.load(path, settings.build(loader.options))
        if self._needs_instructions:
            loaded.problems += _lack_of_instructions(path, loaded.cases)
        if model:  # before the splitting, whose parts may name their own
            with _warnings_following(loaded):
                for case in loaded.cases:
                    case.model = model
        for check in self._registry.all(CaseCheck):
            if check.split:
                loaded.cases = check.split(loaded.cases, settings.build(check.options))
        if options.join_tasks:
            with _warnings_following(loaded):
                _join_tasks(loaded.cases, options.join_tasks)
        name, prefix = self._names[source], self._prefixes[source]
        if loaded.has_generic_ids and (name or prefix):
            with _warnings_following(loaded):
                for case in loaded.cases:
                    case.case_id = prefix + case.case_id
                    case.metadata = {"run": name or prefix.rstrip("/"), **case.metadata}
        if date := date_in(name or prefix) or loaded.date:
            for case in loaded.cases:
                if "date" not in map(str.casefold, case.metadata):
                    case.metadata = {**case.metadata, "date": date}
        return loaded

    def joined(self, parts: Iterable[tuple[str, LoadedCases]]) -> LoadedCases:
        """`parts` are sources, each with what `load` gave."""
        combined, accounts = LoadedCases([]), Accounts(len(self._options.manifest))
        sheets, descriptions = [], dict[str, None]()
        for source, loaded in parts:
            accounts.give(source, loaded)
            sheets += [loaded.cases] if source in self._sheets else []
            combined.cases += loaded.cases
            combined.warnings += loaded.warnings
            combined.problems += loaded.problems
            combined.question = combined.question or loaded.question
            descriptions[loaded.description] = None
        accounts.close()
        combined.description = "\n".join(filter(None, descriptions))
        if len(sheets) > 1 and trials.count_apart(sheets):
            log.info("Trials are counted within each sheet.")
        combined.cases = _without_duplicates(combined.cases, combined.problems)
        for check in self._registry.all(CaseCheck):
            if check.warn:
                combined.warnings += check.warn(combined.cases, self._settings.build(check.options))
        return combined

    @functools.cached_property
    def _supplied(self) -> Supplied:
        return Supplied(self._options, lambda at: _successes(at, self._registry, self._settings))


def id_prefixes(
    sources: Sequence[str], root: Path | None = None, earlier: Mapping[str, Any] | None = None
) -> dict[str, str]:
    """By source, what stands before ids that recur in others. Labels go by id, so a source keeps
    the prefix that it has in the run at `root`, whose settings are `earlier`."""
    known = _known_prefixes(root, earlier) if root and earlier else {}
    kept = {
        source: known[place]
        for source in sources
        for place in reversed(_places(source, root) if root else ())
        if place in known
    }
    prefixes, taken = {}, {(split_source(s)[0], prefix) for s, prefix in kept.items()}
    for source, name in _names(sources).items():
        model, path = split_source(source)
        usual = f"{name}/" if name else ""
        unique = f"{absolute(path)}/" if (model, usual) in taken else usual
        prefixes[source] = kept.get(source, unique)
    return prefixes


def recorded_prefixes(
    prefixes: Mapping[str, str], root: Path, earlier: Mapping[str, Any]
) -> dict[str, str]:
    """For the run's settings. A source that is left out may return, unless another stands in."""
    used = set(prefixes.values())
    absent = {at: own for at, own in _known_prefixes(root, earlier).items() if own not in used}
    return absent | {at: own for source, own in prefixes.items() for at in _places(source, root)}


def refuse_renaming(
    labelled: Sequence[EvalCase], cases: Sequence[EvalCase], root: Path | None
) -> None:
    """A rollout's names may depend on the sources and files beside it. Raises `PrmJudgeError` if
    new ones would part the `labelled` cases from their labels."""
    keys = {case.key for case in cases}
    if not (lost := [old for old in labelled if old.key not in keys]):
        return
    place = operator.attrgetter("benchmark", "task_name", "case_id")
    by_place = grouped(cases, place)
    by_video = {(case.task, case.clip(view).path): case for case in cases for view in case.videos}
    instructed = {path: case.task_name for (task, path), case in by_video.items() if task}
    for old in lost:
        alike = {case.model for case in by_place.get(place(old), ())}
        if alike and "default" in {old.model, *alike}:
            raise PrmJudgeError(
                f"The run has labels for the policy {old.model}, which would now be called "
                f"{min(alike)} and lose them. Give its source as {old.model}=PATH, or choose a "
                "new --run-root."
            )
        video = old.videos.get("video", Path())
        new = by_video.get((old.task, video))
        if old.task_name == UNNAMED and not new and video in instructed:
            raise PrmJudgeError(
                f"The run has a label for {old.key}, whose task would now be called "
                f"{instructed[video]}, and lose it. To keep the task's name, add --join-tasks "
                f"{UNNAMED}. Or choose a new --run-root."
            )
        if root and new and old.clip().is_whole and new.clip().is_whole:
            raise PrmJudgeError(
                f"The run has a label for {old.key}, which would now be called {new.key} and lose "
                f"it. To keep the run's own rollouts, give {root / 'discovery_manifest.json'} as "
                "the source. Or choose a new --run-root."
            )


def settings_of_sources(registry: Registry, settings: Settings) -> dict[str, Any]:
    """What the sources say of the flags that the call leaves out."""
    options, stated = settings.build(CaseOptions), list[Mapping[str, Any]]()
    needed = _without_repeats(options.manifest, registry)
    sources = [source for source in needed if not _is_blank_table(split_source(source)[1])]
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
            raise PrmJudgeError(
                f"The filters keep none of {len(loaded.cases)} rollouts. Loosen them."
            )
        raise PrmJudgeError(f"{', '.join(options.manifest)} holds no rollouts. Write one a line.")
    return cases[: options.limit]


def is_empty_folder(source: str) -> bool:
    try:
        return not os.listdir(split_source(source)[1])
    except OSError:
        return False


def own_shard(cases: list[EvalCase], options: CaseOptions) -> list[EvalCase]:
    return cases[options.shard_index :: options.num_shards]


def _lack_of_instructions(source: Path, cases: Sequence[EvalCase]) -> list[str]:
    tasks = dict.fromkeys(case.task_name for case in cases if case.videos and not case.task)
    named = [task for task in tasks if task != UNNAMED]
    which = f" for {listed(named)}" if named else ""
    flags = ", --task-instruction TASK=TEXT or --instructions-file" if named else ""
    remedy = f"Say what the robot should do with --instruction TEXT{flags}."
    remedy += " To go by labels alone, give --prm none."
    return [f"{source} holds no instruction{which}. {remedy}"] if tasks else []


def _mentions(exactly: bool, words: tuple[str, ...], *texts: str) -> bool:
    matches = str.__eq__ if exactly else str.__contains__
    return not words or any(matches(t.casefold(), w.casefold()) for w in words for t in texts)


def _loader_for(path: Path, registry: Registry) -> CaseLoader:
    is_on_hub = str(path).startswith("hf:")
    if not os.path.exists(path) and not is_on_hub:
        message = f"{path!s:.500}: no such file or folder."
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
            yield "" if case.task_name == UNNAMED else case.task_name, case.clip()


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


def _is_blank_table(path: Path) -> bool:
    """It is yet to be begun, so it says nothing of the judge that the others need."""
    if path.suffix.lower() not in (*TABLE_SUFFIXES, ".jsonl"):
        return False
    return not os.path.exists(path) or (os.path.isfile(path) and not os.path.getsize(path))


def _without_repeats(sources: Sequence[str], registry: Registry) -> list[str]:
    """A run of many runs may lie among them, and would count their rollouts again. Raises
    `PrmJudgeError` if it repeats only some, as neither keeping nor dropping it is right then."""
    if len(sources) < 2:
        return list(sources)
    paths = {source: os.path.realpath(split_source(source)[1]) for source in sources}
    given = set(paths.values())

    @functools.cache
    def parents(path: str) -> set[str]:
        with contextlib.suppress(PrmJudgeError):
            if os.path.isdir(path):
                made_from = _loader_for(Path(path), registry).made_from(Path(path))
                return {*map(os.path.realpath, made_from)} - {path}
        return set()

    def runs_within(path: str) -> set[str]:
        found, latest = set[str](), {path}
        while latest := {p for one in latest for p in parents(one) if is_run(Path(p))} - found:
            found |= latest
        return found

    needed = [s for s, path in paths.items() if not (parents(path) and parents(path) <= given)]
    holders = {paths[source]: source for source in needed}
    for source in needed:
        # Only a run is sure to be the same rollouts: a manifest may be written anew each night.
        runs, own = runs_within(paths[source]), parents(paths[source])
        holders = dict.fromkeys(runs, source) | holders
        for shared in sorted(runs | own):
            if paths[other := holders.get(shared, source)] != paths[source]:
                raise PrmJudgeError(
                    f"{source} and {other} both hold the rollouts of {shared}, which would count "
                    f"twice. Leave one out, or give all the sources of {source}: "
                    f"{listed(sorted(own), 9)}."
                )
    return needed


def _names(sources: Sequence[str]) -> dict[str, str]:
    """As much of each one's path as tells it from the others, unless its NAME does that."""
    split = {source: split_source(source) for source in sources}
    if len(sources) < 2:
        return dict.fromkeys(sources, "")
    shared = os.path.commonpath([absolute(path).parent for _, path in split.values()])
    uses = Counter(model for model, _ in split.values())
    return {
        source: "" if model and uses[model] == 1 else absolute(path).relative_to(shared).as_posix()
        for source, (model, path) in split.items()
    }


def _places(source: str, root: Path) -> tuple[str, str]:
    """Where it lies, and the way there from the run: one holds if the run moves alone, and the
    other if both do."""
    path = absolute(split_source(source)[1])
    return str(path), os.path.relpath(path, absolute(root))


def _known_prefixes(root: Path, params: Mapping[str, Any]) -> Mapping[str, str]:
    if "id_prefixes" in params:
        return dict(params["id_prefixes"])
    # A run that records none has those that its own sources give.
    given, folder = params.get("manifest") or (), Path(params.get("working_directory") or "")
    split = map(split_source, [given] if isinstance(given, str) else given)
    sources = [f"{model}={folder / path}" if model else str(folder / path) for model, path in split]
    return {at: own for source, own in id_prefixes(sources).items() for at in _places(source, root)}


def _without_duplicates(cases: list[EvalCase], problems: list[str]) -> list[EvalCase]:
    first: dict[str, EvalCase] = {}
    for case in cases:
        if (earlier := first.setdefault(case.key, case)) is not case:
            problems.append(
                f"{case.origin}: case_id: {case.case_id} is already at {earlier.origin}, with the "
                "same benchmark, policy and task. Give it another id, or name each source's "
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
