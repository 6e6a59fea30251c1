"""Fit one connected group of policies by Newton's method.

With d the difference of two log-abilities, the outcomes A, B and tie have the logits d/2, -d/2
and log(2 nu). Without Davidson's ties the third is absent, which leaves plain Bradley-Terry, and
any tie that is kept then acts as half a win.
"""

from __future__ import annotations

import contextlib
import math
from typing import Any

import attrs
import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special
from scipy.sparse import csgraph

from prm_judge import PrmJudgeError
from prm_judge_metrics_arena._options import Errors

A_WINS, B_WINS, TIE = range(3)
ALONE = -1
Floats = NDArray[np.float64]
Integers = NDArray[np.int64]
_HALF_LEAD = np.array([0.5, -0.5, 0.0])
_MOST_STEPS, _TOLERANCE = 200, 1e-9


@attrs.frozen
class Tally:
    """Equal votes, counted together: one entry for each pair, outcome, task and cluster."""

    first: Integers
    second: Integers
    outcome: Integers
    task: Integers
    cluster: Integers
    """Votes on the same start or rollouts share a number. `ALONE` marks independent ones."""
    count: NDArray[Any]

    @property
    def clusters(self) -> int:
        alone = self.cluster == ALONE
        return int(self.count[alone].sum()) + len(np.unique(self.cluster[~alone]))

    def once_per_cluster(self) -> Tally:
        """A cluster's votes on one pair of policies together weigh as much as one."""
        pairs = np.sort([self.first, self.second], axis=0)
        group = np.unique([self.cluster, *pairs], axis=1, return_inverse=True)[1].ravel()
        shared = np.where(self.cluster == ALONE, 1, np.bincount(group, self.count)[group])
        return attrs.evolve(self, count=self.count / shared)

    def select(self, which: NDArray[Any]) -> Tally:
        return Tally(*(column[which] for column in attrs.astuple(self, recurse=False)))

    def arcs(self) -> tuple[Integers, Integers]:
        """Each entry's winner and loser. A tie's come in either order."""
        won = self.outcome == A_WINS
        return np.where(won, self.first, self.second), np.where(won, self.second, self.first)


@attrs.frozen
class Fit:
    ability: Floats
    se: Floats
    errors: Errors
    penalty: float
    """0 where the maximum-likelihood fit exists."""
    nu: float | None
    reach: float
    """The half-width of a 95% interval, in standard errors."""


def fit(tally: Tally, size: int, *, davidson: bool, errors: Errors, penalty: float) -> Fit:
    is_tie = tally.outcome == TIE
    fits_nu = davidson and bool(is_tie.any())
    penalty = 0.0 if _has_maximum(tally, size, fits_nu) else penalty
    clusters = tally.clusters
    has_repeats = clusters < tally.count.sum()
    errors = "fisher" if penalty else errors
    weighed = tally.once_per_cluster() if errors == "fisher" and has_repeats else tally
    model = _Likelihood(weighed, size, fits_nu, penalty)
    parameters = model.maximise()
    residuals, curvature = model.derivatives(parameters)
    # The rows of the inverse that give the abilities, centred.
    inverse = np.linalg.inv(curvature)
    centred = inverse[:size] - inverse[:size].mean(axis=0)
    variance, reach = centred.diagonal() - centred[:, :size].mean(axis=1), special.ndtri(0.975)

    def sandwich(group: Integers) -> Floats:
        products = _score_products(tally, residuals, group)
        return np.asarray(np.sum(centred @ products * centred, axis=1))

    if errors != "fisher":
        robust = sandwich(tally.task if errors == "task" else np.full_like(tally.task, ALONE))
        if has_repeats and errors == "sandwich":
            clustered = sandwich(tally.cluster) * clusters / max(clusters - 1, 1)
            robust = np.maximum(robust, clustered) * (clusters > 1)
            reach = special.stdtrit(max(clusters - 1, 1), 0.975)
        # Where the fit leaves no residual, as with ties alone, the sandwich claims certainty.
        if not (robust > 1e-9 * variance).all():
            return fit(tally, size, davidson=davidson, errors="fisher", penalty=0)
        variance = robust
    nu = math.exp(parameters[-1]) / 2 if fits_nu else 0.0 if davidson else None
    return Fit(parameters[:size], np.sqrt(variance), errors, penalty, nu, float(reach))


