"""One writer for each run folder, also on file systems without `flock`."""

import contextlib
import errno
import fcntl
import os
from collections.abc import Iterator
from pathlib import Path

import filelock

from prm_judge._base.errors import BusyError

# As Lustre without its flock option, NFS without its lock service, and others report it.
_NO_FLOCK = (errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP)


@contextlib.contextmanager
def held(root: Path, *, briefly: bool = False) -> Iterator[None]:
    """Others wait for a writer that holds it `briefly`, and are refused by any other."""
    with contextlib.ExitStack() as stack:
        turn = stack.enter_context(contextlib.ExitStack())
        # Where a folder can't be locked, nobody waits.
        with contextlib.suppress(OSError):
            turn.callback(os.close, folder := os.open(root, os.O_RDONLY))
            fcntl.flock(folder, fcntl.LOCK_EX)
            turn.callback(fcntl.flock, folder, fcntl.LOCK_UN)
        stack.enter_context(_alone(root))
        if not briefly:
            turn.close()
        yield


@contextlib.contextmanager
def _alone(root: Path) -> Iterator[None]:
    """The system frees a `flock` if its process dies. A marker file is reclaimed only on the
    machine that made it, where its process can be seen to be gone."""
    busy = f"Another run is writing to {root}. Wait for it, or choose another --run-root."
    with contextlib.ExitStack() as stack:
        file = stack.enter_context((root / ".run.lock").open("ab"))
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            stack.callback(fcntl.flock, file, fcntl.LOCK_UN)  # a forked child shares the file
        except (BlockingIOError, PermissionError):
            raise BusyError(busy) from None
        except OSError as error:
            if error.errno not in _NO_FLOCK:
                raise
            marker = root / ".run.marker"
            try:
                stack.enter_context(filelock.SoftFileLock(marker, timeout=1))
            except filelock.Timeout:
                raise BusyError(
                    f"{busy} If that run was killed, delete {marker}: this file system has no "
                    "locks that end with their process."
                ) from None
        yield
