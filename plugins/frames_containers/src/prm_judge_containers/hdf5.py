"""HDF5 files, opened for reading."""

import contextlib
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from prm_judge import CaseError
from prm_judge.plugin import library

_MOST_BYTES_AT_ONCE = 2**29
_MOST_COMPRESSION = 2000  # gzip reaches about 1,000, on nothing but zeros


@contextlib.contextmanager
def hdf5_file(path: Path) -> Iterator[Any]:
    try:
        # Without a lock, so that a recorder can still append, and network disks work.
        with library("h5py", path).File(path, "r", locking=False) as file:
            yield file
    except (OSError, KeyError, RuntimeError) as error:
        raise CaseError(f"{path} is damaged or not HDF5: {error}. Copy it again.") from None


def check_dataset(stored: Any) -> None:
    """Refuse one that claims far more than it holds: HDF5 fills in what was never written."""
    size = math.prod(stored.shape) * stored.dtype.itemsize
    if size <= _MOST_BYTES_AT_ONCE and not stored.chunks:
        return
    at_once = max(math.prod(stored.shape[1:]), math.prod(stored.chunks or ()))
    held = size if stored.is_virtual else stored.id.get_storage_size()
    if at_once * stored.dtype.itemsize > _MOST_BYTES_AT_ONCE:
        excess = "rows or chunks over the limit of 512 MiB"
    elif size > max(_MOST_BYTES_AT_ONCE, _MOST_COMPRESSION * held):
        excess = f"{size >> 20:,} MiB in {held:,} bytes, over the limit of {_MOST_COMPRESSION} to 1"
    else:
        return
    raise CaseError(f"{stored.file.filename} ({stored.name}) claims {excess}. Save it again.")
