"""From the bytes of a file to a `Model`. Anything that is out of bounds raises `InputError`."""

from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from tenure.errors import InputError
from tenure.files import PathLike
from tenure.models.modelfile import read_model_bytes, wrong_file
from tenure.models.tflite import schema
from tenure.models.tflite.codes import SUBGRAPH_COUNTS, code_of
from tenure.models.tflite.flatbuffer import Reader, Table
from tenure.models.tflite.kernels import make_node
from tenure.models.tflite.model import Model, Node, Quantization, Subgraph, Tensor
from tenure.models.tflite.schema import (
    BufferField,
    CodeField,
    MetadataField,
    ModelField,
    OperatorField,
    QuantizationField,
    SubgraphField,
    TensorField,
)
from tenure.models.tflite.window import Slide, Window

_Item = TypeVar("_Item")


def read_model(path: PathLike) -> Model:
    return parse(read_model_bytes(path))


def root_of(content: bytes) -> Table:
    reader = Reader(content)
    return Table(reader, reader.follow(0))


def parse(content: bytes) -> Model:
    if content[4:8] != schema.IDENTIFIER:
        raise wrong_file(content, "a TFLite model")
    root = root_of(content)
    root.text(ModelField.DESCRIPTION)
    buffers = root.tables(ModelField.BUFFERS)
    contents = [_contents(content, buffer) for buffer in buffers] or [np.empty(0, np.uint8)]
    codes = [operator_code(table) for table in root.tables(ModelField.OPERATOR_CODES)]
    graphs = root.tables(ModelField.SUBGRAPHS)
    if not graphs:
        raise InputError("the model has no subgraph")
    subgraphs = tuple(_subgraph(graph, contents, codes, range(len(graphs))) for graph in graphs)

    tensors = [tensor for subgraph in subgraphs for tensor in subgraph.tensors]
    offsets: dict[Tensor, int] = {}
    offsets_at, names = None, []
    for entry in root.tables(ModelField.METADATA):
        names.append(entry.text(MetadataField.NAME))
        if names[-1] == schema.PLAN_NAME:  # The runtime obeys the last.
            buffer = pick(buffers, entry.number(MetadataField.BUFFER, "I"), "buffer")
            offsets, offsets_at = _offline_plan(buffer, tensors)
    return Model(content, subgraphs, offsets, offsets_at, tuple(names))


def pick(items: Sequence[_Item], index: int, kind: str) -> _Item:
    if not 0 <= index < len(items):
        raise InputError(f"the model is damaged: it refers to {kind} {index}, and has {len(items)}")
    return items[index]


def operator_code(table: Table) -> tuple[str, str]:
    """The code, and the name of a custom operator."""
    code = code_of(max(table.number(CodeField.OLD_CODE, "b"), table.number(CodeField.CODE, "i")))
    name = table.text(CodeField.CUSTOM_NAME)
    return code, name if code == "CUSTOM" else ""


def _contents(content: bytes, buffer: Table) -> NDArray[np.uint8]:
    # A large model keeps its weights after the flatbuffer. An offset of 1 is a placeholder.
    if (offset := buffer.number(BufferField.OFFSET, "Q")) > 1:
        Reader(content).check(offset, size := buffer.number(BufferField.SIZE, "Q"))
        return np.frombuffer(content, np.uint8, size, offset)
    return buffer.array(BufferField.DATA, "u1")


def _tensor(table: Table, index: int, contents: Sequence[NDArray[np.uint8]]) -> Tensor:
    data = pick(contents, table.number(TensorField.BUFFER, "I"), "buffer")
    variable = bool(table.number(TensorField.IS_VARIABLE, "B"))
    constant = not variable and bool(data.size or table.number(TensorField.EXTERNAL_BUFFER, "I"))
    name, shape = table.text(TensorField.NAME), table.integers(TensorField.SHAPE)
    bare = Tensor(name, shape, table.number(TensorField.TYPE, "b"))
    dense = (
        constant and bare.is_regular and bare.size == data.size and TensorField.SPARSITY not in table.fields
    )
    return Tensor(
        name,
        shape,
        bare.type,
        _quantization(table.table(TensorField.QUANTIZATION)),
        constant=constant,
        variable=variable,
        data=data.reshape(*shape, -1) if dense else None,
        table=table,
        index=index,
    )


