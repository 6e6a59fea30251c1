"""What first frames tell: whether the rig is the fit's, and whether they give the outcome away."""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from prm_judge_calibration import crossfit
from prm_judge_embedding._fitted.bank import Vectors
from prm_judge_embedding._fitted.ridge import PENALTY
from prm_judge_embedding._fitted.scores import Outcomes, auroc

_TELLING_AUROC = 0.75
_Z_ONE_SIDED = 1.281552
_MOST_LOST_SHARE = 0.02
_LEEWAY = 0.18
"""In cosine. It lets a bump of the camera pass, and not other objects."""


def starts_of(episodes: Sequence[Vectors]) -> NDArray[np.float32]:
    return np.array([episode[0] for episode in episodes], np.float32)


def loss(starts: NDArray[np.float32], frame: NDArray[np.floating]) -> float:
    """How much less well the frame shows some of the bank's patches than the most similar start
    does. It goes by the worst few, since one missing object is few of them."""
    return float(np.quantile(starts - frame, 1 - _MOST_LOST_SHARE, axis=1).min())


def reach(starts: NDArray[np.float32]) -> float:
    """The loss beyond which a rig is another: more than is usual among the fit's own starts."""
    usual = np.median([loss(np.delete(starts, n, axis=0), one) for n, one in enumerate(starts)])
    return max(float(usual), 0) + _LEEWAY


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
