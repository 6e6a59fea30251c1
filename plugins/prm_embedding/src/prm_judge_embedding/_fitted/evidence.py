"""Where a rollout's last frame is unlike the last frames of successes."""

import math

import numpy as np

from prm_judge_embedding._fitted.features import Patches, unit

MOST_SUCCESSES = 8
# In patches. The blur drops lone patches, which the encoder uses as scratch space. Taking away the
# surroundings drops what differs all over, such as the light or the arm's pose.
_BLUR, _SURROUNDINGS, _WEIGHT_OF_SURROUNDINGS = 0.7, 2.5, 0.7
_LEAST_DIFFERENCE = 1e-3


def evidence(frame: Patches, successes: Patches) -> list[list[float]] | None:
    """Each patch's distance from the nearest patch, anywhere, of a success. It is scaled to 1 at
    its peak and 0 at half of that. None if nothing differs."""
    from scipy.ndimage import gaussian_filter  # slow to import, and every command loads this file

    likeness = unit(frame) @ unit(successes.reshape(-1, frame.shape[-1])).T
    side = math.isqrt(len(frame))
    distances = 1 - likeness.max(axis=1).reshape(side, side).astype(np.float64)
    near, far = (gaussian_filter(distances, s, mode="constant") for s in (_BLUR, _SURROUNDINGS))
    contrast = near - _WEIGHT_OF_SURROUNDINGS * far
    if contrast.max() < _LEAST_DIFFERENCE:
        return None
    return list((2 * contrast / contrast.max() - 1).clip(0, 1).round(2).tolist())