def _quantization(table: Table | None) -> Quantization | None:
    if table is None:
        return None
    # These are read only so that a file which is cut off here is noticed. So are the strings that go unused.
    table.extent(QuantizationField.MIN, 4)
    table.extent(QuantizationField.MAX, 4)
    scales = table.array(QuantizationField.SCALE, "<f4")
    zero_points = table.array(QuantizationField.ZERO_POINT, "<i8")
    axis = table.number(QuantizationField.AXIS, "i")
    return Quantization(scales, zero_points, axis, table) if scales.size else None


def _subgraph(
    graph: Table, contents: Sequence[NDArray[np.uint8]], codes: Sequence[tuple[str, str]], subgraphs: range
) -> Subgraph:
    graph.text(SubgraphField.NAME)
    tables = graph.tables(SubgraphField.TENSORS)
    tensors = tuple(_tensor(table, index, contents) for index, table in enumerate(tables))
    nodes = [_node(table, tensors, codes, subgraphs) for table in graph.tables(SubgraphField.OPERATORS)]
    inputs, outputs = (_listed(graph, f, tensors) for f in (SubgraphField.INPUTS, SubgraphField.OUTPUTS))
    return Subgraph(inputs, outputs, nodes, tensors)


def _listed(table: Table, field: int, tensors: Sequence[Tensor]) -> tuple[Tensor, ...]:
    return tuple(pick(tensors, index, "tensor") for index in table.integers(field) if index != -1)


def _node(
    table: Table, tensors: Sequence[Tensor], codes: Sequence[tuple[str, str]], subgraphs: range
) -> Node:
    table.extent(OperatorField.CUSTOM_OPTIONS)
    code, custom_name = pick(codes, table.number(OperatorField.CODE_INDEX, "I"), "operator code")
    options = table.table(OperatorField.OPTIONS)
    indices = table.integers(OperatorField.INPUTS)
    operands = tuple(None if index == -1 else pick(tensors, index, "tensor") for index in indices)
    results = _listed(table, OperatorField.OUTPUTS, tensors)
    fields: dict[str, Any] = {"custom_name": custom_name, "table": table}
    fields["subgraphs"] = tuple(
        pick(subgraphs, options.number(field, "i") if options else 0, "subgraph")
        for field in range(SUBGRAPH_COUNTS.get(code, 0))
    )
    if options and code in schema.WINDOW_FIELDS:
        fields["window"] = _window(options, schema.WINDOW_FIELDS[code], operands)
    if (
        options
        and code == "CONCATENATION"
        and results
        and not options.number(schema.FUSED_ACTIVATION_FIELD, "B")
    ):
        axis = options.number(schema.AXIS_FIELD, "i")
        fields["axis"] = axis + len(results[0].shape) if axis < 0 else axis
    return make_node(code, operands, results, _listed(table, OperatorField.INTERMEDIATES, tensors), **fields)


def _window(options: Table, layout: schema.WindowFields, operands: Sequence[Tensor | None]) -> Window | None:
    """None if the options make no sense, or have a field of a later schema."""

    def pair(field: int | None, default: int) -> tuple[int, ...]:
        return (1, 1) if field is None else tuple(options.number(field + k, "i", default) for k in (1, 0))

    source, weights = (tensor.shape if tensor else () for tensor in (*operands, None, None)[:2])
    sizes = weights[1:3] if layout.size is None else pair(layout.size, 0)
    strides, dilations = pair(layout.stride, 0), pair(layout.dilation, 1)
    if (
        len(source) != 4
        or (layout.size is None and len(weights) != 4)
        or min(*sizes, *strides, *dilations) < 1
    ):
        return None
    if max(options.fields) >= len(layout.formats):
        return None
    window = Window(*map(Slide, sizes, strides, dilations))
    return {schema.SAME: window.same(source), schema.VALID: window}.get(
        options.number(schema.PADDING_FIELD, "B")
    )


def _offline_plan(buffer: Table, tensors: Sequence[Tensor]) -> tuple[dict[Tensor, int], int]:
    """The offsets, and where they lie: after a version, the number of subgraphs and their own number."""
    data, count = buffer.array(BufferField.DATA, "u1"), len(tensors)
    words: list[int] = data[: data.size // 4 * 4].view("<i4").tolist()
    offsets = words[3 : 3 + count]
    if len(words) < 3 + count or words[2] != count or min(offsets, default=0) < schema.UNPLANNED:
        raise InputError(
            f"its {schema.PLAN_NAME} metadata does not hold one offset for each of its {count} tensors; "
            "plan the model as it was before that was added"
        )
    placed = {tensor: at for tensor, at in zip(tensors, offsets, strict=True) if at != schema.UNPLANNED}
    return placed, buffer.extent(BufferField.DATA)[0] + 12
