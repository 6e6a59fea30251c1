"""One call that uses a judge: its options, its cases and its workers."""

import contextlib
import datetime
import functools
import logging
import os
import signal
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, cast

import attrs

from prm_judge import plugin, reviews
from prm_judge._analysis.pipeline import analyse
from prm_judge._analysis.plan import Plan
from prm_judge._analysis.publish import keep_records, publish
from prm_judge._analysis.reviews import label_files
from prm_judge._app import run_folder
from prm_judge._app.context import LOADING, RUNNING, Context
from prm_judge._app.live import LiveRun, quietly
from prm_judge._base import codec
from prm_judge._base.errors import PrmJudgeError, refuse_problems
from prm_judge._base.options import flag_of, options_of, recorded
from prm_judge._cases import sources
from prm_judge._cases.options import CaseOptions
from prm_judge._cases.sources import Sources, settings_of_sources
from prm_judge._compat.flags import SharedJudgeFlags
from prm_judge._plugins.registry import C, PluginOptions
from prm_judge._runner.dry_run import DryRun, check_cases
from prm_judge._runner.judging import Judging
from prm_judge._runner.options import RunOptions
from prm_judge._runner.selected_judge import SelectedJudge, choose_judge
from prm_judge._store import outputs, stored_run
from prm_judge._store.cache import PredictionCache
from prm_judge._store.records import Record
from prm_judge._store.stored_run import FORMAT_VERSION, StoredRun
from prm_judge.digests import cache_root
from prm_judge.plugin import CaseCheck, Executor, Judge, LoadedCases, MetricFamily, StoppingRule
from prm_judge.results import Run
from prm_judge.rubrics import NO_RUBRIC, Rubric
from prm_judge.schema import EvalCase, Notice
from prm_judge.text import count
from prm_judge.workers import WorkerPool

log = logging.getLogger("prm_judge")
_SHORTEST_SECRET = 6


class Interrupted(KeyboardInterrupt):
    """Ctrl-C or SIGTERM. `run` is the partial run, once it has been written."""

    def __init__(self, signal_number: int = signal.SIGINT, run: Run | None = None) -> None:
        super().__init__()
        self.signal_number, self.run = signal_number, run


