"""One call of `run`: its options, its cases and its folder."""

from __future__ import annotations

import contextlib
import datetime
import itertools
import logging
import os
import signal
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import attrs

from prm_judge._analysis.analysis import Analysis, analysis_options
from prm_judge._cases import sources
from prm_judge._cases.manifest import manifest_line
from prm_judge._digests import cache_root
from prm_judge._errors import PrmJudgeError
from prm_judge._options import Settings, flag_of, options_of, recorded
from prm_judge._plugins import Registry
from prm_judge._run_options import (
    CaseOptions,
    JudgeChoice,
    PluginOptions,
    RunOptions,
    SharedJudgeFlags,
)
from prm_judge._runner.dry_run import DryRun, check_cases
from prm_judge._runner.judging import Judging
from prm_judge._runner.selected_judge import SelectedJudge
from prm_judge._store import legacy, outputs, stored_run
from prm_judge._store.cache import PredictionCache
from prm_judge._store.folders import assign_folders
from prm_judge._store.identity import differences, identity_of
from prm_judge._store.stored_run import FORMAT_VERSION, StoredRun
from prm_judge.files import atomic_path, to_json
from prm_judge.plugin import CaseLoader, Executor, Judge
from prm_judge.results import Run

log = logging.getLogger("prm_judge")


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM. `run` is the partial run, once it has been written."""

    def __init__(self, signal_number: int = signal.SIGINT, run: Run | None = None) -> None:
        super().__init__()
        self.signal_number, self.run = signal_number, run


def run_options(registry: Registry, chosen: Judge | None = None) -> list[tuple[str, type]]:
    """The options classes of `run`, each with its heading in `--help`."""
    judges = sorted(registry.all(Judge), key=lambda judge: judge is not chosen)
    return [
        ("cases", CaseOptions),
        *(("cases", loader.options) for loader in registry.all(CaseLoader)),
        ("the run", JudgeChoice),
        ("the run", PluginOptions),
        ("the run", RunOptions),
        *(("workers", executor.options) for executor in registry.all(Executor)),
        *((f"judge {judge.name}", judge.options) for judge in judges),
        ("any model judge", SharedJudgeFlags),
        *analysis_options(registry),
    ]


class Session:
    def __init__(self, registry: Registry, settings: Settings) -> None:
        self._registry, self._settings = registry, settings
        self._judge = SelectedJudge(registry, settings)
        settings.refuse_unknown(cls for _, cls in run_options(registry))
        self._case_options = settings.build(CaseOptions)
        self._options = settings.build(RunOptions)
        self._executor = registry.get(Executor, self._options.executor)
        self._executor_options: Any = settings.build(self._executor.options)
        self._analysis = Analysis(registry, settings)
        self._note_unused_judge_flags()
        self._loaded = sources.load_sources(self._case_options, registry, settings)
        self._all_shards = sources.filter_cases(self._loaded, self._case_options)
        self._cases = sources.own_shard(self._all_shards, self._case_options)

    def check(self) -> DryRun:
        with contextlib.closing(self._judge):
            root = self._choose_root()
            params = self._params(root, self._judge.identity(with_fingerprint=False))
            found = check_cases(self._cases, self._judge.planner, params)
        manifest = None
        with stored_run.locked(root):
            if not (stored_run.is_run(root) and stored_run.read_run(root).records):
                outputs.write_plan(StoredRun(root, params | {"dry_run": True}, self._cases, {}))
                manifest = self._write_manifest(root)
        return attrs.evolve(
            found,
            problems=self._loaded.problems + found.problems,
            warnings=self._loaded.warnings + found.warnings,
            manifest=manifest,
        )

    def run(self) -> Run:
        sources.refuse_problems(self._loaded.problems)
        with contextlib.closing(self._judge), _sigterm_interrupts():
            identity = self._judge.identity()
            root = self._choose_root()
            with stored_run.locked(root):
                stored = self._open(root, identity)
                try:
                    self._judge_cases(stored, identity)
                except KeyboardInterrupt as interrupt:
                    log.info("Stopping; writing what is finished. Interrupt again to skip that.")
                    number = getattr(interrupt, "signal_number", signal.SIGINT)
                    raise Interrupted(number, self._analysis.publish(stored)) from None
                return self._analysis.publish(stored)

    def _open(self, root: Path, identity: dict[str, Any]) -> StoredRun:
        stored = StoredRun(root, self._params(root, identity), self._cases, {})
        if stored_run.is_run(root):
            earlier = stored_run.read_run(root)
            stored.records = earlier.records
            changes = differences(identity_of(earlier.params), identity)
            if earlier.is_legacy and not changes:
                changes = legacy.other_weights(earlier.params, stored.params)
            if changes and any(record.trace for record in earlier.records.values()):
                raise PrmJudgeError(
                    f"{root} was judged with other settings: {'; '.join(changes)}. "
                    "Restore them to resume, or choose a new --run-root."
                )
        outputs.write_plan(stored)
        return stored

    def _judge_cases(self, stored: StoredRun, identity: dict[str, Any]) -> None:
        existing = {key: record.folder for key, record in stored.records.items()}
        folders = assign_folders(self._all_shards, existing)
        # A cached case would leave no frames for --keep-cache to keep.
        cached = self._options.cache and not getattr(self._judge.options, "keep_cache", False)
        cache = None
        if cached and identity["fingerprint"] is not None and self._judge.planner.cacheable:
            cache = PredictionCache(cache_root(self._options.cache_dir), identity)
        with contextlib.closing(self._executor.factory(self._executor_options)) as pool:
            Judging(stored, folders, self._judge, pool, cache, self._options.case_timeout).run()

    def _params(self, root: Path, identity: dict[str, Any]) -> dict[str, Any]:
        loaders: list[Any] = [
            self._settings.build(c.options) for c in self._registry.all(CaseLoader)
        ]
        plugins = self._settings.build(PluginOptions)
        params: dict[str, Any] = {"format_version": FORMAT_VERSION, "command": "eval"}
        for options in (self._case_options, *loaders, plugins, self._options):
            params |= recorded(options)
        manifests = params["manifest"]
        return {
            **params,
            **recorded(self._executor_options),
            **recorded(self._judge.options),
            **self._analysis.settings,
            "manifest": manifests[0] if len(manifests) == 1 else manifests,
            "prm": self._judge.name,
            "judge": identity,
            "plugin_versions": self._registry.versions(),
            "source_warnings": [attrs.asdict(warning) for warning in self._loaded.warnings],
            "run_root": str(root),
            "working_directory": os.getcwd(),
            "started_at": datetime.datetime.now().astimezone().isoformat(timespec="seconds"),
        }

    def _choose_root(self) -> Path:
        if self._options.run_root:
            return self._options.run_root
        parent = self._options.output_root
        if self._options.skip_existing:
            for params_file in sorted(parent.glob(f"run_*/{stored_run.PARAMS}"), reverse=True):
                with contextlib.suppress(PrmJudgeError):
                    if self._is_same_job(stored_run.read_params(params_file.parent)):
                        return params_file.parent
        parent.mkdir(parents=True, exist_ok=True)
        stamp = datetime.datetime.now().strftime("run_%y%m%d_%H%M%S")
        for attempt in itertools.count(1):
            root = parent / (stamp if attempt == 1 else f"{stamp}_{attempt}")
            with contextlib.suppress(FileExistsError):
                root.mkdir()
                break
        return root

    def _is_same_job(self, params: dict[str, Any]) -> bool:
        options, manifest = self._case_options, params.get("manifest")
        return (
            tuple([manifest] if isinstance(manifest, str) else manifest or ()) == options.manifest
            and params.get("prm") == self._judge.name
            and params.get("shard_index") == options.shard_index
            and not params.get("dry_run")
        )

    def _write_manifest(self, root: Path) -> Path | None:
        """Never over an existing file, which the user may have edited."""
        content = b"".join(to_json(manifest_line(case)) + b"\n" for case in self._cases)
        path = root / "cases.jsonl"
        if path.exists():
            return path if path.read_bytes() == content else None
        with atomic_path(path) as temporary:
            temporary.write_bytes(content)
        return path

    def _note_unused_judge_flags(self) -> None:
        classes = [SharedJudgeFlags, *(judge.options for judge in self._registry.all(Judge))]
        offered = {field.name for cls in classes for field in options_of(cls)}
        used = {field.name for field in options_of(self._judge.description.options)}
        used |= recorded(self._executor_options).keys()
        if unused := sorted((offered - used) & self._settings.given.keys()):
            flags = ", ".join(map(flag_of, unused))
            log.warning("The judge %s does not use %s.", self._judge.name, flags)


@contextlib.contextmanager
def _sigterm_interrupts() -> Iterator[None]:
    def interrupt(number: int, _frame: object) -> None:
        raise Interrupted(number)

    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGTERM, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, previous)
