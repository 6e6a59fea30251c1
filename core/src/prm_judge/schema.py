"""What a judge is given (`EvalCase`) and what it returns (`ProgressTrace`)."""

import contextlib
import math
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import attrs

from prm_judge._base import codec
from prm_judge._base.errors import CaseError
from prm_judge._base.folders import case_folder
from prm_judge.marks import NO_MARKS, Marks

UNNAMED = "default"
"""The name of a task that has neither a name nor an instruction."""
_VIEW_ALIASES = {
    "video": ("high", "front", "cam_high"),
    "wrist_video": ("wrist",),
    "left_wrist_video": ("left", "left_wrist", "cam_left_wrist"),
    "right_wrist_video": ("right", "right_wrist", "cam_right_wrist"),
}
_VIEWS = {name: view for view, aliases in _VIEW_ALIASES.items() for name in (view, *aliases)}
_TRANSFORMS = ("flip", "mirror", "rotate90", "rotate180", "rotate270", "bgr", "none")
_CROP = re.compile(r"crop(:[1-9]\d{0,4}){2}(:\d{1,5}){2}", re.ASCII)


def view_name(name: str) -> str:
    """The view field that a name such as `cam_high` stands for. Raises `ValueError`."""
    try:
        return _VIEWS[name.strip().lower()]
    except KeyError:
        raise ValueError(f"{name!r} is not a view. Use {', '.join(_VIEW_ALIASES)}.") from None


def finite_numbers(values: Any, name: str) -> list[float]:
    """A curve's values as floats. Raises `CaseError`, naming the first that is no number."""
    values = values.tolist() if hasattr(values, "tolist") else values
    if not isinstance(values, list | tuple):
        raise CaseError(f"{name} must be a list of numbers, not {type(values).__name__}.")
    if not values:
        raise CaseError(f"{name} is empty. A curve needs at least one point.")
    if set(map(type, values)) == {float} and math.isfinite(sum(values)):
        return list(values)
    return [_finite(value, f"{name}[{index}]") for index, value in enumerate(values)]


def _finite(value: Any, position: str) -> float:
    with contextlib.suppress(TypeError, ValueError, OverflowError):
        if not isinstance(value, bool) and math.isfinite(number := float(value)):
            return number
    shown = "null" if value is None else "NaN" if value != value else repr(value)[:40]
    raise CaseError(f"{position} is {shown}, not a finite number. Correct or remove that point.")


def _as_path(path: str | os.PathLike[str]) -> Path:
    return path if isinstance(path, Path) else Path(path)


def _as_transform(text: str | None) -> str | None:
    steps = [step.strip().lower() for step in text.split("+")] if text else []
    if unknown := [step for step in steps if step not in _TRANSFORMS and not _CROP.fullmatch(step)]:
        raise ValueError(
            f"has the transform {unknown[0]:.40}. Use {', '.join(_TRANSFORMS)}, or "
            "crop:WIDTH:HEIGHT:LEFT:TOP in pixels."
        )
    return "+".join(step for step in steps if step != "none") or None


@attrs.frozen
class Clip:
    """Frames [start_frame, end_frame) of a video, image folder or array.

    `fps` times a folder or an array, and overrides a video's own clock. `key` says where
    the frames lie in an HDF5, TFRecord or Parquet file. `transform` is applied to each frame:
    any of `flip`, `mirror`, `rotate90`, `rotate180`, `rotate270`, `bgr` and
    `crop:WIDTH:HEIGHT:LEFT:TOP`, joined by `+` and applied in turn. `none` is no step.
    """

    path: Path = attrs.field(converter=_as_path)
    start_frame: int = 0
    end_frame: int | None = None
    fps: float | None = None
    key: str | None = None
    transform: str | None = attrs.field(default=None, converter=_as_transform)

    @property
    def is_whole(self) -> bool:
        """Whether the path alone gives its frames."""
        return self.start_frame == 0 and self.end_frame is None and not (self.key or self.transform)

    @property
    def steps(self) -> list[str]:
        """Of the transform."""
        return self.transform.split("+") if self.transform else []

    @property
    def crops(self) -> list[str]:
        """The steps that leave out part of the picture."""
        return [step for step in self.steps if step.startswith("crop")]

    def as_json(self) -> str | dict[str, Any]:
        """The clip as a manifest writes it."""
        if self.is_whole and self.fps is None:
            return str(self.path)
        return _encode_clip(self)


