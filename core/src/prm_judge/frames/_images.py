"""Single images, and folders of them in numeric order."""

import io
import os
import re
import warnings
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from prm_judge._base.errors import CaseError
from prm_judge.digests import file_digest, value_digest
from prm_judge.frames._formats import IMAGE_SUFFIXES, check_claim

# Our own limit is lower, and its message says what to do.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def read_image(path: str | os.PathLike[str]) -> NDArray[np.uint8]:
    """An image file as upright RGB, height x width x 3."""
    return _upright(path, path)


def decode_image(data: bytes, name: str) -> NDArray[np.uint8]:
    return _upright(io.BytesIO(data), name)


def _upright(file: str | os.PathLike[str] | io.BytesIO, name: object) -> NDArray[np.uint8]:
    try:
        with Image.open(file) as image:
            check_claim(name, 1, *image.size)
            upright = ImageOps.exif_transpose(image)
            if upright.mode.startswith("I;16"):  # Pillow would clip these to white
                upright = Image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
            return np.array(upright.convert("RGB"))
    except FileNotFoundError:
        raise CaseError(f"{name} does not exist. Correct the path.") from None
    except (OSError, SyntaxError, Image.DecompressionBombError) as error:
        raise CaseError(f"{name} is not a readable image: {error}. Export it again.") from None


def image_files(folder: Path) -> list[Path]:
    files = [p for p in folder.iterdir() if p.suffix.lower() in IMAGE_SUFFIXES and p.name[0] != "."]
    return sorted(files, key=lambda path: (_numeric_order(path.stem), path.name))


def _numeric_order(name: str) -> list[tuple[str, float]]:
    # Decimals too: frames are often named by their time in seconds.
    parts = re.findall(r"(\D*)(\d+(?:\.\d+)?|$)", name.lower())
    return [(text, float(n) if "." in n else int(n or -1)) for text, n in parts]


class ImageFolder:
    kind = "images"

    def __init__(self, path: Path) -> None:
        self.files = image_files(path)
        self.count = len(self.files)
        if not self.files:
            raise CaseError(f"{path} holds no images. Name a video, or a folder of frames.")
        self.shape = read_image(self.files[0]).shape
        self.pixels = self.shape[0] * self.shape[1]

    def read(self, indices: Sequence[int]) -> list[NDArray[np.uint8]]:
        frames = [read_image(self.files[index]) for index in indices]
        for index, frame in zip(indices, frames, strict=True):
            if frame.shape != self.shape:
                raise CaseError(
                    f"{self.files[index]} differs in size from {self.files[0].name}. "
                    "Keep only one camera's frames in the folder."
                )
        return frames


def path_digest(path: Path) -> str | None:
    """Of a whole file, or of a folder's images. None if it can't be read."""
    try:
        if path.is_dir():
            return value_digest([file_digest(file) for file in image_files(path)])
        return file_digest(path) if path.is_file() else None
    except OSError:
        return None