class Session:
    """For a command that `uses` the kinds of `RUNNING`. `sources` come before any --manifest."""

    def __init__(
        self, context: plugin.Context, sources: Sequence[str] = (), default_judge: str | None = None
    ) -> None:
        given = cast(Context, context).with_sources(tuple(sources))
        if given.has_sources:
            implied = settings_of_sources(given.registry, given.settings)
            given = given.given({**implied, **given.keywords})
        if default_judge:
            given = given.given({"prm": default_judge, **given.keywords})
        self.options = given.settings.build(RunOptions)
        name = choose_judge(given.registry, given.settings).name
        self._root, earlier = run_folder.earlier_run(self.options, given.settings, name)
        self._earlier = earlier
        self._had_cases: set[str] = set()
        self._seen: set[str | Path] = set()
        # A stored run keeps its sampling, whatever the default is today.
        self._steps: dict[str, float] = earlier.get("sampling_steps", {})
        kept = {"frame_interval": earlier.get("frame_interval")}
        self.judge = SelectedJudge(given.registry, attrs.evolve(given.settings, stored=kept))
        given.refuse_unknown(RUNNING)
        registry, settings = given.registry, given.settled(self.judge.description)
        self._registry, self._settings = registry, settings
        self._context = Context(registry, settings)
        self.has_sources = given.has_sources
        self.executor = registry.get(Executor, self.options.executor)
        self._executor_options: Any = settings.build(self.executor.options)
        self._plan = Plan(registry, attrs.evolve(settings, stored=self.judge.description.defaults))
        self._note_unused_judge_flags()

    @classmethod
    def of(cls, keywords: Mapping[str, Any], default_judge: str | None = None) -> "Session":
        """With the keywords of `prm_judge.run`."""
        return cls(Context.of(keywords), (), default_judge)

    def component(self, kind: type[C], name: str) -> C:
        return self._registry.get(kind, name)

    @property
    def sources(self) -> tuple[str, ...]:
        return self._case_options.manifest

    @property
    def judge_settings(self) -> dict[str, Any]:
        """Those of the judge and its workers, without secrets."""
        return recorded(self.judge.options) | recorded(self._executor_options)

    @property
    def plugin_versions(self) -> dict[str, str | None]:
        return self._registry.versions()

    def without_secrets(self, text: str) -> str:
        """Another plugin's error may quote its key."""
        for options in (self.judge.options, self._executor_options):
            for field in options_of(type(options)):
                value = str(getattr(options, field.name) or "").strip()
                if field.spec.secret and len(value) >= _SHORTEST_SECRET:
                    text = text.replace(value, "[secret]")
        return text

    def cases(self) -> list[EvalCase]:
        return self._reading().selected()

    def scan(self) -> tuple[LoadedCases, bool]:
        """The selected cases as they are now, with the problems, and whether no source is in doubt.
        One that can't be read does not hold up the others."""
        reading = self._reading()
        parts, problems, awaited = [], list[str](), dict[str, str]()
        with quietly():
            for source in reading.needed:
                try:
                    parts.append((source, self._selected(source, reading.load(source))))
                except PrmJudgeError as error:
                    if source not in self._had_cases and sources.is_empty_folder(source):
                        awaited[source] = str(error)
                    else:
                        problems.append(str(error))
            loaded = reading.joined(parts)
        if not problems:
            sources.refuse_renaming(self._labelled, loaded.cases, self._root)
        self._seen.update(*map(_known_by, loaded.cases))
        awaited |= {s: f"{s} holds no rollouts." for s, _ in parts if s not in self._had_cases}
        problems += [said for source, said in awaited.items() if self._may_have_had_cases(source)]
        return attrs.evolve(loaded, problems=problems + loaded.problems), not problems

    def screened(self, loaded: LoadedCases) -> LoadedCases:
        """The cases that every check lets through, with the checks' warnings."""
        cache = cache_root(self.options.cache_dir) if self.options.cache else None
        for check, options in self._context.components(CaseCheck):
            if check.screen:
                found = check.screen(loaded.cases, self.judge.planner, cache, options)
                warnings = loaded.warnings + found.warnings
                loaded = attrs.evolve(loaded, cases=found.cases, warnings=warnings)
        return attrs.evolve(loaded, cases=self._sampled(self._with_evidence(loaded.cases)))

    def pool(self) -> WorkerPool:
        return self.executor.factory(self._executor_options)

    @contextlib.contextmanager
    def trial(
        self, pool: WorkerPool, scratch: Path
    ) -> Iterator[Callable[[Sequence[EvalCase]], list[Record]]]:
        """Gives a function that judges cases on the same workers, outside any run or cache."""
        stored = StoredRun(scratch, {}, [], {})

        def judge(cases: Sequence[EvalCase]) -> list[Record]:
            folders = {case.key: str(n) for n, case in enumerate(cases, len(stored.records))}
            judging.add(cases, folders)
            list(judging.collect())
            return [stored.records[case.key] for case in cases]

        with Judging(stored, self.judge, pool, None, self.options.case_timeout) as judging:
            yield judge

    def check(self) -> DryRun:
        loaded, _ = self._load()
        with contextlib.closing(self.judge):
            loaded, root = self.screened(loaded), self._choose_root()
            params = self._params(root, self.judge.identity(with_fingerprint=False), loaded)
            found = check_cases(loaded.cases, self.judge.planner, params)
        manifest = None
        with stored_run.locked(root):
            if not (stored_run.is_run(root) and stored_run.read_run(root).records):
                outputs.write_plan(StoredRun(root, params | {"dry_run": True}, loaded.cases, {}))
                manifest = run_folder.write_manifest(root, loaded.cases)
        return attrs.evolve(
            found,
            problems=loaded.problems + found.problems,
            warnings=loaded.warnings + found.warnings,
            manifest=manifest,
        )

    def run(self) -> Run:
        if self.options.until_decided:
            return self._run_until_decided()
        loaded, all_shards = self._load()

        def judge_all(judging: Judging) -> None:
            is_whole = len(loaded.cases) == len(all_shards)
            on_glance = self._say_first_verdict if is_whole else None
            judging.add(judging.stored.cases, judging.stored.folders_for(all_shards), on_glance)
            judging.finish()

        with self._opened(loaded) as (stored, earlier):
            run_folder.keep_arrival_order(stored, earlier)
            return self._judged(stored, judge_all)

    def run_as_known(
        self, scores: Sequence[Record] = (), replacing: Path | None = None
    ) -> LoadedCases:
        """Make or resume the run with these scores and those that it or the cache has, and judge
        nothing. It keeps its settings and can then be opened, but its reports are yet to be
        written. The run's own judge, or the one at `replacing`, may give way to this one."""
        is_replaced = run_folder.may_replace_judge(self._root, self._earlier, replacing)
        self._plan = Plan(self._registry, attrs.evolve(self._settings, stored=self._kept_settings))
        loaded, all_shards = self._load()
        with self._opened(loaded, briefly=True, any_judge=is_replaced) as (stored, earlier):
            run_folder.keep_arrival_order(stored, earlier)
            folders = stored.folders_for(all_shards)
            for new in (one for one in scores if one.trace and one.case.key in folders):
                # The old digest is what tells that a labelled video has been replaced.
                old = stored.records.get(key := new.case.key, new)
                stored.records[key] = attrs.evolve(new, video_digest=old.video_digest)
            with self._judging(stored) as judging:
                failed = {record.case.key for record in scores if record.error}
                judging.add_as_known(stored.cases, folders, failed)
            outputs.write_plan(stored)
            keep_records(stored, self._plan)
        return loaded

    def judge_aside(self, on_progress: Callable[[int, int], None]) -> list[Record]:
        """Judge the cases that the run has no such scores for, and leave the run and the cache as
        they are. `on_progress` gets how many are done, and of how many."""
        loaded, _ = self._load()
        refuse_problems(loaded.problems)
        known = stored_run.read_run(self._root).records if self._root and self._earlier else {}
        with contextlib.closing(self.judge), tempfile.TemporaryDirectory() as scratch:
            cases = self.screened(loaded).cases
            stored = StoredRun(Path(scratch), {}, cases, known)
            with Judging(stored, self.judge, self.pool(), None, None) as judging:
                judging.add(cases, stored.folders_for(cases))
                for _ in judging.collect():
                    on_progress(len(cases) - judging.waiting, len(cases))
        return [stored.records[case.key] for case in cases]

    def run_live(self, feed: Callable[[LiveRun], None], max_trials: int | None = None) -> Run:
        """Open or resume the run, let `feed` add rollouts as they are made, then write it."""
        live = self._live_runs()
        self._take_rubrics([])
        with self._opened(LoadedCases([])) as (stored, earlier):
            before = earlier.params.get("sequential", {}) if earlier else {}
            if earlier:
                reviews.check_rubrics(
                    stored.root, earlier.cases, self._plan.labels.rubrics(stored.root)
                )
                stored.cases = [c for c in earlier.cases if before or c.key in earlier.records]
            stored.params["sequential"] = {
                "max_trials": max_trials or before.get("max_trials"),
                "order": "arrival",
                "follows_a_look": before.get("follows_a_look", not before and bool(stored.cases)),
                "policies": [name for name, _ in map(sources.split_source, self.sources) if name],
            }
            return self._judged(stored, lambda judging: feed(live(judging)))

    def _run_until_decided(self) -> Run:
        live = self._live_runs()
        with self._opened(self._load()[0]) as (stored, earlier):
            cases, stored.cases = stored.cases, []
            judged = earlier.cases if earlier and earlier.params.get("sequential") else []
            stored.params["sequential"] = {
                "max_trials": None,
                "order": "random",
                "policies": list(dict.fromkeys(case.model for case in cases)),
                "available": len(cases),
            }
            return self._judged(
                stored, lambda judging: live(judging).judge_until_decided(cases, judged)
            )

    @functools.cached_property
    def _case_options(self) -> CaseOptions:
        if not self.has_sources:
            raise PrmJudgeError(
                "Name a manifest or a folder of rollouts. See `prmjudge run --help`."
            )
        return self._settings.build(CaseOptions)

    @property
    def _kept_settings(self) -> dict[str, Any]:
        """The stored run's, but for those that come with a judge."""
        of_judges = {name for judge in self._registry.all(Judge) for name in judge.defaults}
        kept = {name: value for name, value in self._earlier.items() if name not in of_judges}
        return {**kept, **self.judge.description.defaults}

    @functools.cached_property
    def _prefixes(self) -> dict[str, str]:
        return sources.id_prefixes(self.sources, self._root, self._earlier)

    @functools.cached_property
    def _stored_cases(self) -> list[EvalCase]:
        return stored_run.read_run(self._root).cases if self._root and self._earlier else []

    @functools.cached_property
    def _labelled(self) -> list[EvalCase]:
        """The stored run's cases whose labels are in its folder."""
        if not (root := self._root) or not self._earlier:
            return []
        if not (reviews.label_files(root) or (root / reviews.IMPORTED).exists()):
            return []
        stored, kept = stored_run.read_run(root), attrs.evolve(self._plan.labels, files=())
        files = label_files(stored, kept, {})[0].values()
        return [case for case in stored.cases if any(case.key in file.latest for file in files)]

    def _reading(self) -> Sources:
        needed = self.judge.description.reads_instruction
        return Sources(self._registry, self._settings, self._prefixes, needs_instructions=needed)

    def _may_have_had_cases(self, source: str) -> bool:
        """An empty source awaits its first rollout in silence. But stored rollouts that are missing
        may be its own, on a disk that is not mounted or in a sheet that is being saved."""
        model = sources.split_source(source)[0]
        own = (case for case in self._stored_cases if model in (None, case.model))
        return any(self._seen.isdisjoint(_known_by(case)) for case in own)

    def _selected(self, source: str, loaded: LoadedCases) -> LoadedCases:
        # No rows yet is no problem, but a sheet that has lost them all is likely being saved.
        if not loaded.cases and source not in self._had_cases:
            return loaded
        self._had_cases.add(source)
        reviews.check_rubrics(None, loaded.cases, self._plan.labels.rubrics(self._root))
        options = attrs.evolve(self._case_options, manifest=(source,))
        return attrs.evolve(loaded, cases=sources.filter_cases(loaded, options))

    def _live_runs(self) -> Callable[[Judging], LiveRun]:
        """Refuses, before any folder is made, a call that could never stop early."""
        # A rule whose plugin's figures are left out would stop the run without saying why.
        registry = self._registry
        left_out = {registry.plugin_of(family).name for family in registry.all(MetricFamily)}
        left_out -= {family.plugin for family in self._plan.families}
        rules = [
            r for r in registry.all(StoppingRule) if registry.plugin_of(r).name not in left_out
        ]
        if not rules:
            raise PrmJudgeError("Stopping early takes the plugin metrics_stats.")
        if self._case_options.num_shards:
            raise PrmJudgeError("Stopping early takes all the trials, so leave out the shards.")
        rule = rules[-1]  # a file that --plugins names comes last
        options: object = self._settings.build(rule.options)
        return lambda judging: LiveRun(judging, self._plan, rule, options)

    def _load(self) -> tuple[LoadedCases, list[EvalCase]]:
        """This shard's cases, and those of all shards."""
        loaded = self._reading().load_all()
        everything, all_shards = loaded.cases, sources.filter_cases(loaded, self._case_options)
        loaded.cases = sources.own_shard(all_shards, self._case_options)
        if not loaded.problems:
            sources.refuse_renaming(self._labelled, everything, self._root)
            given = self._plan.labels.rubrics(None)
            self._take_rubrics(everything)
            self._plan.labels.check(
                loaded.cases, self._root, is_partial=len(loaded.cases) < len(everything)
            )
            given.check_tasks(everything)
            self._plan.check(all_shards)
        if len(loaded.cases) < len(all_shards):
            self._sampled(all_shards)  # so that every shard chooses the same steps
        return loaded, all_shards

    def _take_rubrics(self, cases: Sequence[EvalCase]) -> None:
        texts = self.judge.planner.rubrics()
        known = {task: Rubric.parse(text) if text else NO_RUBRIC for task, text in texts.items()}
        self._plan.labels = self._plan.labels.with_learnt(known, cases, self._root)

    def _say_first_verdict(self, glanced: StoredRun) -> None:
        """A glance tells success, but neither credit nor time."""
        given = {**self._settings.given, "measure": "success"}
        settings = attrs.evolve(self._settings, given=given, stored=self.judge.description.defaults)
        with quietly():
            verdicts = analyse(glanced, Plan(self._registry, settings)).verdicts
        for verdict in verdicts:
            where = f" on {verdict.benchmark}" if len(verdicts) > 1 else ""
            log.info("First verdict%s, by success: %s %s", where, verdict.sentence, verdict.basis)
        if verdicts:
            log.info("Now filling in the curves, for the report.")

    def _with_evidence(self, cases: list[EvalCase]) -> list[EvalCase]:
        """Without those that have neither a recording nor a label."""
        unfilmed = (case for case in cases if case.is_label_only)
        if not (bare := {case.key for case in unfilmed if not case.is_labelled}):
            return cases
        stored = StoredRun(self._root or self.options.output_root, {}, cases, {})
        for file in label_files(stored, self._plan.labels, {})[0].values():
            bare -= file.latest.keys()
        return [case for case in cases if case.key not in bare]

    def _sampled(self, cases: list[EvalCase]) -> list[EvalCase]:
        for check in self._registry.all(CaseCheck):
            cases = check.sample(cases, self.judge.planner, self._steps) if check.sample else cases
        return cases

    @contextlib.contextmanager
    def _opened(
        self, loaded: LoadedCases, *, briefly: bool = False, any_judge: bool = False
    ) -> Iterator[tuple[StoredRun, StoredRun | None]]:
        """The run folder, locked, and the run that it held before."""
        refuse_problems(loaded.problems)
        with contextlib.closing(self.judge), _sigterm_interrupts():
            identity = self.judge.identity()
            loaded, root = self.screened(loaded), self._choose_root()
            with stored_run.locked(root, briefly=briefly):
                stored = StoredRun(root, self._params(root, identity, loaded), loaded.cases, {})
                yield stored, run_folder.resume(stored, any_judge=any_judge)

    def _judged(self, stored: StoredRun, work: Callable[[Judging], None]) -> Run:
        outputs.write_plan(stored)
        self._plan.labels.keep_rubrics(stored.root)
        try:
            with self._judging(stored) as judging:
                work(judging)
        except KeyboardInterrupt as interrupt:
            log.info("Stopping; writing what is finished. Interrupt again to skip that.")
            number = getattr(interrupt, "signal_number", signal.SIGINT)
            raise Interrupted(number, publish(stored, self._plan)) from None
        if judging.kept:
            stored.params["source_warnings"].append(codec.encode(_kept_scores(judging.kept)))
        return publish(stored, self._plan)

    def _judging(self, stored: StoredRun) -> Judging:
        # A cached case would leave no frames for --keep-cache to keep.
        cached = self.options.cache and not getattr(self.judge.options, "keep_cache", False)
        cache, identity = None, stored.params["judge"]
        if cached and identity["fingerprint"] is not None and self.judge.planner.cacheable:
            cache = PredictionCache(cache_root(self.options.cache_dir), identity)
        return Judging(stored, self.judge, self.pool(), cache, self.options.case_timeout)

    def _params(self, root: Path, identity: dict[str, Any], loaded: LoadedCases) -> dict[str, Any]:
        loaders = [options for kind in LOADING for _, options in self._context.components(kind)]
        plugins = self._settings.build(PluginOptions)
        params = self._settings.record(
            self._case_options,
            *loaders,
            plugins,
            self.options,
            self._executor_options,
            self.judge.options,
        )
        manifests = params["manifest"]
        return {
            "format_version": FORMAT_VERSION,
            "command": "eval",
            **params,
            **self._plan.settings,
            "manifest": manifests[0] if len(manifests) == 1 else manifests,
            "prm": self.judge.name,
            "judge": identity,
            "sampling_steps": self._steps,
            "id_prefixes": sources.recorded_prefixes(self._prefixes, root, self._earlier),
            "plugin_versions": self._registry.versions(),
            "source_warnings": [attrs.asdict(warning) for warning in loaded.warnings],
            "run_root": str(root),
            "working_directory": os.getcwd(),
            "started_at": datetime.datetime.now().astimezone().isoformat(timespec="seconds"),
        }

    def _choose_root(self) -> Path:
        if self.options.run_root:
            stored_run.refuse_foreign_files(self.options.run_root, self._plan.files, "--run-root")
        return self._root or run_folder.new_root(self.options.output_root)

    def _note_unused_judge_flags(self) -> None:
        classes = [SharedJudgeFlags, *(judge.options for judge in self._registry.all(Judge))]
        offered = {field.name for cls in classes for field in options_of(cls)}
        used = {field.name for field in options_of(self.judge.description.options)}
        used |= recorded(self._executor_options).keys() | recorded(self.options).keys()
        if unused := sorted((offered - used) & self._settings.given.keys()):
            flags = ", ".join(map(flag_of, unused))
            log.warning("The judge %s does not use %s.", self.judge.name, flags)


def _known_by(case: EvalCase) -> list[str | Path]:
    """A rollout that has been renamed still has its videos."""
    return [case.key, *case.videos.values()]


def _kept_scores(errors: dict[str, str]) -> Notice:
    message = (
        f"{count(len(errors), 'rollout')} could not be judged again, so the stored scores stand. "
        f"The first cause: {next(iter(errors.values()))}"
    )
    return Notice("stored_scores_kept", message, errors)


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
