"""A parsed model: what decides its tensors' lifetimes, and where its offline plan lies."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeVar

from tenure.errors import InputError
from tenure.models.graph import Graph, Operator
from tenure.models.modelfile import wrong_file
from tenure.models.tflite import schema
from tenure.models.tflite.flatbuffer import Reader, Table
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

_Item = TypeVar("_Item")


@dataclass(frozen=True)
class Tensor:
    name: str
    shape: tuple[int, ...]
    type: int
    constant: bool
    variable: bool


@dataclass(frozen=True)
class Subgraph(Graph[int]):
    """Tensors are known by their index in `Model.tensors`."""

    tensors: range


@dataclass(frozen=True)
class Model:
    """A model file.

    Attributes:
        tensors: Those of all the subgraphs, one after another, which is the order of an offline plan.
        offsets: The offset that the file gives each tensor, or `UNPLANNED`.
        offsets_at: Where those lie in the file, if it has a plan.
    """

    content: bytes
    tensors: tuple[Tensor, ...]
    subgraphs: tuple[Subgraph, ...]
    offsets: tuple[int, ...]
    offsets_at: int | None


def root_of(reader: Reader) -> Table:
    return Table(reader, reader.follow(0))


def parse(content: bytes) -> Model:
    if content[4:8] != schema.IDENTIFIER:
        raise wrong_file(content, "a TFLite model")
    reader = Reader(content)
    root = root_of(reader)
    root.text(ModelField.DESCRIPTION)
    buffers = root.tables(ModelField.BUFFERS)
    filled = [_has_data(reader, buffer) for buffer in buffers]
    codes = [_code(table) for table in root.tables(ModelField.OPERATOR_CODES)]
    graphs = root.tables(ModelField.SUBGRAPHS)
    if not graphs:
        raise InputError("the model has no subgraph")

    tensors: list[Tensor] = []
    subgraphs = []
    for graph in graphs:
        first = len(tensors)
        tensors += (_tensor(table, filled) for table in graph.tables(SubgraphField.TENSORS))
        subgraphs.append(_subgraph(graph, range(first, len(tensors)), codes, range(len(graphs))))

    offsets, offsets_at = (schema.UNPLANNED,) * len(tensors), None
    for entry in root.tables(ModelField.METADATA):
        if entry.text(MetadataField.NAME) == schema.PLAN_NAME:  # The runtime obeys the last.
            buffer = _pick(buffers, entry.number(MetadataField.BUFFER, "I"), "buffer")
            offsets, offsets_at = _offline_plan(reader, buffer, len(tensors))
    return Model(content, tuple(tensors), tuple(subgraphs), offsets, offsets_at)


def _pick(items: Sequence[_Item], index: int, kind: str) -> _Item:
    if not 0 <= index < len(items):
        raise InputError(f"the model is damaged: it refers to {kind} {index}, and has {len(items)}")
    return items[index]


def _has_data(reader: Reader, buffer: Table) -> bool:
    # A large model keeps its weights after the flatbuffer. An offset of 1 is a placeholder.
    if (offset := buffer.number(BufferField.OFFSET, "Q")) > 1:
        reader.check(offset, buffer.number(BufferField.SIZE, "Q"))
    return buffer.extent(BufferField.DATA)[1] > 0 or offset > 1


def _code(table: Table) -> int:
    table.text(CodeField.CUSTOM_NAME)
    return max(table.number(CodeField.OLD_CODE, "b"), table.number(CodeField.CODE, "i"))


def _tensor(table: Table, filled: Sequence[bool]) -> Tensor:
    if quantization := table.table(TensorField.QUANTIZATION):
        # Read only so that a file which is cut off here is noticed. So are the strings that go unused.
        for field in QuantizationField:
            quantization.extent(field, 8 if field is QuantizationField.ZERO_POINT else 4)
    has_data = _pick(filled or [False], table.number(TensorField.BUFFER, "I"), "buffer")
    variable = bool(table.number(TensorField.IS_VARIABLE, "B"))
    return Tensor(
        name=table.text(TensorField.NAME),
        shape=table.integers(TensorField.SHAPE),
        type=table.number(TensorField.TYPE, "b"),
        constant=not variable and (has_data or table.number(TensorField.EXTERNAL_BUFFER, "I") != 0),
        variable=variable,
    )


def _subgraph(graph: Table, tensors: range, codes: Sequence[int], subgraphs: range) -> Subgraph:
    def listed(table: Table, *fields: int) -> tuple[int, ...]:
        indices = (index for field in fields for index in table.integers(field))
        return tuple(_pick(tensors, index, "tensor") for index in indices if index != -1)  # -1 is omitted.

    graph.text(SubgraphField.NAME)
    operators = []
    for table in graph.tables(SubgraphField.OPERATORS):
        table.extent(OperatorField.CUSTOM_OPTIONS)
        code = _pick(codes, table.number(OperatorField.CODE_INDEX, "I"), "operator code")
        options = table.table(OperatorField.OPTIONS)
        called = (
            _pick(subgraphs, options.number(field, "i") if options else 0, "subgraph")
            for field in range(schema.SUBGRAPH_COUNTS.get(code, 0))
        )
        writes = listed(table, OperatorField.OUTPUTS, OperatorField.INTERMEDIATES)
        operators.append(Operator(listed(table, OperatorField.INPUTS), writes, subgraphs=tuple(called)))
    inputs, outputs = listed(graph, SubgraphField.INPUTS), listed(graph, SubgraphField.OUTPUTS)
    return Subgraph(inputs, outputs, tuple(operators), tensors)


def _offline_plan(reader: Reader, buffer: Table, count: int) -> tuple[tuple[int, ...], int]:
    """The offsets, and where they lie: after a version, the number of subgraphs and their own number."""
    start, size = buffer.extent(BufferField.DATA)
    words = reader.numbers("i", start, size // 4)
    offsets = words[3 : 3 + count]
    if len(words) < 3 + count or words[2] != count or min(offsets, default=0) < schema.UNPLANNED:
        raise InputError(
            f"its {schema.PLAN_NAME} metadata does not hold one offset for each of its {count} tensors; "
            "plan the model as it was before that was added"
        )
    return offsets, start + 12