def _has_maximum(tally: Tally, size: int, fits_nu: bool) -> bool:
    winners, losers = tally.arcs()
    is_tie = tally.outcome == TIE
    lengths = np.zeros((size, size))
    lengths[winners[is_tie], losers[is_tie]] = lengths[losers[is_tie], winners[is_tie]] = 1
    lengths[winners[~is_tie], losers[~is_tie]] = -1
    if _strong_parts(lengths != 0) > 1:
        return False
    if not fits_nu or _strong_parts(lengths < 0) < size:
        return True
    # nu and the abilities can grow together for ever, unless some cycle has more wins than ties.
    with contextlib.suppress(csgraph.NegativeCycleError):
        csgraph.bellman_ford(sparse.csr_matrix(lengths), indices=0)
        return False
    return True


def _strong_parts(arcs: NDArray[np.bool_]) -> int:
    return int(csgraph.connected_components(sparse.csr_array(arcs), connection="strong")[0])


def _score_products(tally: Tally, residuals: Any, group: Integers) -> Any:
    """The sum of outer products of the scores of groups, where each lone vote is a group."""
    entries, alone = np.arange(len(group)), group == ALONE
    rows = np.where(alone, group.max() + 1 + entries, group)
    weights = np.where(alone, np.sqrt(tally.count), tally.count)
    scores = sparse.csr_array((weights, (rows, entries))) @ residuals
    return (scores.T @ scores).toarray()


class _Likelihood:
    """Its parameters are the log-abilities, then log(2 nu) if that is fitted."""

    def __init__(self, tally: Tally, size: int, fits_nu: bool, penalty: float) -> None:
        self._tally, self._size, self._fits_nu, self._penalty = tally, size, fits_nu, penalty
        identity = sparse.eye_array(size + fits_nu, format="csr")
        self._lead = identity[tally.first] - identity[tally.second]
        self._nu = identity[np.full(len(tally.count), -1)] * float(fits_nu)

    def maximise(self) -> Floats:
        parameters: Floats = np.zeros(self._size + self._fits_nu)
        for _ in range(_MOST_STEPS):
            residuals, curvature = self.derivatives(parameters)
            gradient = self._tally.count @ residuals
            gradient[: self._size] -= self._penalty * parameters[: self._size]
            step = np.linalg.solve(curvature, gradient)
            if gradient @ step < _TOLERANCE:
                return np.add(parameters, step, dtype=np.float64)
            before = self._value(parameters)
            # The margin lets the last steps through, whose gain is below rounding error.
            while self._value(parameters + step) < before - 1e-12 * abs(before):
                step /= 2
            parameters = parameters + step
        raise PrmJudgeError("The Bradley-Terry fit did not converge. Try a larger --penalty.")

    def derivatives(self, parameters: Floats) -> tuple[Any, Floats]:
        """The score of one vote of each entry, and the information matrix made invertible."""
        logits, total = self._logits(parameters)
        a, b, tie = np.exp(logits - total)
        outcome, count, size = self._tally.outcome, self._tally.count, self._size
        lead, nu, mean = self._lead, self._nu, (a - b) / 2
        residuals = lead * (_HALF_LEAD[outcome] - mean)[:, None]
        information = lead.T @ (lead * (count * (a * b + tie * (a + b) / 4))[:, None])
        if self._fits_nu:
            residuals += nu * ((outcome == TIE) - tie)[:, None]
            cross = lead.T @ (nu * (-count * mean * tie)[:, None])
            information += cross + cross.T + nu.T @ (nu * (count * tie * (a + b))[:, None])
        curvature = information.toarray()
        # Adding a constant pins the abilities' sum, about which the votes say nothing.
        curvature[:size, :size] += self._penalty * np.eye(size) + 1 / size
        return residuals.tocsr(), curvature

    def _logits(self, parameters: Floats) -> tuple[Floats, Floats]:
        half = self._lead @ parameters / 2
        tie = np.full_like(half, parameters[-1] if self._fits_nu else -np.inf)
        logits = np.stack([half, -half, tie])
        return logits, np.logaddexp.reduce(logits)

    def _value(self, parameters: Floats) -> float:
        logits, total = self._logits(parameters)
        outcome, abilities = self._tally.outcome, parameters[: self._size]
        observed = np.choose(outcome, [logits[0], logits[1], logits[2] if self._fits_nu else 0])
        fit = self._tally.count @ (observed - total)
        return float(fit - self._penalty * (abilities @ abilities) / 2)
