"""The bodies of RoboMeter's `/evaluate_batch_npy`, written and read."""

import io
import json
from collections.abc import Mapping, Sequence
from typing import IO, Any

import attrs
import numpy as np
from numpy.typing import NDArray

from prm_judge import CaseError
from prm_judge_robometer._backend import Reading, check_task

EVALUATE_ROUTE = "/evaluate_batch_npy"
OWN_SECTION = "prm_judge"
"""The key of `/model_info` under which our server says exactly what it runs."""

_FILE_KEY = "__numpy_file__"
_ROUNDING = 1e-4


@attrs.frozen
class Sample:
    task: str
    frames: NDArray[np.uint8]


def request_parts(samples: Sequence[Sample]) -> tuple[dict[str, str], dict[str, Any]]:
    """The text and file parts that ask for each sample to be scored as one prompt."""
    fields, files = {"use_frame_steps": "false"}, {}
    for number, sample in enumerate(samples):
        part, content = f"sample_{number}_trajectory_frames", io.BytesIO()
        np.save(content, sample.frames)
        files[part] = (f"{part}.npy", content, "application/octet-stream")
        trajectory = {
            "frames": {_FILE_KEY: part},
            "frames_shape": sample.frames.shape,
            "task": sample.task,
            "id": str(number),
            "metadata": {"subsequence_length": len(sample.frames)},
        }
        fields[f"sample_{number}"] = json.dumps(
            {"sample_type": "progress", "trajectory": trajectory}
        )
    return fields, files


def read_sample(text: str, files: Mapping[str, IO[bytes]]) -> Sample:
    """Raises `CaseError` with the cause."""
    try:
        sample = json.loads(text)
        if sample["sample_type"] != "progress":
            raise CaseError('Only the sample_type "progress" is served.')
        task, part = sample["trajectory"]["task"], str(sample["trajectory"]["frames"][_FILE_KEY])
    except (ValueError, RecursionError):
        raise CaseError("The part is not valid JSON.") from None
    except (KeyError, TypeError):
        raise CaseError(
            f"The part needs sample_type, trajectory.task and trajectory.frames.{_FILE_KEY}."
        ) from None
    if (
        not isinstance(task, str)
        or not task.strip()
        or task != task.encode(errors="replace").decode()
    ):
        raise CaseError("trajectory.task must be text, and not empty.")
    check_task(task)
    if part not in files:
        raise CaseError(f"The request has no file part named {part!a}.")
    return Sample(task, _read_frames(files[part]))


def _read_frames(file: IO[bytes]) -> NDArray[np.uint8]:
    file.seek(0)
    try:
        frames: NDArray[np.uint8] = np.lib.format.read_array(file, allow_pickle=False)
    except Exception as error:  # a bad header raises anything from MemoryError to TokenError
        raise CaseError(f"The frames are not a whole .npy array: {error}.") from None
    if frames.dtype != np.uint8:
        raise CaseError(f"The frames are {frames.dtype}. Send uint8 RGB, from 0 to 255.")
    if frames.ndim != 4 or frames.shape[3] != 3 or not frames.size:
        raise CaseError(f"The frames have shape {frames.shape}. Send T x H x W x 3, not empty.")
    return frames


def reply_body(samples: Sequence[Sequence[Reading]]) -> dict[str, Any]:
    success = [[reading.success for reading in sample] for sample in samples]
    return {
        "outputs_preference": None,
        "outputs_progress": {"progress_pred": [[r.progress for r in sample] for sample in samples]},
        "outputs_success": None if None in success[0] else {"success_probs": success},
    }


def read_reply(body: Any, samples: int, length: int) -> list[list[Reading]]:
    """Raises `ValueError` unless there is a probability for every frame of every sample."""
    progress = _probabilities(body, "outputs_progress", "progress_pred", samples, length)
    if not body.get("outputs_success"):  # a checkpoint without a success head
        return [[Reading(value, None) for value in row] for row in progress]
    success = _probabilities(body, "outputs_success", "success_probs", samples, length)
    return [list(map(Reading, *rows)) for rows in zip(progress, success, strict=True)]


def _probabilities(
    body: Any, section: str, key: str, samples: int, length: int
) -> list[list[float]]:
    try:
        rows = [list(row) for row in body[section][key]]
    except (KeyError, TypeError):
        raise ValueError(f"its reply has no lists under {section}.{key}") from None
    if len(rows) != samples:
        raise ValueError(f"its {key} has {len(rows)} lists for {samples} samples")
    for row in rows:
        if len(row) != length:
            raise ValueError(f"its {key} has {len(row)} values for {length} frames")
        for value in row:
            if type(value) not in (int, float) or not -_ROUNDING <= value <= 1 + _ROUNDING:
                raise ValueError(f"its {key} holds {json.dumps(value):.40}, not a number in 0-1")
    return [[min(1.0, max(0.0, float(value))) for value in row] for row in rows]
