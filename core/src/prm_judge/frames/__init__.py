"""Exact frames by index, from videos, image folders and arrays."""

from prm_judge.frames._arrays import StoredArray
from prm_judge.frames._clips import (
    ClipInfo,
    Frame,
    footage_digest,
    iter_frames,
    keyframes,
    probe,
    read_frames,
    read_views,
    sample_indices,
    thumbnails,
)
from prm_judge.frames._containers import EncodedImages
from prm_judge.frames._encode import write_video
from prm_judge.frames._formats import HDF5_SUFFIXES, IMAGE_SUFFIXES, mp4_boxes
from prm_judge.frames._images import path_digest, read_image

__all__ = [
    "HDF5_SUFFIXES",
    "IMAGE_SUFFIXES",
    "ClipInfo",
    "EncodedImages",
    "Frame",
    "StoredArray",
    "footage_digest",
    "iter_frames",
    "keyframes",
    "mp4_boxes",
    "path_digest",
    "probe",
    "read_frames",
    "read_image",
    "read_views",
    "sample_indices",
    "thumbnails",
    "write_video",
]
