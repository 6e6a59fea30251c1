"""Checks of this machine, none of which needs the judge's weights."""

import contextlib
import importlib.util
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import attrs
import imageio_ffmpeg

from prm_judge import PrmJudgeError, frames, testing
from prm_judge.plugin import describe
from prm_judge.text import count
from prm_judge.workers import Slot
from prm_judge_doctor._findings import Check, size
from prm_judge_doctor._footage import simulated_case
from prm_judge_runner_local import devices
from prm_judge_runner_local.devices import usable_cores

_DEVICES = "CUDA_VISIBLE_DEVICES"
_LOW_DISK_BYTES = 10**9
_WORKING_MEMORY = 1.2  # a rough allowance for activations, as a multiple of the weights


@attrs.frozen
class Weights:
    nbytes: int = 0
    """0 where unknown."""
    to_download: int = 0
    cache: Path | None = None


def find_weights(path_or_id: str | None) -> Weights:
    """Their size, from the folder, the Hub's cache or the Hub's listing."""
    if not path_or_id:
        return Weights()
    if (folder := Path(path_or_id).expanduser()).is_dir():
        return Weights(sum(f.stat().st_size for f in folder.glob("*.safetensors") if f.exists()))
    if importlib.util.find_spec("huggingface_hub") is None:
        return Weights()
    from huggingface_hub import constants, snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    repo, _, revision = path_or_id.partition("@")
    wanted: dict[str, Any] = {"revision": revision or None, "allow_patterns": "*.safetensors"}
    # Whatever goes wrong here goes wrong again as the judge fetches them, and is explained there.
    with contextlib.suppress(Exception):
        if (
            cached := find_weights(snapshot_download(repo, local_files_only=True, **wanted))
        ).nbytes:
            return cached
    with contextlib.suppress(Exception), disable_progress_bars():
        files = snapshot_download(repo, dry_run=True, **wanted)
        return Weights(
            sum(file.file_size or 0 for file in files),
            sum(file.file_size or 0 for file in files if file.will_download),
            Path(constants.HF_HUB_CACHE),
        )
    return Weights()


def check_ffmpeg(scratch: Path) -> Check:
    try:
        video = simulated_case(scratch).clip()
        frames.read_frames(video, [0, testing.FRAMES - 1])
        return Check(
            "ffmpeg", "ok", f"{imageio_ffmpeg.get_ffmpeg_version()} writes and reads H.264."
        )
    except (OSError, RuntimeError, PrmJudgeError, subprocess.SubprocessError) as error:
        remedy = "Unset IMAGEIO_FFMPEG_EXE, or install imageio-ffmpeg again."
        return Check("ffmpeg", "failed", f"{describe(error).rstrip('.')}. {remedy}")


def check_disk(name: str, folder: Path, moved_by: str, needed: int = 0) -> Check:
    existing = nearest_existing(folder)
    try:
        tempfile.TemporaryFile(dir=existing).close()
    except OSError as error:
        return Check(name, "failed", f"Can't write to {folder}: {error.strerror}. Set {moved_by}.")
    free = shutil.disk_usage(existing).free
    found = f"{size(free)} free for {folder}"
    found += f", and {size(needed)} to download." if needed else "."
    if free < needed + _LOW_DISK_BYTES:
        remedy = f"Free some space, or set {moved_by}."
        return Check(name, "failed" if free < needed else "warning", f"{found} {remedy}")
    return Check(name, "ok", found)


def nearest_existing(folder: Path) -> Path:
    return next(path for path in (folder, *folder.absolute().parents) if os.path.exists(path))


def check_devices(slots: Sequence[Slot], weights: int) -> Iterator[Check]:
    """Each worker's device, and its free memory against the weights."""
    try:
        gpu = devices.present_gpu()
    except PrmJudgeError as error:
        yield Check("device", "failed", str(error))
        return
    groups = [slot.gpus for slot in slots if slot.gpus]
    if gpu is None or not groups:
        found = f"No NVIDIA GPU; {count(usable_cores(), 'CPU core')}."
        if groups:
            yield Check("device", "failed", f"{found} Leave out --gpus, or use another machine.")
        elif weights < 10**9:
            yield Check("device", "ok", found)
        else:
            remedy = "Unless this is a Mac, a model this large will crawl. Use a GPU or a server."
            yield Check("device", "warning", f"{found} {remedy}")
        if weights and (free := _free_memory()):
            yield _check_memory(free, weights, len(slots), "Use a larger machine, or a server.")
        return
    for group in dict.fromkeys(groups):
        name, view = f"GPU {','.join(group)}", devices.ask_torch(group)
        if view is None:
            yield Check(name, "skipped", f"{gpu[0]}, driver {gpu[1]}. The judge has no torch.")
        elif len(view.free_bytes) < len(group):
            yield Check(name, "failed", devices.why_unusable(*gpu, view))
        else:
            yield Check(name, "ok", f"{gpu[0]}, driver {gpu[1]}, torch for CUDA {view.cuda}.")
            remedy = "Free the GPU, choose another with --gpus, or raise --tensor-parallel-size."
            if weights:
                yield _check_memory(sum(view.free_bytes), weights, groups.count(group), remedy)


def _check_memory(free: int, weights: int, workers: int, remedy: str) -> Check:
    found = f"{size(free)} free for {size(weights)} of weights"
    found += f" in each of {workers} workers." if workers > 1 else "."
    remedy = "Lower --workers." if workers > 1 and free > weights else remedy
    if free < weights * workers:
        return Check("memory", "failed", f"{found} {remedy}")
    if free < weights * workers * _WORKING_MEMORY:
        return Check("memory", "warning", f"{found} That leaves little for a batch. {remedy}")
    return Check("memory", "ok", found)


def _free_memory() -> int | None:
    with contextlib.suppress(OSError, IndexError):
        return 1024 * int(Path("/proc/meminfo").read_text().split("MemAvailable:")[1].split()[0])
    return None


@contextlib.contextmanager
def no_gpu() -> Iterator[None]:
    before = os.environ.get(_DEVICES)
    os.environ[_DEVICES] = ""
    try:
        yield
    finally:
        del os.environ[_DEVICES]
        if before is not None:
            os.environ[_DEVICES] = before
