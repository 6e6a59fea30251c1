"""How a rollout ends, as a short vector by which failures that look alike can be grouped."""

import numpy as np

from prm_judge_embedding._fitted.bank import Vectors

_LENGTH = 32


def ending(vectors: Vectors) -> list[float]:
    change = vectors[-1].astype(np.float64) - vectors[0]
    directions = np.random.RandomState(0).standard_normal((len(change), _LENGTH))
    return list((change @ directions / np.sqrt(len(change))).round(3).tolist())
