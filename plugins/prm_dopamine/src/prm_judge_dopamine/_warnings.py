"""What makes a curve less trustworthy. A run shows each once, so none names a case."""

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from prm_judge import frames
from prm_judge.schema import Notice
from prm_judge_dopamine._episode import BACKWARD, INCREMENTAL, MAIN_VIEW, Episode

WIDE_SPREAD = 0.3
_THUMBNAIL = (64, 64)
_CHANGED_LEVELS, _CHANGED_SHARE = 24, 0.005

MODES_DISAGREE = Notice(
    "modes_disagree",
    f"The three modes lie over {WIDE_SPREAD * 100:.0f} points apart on average, so their mean "
    "says little. Compare their curves in the report, and check the goal image.",
)
BUILTIN_PROMPT = Notice(
    "builtin_prompt",
    "The run used the builtin prompt, not the wording that the checkpoint was trained on, so "
    "its scores can't be compared with published ones.",
)
_VIEWS_DIFFER = Notice(
    "views_differ_in_length",
    "The camera views differ in length, so only as many frames as the shortest has were "
    "sampled. Check that they show the same rollout at the same frame rate.",
)
_NO_GOAL = Notice(
    "backward_without_goal",
    "Backward mode measures the distance to the goal image, and a blank stands in where there "
    "is none. Give goal_image or --goal-fallback, or use --eval-mode incremental or forward.",
)
_GOAL_LIKE_START = "The goal image looks like the first frame, so "


def input_warnings(episode: Episode) -> list[Notice]:
    found = [_VIEWS_DIFFER] if len(set(episode.frame_counts.values())) > 1 else []
    if episode.goal is None:
        return [*found, _NO_GOAL] if BACKWARD in episode.modes else found
    [start] = frames.read_frames(episode.clips[MAIN_VIEW], [0])
    if _look_alike(start, frames.read_image(episode.goal)):
        advice = (
            "it tells the judge little. Check that it shows the finished task."
            if episode.modes == (INCREMENTAL,)
            else "forward and backward modes can't tell done from not begun. Check the image, "
            "or use --eval-mode incremental."
        )
        found.append(Notice("goal_like_start", _GOAL_LIKE_START + advice))
    return found


def _look_alike(a: frames.Frame, b: frames.Frame) -> bool:
    # Counts changed places, since a mean difference would miss one small object that moved.
    difference = np.abs(_thumbnail(a) - _thumbnail(b)).max(axis=2)
    return bool((difference > _CHANGED_LEVELS).mean() < _CHANGED_SHARE)


def _thumbnail(frame: frames.Frame) -> NDArray[np.int16]:
    return np.asarray(Image.fromarray(frame).resize(_THUMBNAIL, Image.Resampling.BOX), np.int16)
