"""TFRecord files of `tf.train.Example`s, read in place and without TensorFlow."""

import contextlib
import functools
import mmap
import struct
from collections.abc import Iterator
from pathlib import Path

import attrs

from prm_judge import CaseError

_HEADER, _FOOTER = 12, 4  # a length with its checksum; the data's checksum
_BYTES, _FLOATS, _INTEGERS = 1, 2, 3
_FIXED_SIZES = {1: 8, 5: 4}
_MOST_ITEMS = 100_000
"""Of records in a file, of features in a record, and of values in a feature."""
_MOST_VALUE_BYTES = 2**28
_LONGEST_NAME = 1000


class _OverLimitError(Exception):
    pass


@attrs.frozen
class Records:
    spans: list[range]
    is_truncated: bool


def list_records(path: Path) -> Records:
    status = path.stat()
    return _list_records(path, status.st_size, status.st_mtime_ns)


@functools.lru_cache(maxsize=64)
def _list_records(path: Path, size: int, _modified: int) -> Records:
    spans, start = list[range](), 0
    with path.open("rb", buffering=0) as file:
        while start + _HEADER <= size:
            file.seek(start)
            end = start + _HEADER + int.from_bytes(file.read(8), "little")
            # Zeros are space that a download has reserved and not filled.
            if end + _FOOTER > size or end == start + _HEADER:
                break
            if len(spans) == _MOST_ITEMS:
                raise CaseError(f"{path} is over the limit of {_MOST_ITEMS:,} records. Split it.")
            spans.append(range(start + _HEADER, end))
            start = end + _FOOTER
    return Records(spans, start != size)


class Example:
    """One record's features. Only what is asked for is read from the disk."""

    def __init__(self, data: mmap.mmap, span: range) -> None:
        self._data = data
        self.features: dict[str, range] = {}
        for _, features in self._fields(span):
            for _, entry in self._fields(features):
                parts = dict(self._fields(entry))
                self.features[self.read(parts[1][:_LONGEST_NAME]).decode()] = parts.get(2, range(0))

    def read(self, span: range) -> bytes:
        return self._data[span.start : span.stop]

    def blobs(self, name: str) -> Iterator[range]:
        """Where each value of a feature of bytes lies."""
        for kind, span in self._items(name):
            if len(span) > _MOST_VALUE_BYTES:
                raise _OverLimitError
            if kind == _BYTES:
                yield span

    def numbers(self, name: str) -> list[float]:
        numbers: list[float] = []
        for kind, span in self._items(name):
            if kind == _FLOATS:
                if len(numbers) + len(span) // 4 > _MOST_ITEMS:
                    raise _OverLimitError
                numbers += struct.unpack(f"<{len(span) // 4}f", self.read(span))
            at = span.start
            while kind == _INTEGERS and at < span.stop:
                if len(numbers) == _MOST_ITEMS:
                    raise _OverLimitError
                number, at = self._varint(at)
                numbers.append(number - (number >> 63 << 64))
        return numbers

    def _items(self, name: str) -> Iterator[tuple[int, range]]:
        for kind, values in self._fields(self.features.get(name, range(0))):
            yield from ((kind, span) for _, span in self._fields(values))

    def _fields(self, message: range) -> Iterator[tuple[int, range]]:
        at = message.start
        for _ in range(_MOST_ITEMS):
            if at == message.stop:
                return
            tag, start = self._varint(at)
            if tag & 7 == 0:
                at = self._varint(start)[1]
            elif tag & 7 == 2:
                length, start = self._varint(start)
                at = start + length
            else:
                at = start + _FIXED_SIZES[tag & 7]
            if at > message.stop or tag < 8:
                raise ValueError("not a field")
            yield tag >> 3, range(start, at)
        if at < message.stop:
            raise _OverLimitError

    def _varint(self, at: int) -> tuple[int, int]:
        number = 0
        for place, byte in enumerate(self._data[at : at + 10]):
            number |= (byte & 0x7F) << 7 * place
            if byte < 0x80:
                return number, at + place + 1
        raise ValueError("not a number")


@contextlib.contextmanager
def example(path: Path, number: int) -> Iterator[Example]:
    try:
        span = list_records(path).spans[number]
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) as data:
            yield Example(data, span)
    except _OverLimitError:
        raise CaseError(
            f"Record {number} of {path} is over the limit of {_MOST_ITEMS:,} steps, or of 256 MiB "
            "for one value. Split it, or copy it again if it is damaged."
        ) from None
    except (ValueError, LookupError, struct.error):
        raise CaseError(
            f"Record {number} of {path} is damaged or missing. Copy it again."
        ) from None
