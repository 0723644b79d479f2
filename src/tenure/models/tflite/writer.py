"""Writing a model whose main subgraph has been rewritten. What did not change is shared with the old file."""

from tenure.models.tflite import schema
from tenure.models.tflite.codes import CODES
from tenure.models.tflite.flatbuffer import Table
from tenure.models.tflite.model import Model, Node, Quantization, Subgraph, Tensor
from tenure.models.tflite.prefix import Prefix, Target
from tenure.models.tflite.reader import operator_code, pick
from tenure.models.tflite.schema import (
    CodeField,
    MetadataField,
    ModelField,
    OperatorField,
    QuantizationField,
    SignatureField,
    SubgraphField,
    TensorField,
    TensorMapField,
)

_REFERENCE = "reference"
# The format of each field that is copied as it is. Those that name tensors are written afresh.
_OPERATOR: dict[int, str] = {
    OperatorField.CODE_INDEX: "I",
    OperatorField.OPTIONS_TYPE: "B",
    OperatorField.OPTIONS: _REFERENCE,
    OperatorField.CUSTOM_OPTIONS: _REFERENCE,
    OperatorField.CUSTOM_OPTIONS_FORMAT: "B",
    OperatorField.MUTATING_INPUTS: _REFERENCE,
    OperatorField.MORE_OPTIONS_TYPE: "B",
    OperatorField.MORE_OPTIONS: _REFERENCE,
    OperatorField.DEBUG_METADATA: "i",
}
_SUBGRAPH: dict[int, str] = {SubgraphField.NAME: _REFERENCE, SubgraphField.DEBUG_METADATA: "i"}
_SIGNATURE: dict[int, str] = {SignatureField.KEY: _REFERENCE, SignatureField.OLD_TAG: _REFERENCE}
_TENSOR_MAP: dict[int, str] = {TensorMapField.NAME: _REFERENCE}
SIGNATURE_SIDES = SignatureField.INPUTS, SignatureField.OUTPUTS


def with_main(model: Model, main: Subgraph) -> bytes:
    """The model's bytes, with this main subgraph and no offline plan. See `obstacle_to_rewriting` first."""
    return _Writer(model, main).content()


def named_tensor(entry: Table, subgraph: Subgraph) -> Tensor:
    return pick(subgraph.tensors, entry.number(TensorMapField.TENSOR, "I"), "tensor")


