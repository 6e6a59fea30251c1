"""Compare the orders that two sets of figures give."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

# Figures that differ only by rounding error are level.
_DECIMALS = 9


def places(values: ArrayLike) -> list[int]:
    """1 for the highest. Level values share a place."""
    falling = -np.asarray(values, np.float64).round(_DECIMALS)
    return [int(ahead) + 1 for ahead in np.searchsorted(np.sort(falling), falling)]


def leads(values: ArrayLike, index: int) -> NDArray[np.float64]:
    """How far the value at `index` is ahead of each value."""
    rounded = np.asarray(values, np.float64).round(_DECIMALS)
    return np.asarray(rounded[index] - rounded)
