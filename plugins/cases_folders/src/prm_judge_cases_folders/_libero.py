"""LIBERO rollouts as OpenVLA and openpi name them."""

import re

from prm_judge.schema import Clip
from prm_judge_cases_folders._rollouts import ONLY_CAMERA, Caveat, Found, Rollout
from prm_judge_cases_folders._tree import Tree

_OPENVLA_KEY = re.compile(r"--(\w+)=")
_OPENVLA_TEXT_LIMIT = 50
_CUT = (
    "cut_instruction",
    "OpenVLA cuts instructions to 50 characters, which can lose the goal or merge two tasks.",
)
# Two words at least and no final number, to leave names like rollout_3_success to plain folders.
_OPENPI = re.compile(
    r"rollout_(?P<task>[^\W\d_]+_.*?\D)"
    r"(?:_(?:ep|episode|trial)_?(?P<number>\d{1,9}))?_(?P<outcome>success|failure)"
)


def read_openvla(tree: Tree) -> Found:
    episodes: dict[tuple[object, ...], Rollout] = {}
    first: dict[tuple[str, str], int] = {}
    for video in tree.videos:
        stamp, *rest = _OPENVLA_KEY.split(video.stem)
        fields = dict(zip(rest[::2], rest[1::2], strict=True))
        if not fields.get("episode", "").isdecimal() or not {"success", "task"} <= fields.keys():
            continue
        camera = fields.pop("view", ONLY_CAMERA)
        key = (video.parent, video.suffix, stamp, *fields.values())
        number, task, success = (
            int(fields.pop("episode")),
            fields.pop("task"),
            fields.pop("success"),
        )
        run = stamp.partition("--")[0]
        rollout = Rollout(
            name=f"episode_{number}",
            cameras={},
            benchmark="libero",
            task=task,
            trial=number,
            run=run,
            instruction=task.replace("_", " ").strip(),
            doubt=_CUT if len(task) >= _OPENVLA_TEXT_LIMIT else None,
            outcomes={"file name": success},
            metadata=fields,
        )
        episodes.setdefault(key, rollout).cameras[camera] = Clip(video)
        first[run, task] = min(number, first.get((run, task), number))
    for rollout in episodes.values():
        # Episodes count across tasks, while LIBERO's initial states count within each.
        assert isinstance(rollout.trial, int)
        rollout.trial -= first[rollout.run, rollout.task]
    return Found("OpenVLA's LIBERO rollouts", list(episodes.values()))


def read_openpi(tree: Tree) -> Found:
    rollouts = [
        Rollout(
            name=f"episode_{int(match['number'])}" if match["number"] else match["outcome"],
            trial=int(match["number"]) if match["number"] else None,
            cameras={ONLY_CAMERA: Clip(video)},
            benchmark="libero",
            task=match["task"],
            run=tree.name_of(video.parent),
            instruction=match["task"].replace("_", " "),
            outcomes={"file name": match["outcome"]},
        )
        for video in tree.videos
        if (match := _OPENPI.fullmatch(video.stem))
    ]
    message = (
        "openpi writes each trial over the one before, so at most one success and one failure "
        "survive for each task. Rates from this folder mean nothing; read the curves one by one."
    )
    unnumbered = [rollout for rollout in rollouts if rollout.trial is None]
    caveats = [Caveat("overwritten_trials", message, unnumbered)] if unnumbered else []
    return Found("openpi's LIBERO rollouts", rollouts, caveats)
