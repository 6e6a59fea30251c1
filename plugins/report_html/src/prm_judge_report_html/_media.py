"""A file that a browser can play for any clip: the clip's own, or a cached H.264 copy."""

import hashlib
import stat
from pathlib import Path

import attrs

from prm_judge import CaseError, frames
from prm_judge.schema import Clip
from prm_judge_report_html._cache import made_once, user_cache
from prm_judge_report_html._containers import playable_header

_CLOCKLESS_FPS = 10.0
# Chromium can't seek to the end of a file whose clock starts later than reordered frames explain.
_LATEST_START = 0.2
_ARRAYS = {".npy", ".npz"}
# A run may come from someone else, and ffmpeg would turn even a text file into a video.
_VIDEOS = {
    *(".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".gif", ".flv", ".wmv", ".ogv", ".3gp"),
    *(".ts", ".mts", ".mpg", ".mpeg", ".y4m", ".h264", ".hevc", ".mjpeg"),
}


@attrs.frozen
class Playback:
    """How a clip plays. Second `t` of the episode is second `start + t * rate` of the file."""

    clip: Clip
    needs_copy: bool
    suffix: str = ".mp4"
    start: float = 0.0
    end: float | None = None
    """The time of the episode's last frame, or None if it fills the file."""
    rate: float = 1.0
    fps: float | None = None
    """Frames in a second of the episode, if that is known without decoding."""

    @property
    def media_type(self) -> str:
        return f"video/{self.suffix[1:]}"

    def file(self, copies: Path | None = None) -> Path:
        """The file to play. A copy is made now, if need be, in `copies` or the user's cache."""
        if not self.needs_copy:
            return self.clip.path
        return made_once(
            (copies or user_cache()) / self.file_name(),
            lambda path: frames.write_video(self.clip, path, default_fps=_CLOCKLESS_FPS),
        )

    def token(self) -> str:
        """Names the file to play without showing its path."""
        name, clip = str(self.clip.path.resolve()), self.clip
        if self.needs_copy and clip != Clip(clip.path):
            name += f"\0{clip.start_frame}\0{clip.end_frame}\0{clip.fps}"
            name += f"\0{clip.key}\0{clip.transform}" if clip.key or clip.transform else ""
        return _digest(name)

    def file_name(self) -> str:
        """A name for a copy, which changes when the source does."""
        path = self.clip.path
        try:
            sources = (
                [path, *filter(Path.is_file, sorted(path.iterdir()))] if path.is_dir() else [path]
            )
            versions = [(status.st_size, status.st_mtime_ns) for status in map(Path.stat, sources)]
        except OSError as error:
            raise CaseError(f"Can't read {path}: {error.strerror}.") from None
        return _digest(f"pictures of {self.token()}{versions}") + self.suffix


def playback(clip: Clip) -> Playback:
    """Raises `CaseError` if the clip is missing or no media. Converts nothing."""
    path = clip.path
    try:
        mode = path.stat().st_mode
        header = playable_header(path) if stat.S_ISREG(mode) and not clip.transform else None
    except FileNotFoundError:
        raise CaseError(f"{path} does not exist.") from None
    except (OSError, ValueError) as error:
        raise CaseError(f"Can't read {path}: {getattr(error, 'strerror', error)}.") from None
    if header is None:
        suffix = path.suffix.lower()
        if stat.S_ISDIR(mode) or (stat.S_ISREG(mode) and (clip.key or suffix in _ARRAYS)):
            return Playback(clip, needs_copy=True, fps=clip.fps or _CLOCKLESS_FPS)
        if stat.S_ISREG(mode) and suffix in _VIDEOS:
            return Playback(clip, needs_copy=True, fps=clip.fps)
        raise CaseError(f"{path} is not a video, an array or a folder of images.")
    if not header.starts_at_zero and _first_frame_time(path) > _LATEST_START:
        return Playback(clip, needs_copy=True, fps=clip.fps)
    start, end, file_fps = 0.0, None, header.fps
    if not (clip.is_whole and header.starts_at_zero) or (clip.fps and not file_fps):
        info = frames.probe(attrs.evolve(clip, fps=None))
        assert info.file_times is not None
        start, end, file_fps = float(info.file_times[0]), float(info.file_times[-1]), info.fps
    rate = clip.fps / file_fps if clip.fps and file_fps else 1.0
    return Playback(clip, False, header.suffix, start, end, rate, clip.fps or file_fps)


def _first_frame_time(path: Path) -> float:
    times = frames.probe(Clip(path)).file_times
    assert times is not None
    return float(times[0])


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="surrogateescape")).hexdigest()[:32]
