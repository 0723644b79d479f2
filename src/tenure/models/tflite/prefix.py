"""Writing a model as new objects that stand before the old file.

A flatbuffer's references point forward, so a new root table can stand before the old file and share all that
it holds. Nothing is lost, not even a field of a later schema, and the weights keep their alignment.
"""

import math
import struct
from collections.abc import Mapping, Sequence

from tenure.errors import InputError
from tenure.models.modelfile import SIZE_LIMIT
from tenure.models.tflite import schema
from tenure.models.tflite.flatbuffer import Reader, Table
from tenure.models.tflite.reader import root_of
from tenure.models.tflite.schema import BufferField, ModelField, OperatorField, SubgraphField

_LEAST_SHIFT = 64
_PAGE = 4096

Target = int
"""What a reference points to, as a distance from the start of the old file. New objects lie below zero."""


class Prefix:
    """It grows towards the front, so an object is added after all that it refers to.

    Equal strings, vectors of numbers and table layouts are stored once.
    """

    def __init__(self, content: bytes) -> None:
        self._content = content
        self._pieces: list[bytes] = []
        self._start = 0
        self._stored: dict[tuple[bytes, int], Target] = {}
        self._layouts: dict[bytes, Target] = {}
        self.root = root_of(content)
        if (last := max(self.root.fields)) > max(ModelField):
            raise InputError(
                f"the model has field {last} of a later schema, which would be lost; update Tenure"
            )
        # Buffer 0 is the empty one that every activation names.
        self._buffers = [table.position for table in self.root.tables(ModelField.BUFFERS)] or [self.table({})]

    def table(self, numbers: Mapping[int, int], references: Mapping[int, Target] | None = None) -> Target:
        """A table, by field. Each number takes four bytes, which reads the same as a narrower field."""
        references = references or {}
        fields = [*numbers, *references]
        offsets = [
            4 + 4 * fields.index(field) if field in fields else 0
            for field in range(max(fields, default=-1) + 1)
        ]
        layout = struct.pack(f"<{2 + len(offsets)}H", 4 + 2 * len(offsets), 4 + 4 * len(fields), *offsets)
        if layout not in self._layouts:
            self._layouts[layout] = self._add(layout)
        start = self._start - 4 - 4 * len(fields)
        return self._add(
            _words([start - self._layouts[layout], *numbers.values()], [*references.values()], start)
        )

    def vector(self, targets: Sequence[Target]) -> Target:
        return self._add(_words([len(targets)], targets, self._start - 4 - 4 * len(targets)))

    def integers(self, values: Sequence[int]) -> Target:
        return self.data(struct.pack(f"<{len(values)}i", *values), len(values))

    def text(self, value: str) -> Target:
        encoded = value.encode()
        return self.data(encoded + b"\0", len(encoded))

    def data(self, items: bytes, count: int, alignment: int = 4) -> Target:
        """A vector of `count` numbers, the first of them aligned."""
        key = struct.pack("<I", count) + items, alignment
        if key not in self._stored:
            self._stored[key] = self._add(key[0] + bytes((self._start - len(items)) % alignment))
        return self._stored[key]

    def buffer(self, data: bytes) -> int:
        """Add a buffer to the model, and return its index."""
        self._buffers.append(self.table({}, {BufferField.DATA: self.data(data, len(data), schema.ALIGNMENT)}))
        return len(self._buffers) - 1

    def finish(self, replaced: Mapping[int, Target]) -> bytes:
        """The whole file, with these fields of the model in place of the old ones."""
        root = self.root
        fields = {field: root.target(field) for field in root.fields if field != ModelField.VERSION}
        fields |= {**replaced, ModelField.BUFFERS: self.vector(self._buffers)}
        table = self.table({ModelField.VERSION: root.number(ModelField.VERSION, "I")}, fields)
        self._add(bytes((self._start - 8) % self._alignment()))
        self._add(struct.pack("<I", table - (self._start - 8)) + schema.IDENTIFIER)
        if len(self._content) - self._start > SIZE_LIMIT:
            raise InputError("with a plan the model would pass 2 GiB, which is the limit")
        old = bytearray(self._content)
        for position, offset in self._absolute_offsets().items():
            struct.pack_into("<Q", old, position, offset - self._start)
        return b"".join([*reversed(self._pieces), old])

    def _add(self, piece: bytes) -> Target:
        self._pieces.append(piece + bytes(-len(piece) % 4))
        self._start -= len(self._pieces[-1])
        return self._start

    def _alignment(self) -> int:
        """What the prefix's length must be a multiple of, for the old weights to stay aligned."""
        buffers = self.root.tables(ModelField.BUFFERS)
        extents = [buffer.extent(BufferField.DATA) for buffer in buffers]
        starts = [start for start, size in extents if size]
        starts += [offset for buffer in buffers if (offset := buffer.number(BufferField.OFFSET, "Q")) > 1]
        return max(math.gcd(_PAGE, *starts) if starts else 0, _LEAST_SHIFT)

    def _absolute_offsets(self) -> dict[int, int]:
        """The offsets from the start of the file to data after the flatbuffer, by where they lie."""
        places: list[tuple[Table, int]] = [
            (buffer, BufferField.OFFSET) for buffer in self.root.tables(ModelField.BUFFERS)
        ]
        for subgraph in self.root.tables(ModelField.SUBGRAPHS):
            operators = subgraph.tables(SubgraphField.OPERATORS)
            places += [(operator, OperatorField.LARGE_OPTIONS_OFFSET) for operator in operators]
        offsets = {table.fields[field]: at for table, field in places if (at := table.number(field, "Q")) > 1}
        Reader(self._content).check(max(offsets.values(), default=0), 0)
        return offsets


def _words(numbers: Sequence[int], targets: Sequence[Target], start: int) -> bytes:
    """Numbers and then references, to be stored from `start` on."""
    words = [*numbers, *(target - start - 4 * k for k, target in enumerate(targets, len(numbers)))]
    return struct.pack(f"<{len(words)}I", *(word % (1 << 32) for word in words))
