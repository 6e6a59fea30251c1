"""Copy each line of `per_case.jsonl` into its case's folder.

For thousands of cases that is a fifth of a recorded run, nearly all in the file system, so this
file is then run as a script beside the reporters. It imports only the standard library.
"""

import contextlib
import os
import subprocess
import sys
from collections.abc import Iterable, Iterator, Sequence

RESULT = "result_summary.json"
_CASES_WORTH_A_PROCESS = 500


@contextlib.contextmanager
def writing_case_files(per_case: str, folders: Sequence[str]) -> Iterator[None]:
    """They are all written once the block ends. `folders` are relative to the run's."""
    if len(folders) < _CASES_WORTH_A_PROCESS:
        _write(per_case, folders)
        yield
        return
    command = [sys.executable, "-I", "-S", __file__, per_case]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL) as writer:
        assert writer.stdin is not None
        with writer.stdin:
            writer.stdin.write("\n".join(folders).encode())
        yield
    if writer.returncode:
        _write(per_case, folders)  # here, so that the error reaches the user


def _write(per_case: str, folders: Iterable[str]) -> None:
    root = os.path.dirname(per_case)
    with open(per_case, "rb") as lines:
        for name, line in zip(folders, lines, strict=True):
            folder = os.path.join(root, name)
            os.makedirs(folder, exist_ok=True)
            with open(f"{folder}/.{RESULT}", "wb") as file:
                file.write(line)
            os.replace(f"{folder}/.{RESULT}", f"{folder}/{RESULT}")


def _while_parent_lives(folders: Iterable[str], parent: int) -> Iterator[str]:
    for folder in folders:
        if os.getppid() != parent:
            sys.exit(1)
        yield folder


if __name__ == "__main__":
    started_by = os.getppid()
    _write(sys.argv[1], _while_parent_lives(sys.stdin.read().split("\n"), started_by))
