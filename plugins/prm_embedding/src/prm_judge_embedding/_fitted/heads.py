"""From a frame's vector to progress, a chance of success, and the stages reached."""

from collections.abc import Mapping, Sequence

import attrs
import numpy as np
from numpy.typing import NDArray

from prm_judge_calibration import crossfit
from prm_judge_calibration.crossfit import Floats
from prm_judge_embedding._fitted import staging
from prm_judge_embedding._fitted.bank import Vectors
from prm_judge_embedding._fitted.ridge import Ridge
from prm_judge_embedding._fitted.scores import Outcomes
from prm_judge_embedding._pixels import spread_over

Head = NDArray[np.float32]
"""Rows for the frame's vector, for the first frame's, for the highest values so far, and for the
intercept. Format 1 has only the first and the last. Columns for progress, the logit of success, and
each stage's margin."""
_Inputs = NDArray[np.float32]
PROGRESS, LOGIT, STAGES = 0, 1, slice(2, None)
_MOST_FRAMES, _FEWEST_OF_EACH = 1_200, 4
MOST_EPISODES = _MOST_FRAMES // _FEWEST_OF_EACH
_LEAST_SUCCESS = 0.25
"""Bounds the stretch of a head that can hardly tell a success."""


@attrs.frozen(eq=False)
class Episode:
    vectors: Vectors
    is_success: bool
    furthest: int | None
    """The number of stages that it reached, if its label says."""
    reached: Floats
    """For each frame and stage, whether that has been reached: 0, 1, or NaN if no label says."""


def frames_kept(frames: int, episodes: int) -> list[int]:
    return spread_over(frames, max(_FEWEST_OF_EACH, _MOST_FRAMES // episodes))


def within_limit(outcomes: Outcomes) -> list[int]:
    """The episodes to learn from. The cost grows with the cube of their frames."""
    rare, common = sorted((np.flatnonzero(outcomes), np.flatnonzero(~outcomes)), key=len)
    rare = rare[spread_over(len(rare), min(len(rare), MOST_EPISODES // 2))]
    common = common[spread_over(len(common), min(len(common), MOST_EPISODES - len(rare)))]
    return sorted([*rare.tolist(), *common.tolist()])


def outputs(head: Head, vectors: Vectors) -> Floats:
    frames = vectors.astype(np.float64)
    start = np.broadcast_to(frames[0], frames.shape)
    inputs = np.hstack([frames, start, np.maximum.accumulate(frames)])
    return np.asarray(inputs[:, : len(head) - 1] @ head[:-1] + head[-1])


def fit_head(episodes: Sequence[Episode], usable: NDArray[np.bool_]) -> Head:
    """Every number in it, the scales and the thresholds too, comes from these episodes, and from
    the `usable` parts of their vectors."""
    frames = [episode.vectors[:, usable].astype(np.float32) for episode in episodes]
    outcomes = np.array([episode.is_success for episode in episodes])
    done = [_ramp(one)[:, None] * won for one, won in zip(frames, outcomes, strict=True)]
    stages = []
    if episodes[0].reached.shape[1]:
        targets = _placed(frames, episodes)
        stages = [_stage_columns(frames, targets)]
        done = [targets[n][:, -1:] if n in targets else ramp for n, ramp in enumerate(done)]
    columns = np.hstack([_success_columns(frames, done, outcomes), *stages])
    head = np.zeros((3 * len(usable) + 1, columns.shape[1]), np.float32)
    head[np.append(np.tile(usable, 3), True)] = columns
    return head


def _success_columns(
    frames: Sequence[_Inputs], done: Sequence[Floats], outcomes: Outcomes
) -> Floats:
    """Two fits vote. One sees each frame's change since the start, and learns that a success is
    `done` from 0 to 1 while a failure stays at 0. The other sees only how the episodes end. Neither
    has a memory, so a drop undoes a success, and the first and last frames give the call."""
    weights = crossfit.balanced(outcomes)
    climb, climbed = Ridge([one - one[0] for one in frames], weights).fit(done)
    ending, ended = Ridge([one[-1:] for one in frames], weights).fit([one[-1:] for one in done])
    unused = np.zeros_like(climb[:-1])
    climb = np.vstack([climb[:-1], -climb[:-1], unused, climb[-1:]])
    vote = (climb + np.vstack([ending[:-1], unused, unused, ending[-1:]])) / 2

    heights, ends = (np.array([one[-1, 0] for one in seen]) for seen in (climbed, ended))
    votes = (heights + ends) / 2
    (slope,), _ = crossfit.logistic(votes[:, None], outcomes)
    vote[-1] -= (votes[outcomes].mean() + votes[~outcomes].mean()) / 2
    # More progress never makes success less likely.
    return np.hstack([climb / max(heights[outcomes].mean(), _LEAST_SUCCESS), vote * max(slope, 1)])


def _ramp(episode: _Inputs) -> Floats:
    """By the path travelled, so that a pause adds nothing. It is squared because a path's first
    part, the reach, does little to the object."""
    steps = np.linalg.norm(np.diff(episode.astype(np.float64), axis=0), axis=1)
    if not steps.any():
        return np.ones(len(episode))
    return np.asarray(np.append(0, steps.cumsum() / steps.sum()) ** 2)


def _stage_inputs(frames: _Inputs) -> _Inputs:
    """The highest values so far remember a stage whose traces are gone, such as a lift."""
    return np.hstack([frames, frames - frames[0], np.maximum.accumulate(frames)])


def _placed(frames: Sequence[_Inputs], episodes: Sequence[Episode]) -> dict[int, Floats]:
    """By place, for each episode with a furthest stage, what each frame has reached. A first fit,
    on the frames whose stages the labels tell, places the moments that they don't."""
    graded = {n: one.furthest for n, one in enumerate(episodes) if one.furthest is not None}
    inputs = {place: _stage_inputs(frames[place]) for place in graded}
    told = {place: ~np.isnan(episodes[place].reached).any(axis=1) for place in graded}
    sizes = np.array([rows.sum() for rows in told.values()])
    ridge = Ridge([inputs[place][rows] for place, rows in told.items()], sizes / sizes.mean())
    line, _ = ridge.fit([episodes[place].reached[rows] for place, rows in told.items()])
    return {
        place: staging.placed(inputs[place] @ line[:-1] + line[-1], episodes[place].reached, end)
        for place, end in graded.items()
    }


def _stage_columns(frames: Sequence[_Inputs], targets: Mapping[int, Floats]) -> Floats:
    inputs = [_stage_inputs(frames[place]) for place in targets]
    line, held_out = Ridge(inputs, np.ones(len(inputs))).fit(list(targets.values()))
    furthest = np.array([own[-1].sum() for own in targets.values()], np.intp)
    ends = np.array([own[-1] for own in held_out])
    line[-1] -= [_threshold(ends[:, stage], furthest - stage) for stage in range(ends.shape[1])]
    of_frame, of_change, of_highest = np.split(line[:-1], 3)
    return np.vstack([of_frame + of_change, -of_change, of_highest, line[-1:]])


def _threshold(ends: Floats, beyond: NDArray[np.intp]) -> float:
    """Midway between the episodes that stopped at a stage and just short of it, drawn towards 0.5
    as if by one more episode."""
    at, short = ends[beyond == 1], ends[beyond == 0]
    if not len(at) or not len(short):
        return 0.5
    return float((len(short) * (at.mean() + short.mean()) / 2 + 0.5) / (len(short) + 1))
