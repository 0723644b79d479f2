"""The little of FlatBuffers that a model needs.

The library's Python reader checks no bounds, and TFLite's schema for it ships only with runtimes that few
platforms have. Every read here is checked, so that planning needs no extra and survives any file.
"""

import struct
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenure.errors import InputError


class Reader:
    """A file's bytes, and an allowance of reading that stops tables which share data from multiplying it."""

    def __init__(self, content: bytes) -> None:
        self.content = content
        self._allowance = 16 * len(content) + (1 << 20)

    def check(self, position: int, size: int) -> None:
        if not 0 <= position <= len(self.content) - size:
            raise InputError(
                f"the model is truncated or damaged: it refers to byte {position + size} "
                f"of {len(self.content)}"
            )

    def numbers(self, code: str, position: int, count: int = 1) -> tuple[int, ...]:
        self._spend(position, count * struct.calcsize(f"<{code}"))
        return struct.unpack_from(f"<{count}{code}", self.content, position)

    def text(self, position: int, size: int) -> str:
        self._spend(position, size + 1)  # With its terminator.
        return self.content[position : position + size].decode(errors="backslashreplace")

    def follow(self, position: int) -> int:
        """Where the reference at `position` points. References only ever point forward."""
        return position + self.numbers("I", position)[0]

    def _spend(self, position: int, size: int) -> None:
        self.check(position, size)
        self._allowance -= size
        if self._allowance < 0:
            raise InputError("the model is damaged: its tables refer to the same bytes over and over")


class Table:
    """A table whose fields are known by number. One that is absent reads as zero, or as empty."""

    def __init__(self, reader: Reader, position: int) -> None:
        self._reader = reader
        self.position = position
        layout = position - reader.numbers("i", position)[0]
        layout_size, size = reader.numbers("H", layout, 2)
        reader.check(position, size)
        offsets = reader.numbers("H", layout + 4, max(layout_size // 2 - 2, 0))
        self.fields = {field: position + offset for field, offset in enumerate(offsets) if offset}
        """Where each field that is present lies in the file."""

    def number(self, field: int, code: str, default: int = 0) -> int:
        return self._reader.numbers(code, self.fields[field])[0] if field in self.fields else default

    def target(self, field: int) -> int:
        """Where a reference that is present points."""
        position = self._reader.follow(self.fields[field])
        self._reader.check(position, 4)
        return position

    def table(self, field: int) -> "Table | None":
        return Table(self._reader, self._reader.follow(self.fields[field])) if field in self.fields else None

    def extent(self, field: int, item_size: int = 1) -> tuple[int, int]:
        """Where a vector's items start, and their count."""
        if field not in self.fields:
            return 0, 0
        start = self._reader.follow(self.fields[field])
        (count,) = self._reader.numbers("I", start)
        self._reader.check(start + 4, count * item_size)
        return start + 4, count

    def integers(self, field: int) -> tuple[int, ...]:
        return self._reader.numbers("i", *self.extent(field, 4))

    def array(self, field: int, dtype: str) -> NDArray[Any]:
        """A vector, without a copy."""
        start, count = self.extent(field, np.dtype(dtype).itemsize)
        return np.frombuffer(self._reader.content, dtype, count, start)

    def text(self, field: int) -> str:
        return self._reader.text(*self.extent(field)) if field in self.fields else ""

    def tables(self, field: int) -> list["Table"]:
        start, count = self.extent(field, 4)
        return [Table(self._reader, self._reader.follow(start + 4 * index)) for index in range(count)]
