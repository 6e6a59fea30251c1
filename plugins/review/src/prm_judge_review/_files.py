"""Files that are read again only when they change."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Generic, TypeVar

from prm_judge.digests import file_version

T = TypeVar("T")


class Followed(Generic[T]):
    """A file's content, which other servers and editors may add to."""

    def __init__(self, path: Path, read: Callable[[], T], empty: Callable[[], T]) -> None:
        self._path, self._read, self._empty = path, read, empty
        self._content = empty()
        self._version: tuple[int, int] | None = None

    def content(self) -> T:
        if (now := file_version(self._path)) != self._version:
            self._content, self._version = self._read() if now else self._empty(), now
        return self._content

    @contextlib.contextmanager
    def adding_a_line(self) -> Iterator[T]:
        """The block appends a line, and applies it to the content, which saves reading it all."""
        yield self.content()
        before = self._version[0] if self._version else 0
        with self._path.open("rb") as file:
            now = file_version(self._path)
            file.seek(before)
            if file.read().count(b"\n") == 1:
                self._version = now
