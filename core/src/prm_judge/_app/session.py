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

from prm_judge._analysis.plan import Plan
from prm_judge._analysis.publish import publish
from prm_judge._analysis.reviews import LabelOptions, checked_labels
from prm_judge._app.context import RUNNING, Context
from prm_judge._app.screening import screen
from prm_judge._base import codec
from prm_judge._base.errors import PrmJudgeError
from prm_judge._base.options import flag_of, options_of, recorded
from prm_judge._cases import sources
from prm_judge._cases.manifest import manifest_line
from prm_judge._cases.options import CaseOptions
from prm_judge._compat import runs as legacy
from prm_judge._compat.flags import SharedJudgeFlags
from prm_judge._kit.digests import cache_root
from prm_judge._kit.words import count
from prm_judge._plugins.registry import PluginOptions
from prm_judge._runner.dry_run import DryRun, check_cases
from prm_judge._runner.judging import Judging
from prm_judge._runner.options import RunOptions
from prm_judge._runner.selected_judge import SelectedJudge
from prm_judge._store import outputs, stored_run
from prm_judge._store.cache import PredictionCache
from prm_judge._store.identity import differences
from prm_judge._store.stored_run import FORMAT_VERSION, StoredRun
from prm_judge.files import atomic_path, to_json
from prm_judge.plugin import CaseLoader, Executor, Judge
from prm_judge.results import Run
from prm_judge.schema import EvalCase, Notice

log = logging.getLogger("prm_judge")


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM. `run` is the partial run, once it has been written."""

    def __init__(self, signal_number: int = signal.SIGINT, run: Run | None = None) -> None:
        super().__init__()
        self.signal_number, self.run = signal_number, run


class Session:
    _cases: list[EvalCase]

    def __init__(self, context: Context) -> None:
        self._judge = SelectedJudge(context.registry, context.settings)
        context.refuse_unknown(RUNNING)
        registry, settings = context.registry, context.settled(self._judge.description)
        self._registry, self._settings = registry, settings
        self._case_options = settings.build(CaseOptions)
        self._options = settings.build(RunOptions)
        self._executor = registry.get(Executor, self._options.executor)
        self._executor_options: Any = settings.build(self._executor.options)
        self._plan = Plan(registry, attrs.evolve(settings, stored=self._judge.description.defaults))
        self._note_unused_judge_flags()
        self._load()

    def check(self) -> DryRun:
        with contextlib.closing(self._judge):
            self._cases = self._screened(self._cases)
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
        with self._opened() as stored:
            try:
                with self._judging(stored) as judging:
                    self._judge_cases(stored, judging)
            except KeyboardInterrupt as interrupt:
                log.info("Stopping; writing what is finished. Interrupt again to skip that.")
                number = getattr(interrupt, "signal_number", signal.SIGINT)
                raise Interrupted(number, publish(stored, self._plan)) from None
            stored.params["source_warnings"] += map(codec.encode, _kept_scores(judging.kept))
            return publish(stored, self._plan)

    def _load(self) -> None:
        self._loaded = sources.load_sources(self._case_options, self._registry, self._settings)
        self._all_shards = sources.filter_cases(self._loaded, self._case_options)
        self._cases = sources.own_shard(self._all_shards, self._case_options)
        if not self._loaded.problems:
            checked_labels(self._plan.options(LabelOptions), self._cases)
            self._plan.check(self._all_shards)

    def _go_on_from(self, earlier: StoredRun | None, stored: StoredRun) -> None:
        """Rollouts that were watched may have stopped at a lucky point, however they are judged."""
        if earlier and earlier.params.get("sequential", {}).get("order") == "arrival":
            stored.params["sequential"] = earlier.params["sequential"]
            places = {case.key: place for place, case in enumerate(earlier.cases)}
            stored.cases = sorted(stored.cases, key=lambda case: places.get(case.key, len(places)))

    def _judge_cases(self, stored: StoredRun, judging: Judging) -> None:
        judging.add(self._cases, stored.folders_for(self._all_shards))
        judging.finish()

    @contextlib.contextmanager
    def _opened(self) -> Iterator[StoredRun]:
        """The run folder, locked, with the records that it already has."""
        sources.refuse_problems(self._loaded.problems)
        with contextlib.closing(self._judge), _sigterm_interrupts():
            identity = self._judge.identity()
            self._cases = self._screened(self._cases)
            root = self._choose_root()
            with stored_run.locked(root):
                yield self._open(root, identity)

    def _judging(self, stored: StoredRun) -> Judging:
        # A cached case would leave no frames for --keep-cache to keep.
        cached = self._options.cache and not getattr(self._judge.options, "keep_cache", False)
        cache, identity = None, stored.params["judge"]
        if cached and identity["fingerprint"] is not None and self._judge.planner.cacheable:
            cache = PredictionCache(cache_root(self._options.cache_dir), identity)
        pool = self._executor.factory(self._executor_options)
        return Judging(stored, self._judge, pool, cache, self._options.case_timeout)

    def _screened(self, cases: list[EvalCase]) -> list[EvalCase]:
        if self._case_options.check_recordings:
            cache = cache_root(self._options.cache_dir) if self._options.cache else None
            cases, warnings = screen(cases, self._judge.planner, cache)
            self._loaded.warnings += warnings
        return cases

    def _open(self, root: Path, identity: dict[str, Any]) -> StoredRun:
        stored = StoredRun(root, self._params(root, identity), self._cases, {})
        if earlier := stored_run.read_run(root) if stored_run.is_run(root) else None:
            stored.records, stored.damage = earlier.records, earlier.damage
            # An edited judge is no reason to refuse: its cases are judged again.
            changes = differences(earlier.params["judge"] | {"code": None}, identity)
            if earlier.is_legacy and not changes:
                changes = legacy.other_weights(earlier.params, stored.params)
            if changes and any(record.finished for record in earlier.records.values()):
                raise PrmJudgeError(
                    f"{root} was judged with other settings: {'; '.join(changes)}. "
                    "Restore them to resume, or choose a new --run-root."
                )
        self._go_on_from(earlier, stored)
        outputs.write_plan(stored)
        return stored

    def _params(self, root: Path, identity: dict[str, Any]) -> dict[str, Any]:
        loaders: list[Any] = [
            self._settings.build(c.options) for c in self._registry.all(CaseLoader)
        ]
        plugins = self._settings.build(PluginOptions)
        params = self._settings.record(
            self._case_options,
            *loaders,
            plugins,
            self._options,
            self._executor_options,
            self._judge.options,
        )
        manifests = params["manifest"]
        return {
            "format_version": FORMAT_VERSION,
            "command": "eval",
            **params,
            **self._plan.settings,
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
            stored_run.refuse_foreign_files(self._options.run_root, self._plan.files, "--run-root")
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


def _kept_scores(errors: dict[str, str]) -> list[Notice]:
    if not errors:
        return []
    message = (
        f"{count(len(errors), 'case')} could not be judged again, so the stored scores stand. "
        f"The first cause: {next(iter(errors.values()))}"
    )
    return [Notice("stored_scores_kept", message, errors)]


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
