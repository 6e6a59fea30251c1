"""A case's trace: the mean of its modes, with a gap for each unreadable reply."""

from collections.abc import Sequence

import numpy as np

from prm_judge import CaseError
from prm_judge.schema import Gap, ProgressTrace
from prm_judge_dopamine._curves import Reading
from prm_judge_dopamine._episode import INCREMENTAL, Episode
from prm_judge_dopamine._replies import quoted
from prm_judge_dopamine._warnings import MODES_DISAGREE, WIDE_SPREAD

_MAX_GAP_SHARE = 0.5
_REMEDY = "Check that the checkpoint and --dopamine-prompt belong together"


def build_trace(
    case_id: str, episode: Episode, steps: Sequence[Sequence[Reading]]
) -> ProgressTrace:
    """`steps` holds each sample's reading in each mode."""
    unreadable = [reading for step in steps for reading in step if reading.hop is None]
    for reading in unreadable:
        if reading.pair.mode == INCREMENTAL:
            raise CaseError(
                f"{_no_score(reading)}, and the incremental curve can't go on without it. "
                f"{_REMEDY}, or use --eval-mode forward, which skips such points."
            )
    first_unreadable = {reading.pair.frame: reading for reading in reversed(unreadable)}
    if len(first_unreadable) > _MAX_GAP_SHARE * len(steps):
        raise CaseError(
            f"{len(first_unreadable)} of {len(steps)} samples got no score, over the limit of "
            f"{_MAX_GAP_SHARE:.0%}. {_no_score(unreadable[0])}. {_REMEDY}."
        )

    scored = [step for step in steps if step[0].pair.frame not in first_unreadable]
    indices = [step[0].pair.frame for step in scored]
    times = dict(zip(episode.samples[1:], episode.timestamps or (), strict=False))
    curves = np.array([[reading.progress for reading in step] for step in scored], float)
    trace = ProgressTrace(
        case_id=case_id,
        progress=curves.mean(axis=1).tolist(),
        timestamps=[times[index] for index in indices] if times else None,
        frame_indices=indices,
        source_scale="0_1",
        gaps=[
            Gap(frame, f"{_no_score(reading)}.", times.get(frame))
            for frame, reading in sorted(first_unreadable.items())
        ],
        usage={"pairs": sum(map(len, steps)), "unreadable_replies": len(unreadable)},
    )
    if len(episode.modes) > 1:
        spread = float(np.ptp(curves.clip(0, 1), axis=1).mean())
        by_mode = dict(zip(episode.modes, curves.T.tolist(), strict=True))
        trace.metadata = {"curves": by_mode, "mode_spread": spread}
        trace.warnings = [MODES_DISAGREE] if spread > WIDE_SPREAD else []
    return trace


def _no_score(reading: Reading) -> str:
    pair = reading.pair
    return f"The {pair.mode} reply at frame {pair.frame} holds no score: {quoted(reading.reply)}"
