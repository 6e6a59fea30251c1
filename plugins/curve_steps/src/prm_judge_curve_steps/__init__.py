"""Outlier replacement and smoothing, on curves of one length, one to a row."""

from typing import Literal

import attrs
import numpy as np
from numpy.typing import NDArray

from prm_judge.plugin import Postprocessor, hookimpl, option

Curves = NDArray[np.float64]


@attrs.frozen(kw_only=True)
class OutlierOptions:
    outlier_method: Literal["local_median", "none"] = option(
        "local_median",
        "How outliers are mended. local_median replaces a point that is far from its four "
        "neighbours' median.",
    )
    outlier_threshold: float = option(
        0.35,
        "How far from its neighbours' median a point must be to count as an outlier.",
        minimum=0,
    )


def _check_weights(weights: tuple[float, ...]) -> None:
    if len(weights) % 2 == 0 or sum(weights) <= 0:
        raise ValueError("needs an odd number of weights with a positive sum")


@attrs.frozen(kw_only=True)
class SmoothingOptions:
    smoothing: Literal["weighted_window", "none"] = option(
        "weighted_window",
        "How curves are smoothed. weighted_window averages each point with its neighbours.",
    )
    smoothing_weights: tuple[float, ...] = option(
        (0.1, 0.2, 0.4, 0.2, 0.1),
        "The weights of the centred window that smooths the curves.",
        separator=",",
        metavar="W,W,W",
        minimum=0,
        validator=_check_weights,
    )


def replace_outliers(curves: Curves, options: OutlierOptions) -> Curves:
    if options.outlier_method == "none" or curves.shape[1] < 5:
        return curves
    before, after = (curves[:, :-4], curves[:, 1:-3]), (curves[:, 3:-1], curves[:, 4:])
    # Of four values, the middle two are the larger of the pairs' lows and the smaller of the highs.
    low = np.maximum(np.minimum(*before), np.minimum(*after))
    high = np.minimum(np.maximum(*before), np.maximum(*after))
    median, inner = (low + high) / 2, curves[:, 2:-2]
    cleaned = curves.copy()
    cleaned[:, 2:-2] = np.where(np.abs(inner - median) > options.outlier_threshold, median, inner)
    return cleaned


def smooth(curves: Curves, options: SmoothingOptions) -> Curves:
    if options.smoothing == "none":
        return curves
    # The order of these operations is 1.5's, which normalises twice. It decides on which side
    # of the stagnation threshold a step of exactly that size falls.
    weights = options.smoothing_weights
    for _ in range(2):
        weights = tuple((np.array(weights) / np.cumsum(weights)[-1]).tolist())
    length, half_width = curves.shape[1], len(weights) // 2
    padded = np.pad(curves, ((0, 0), (half_width, half_width)))
    inside = np.pad(np.ones(length), half_width)
    total, used = np.zeros_like(curves), np.zeros(length)
    for offset, weight in enumerate(weights):
        total += weight * padded[:, offset : offset + length]
        used += weight * inside[offset : offset + length]
    smoothed: Curves = curves.copy()
    np.divide(total, used, out=smoothed, where=used > 0)
    return smoothed


@hookimpl
def prmjudge_postprocessors() -> list[Postprocessor]:
    return [
        Postprocessor(
            "outliers",
            replace_outliers,
            options=OutlierOptions,
            order=10,
            help="Replace isolated spikes by the local median.",
        ),
        Postprocessor(
            "smoothing",
            smooth,
            options=SmoothingOptions,
            order=20,
            help="Average each point with its neighbours.",
        ),
    ]
