"""One reader for videos, image folders and arrays, whole or in a frame range."""

import functools
import hashlib
import os
import stat
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import attrs
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from prm_judge._base.errors import CaseError
from prm_judge.frames._arrays import ArrayFile, StoredArray
from prm_judge.frames._containers import EncodedImages, open_in_container
from prm_judge.frames._images import ImageFolder, image_files
from prm_judge.frames._video import VideoFile
from prm_judge.schema import Clip

Frame = NDArray[np.uint8]
ClipLike = Clip | str | os.PathLike[str]
_Source = VideoFile | ImageFolder | StoredArray | EncodedImages
_STREAMING_CHUNK_BYTES = 128 * 2**20
_SAMPLE_BYTES = 64 * 2**10
_THUMBNAIL = (48, 36)
_TRANSFORMS: dict[str, Callable[[Frame], Frame]] = {
    "flip": np.flipud,
    "mirror": np.fliplr,
    "rotate90": lambda frame: np.rot90(frame, -1),
    "rotate180": lambda frame: np.rot90(frame, 2),
    "rotate270": np.rot90,
    "bgr": lambda frame: frame[..., ::-1],
}
_FILTERS = {
    "flip": "vflip",
    "mirror": "hflip",
    "rotate90": "transpose=clock",
    "rotate180": "vflip,hflip",
    "rotate270": "transpose=cclock",
    "bgr": "null",
}


@attrs.frozen
class ClipInfo:
    """What a clip holds. Folders and arrays have no clock unless the clip gives an `fps`."""

    kind: str
    """`video`, `images` or `array`."""
    frame_count: int
    codec: str | None
    fps: float | None
    file_times: NDArray[np.float64] | None = attrs.field(eq=False, repr=False)
    """Each frame's time on the video file's own clock."""
    _times: NDArray[np.float64] | None = attrs.field(eq=False, repr=False)

    def timestamps(self, indices: Iterable[int]) -> list[float] | None:
        """Seconds from the clip's first frame."""
        return None if self._times is None else self._times[list(indices)].round(6).tolist()


def probe(clip: ClipLike) -> ClipInfo:
    """Count a clip's frames without decoding them. Raises `CaseError` for a broken file."""
    clip = as_clip(clip)
    source, span = _open(clip)
    codec, fps, file_times, times = None, clip.fps, None, None
    if isinstance(source, VideoFile):
        packets = source.packets
        codec, file_times = packets.codec, packets.times[span.start : span.stop]
        times = file_times - file_times[0]
        step = times[-1] / (len(span) - 1) if len(span) > 1 else packets.last_duration
        fps = fps or (round(1 / float(step), 6) if step > 0 else None)
    if clip.fps:
        times = np.arange(len(span)) / clip.fps
    return ClipInfo(source.kind, len(span), codec, fps, file_times, times)


def read_frames(clip: ClipLike, indices: Iterable[int]) -> list[Frame]:
    """Upright RGB frames at `indices`, counted from the clip's first frame, in the order asked."""
    return read_views([clip], indices)[0]


def read_views(clips: Sequence[ClipLike], indices: Iterable[int]) -> list[list[Frame]]:
    """The same frames of several clips. A file is decoded once; repeats share one array."""
    indices = list(indices)
    requests: list[tuple[_Source, list[int]]] = []
    wanted: dict[_Source, set[int]] = defaultdict(set)
    for clip in map(as_clip, clips):
        source, span = _open(clip)
        for index in indices:
            if not 0 <= index < len(span):
                raise CaseError(f"{clip.path} has {len(span)} frames, so none at index {index}.")
        requests.append((source, [span[index] for index in indices]))
        wanted[source].update(requests[-1][1])
    decoded = {
        source: dict(zip(sorted(numbers), source.read(sorted(numbers)), strict=True))
        for source, numbers in wanted.items()
        if numbers
    }
    return [
        [_transformed(decoded[source][number], as_clip(clip)) for number in numbers]
        for clip, (source, numbers) in zip(clips, requests, strict=True)
    ]


def _transformed(frame: Frame, clip: Clip) -> Frame:
    for step in clip.steps:
        changed = _TRANSFORMS[step](frame) if step in _TRANSFORMS else _cropped(frame, step, clip)
        frame = changed.copy()  # a view would keep the whole picture in memory
    return frame


def _cropped(frame: Frame, step: str, clip: Clip) -> Frame:
    width, height, left, top = map(int, step.split(":")[1:])
    if left + width > frame.shape[1] or top + height > frame.shape[0]:
        raise CaseError(
            f"{clip.path} is {frame.shape[1]}x{frame.shape[0]} pixels, so {step} is not inside it. "
            "Give crop:WIDTH:HEIGHT:LEFT:TOP."
        )
    return frame[top : top + height, left : left + width]