class _Writer:
    def __init__(self, model: Model, main: Subgraph) -> None:
        self._old, self._new = model.main, main
        self._prefix = Prefix(model.content)
        self._indices = {tensor: index for index, tensor in enumerate(main.tensors)}
        codes = self._prefix.root.tables(ModelField.OPERATOR_CODES)
        self._codes = [table.position for table in codes]
        self._code_indices = {operator_code(table)[0]: index for index, table in enumerate(codes)}

    def content(self) -> bytes:
        prefix, root = self._prefix, self._prefix.root
        first, *others = root.tables(ModelField.SUBGRAPHS)
        entries = root.tables(ModelField.METADATA)
        lists: dict[int, list[Target]] = {
            ModelField.SUBGRAPHS: [self._subgraph(first), *(table.position for table in others)],
            ModelField.OPERATOR_CODES: self._codes,
            ModelField.METADATA: [
                e.position for e in entries if e.text(MetadataField.NAME) != schema.PLAN_NAME
            ],
            ModelField.SIGNATURES: [self._signature(table) for table in root.tables(ModelField.SIGNATURES)],
        }
        return prefix.finish({field: prefix.vector(targets) for field, targets in lists.items()})

    def _copy(
        self,
        table: Table | None,
        formats: dict[int, str],
        numbers: dict[int, int],
        targets: dict[int, Target],
    ) -> Target:
        """A table with these numbers and references, and with the old one's other fields."""
        for field, format in formats.items():
            if table and field in table.fields and format == _REFERENCE:
                targets.setdefault(field, table.target(field))
            elif table and field in table.fields:
                numbers.setdefault(field, table.number(field, format))
        return self._prefix.table(numbers, targets)

    def _listed(self, tensors: tuple[Tensor | None, ...]) -> Target:
        return self._prefix.integers([-1 if tensor is None else self._indices[tensor] for tensor in tensors])

    def _subgraph(self, table: Table) -> Target:
        main = self._new
        targets: dict[int, Target] = {
            SubgraphField.TENSORS: self._prefix.vector([self._tensor(tensor) for tensor in main.tensors]),
            SubgraphField.INPUTS: self._listed(main.inputs),
            SubgraphField.OUTPUTS: self._listed(main.outputs),
            SubgraphField.OPERATORS: self._prefix.vector([self._operator(node) for node in main.operators]),
        }
        return self._copy(table, _SUBGRAPH, {}, targets)

    def _tensor(self, tensor: Tensor) -> Target:
        if tensor.table:
            return tensor.table.position
        prefix = self._prefix
        numbers: dict[int, int] = {TensorField.TYPE: tensor.type}
        targets: dict[int, Target] = {
            TensorField.SHAPE: prefix.integers(tensor.shape),
            TensorField.NAME: prefix.text(tensor.name),
        }
        if tensor.data is not None:
            numbers[TensorField.BUFFER] = prefix.buffer(tensor.data.tobytes())
        if tensor.quantization:
            targets[TensorField.QUANTIZATION] = self._quantization(tensor.quantization)
        return prefix.table(numbers, targets)

    def _quantization(self, quantization: Quantization) -> Target:
        if quantization.table:
            return quantization.table.position
        scales, zero_points = quantization.scales, quantization.zero_points
        targets: dict[int, Target] = {
            QuantizationField.SCALE: self._prefix.data(scales.tobytes(), scales.size),
            QuantizationField.ZERO_POINT: self._prefix.data(zero_points.tobytes(), zero_points.size, 8),
        }
        return self._prefix.table({QuantizationField.AXIS: quantization.axis}, targets)

    def _operator(self, node: Node) -> Target:
        numbers: dict[int, int] = {}
        targets: dict[int, Target] = {
            OperatorField.INPUTS: self._listed(node.operands),
            OperatorField.OUTPUTS: self._listed(node.results),
        }
        if intermediates := node.writes[len(node.results) :]:
            targets[OperatorField.INTERMEDIATES] = self._listed(intermediates)
        if node.table is None:
            numbers[OperatorField.CODE_INDEX] = self._code_index(node.code)
            if node.axis is not None:
                numbers[OperatorField.OPTIONS_TYPE] = schema.CONCATENATION_OPTIONS
                targets[OperatorField.OPTIONS] = self._prefix.table({schema.AXIS_FIELD: node.axis})
        elif node.understood and node.window:
            layout = schema.WINDOW_FIELDS[node.code]
            changed = {schema.PADDING_FIELD: schema.SAME if node.window.is_padded else schema.VALID}
            if layout.multiplier is not None:
                changed[layout.multiplier] = node.results[0].shape[3] // node.reads[0].shape[3]
            options = node.table.table(OperatorField.OPTIONS)
            targets[OperatorField.OPTIONS] = self._copy(options, dict(enumerate(layout.formats)), changed, {})
        return self._copy(node.table, _OPERATOR, numbers, targets)

    def _code_index(self, code: str) -> int:
        if code not in self._code_indices:
            self._code_indices[code] = len(self._codes)
            number = CODES.index(code)
            self._codes.append(self._prefix.table({CodeField.OLD_CODE: number, CodeField.CODE: number}))
        return self._code_indices[code]

    def _signature(self, table: Table) -> Target:
        def entry(old: Table) -> Target:
            index = self._indices[named_tensor(old, self._old)]
            return self._copy(old, _TENSOR_MAP, {TensorMapField.TENSOR: index}, {})

        if table.number(SignatureField.SUBGRAPH, "I") != 0:
            return table.position
        sides: dict[int, Target] = {
            side: self._prefix.vector([entry(old) for old in table.tables(side)]) for side in SIGNATURE_SIDES
        }
        return self._copy(table, _SIGNATURE, {}, sides)
