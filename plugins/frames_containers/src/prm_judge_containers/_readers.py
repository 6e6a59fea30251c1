"""Frames inside a file of many episodes: HDF5, TFRecord or Parquet. A clip's `key` finds them."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from prm_judge import CaseError
from prm_judge.files import parquet_chunks
from prm_judge.frames import EncodedImages, StoredArray
from prm_judge.plugin import library
from prm_judge_containers import tfrecord
from prm_judge_containers.hdf5 import check_dataset, hdf5_file

_ROWS_AT_ONCE, _MOST_ROWS = 16, 10**6


def open_hdf5(path: Path, key: str) -> StoredArray | EncodedImages:
    """The key names a dataset, or is `A+B`: the frames of A, and then the last of B."""
    with hdf5_file(path) as file:
        parts = _parts(file, key)
        if not all(getattr(stored, "shape", None) for stored in parts):
            raise CaseError(f"{path} has no frames at {key}. Correct the key.")
        first, last = parts[0], parts[-1]
        count = first.shape[0] + len(parts) - 1
        found: StoredArray | EncodedImages
        if len(first.shape) > 2:
            if not last.shape[0] or last.shape[1:] != first.shape[1:]:
                raise CaseError(f"{path} has frames of two sizes at {key}. Correct the key.")
            found = _Hdf5Array(path, key, (count, *first.shape[1:]), first.dtype)
        else:
            found = _Hdf5Images(path, key, count)
        for stored in parts:
            check_dataset(stored)
        return found


def _parts(file: Any, key: str) -> list[Any]:
    names = [key] if "+" not in key or key in file else key.split("+", 1)
    return [file.get(name) for name in names]


def _hdf5_rows(path: Path, key: str, indices: Iterable[int]) -> Iterator[Any]:
    with hdf5_file(path) as file:
        first, *rest = _parts(file, key)
        count = len(first)
        yield from (first[index] if index < count else rest[0][-1] for index in indices)


class _Hdf5Array(StoredArray):
    def __init__(self, path: Path, key: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
        self.path, self.key = path, key
        super().__init__(f"{path} ({key})", shape, dtype)

    def stored_frames(self, indices: Iterable[int]) -> Iterator[NDArray[Any]]:
        return _hdf5_rows(self.path, self.key, indices)


class _Hdf5Images(EncodedImages):
    def encoded(self, indices: Sequence[int]) -> Iterator[bytes]:
        # A decoder stops at the image's end, so ALOHA's padding needs no trimming.
        return (bytes(row) for row in _hdf5_rows(self.path, self.key, indices))


class RecordImages(EncodedImages):
    """The key is `RECORD/FEATURE`."""

    def __init__(self, path: Path, key: str) -> None:
        number, _, feature = key.partition("/")
        if not number.isdecimal():
            raise CaseError(f"{path} needs a key such as 0/steps/observation/image, not {key}.")
        with tfrecord.example(path, int(number)) as example:
            self._spans = list(example.blobs(feature))
        super().__init__(path, key, len(self._spans))

    def encoded(self, indices: Sequence[int]) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            for index in indices:
                file.seek(self._spans[index].start)
                yield file.read(len(self._spans[index]))


class ParquetImages(EncodedImages):
    """The key is a column, with a frame in each row."""

    def __init__(self, path: Path, key: str) -> None:
        self.path, self._layout = path, None
        with self._file() as file:
            # Kept, since parsing it again for each episode would take quadratic time.
            self._layout = layout = file.metadata
            for chunk in parquet_chunks(path, layout, [key], most_rows=_MOST_ROWS):
                # Pictures are compressed already, so they don't unpack to so much.
                if chunk.total_uncompressed_size > 2**24 + 1000 * chunk.total_compressed_size:
                    raise CaseError(
                        f"{path} ({key}) unpacks to over the limit of 1,000 to 1. Save it again."
                    )
            sizes = [layout.row_group(i).num_rows for i in range(layout.num_row_groups)]
            self._starts = np.cumsum([0, *sizes])
            super().__init__(path, key, layout.num_rows if key in file.schema_arrow.names else 0)

    def encoded(self, indices: Sequence[int]) -> Iterator[bytes]:
        groups = np.searchsorted(self._starts, indices, side="right") - 1
        with self._file() as file:
            for group in np.unique(groups).tolist():
                wanted = (np.asarray(indices)[groups == group] - self._starts[group]).tolist()
                batches = file.iter_batches(_ROWS_AT_ONCE, [group], [self.key], use_threads=False)
                start, cells = 0, next(batches).column(0)
                for row in wanted:
                    while row >= start + len(cells):
                        start, cells = start + len(cells), next(batches).column(0)
                    cell = cells[row - start].as_py()
                    data = cell.get("bytes") if isinstance(cell, dict) else cell
                    yield data if isinstance(data, bytes) else b""

    @contextlib.contextmanager
    def _file(self) -> Iterator[Any]:
        parquet, arrow = library("pyarrow.parquet", self.path), library("pyarrow", self.path)
        streamed = {"buffer_size": 2**20, "pre_buffer": False}
        try:
            with parquet.ParquetFile(self.path, metadata=self._layout, **streamed) as file:
                yield file
        except (arrow.ArrowException, OSError) as error:
            raise CaseError(f"{self.path} is damaged: {error} Copy it again.") from None
