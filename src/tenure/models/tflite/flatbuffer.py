"""The little of FlatBuffers that a model needs.

The library's Python reader checks no bounds, and TFLite's schema for it ships only with runtimes that few
platforms have. Every read here is checked, so that planning needs no extra and survives any file.
"""

import struct
from collections.abc import Mapping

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

    def number(self, field: int, code: str) -> int:
        return self._reader.numbers(code, self.fields[field])[0] if field in self.fields else 0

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

    def text(self, field: int) -> str:
        return self._reader.text(*self.extent(field)) if field in self.fields else ""

    def tables(self, field: int) -> list["Table"]:
        start, count = self.extent(field, 4)
        return [Table(self._reader, self._reader.follow(start + 4 * index)) for index in range(count)]


# What a reference points to: a label of the prefix, or a position in the file that will follow it.
Target = str | int


class Prefix:
    """New objects to stand before an existing file, whose own objects they may refer to."""

    def __init__(self, root: str, identifier: bytes) -> None:
        self._bytes = bytearray()
        self._labels: dict[str, int] = {}
        self._references: dict[int, Target] = {}
        self._refer(root)
        self._bytes += identifier

    def table(self, label: str, numbers: Mapping[int, int], references: Mapping[int, Target]) -> None:
        """A table of 32-bit numbers and references, by field."""
        fields = [*numbers, *references]
        offsets = [
            4 + 4 * fields.index(field) if field in fields else 0
            for field in range(max(fields, default=-1) + 1)
        ]
        self._align(2)
        layout = len(self._bytes)
        self._bytes += struct.pack(
            f"<{2 + len(offsets)}H", 4 + 2 * len(offsets), 4 + 4 * len(fields), *offsets
        )
        self._start(label, 4)
        self._bytes += struct.pack(f"<i{len(numbers)}I", len(self._bytes) - layout, *numbers.values())
        for target in references.values():
            self._refer(target)

    def vector(self, label: str, targets: list[Target]) -> None:
        self._start(label, 4)
        self._bytes += struct.pack("<I", len(targets))
        for target in targets:
            self._refer(target)

    def data(self, label: str, content: bytes, alignment: int = 4) -> None:
        """A string or a vector of bytes, whose first byte is aligned."""
        self._align(alignment, before=4)
        self._start(label, 4)
        self._bytes += struct.pack("<I", len(content)) + content + b"\0"

    def finish(self, alignment: int) -> bytes:
        """The prefix, padded so that whatever had this alignment in the file keeps it."""
        self._align(alignment)
        for position, target in self._references.items():
            place = self._labels[target] if isinstance(target, str) else len(self._bytes) + target
            struct.pack_into("<I", self._bytes, position, place - position)
        return bytes(self._bytes)

    def _refer(self, target: Target) -> None:
        self._references[len(self._bytes)] = target
        self._bytes += bytes(4)

    def _start(self, label: str, alignment: int) -> None:
        self._align(alignment)
        self._labels[label] = len(self._bytes)

    def _align(self, alignment: int, before: int = 0) -> None:
        self._bytes += bytes(-(len(self._bytes) + before) % alignment)
