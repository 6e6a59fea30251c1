"""HDF5 files, opened for reading."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from prm_judge import CaseError
from prm_judge.plugin import library


@contextlib.contextmanager
def hdf5_file(path: Path) -> Iterator[Any]:
    try:
        # Without a lock, so that a recorder can still append, and network disks work.
        with library("h5py", path).File(path, "r", locking=False) as file:
            yield file
    except (OSError, KeyError, RuntimeError) as error:
        raise CaseError(f"{path} is damaged or not HDF5: {error}. Copy it again.") from None
