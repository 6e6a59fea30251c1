"""Judges of videos whose frames show their own number: a sound one, and one for each vice."""

import attrs
import numpy as np

from prm_judge import frames
from prm_judge.plugin import Judge, hookimpl, option
from prm_judge.prm.base import BasePRMAdapter
from prm_judge.schema import ProgressTrace
from tests.support import frame_number

TASK, FRAMES = "count to forty", 41


@attrs.frozen
class Options:
    vice: str = option("", "How it goes wrong.")
    prm_path: str | None = option(None, "Weights that it never reads.")
    token: str = option("", "A secret.", secret=True)


class Counter(BasePRMAdapter):
    def __init__(self, options):
        self.options = options

    def predict(self, case, output_dir):
        vice, clip = self.options.vice, case.clip()
        if vice == "leaks":
            raise RuntimeError(f"the token {self.options.token} was refused")
        indices = frames.sample_indices(frames.probe(clip).frame_count, 5)
        seen = np.array([frame_number(f) for f in frames.read_frames(clip, indices)]) / (FRAMES - 1)
        curves = {
            "ramp": np.linspace(0, 1, len(seen)),
            "deaf": seen,
            "motion": np.abs(seen - seen[0]) * (case.task == TASK),
            "stretches": seen / max(seen.max(), 1e-9) * (case.task == TASK),
            "constant": np.full(len(seen), 0.5),
        }
        curve = curves.get(vice, seen * (case.task == TASK))
        return ProgressTrace(case.case_id, list(100 * curve), None, "0_100", frame_indices=indices)


@hookimpl
def prmjudge_judges():
    return [Judge("counter", Counter, options=Options, in_process=True)]