# The two records below are dataclasses, as in PRM-as-a-Judge 1.5, so that adapters which call
# `dataclasses.replace` or `asdict` on them keep working.
@dataclass
class EvalCase:
    """One rollout. `videos` maps view fields to paths; `clip` adds any frame range."""

    case_id: str
    task: str
    videos: dict[str, Path] = field(default_factory=dict)
    task_name: str = ""
    goal_image: Path | None = None
    label: str | None = None
    benchmark: str = "manifest"
    model: str = "default"
    metadata: dict[str, Any] = field(default_factory=dict)
    progress: list[Any] | None = None
    progress_path: Path | None = None
    trial: int | str | None = None
    reference_videos: list[Clip] = field(default_factory=list)
    states: Path | None = None
    source_scale: str | None = None
    timestamps: list[Any] | None = None
    clips: dict[str, Clip] = field(default_factory=dict)
    """Views with a frame range or a frame rate. Their paths are in `videos` too."""
    remote_videos: dict[str, str] = field(default_factory=dict)
    """Views given as URLs, which a report can play but no judge reads."""
    frame_interval: int | None = None
    """Frames between samples at its task's step, for a judge with a `preferred_interval`."""
    marks: Marks = NO_MARKS
    """What its source says beside the label, such as the furthest stage."""
    earlier_trace: "ProgressTrace | None" = None
    """All that the judge said beside `progress`, where the source is a run."""
    is_label_only: bool = field(default=False, compare=False)
    """Its recording shows nothing, so no judge is asked."""
    origin: str = field(default="", compare=False)
    """Where the case was defined, for messages: a file and line, or a folder."""
    stated_frames: int | None = field(default=None, compare=False)
    """The main view's length by its source's metadata, which a run checks against the file."""

    def __post_init__(self) -> None:
        self.task_name = self.task_name or self.task or UNNAMED
        self.videos = {**self.videos, **{view: clip.path for view, clip in self.clips.items()}}

    @property
    def key(self) -> str:
        """Unique within a run, unlike `case_id`, which policies may share."""
        parts = (self.benchmark, self.model, self.task_name, self.case_id)
        return "/".join([part.replace("%", "%25").replace("/", "%2F") for part in parts])

    @property
    def is_labelled(self) -> bool:
        """Whether its source gives its outcome, or stages from which a rubric tells it."""
        return bool(self.label or self.marks.stage or self.marks.stage_times)

    def clip(self, view: str = "video") -> Clip:
        if view in self.videos:
            return self.clips.get(view) or Clip(self.videos[view])
        if view in self.remote_videos:
            raise CaseError(f"{view} is a URL. Download {self.remote_videos[view]} to judge it.")
        raise CaseError(
            f"The rollout has no {view}. Its views: {', '.join(self.videos) or 'none'}."
        )

    def output_dir(self, run_root: str | os.PathLike[str]) -> Path:
        return Path(run_root, case_folder(self.benchmark, self.model, self.task_name, self.case_id))

    def as_dict(self) -> dict[str, Any]:
        row = _encode_case(self)
        row["videos"] |= self.remote_videos
        return row


def _as_keys(keys: Iterable[str]) -> tuple[str, ...]:
    return tuple(keys)


@attrs.frozen
class Notice:
    """A warning. `cases` holds the `EvalCase.key` of each case that it concerns."""

    code: str
    message: str
    cases: tuple[str, ...] = attrs.field(default=(), converter=_as_keys)


@attrs.frozen
class Gap:
    """A sample that got no score. A trace with a `retryable` gap is not cached."""

    frame_index: int
    reason: str
    timestamp: float | None = None
    retryable: bool = False


@dataclass
class ProgressTrace:
    """A judge's raw curve. Per-point lists match `progress`; gaps have no point."""

    case_id: str
    progress: list[float]
    timestamps: list[float] | None = None
    """Seconds from the episode's start."""
    source_scale: str | None = None
    """`0_1` or `0_100`. Left out, the scale is inferred."""
    source_type: str = "absolute"
    raw_output_path: str | Path | None = None
    metadata: dict[str, Any] = field(default_factory=dict)
    frame_indices: list[int] | None = None
    """Counted from the episode's first frame."""
    success_probs: list[float] | None = None
    reasons: list[str] | None = None
    """The judge's explanation of each point."""
    gaps: list[Gap] = field(default_factory=list)
    warnings: list[Notice] = field(default_factory=list)
    usage: dict[str, float] = field(default_factory=dict)
    """Counts, such as tokens, that the run adds up."""
    stages: list[str] | None = None
    """The rubric that the judge knows, in order."""
    stages_reached: list[int] | None = None
    """How many of them are done at each point."""
    ending: list[float] | None = None
    """How the rollout ends, as a short vector. Failures of a task that look alike lie close."""
    evidence: list[list[float]] | None = None
    """Rows of cells over the main view's last frame, from 0 to 1: where it is unlike a success."""

    abstains: bool = False
    """The judge disowns this curve, so only its warnings count."""

    def as_dict(self) -> dict[str, Any]:
        return _encode_trace(self)


_encode_clip = codec.stored_as(Clip, optional=("end_frame", "fps", "key", "transform"))
codec.encoded_by(Clip, Clip.as_json)
codec.stored_as(Notice, optional=("cases",))
_encode_case = codec.stored_as(
    EvalCase,
    optional=(
        *("trial", "reference_videos", "states", "source_scale", "clips", "frame_interval"),
        "marks",
    ),
    never=(
        *("progress", "timestamps", "earlier_trace", "remote_videos", "origin", "stated_frames"),
        "is_label_only",
    ),
)
_encode_trace = codec.stored_as(
    ProgressTrace,
    optional=(
        *("frame_indices", "success_probs", "reasons", "gaps", "warnings", "usage"),
        *("stages", "stages_reached", "ending", "evidence", "abstains"),
    ),
)
