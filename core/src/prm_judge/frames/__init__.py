"""Exact frames by index, from videos, image folders and arrays."""

from prm_judge.frames._clips import (
    ClipInfo,
    Frame,
    iter_frames,
    probe,
    read_frames,
    read_views,
    sample_indices,
)
from prm_judge.frames._encode import write_video
from prm_judge.frames._images import read_image

__all__ = [
    "ClipInfo",
    "Frame",
    "iter_frames",
    "probe",
    "read_frames",
    "read_image",
    "read_views",
    "sample_indices",
    "write_video",
]
