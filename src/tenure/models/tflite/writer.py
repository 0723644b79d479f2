"""Putting an offline plan into a model, without rebuilding it.

A flatbuffer's references point forward, so a new root table can stand before the old file and share all that
it holds. Nothing is lost, not even a field of a later schema, and the weights keep their alignment.
"""

import math
import struct
from collections.abc import Sequence

from tenure.errors import InputError
from tenure.models.modelfile import SIZE_LIMIT
from tenure.models.tflite import schema
from tenure.models.tflite.flatbuffer import Prefix, Reader, Table, Target
from tenure.models.tflite.model import Model, root_of
from tenure.models.tflite.schema import (
    BufferField,
    MetadataField,
    ModelField,
    OperatorField,
    SubgraphField,
)

_LEAST_SHIFT = 64
_PAGE = 4096


def with_offsets(model: Model, offsets: Sequence[int]) -> bytes:
    """The model's bytes, with these offsets as its plan."""
    if max(offsets, default=0) >= 1 << 31:
        raise InputError(f"the plan has the offset {max(offsets)}, and a model can hold none beyond 2 GiB")
    words = struct.pack(f"<{len(offsets)}i", *offsets)
    content = bytearray(model.content)
    if model.offsets_at is not None:
        content[model.offsets_at : model.offsets_at + len(words)] = words
        return bytes(content)

    reader = Reader(model.content)
    root = root_of(reader)
    prefix = _new_root(reader, root, struct.pack("<3i", 0, len(model.subgraphs), len(offsets)) + words)
    if len(prefix) + len(content) > SIZE_LIMIT:
        raise InputError("with a plan the model would pass 2 GiB, which is the limit")
    for position in _absolute_offsets(reader, root):
        struct.pack_into("<Q", content, position, reader.numbers("Q", position)[0] + len(prefix))
    return prefix + content


def _new_root(reader: Reader, root: Table, plan: bytes) -> bytes:
    if (last := max(root.fields)) > max(ModelField):
        raise InputError(f"the model has field {last} of a later schema, which would be lost; update Tenure")
    buffers, entries = root.tables(ModelField.BUFFERS), root.tables(ModelField.METADATA)
    # Buffer 0 is the empty one that every activation names.
    old_buffers: list[Target] = [buffer.position for buffer in buffers] or ["no data"]
    fields: dict[int, Target] = {
        field: reader.follow(position)
        for field, position in root.fields.items()
        if field != ModelField.VERSION
    }
    for position in fields.values():
        reader.check(int(position), 4)
    fields |= {ModelField.BUFFERS: "buffers", ModelField.METADATA: "metadata"}

    prefix = Prefix("model", schema.IDENTIFIER)
    prefix.table("model", {ModelField.VERSION: root.number(ModelField.VERSION, "I")}, fields)
    prefix.vector("buffers", [*old_buffers, "buffer"])
    prefix.vector("metadata", [*(entry.position for entry in entries), "entry"])
    prefix.table("entry", {MetadataField.BUFFER: len(old_buffers)}, {MetadataField.NAME: "name"})
    prefix.table("buffer", {}, {BufferField.DATA: "plan"})
    if not buffers:
        prefix.table("no data", {}, {})
    prefix.data("name", schema.PLAN_NAME.encode())
    prefix.data("plan", plan, schema.ALIGNMENT)

    extents = [buffer.extent(BufferField.DATA) for buffer in buffers]
    starts = [start for start, size in extents if size]
    starts += [offset for buffer in buffers if (offset := buffer.number(BufferField.OFFSET, "Q")) > 1]
    return prefix.finish(max(math.gcd(_PAGE, *starts) if starts else 0, _LEAST_SHIFT))


def _absolute_offsets(reader: Reader, root: Table) -> set[int]:
    """Where the model holds offsets from the start of the file, to data that follows the flatbuffer."""
    places: list[tuple[Table, int]] = [
        (buffer, BufferField.OFFSET) for buffer in root.tables(ModelField.BUFFERS)
    ]
    for subgraph in root.tables(ModelField.SUBGRAPHS):
        operators = subgraph.tables(SubgraphField.OPERATORS)
        places += [(operator, OperatorField.LARGE_OPTIONS_OFFSET) for operator in operators]
    positions = set()
    for table, field in places:
        if (offset := table.number(field, "Q")) > 1:
            reader.check(offset, 0)
            positions.add(table.fields[field])
    return positions
