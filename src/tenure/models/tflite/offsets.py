"""Putting an offline plan into a model."""

import struct
from collections.abc import Mapping

from tenure.errors import InputError
from tenure.models.tflite import schema
from tenure.models.tflite.model import Model, Tensor
from tenure.models.tflite.prefix import Prefix
from tenure.models.tflite.schema import MetadataField, ModelField


def with_offsets(model: Model, offsets: Mapping[Tensor, int]) -> bytes:
    """The model's bytes, with these offsets added to its plan."""
    if (highest := max(offsets.values(), default=0)) >= 1 << 31:
        raise InputError(f"the plan has the offset {highest}, and a model can hold none beyond 2 GiB")
    # To learn whether a variable of a later subgraph is planned, the runtime looks up its index within that
    # subgraph as if it were the first. An offset found there would leave the variable without memory.
    mistaken = {
        tensor.index
        for subgraph in model.subgraphs[1:]
        for tensor in subgraph.tensors
        if tensor.variable and tensor not in model.offsets
    }
    listed = [
        (model.offsets if index in mistaken or tensor not in offsets else offsets).get(
            tensor, schema.UNPLANNED
        )
        for index, tensor in enumerate(model.tensors)
    ]
    words = struct.pack(f"<{len(listed)}i", *listed)
    if model.offsets_at is not None:
        return model.content[: model.offsets_at] + words + model.content[model.offsets_at + len(words) :]

    prefix = Prefix(model.content)
    buffer = prefix.buffer(struct.pack("<3i", 0, len(model.subgraphs), len(listed)) + words)
    entry = prefix.table({MetadataField.BUFFER: buffer}, {MetadataField.NAME: prefix.text(schema.PLAN_NAME)})
    entries = [table.position for table in prefix.root.tables(ModelField.METADATA)]
    return prefix.finish({ModelField.METADATA: prefix.vector([*entries, entry])})
