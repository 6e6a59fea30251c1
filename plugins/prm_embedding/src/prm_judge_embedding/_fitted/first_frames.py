"""Whether the outcome can be told before the robot has moved."""

import itertools
import math

import numpy as np
from numpy.typing import NDArray

from prm_judge_calibration import crossfit
from prm_judge_embedding._fitted.bank import Vectors
from prm_judge_embedding._fitted.ridge import PENALTY
from prm_judge_embedding._fitted.scores import Outcomes, auroc

_TELLING_AUROC = 0.75
_Z_ONE_SIDED = 1.281552


def first_frame_auroc(frames: Vectors, outcomes: Outcomes, folds: NDArray[np.intp]) -> float | None:
    """A success is compared with a failure by a fit that saw neither one's fold. Scores pooled
    over different fits would be biased against a weak sign."""
    vectors = frames.astype(np.float32) - frames.mean(axis=0, dtype=np.float32)
    kernel = (vectors @ vectors.T).astype(np.float64) / (vectors.var(axis=0).sum() + 1e-9) + 1
    areas, pairs = [], []
    for two in itertools.combinations(set(folds.tolist()), 2):
        kept = ~np.isin(folds, two)
        if len(set(outcomes[kept])) < 2:
            continue
        system = kernel[np.ix_(kept, kept)] + np.diag(PENALTY / crossfit.balanced(outcomes[kept]))
        scores = (kernel[:, kept] @ np.linalg.solve(system, outcomes[kept] - 0.5)).round(6)
        for one, other in (two, two[::-1]):
            successes, failures = (folds == one) & outcomes, (folds == other) & ~outcomes
            if size := successes.sum() * failures.sum():
                areas.append(auroc(scores[successes | failures], outcomes[successes | failures]))
                pairs.append(size)
    return float(np.average(areas, weights=pairs)) if areas else None


def is_telling(area: float, outcomes: Outcomes) -> bool:
    """Whether an AUROC is high, and beyond chance by a one-sided Mann-Whitney test at 10%."""
    error = math.sqrt((len(outcomes) + 1) / 12 / outcomes.sum() / (~outcomes).sum())
    return area >= max(_TELLING_AUROC, 0.5 + _Z_ONE_SIDED * error)
