"""The doctor's steps, cheapest first, so that nothing is fetched for an unfit machine."""

import contextlib
import importlib.metadata
import logging
import platform
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path

import attrs

from prm_judge import CaseError, PrmJudgeError
from prm_judge.digests import cache_root
from prm_judge.prm.base import BasePRMAdapter
from prm_judge.schema import EvalCase
from prm_judge.sessions import Record, Session
from prm_judge.text import count
from prm_judge_doctor import _controls as controls
from prm_judge_doctor import _machine as machine
from prm_judge_doctor._controls import LEAST_RISE, Control, Curve
from prm_judge_doctor._findings import Check, Diagnosis
from prm_judge_doctor._footage import simulated_case
from prm_judge_doctor._trial import OneWorker, Trial, spread

log = logging.getLogger("prm_judge")
_LIBRARIES = ("prm-judge", "torch", "transformers", "huggingface-hub", "openai", "ray", "numpy")
_PROMPTS = {
    "authors": "The authors' wording",
    "checkpoint": "The checkpoint's prompt.txt",
    "file": "Your own file",
    "builtin": "The built-in wording",
}


class Examination:
    def __init__(self, session: Session) -> None:
        self._session, self._judge, self._options = session, session.judge, session.options
        settings = session.judge_settings
        self._is_served = any(value for name, value in settings.items() if name.endswith("_url"))
        self._found = Diagnosis(self._judge.name, settings, _versions(session))
        self._has_prompt = False

    def fetch(self) -> Diagnosis:
        # The weights are for other machines, so this one's GPU is no reason to refuse them.
        with (
            contextlib.closing(self._judge),
            machine.no_gpu(),
        ):
            self._check_disks(self._weights())
            if not self._found.failures:
                self._check_identity()
        return self._without_secrets()

    def examine(self, sample: int) -> Diagnosis:
        cases = self._session.cases() if self._session.has_sources else []
        found = self._found
        # Where the run will be, since a cluster's workers must see it.
        run_root = self._options.run_root or self._options.output_root
        found.checks.append(machine.check_disk("run folder", run_root, "--run-root"))
        beside = None if found.failures else machine.nearest_existing(run_root)
        with (
            contextlib.closing(self._judge),
            tempfile.TemporaryDirectory(prefix=".prmjudge-doctor-", dir=beside) as scratch,
            contextlib.closing(self._session.pool()) as pool,
        ):
            root = Path(scratch).absolute()
            self._check_disks(weights := self._weights())
            found.checks.append(machine.check_ffmpeg(root))
            with self._noting("judge"):
                uses_gpu = self._judge.planner.uses_gpu
                with self._noting("workers"):
                    slots = pool.slots(uses_gpu=uses_gpu)
                    if uses_gpu and self._session.executor.name == "local":
                        found.checks += machine.check_devices(slots, weights.nbytes)
            if not found.failures:
                self._check_identity()
            if found.failures:
                return self._without_secrets()
            with (
                self._noting("endpoint" if self._is_served else "model"),
                self._session.trial(OneWorker(pool, slots[0]), root) as judge,
            ):
                trial = Trial(judge, self._judge.planner)
                scored = self._try(trial, spread(cases, sample) or [simulated_case(root)])
                if cases and scored:
                    self._run_controls(trial, scored, cases, root)
                    found.estimate = trial.estimate(cases, scored, len(slots))
        return self._without_secrets()

    @contextlib.contextmanager
    def _noting(self, name: str) -> Iterator[None]:
        try:
            yield
        except PrmJudgeError as error:
            self._found.checks.append(Check(name, "failed", str(error)))

    def _weights(self) -> machine.Weights:
        path = None if self._is_served else getattr(self._judge.options, "prm_path", None)
        return machine.find_weights(path)

    def _check_disks(self, weights: machine.Weights) -> None:
        cache = machine.check_disk(
            "cache", cache_root(self._options.cache_dir), "PRMJUDGE_CACHE_DIR"
        )
        # A run goes on without its cache.
        self._found.checks += [
            attrs.evolve(cache, status="warning" if cache.status != "ok" else "ok")
        ]
        if weights.cache and weights.to_download:
            download = machine.check_disk("download", weights.cache, "HF_HOME", weights.to_download)
            self._found.checks.append(download)

    def _check_identity(self) -> None:
        """A judge fetches its weights and prompt, or asks its server, to tell who it is."""
        with self._noting("judge"):
            fingerprint = self._judge.identity()["fingerprint"]
            parts = fingerprint if isinstance(fingerprint, dict) else {}
            if weights := parts.get("weights"):
                self._found.checks.append(Check("weights", "ok", f"{weights}"))
            self._has_prompt = "prompt_sha256" in parts
            if source := _PROMPTS.get(str(parts.get("prompt_source"))):
                check = Check("prompt", "ok", f"{source}, {str(parts.get('prompt_sha256'))[:12]}.")
                if weights and parts["prompt_source"] == "builtin":
                    remedy = "The weights were not trained on it. Use the authors' prompt."
                    check = Check("prompt", "warning", f"{check.detail} {remedy}")
                self._found.checks.append(check)

    def _try(self, trial: Trial, cases: Sequence[EvalCase]) -> list[Record]:
        """The records of those that got a score."""
        name = "endpoint" if self._is_served else "model"
        if not any(map(self._views, cases)):
            self._found.checks.append(Check(name, "skipped", "This judge reads no video."))
            return []
        records = trial.judge(cases[:1]) + trial.judge(cases[1:])
        scored = [record for record in records if record.trace]
        detail = f"Scored {len(scored)} of {count(len(records), 'rollout')}."
        faults = [f"{r.case.case_id}: {r.error}" for r in records if r.error]
        faults += [f"{r.case.case_id}: {g.reason}" for r in scored if r.trace for g in r.trace.gaps]
        check = Check(name, "ok", detail)
        if faults:
            check = Check(name, "warning" if scored else "failed", f"{detail} {faults[0]}")
        self._found.checks.append(check)
        return scored

    def _views(self, case: EvalCase) -> list[str]:
        try:
            clips = self._judge.planner.case_inputs(case).clips.values()
        except Exception:  # judging it gives the cause
            return ["video"]
        return [view for view in case.videos if case.clip(view) in clips]

    def _run_controls(
        self, trial: Trial, scored: list[Record], cases: list[EvalCase], root: Path
    ) -> None:
        # Undoing or stopping a rollout shows only where the judge saw it get somewhere.
        curves = [(r.case, Curve.of(r.trace)) for r in scored if r.trace and self._views(r.case)]
        best = sorted(curves, key=lambda pair: -pair[1].rise)[: (len(scored) + 1) // 2]
        risen = [pair for pair in best if pair[1].rise >= LEAST_RISE]
        if not risen:
            self._found.controls.append(_no_progress([record.case for record in scored]))
        tasks = list(dict.fromkeys(case.task for case in cases))
        for number, control in enumerate(controls.CONTROLS):
            rollouts = risen or (best if control is controls.FROZEN else [])
            if not rollouts:
                check = Check(control.name, "skipped", "It needs a rollout that makes progress.")
            elif control is controls.OTHER_TASK and self._goes_by_pictures(rollouts[0][0]):
                reason = "This judge has no prompt, and takes its task from pictures."
                check = Check(control.name, "skipped", reason)
            else:
                check = self._run_control(trial, control, rollouts, tasks, root / f"c{number}")
            self._found.controls.append(check)

    def _run_control(
        self,
        trial: Trial,
        control: Control,
        rollouts: list[tuple[EvalCase, Curve]],
        tasks: list[str],
        stem: Path,
    ) -> Check:
        log.info("Control: %s.", control.name)
        try:
            altered = [
                controls.altered(control, case, self._views(case), tasks, Path(f"{stem}-{number}"))
                for number, (case, _) in enumerate(rollouts)
            ]
        except CaseError as error:
            return Check(control.name, "warning", f"Not tested: {error}")
        records = trial.judge(altered)
        pairs = [
            (original, Curve.of(record.trace))
            for (_, original), record in zip(rollouts, records, strict=True)
            if record.trace
        ]
        return controls.checked(control, pairs, [r.error for r in records if r.error])

    def _goes_by_pictures(self, case: EvalCase) -> bool:
        planner = self._judge.planner
        if self._has_prompt or type(planner).case_inputs is BasePRMAdapter.case_inputs:
            return False
        inputs = planner.case_inputs(case)
        return bool(inputs.images) or not set(case.reference_videos).isdisjoint(
            inputs.clips.values()
        )

    def _without_secrets(self) -> Diagnosis:
        for checks in (self._found.checks, self._found.controls):
            checks[:] = [
                attrs.evolve(check, detail=self._session.without_secrets(check.detail))
                for check in checks
            ]
        return self._found


def _no_progress(cases: Sequence[EvalCase]) -> Check:
    found = f"No sampled rollout rises by {LEAST_RISE * 100:.0f} points"
    remedy = "Check the judge's prompt and weights"
    if success := next((case for case in cases if case.label == "success"), None):
        detail = f"{found}, though {success.case_id} is labelled a success. {remedy}."
        return Check("progress", "failed", detail)
    detail = f"{found}. {remedy}, or choose successful rollouts with --case-filter."
    return Check("progress", "warning", detail)


def _versions(session: Session) -> dict[str, str]:
    versions = {"python": platform.python_version(), "system": platform.platform()}
    for name in _LIBRARIES:
        with contextlib.suppress(importlib.metadata.PackageNotFoundError):
            versions[name] = importlib.metadata.version(name)
    return versions | {name: v for name, v in session.plugin_versions.items() if v}
