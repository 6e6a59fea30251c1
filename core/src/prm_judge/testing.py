"""Check a judge against the contract, from a plugin's own tests."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

import prm_judge
from prm_judge import frames
from prm_judge.files import to_json
from prm_judge.prm.base import BasePRMAdapter
from prm_judge.results import CaseResult, Run

TASK = "push the red block onto the green pad"
FRAMES, FPS = 40, 10


def simulated_episode() -> frames.Frame:
    """A small rollout of `TASK`, for trying a judge where there is no real one."""
    episode = np.full((FRAMES, 96, 128, 3), 200, np.uint8)
    episode[:, 56:80, 96:124] = (40, 160, 60)
    for step, frame in enumerate(episode):
        left = 4 + 96 * step // (FRAMES - 1)
        frame[40:60, left : left + 20] = (210, 40, 40)
    return episode


def check_judge(
    prm: str | BasePRMAdapter | None = None,
    *,
    case_fields: dict[str, Any] | None = None,
    reads_video: bool = True,
    **options: Any,
) -> Run:
    """Run a judge on small synthetic rollouts; raise `AssertionError` where it breaks the contract.

    The judge must score each rollout on its stated scale, score equal inputs equally whatever
    their labels and ids, stay within a frame range, fail a broken video, plan the points that it
    gives, and keep one fingerprint. `options` are those of `prm_judge.run`, and `case_fields` are
    added to each manifest line. Returns the run.
    """
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        manifest = _write_rollouts(folder, case_fields or {})
        options = {**options, "cache": False} | ({} if prm is None else {"prm": prm})
        plans = prm_judge.check(manifest, run_root=folder / "dry", **options)
        run = prm_judge.run(manifest, run_root=folder / "run", **options)
        try:
            prm_judge.run(manifest, run_root=folder / "run", case_filter="plain", **options)
        except prm_judge.PrmJudgeError as error:
            raise AssertionError(f"The judge's run can't be resumed: {error}") from None
    results = {result.case.case_id: result for result in run.results}
    broken = results.pop("broken")
    faults = [f"{name} failed: {r.error}" for name, r in results.items() if r.error]
    if not faults and any(result.abstained for result in results.values()):
        faults.append("it abstains on `simulated_episode()`, so its curves can't be checked")
    if not faults:
        planned = {check.case.case_id: check.plan.points for check in plans.cases}
        faults += [f for name, r in results.items() for f in _trace_faults(r, planned[name])]
        if not _same_curve(results["plain"], results["twin"]):
            faults.append("equal inputs under another id and label gave another curve")
        if not _same_curve(results["plain"], results["ranged"]):
            faults.append("the same frames as a range of a longer video gave another curve")
    if reads_video and broken.error is None:
        faults.append("a broken video was given a score; raise an error instead")
    if faults:
        raise AssertionError("The judge breaks the contract:\n- " + "\n- ".join(faults))
    return run


def _trace_faults(result: CaseResult, planned: int | None) -> Sequence[str]:
    trace, name = result.trace, result.case.case_id
    assert trace is not None
    faults = []
    if planned is not None and planned != len(trace.progress) + len(trace.gaps):
        faults.append(f"{name}: plan_case said {planned} points, not {len(trace.progress)}")
    if trace.frame_indices and not all(0 <= index < FRAMES for index in trace.frame_indices):
        faults.append(f"{name}: frame_indices must count from the rollout's first frame")
    if trace.timestamps and not 0 <= trace.timestamps[0] <= trace.timestamps[-1] <= FRAMES / FPS:
        faults.append(f"{name}: timestamps must be seconds from the rollout's start")
    if trace.success_probs and not all(0 <= p <= 1 for p in trace.success_probs):
        faults.append(f"{name}: success_probs must lie in [0, 1]")
    return faults


def _same_curve(a: CaseResult, b: CaseResult) -> bool:
    return a.curve.shape == b.curve.shape and np.allclose(a.unsmoothed, b.unsmoothed, atol=1e-3)


def _write_rollouts(folder: Path, case_fields: dict[str, Any]) -> Path:
    episode = simulated_episode()
    longer = np.concatenate([episode[::-1], episode, episode[:5]])
    for name, array in (("plain", episode), ("longer", longer)):
        np.save(folder / f"{name}.npy", array)
        frames.write_video(folder / f"{name}.npy", folder / f"{name}.mp4", lossless=True)
    Image.fromarray(episode[-1]).save(folder / "goal.png")
    (folder / "broken.mp4").write_bytes((folder / "plain.mp4").read_bytes()[:600])
    in_longer = {"path": "longer.mp4", "start_frame": FRAMES, "end_frame": 2 * FRAMES}
    lines: list[dict[str, Any]] = [
        {"case_id": "plain", "video": "plain.mp4", "label": "success"},
        {"case_id": "broken", "video": "broken.mp4"},
        {"case_id": "ranged", "video": in_longer},
        {"case_id": "odd_text", "video": "plain.mp4", "task": "{task} <image> 50% 抓取"},
        {"case_id": "twin", "video": "plain.mp4", "label": "failure"},
    ]
    shared = {"task": TASK, "goal_image": "goal.png"}
    manifest = folder / "cases.jsonl"
    manifest.write_bytes(b"\n".join(to_json(shared | case_fields | line) for line in lines))
    return manifest
