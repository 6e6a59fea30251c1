"""The per-case formulas, on curves of one length, one to a row. NaN marks an undefined value."""

import numpy as np
from numpy.typing import NDArray

STAGNATION_DELTA = 0.005
DRR_EPSILON = 1e-6
DRAWDOWN_TOLERANCE = 1e-12
WEIGHTS = (0.5, 0.3, 0.2)

Array = NDArray[np.float64]


def curve_metrics(curves: Array, *, first_paper: bool) -> dict[str, Array]:
    """Every metric but SR. FNS and SQS are given for all curves, whatever their outcome."""
    peak = curves.max(axis=1)
    steps = np.abs(np.diff(curves, axis=1, prepend=0))
    regret = np.maximum.accumulate(curves, axis=1) - curves
    reached = curves[:, -1] if first_paper else peak
    ppl = _ratio(reached**2, steps.sum(axis=1), floor=1e-9).clip(0, 1)
    cra = regret.mean(axis=1) if first_paper else _ratio(regret.mean(axis=1), peak, floor=0)
    stagnation = (steps < STAGNATION_DELTA).mean(axis=1)
    m25, m50, m75 = ((peak >= level).astype(np.float64) for level in (0.25, 0.5, 0.75))
    return {
        "M25": m25,
        "M50": m50,
        "M75": m75,
        "MP": peak,
        "PPL": ppl,
        "CRA": cra,
        "STR": stagnation,
        "DRR": _recovery(curves, regret),
        "FNS": _weighted(peak, m75, m50),
        "SQS": _weighted(ppl, 1 - cra, 1 - stagnation),
    }


def _recovery(curves: Array, regret: Array) -> Array:
    rows, trough = np.arange(len(curves)), regret.argmax(axis=1)
    best_from_here = np.maximum.accumulate(curves[:, ::-1], axis=1)[:, ::-1]
    drawdown, regained = regret[rows, trough], (best_from_here - curves)[rows, trough]
    ratio = np.minimum(1, (regained + DRR_EPSILON) / (drawdown + DRR_EPSILON))
    return np.where(drawdown > DRAWDOWN_TOLERANCE, ratio, np.nan)


def _ratio(numerator: Array, denominator: Array, *, floor: float) -> Array:
    quotient: Array = np.zeros_like(numerator)
    np.divide(numerator, denominator, out=quotient, where=denominator > floor)
    return quotient


def _weighted(first: Array, second: Array, third: Array) -> Array:
    return WEIGHTS[0] * first + WEIGHTS[1] * second + WEIGHTS[2] * third