def thumbnails(clip: Clip, indices: Sequence[int]) -> list[Frame]:
    """Small, rough copies of the frames at ascending, distinct `indices`."""
    source, span = _open(clip)
    if isinstance(source, VideoFile):
        steps = [_FILTERS.get(step) or step.replace(":", "=", 1) for step in clip.steps]
        shrink = "scale={}:{}:flags=area".format(*_THUMBNAIL)
        return source.read([span[index] for index in indices], ",".join([*steps, shrink]))
    return [
        np.asarray(Image.fromarray(frame).resize(_THUMBNAIL, Image.Resampling.BOX))
        for frame in iter_frames(clip, indices)
    ]


def keyframes(clip: Clip) -> list[int]:
    """The frames of a video that decode without any other."""
    source, span = _open(clip)
    if not isinstance(source, VideoFile):
        return []
    own = source.packets.frame_packets[span.start : span.stop]
    return [*np.flatnonzero(np.isin(own, source.packets.keyframes)).tolist()]


def iter_frames(clip: ClipLike, indices: Iterable[int]) -> Iterator[Frame]:
    """Like `read_frames`, but holds only about 128 MiB of frames at a time."""
    indices = list(indices)
    step = max(1, _STREAMING_CHUNK_BYTES // (3 * max(1, _open(as_clip(clip))[0].pixels)))
    for start in range(0, len(indices), step):
        yield from read_frames(clip, indices[start : start + step])


def sample_indices(frame_count: int, interval: int) -> list[int]:
    """0, interval, 2 * interval, ... and the last frame."""
    return [*range(0, frame_count - 1, interval), frame_count - 1]


def footage_digest(clip: Clip) -> str | None:
    """Tells one recording from another, without reading all of it. None if it can't be read."""
    # Turned over, or with a last frame added, it is the same recording. Another tile is not.
    crops = "+".join(clip.crops).encode()
    try:
        if clip.transform or clip.key:
            clip = attrs.evolve(clip, transform=None, key=clip.key and clip.key.split("+/")[0])
        source, span = (None, range(0)) if clip.is_whole else _open(clip)
        if source and clip.key:
            some = sorted({span[0], span[len(span) // 2], span[-1]})
            parts = source.encoded(some) if isinstance(source, EncodedImages) else source.read(some)
            content = b"%d " % len(span) + b"".join(map(bytes, parts))
        elif isinstance(source, VideoFile):
            # The episode's own packets: its file grows while later episodes are recorded.
            packets = source.packets
            content = packets.checksums[packets.frame_packets[span.start : span.stop]].tobytes()
        else:
            files = (
                image_files(clip.path) if stat.S_ISDIR(os.stat(clip.path).st_mode) else [clip.path]
            )
            files = files[span.start : span.stop or None] if len(files) > 1 else files
            ends = files[:1] + files[1:][-1:]
            content = b"".join(map(_samples, ends)) + f"{len(files)} {span}".encode()
    except (OSError, ValueError, CaseError):
        return None
    return hashlib.sha256(content + crops).hexdigest()[:32]


def _samples(path: Path) -> bytes:
    """The size, and blocks from the start, the middle and the end."""
    size = os.stat(path).st_size
    if not size:  # or a pipe, whose opening would wait
        return b""
    starts = (0, size // 2, max(0, size - _SAMPLE_BYTES))
    with open(path, "rb", buffering=0) as file:
        return b"%d" % size + b"".join(os.pread(file.fileno(), _SAMPLE_BYTES, at) for at in starts)


def as_clip(clip: ClipLike) -> Clip:
    return clip if isinstance(clip, Clip) else Clip(Path(clip))


def _open(clip: Clip) -> tuple[_Source, range]:
    try:
        status = clip.path.stat()
        source = _open_file(clip.path.absolute(), clip.key, status.st_size, status.st_mtime_ns)
    except FileNotFoundError:
        raise CaseError(f"{clip.path} does not exist. Correct the path.") from None
    except OSError as error:
        raise CaseError(f"Can't read {clip.path}: {error.strerror}.") from None
    end = source.count if clip.end_frame is None else clip.end_frame
    if not 0 <= clip.start_frame < end <= source.count:
        raise CaseError(
            f"{clip.path} has {source.count} frames, so frames {clip.start_frame} to {end} "
            "are not in it. Correct start_frame and end_frame."
        )
    return source, range(clip.start_frame, end)


@functools.lru_cache(maxsize=128)
def _open_file(path: Path, key: str | None, _size: int, _modified: int) -> _Source:
    if key:
        return open_in_container(path, key)
    if path.is_dir():
        return ImageFolder(path)
    return ArrayFile(path) if path.suffix.lower() in (".npy", ".npz") else VideoFile(path)
