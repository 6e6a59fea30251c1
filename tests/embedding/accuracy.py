"""Print the accuracy table of the judge's README: python -m tests.embedding.accuracy"""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image

import prm_judge
from prm_judge import frames
from tests.embedding import truth
from tests.support import write_jsonl


def goal_only(case, folder):
    """Without its references. A missing goal image becomes a reference's last frame."""
    reference = case["reference_videos"][0]
    goal = folder / f"{case['case_id']}.png"
    (last,) = frames.read_frames(reference, [frames.probe(reference).frame_count - 1])
    Image.fromarray(last).save(goal)
    return {"goal_image": str(goal), **case, "reference_videos": []}


def report(name, cases, true_progress, folder):
    manifest = write_jsonl(folder / "cases.jsonl", cases)
    run = prm_judge.run(manifest, prm="embedding", run_root=folder / name, cache=False)
    pearson, error = np.transpose([truth.agreement(r.trace, true_progress) for r in run.results])
    print(f"{name}: Pearson {summary(pearson)}, mean error {summary(error)}")
    for label in ("success", "failure"):
        if peaks := [r.curve.max() for r in run.results if r.case.label == label]:
            print(f"  smoothed peak of a {label}: {summary(peaks)}")


def summary(values):
    return f"{np.mean(values):.3f} ({min(values):.3f} to {max(values):.3f})"


def main():
    for name, cases, true_progress in (
        ("real", truth.real_cases().values(), truth.real_progress),
        ("simulated", truth.simulated_cases().values(), truth.simulated_progress),
    ):
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            report(f"{name} with references", cases, true_progress, folder)
            without = [goal_only(case, folder) for case in cases]
            report(f"{name} with a goal image", without, true_progress, folder)


if __name__ == "__main__":
    main()
