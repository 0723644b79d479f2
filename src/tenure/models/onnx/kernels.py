"""Rules that replace those of ONNX and ONNX Runtime, which are missing, fail, or contradict the kernel."""

from collections.abc import Mapping, Sequence

from onnx import NodeProto, TensorProto, TypeProto

from tenure.models.onnx import attention, classical
from tenure.models.onnx.model import attribute_of, operator_of
from tenure.models.onnx.values import Rule, Value

_MOST_INPUTS = 9  # No rule looks further, so a rule may index those that the node omits at its end.


def output_types(node: NodeProto, values: Mapping[str, Value]) -> dict[str, TypeProto] | None:
    """None unless the operator has a rule here, and the shapes of all its inputs are known."""
    rule = RULES.get(operator_of(node))
    if rule is None or any(value.shape is None for value in values.values()):
        return None
    outputs = rule(node, [values.get(name, Value()) for name in [*node.input, *[""] * _MOST_INPUTS]])
    return {name: outputs[index].type for index, name in enumerate(node.output) if name}


def _same(node: NodeProto, inputs: Sequence[Value]) -> list[Value]:
    return [Value(inputs[0].type)]


def _gather_quantised(node: NodeProto, inputs: Sequence[Value]) -> list[Value]:
    """A table of bytes holds several numbers in each, along its last axis."""
    table, indices, scales = inputs[:3]
    axis = range(len(table.lengths))[attribute_of(node, "gather_axis", 0)]
    shape = [*table.lengths[:axis], *indices.lengths, *table.lengths[axis + 1 :]]
    if table.element == TensorProto.UINT8:
        shape[-1] *= 8 // attribute_of(node, "bits", 4)
    return [Value.of(scales.element, shape)]


def _short_time_fourier(node: NodeProto, inputs: Sequence[Value]) -> list[Value]:
    """The kernel also takes a real signal without its last axis of length 1."""
    signal, step, window = inputs[0], inputs[1].scalar, inputs[2]
    batch, length = signal.lengths[:2]
    frame = window.lengths[0] if window.shape else inputs[3].scalar
    frames = None if frame is None or step is None else (length - frame) // step + 1
    bins = frame // 2 + 1 if frame is not None and attribute_of(node, "onesided", 1) else frame
    return [Value.of(signal.element, (batch, frames, bins, 2))]


def _distances(node: NodeProto, inputs: Sequence[Value]) -> list[Value]:
    return [Value.of(inputs[0].element, (inputs[0].lengths[0], inputs[1].lengths[0]))]


def _crops(node: NodeProto, inputs: Sequence[Value]) -> list[Value]:
    image, boxes, size = inputs[0], inputs[1], inputs[3].contents
    height, width = (None, None) if size is None else size.tolist()
    return [Value.of(image.element, (boxes.lengths[0], image.lengths[1], height, width))]


RULES: dict[str, Rule] = {
    **attention.RULES,
    **classical.RULES,
    "MeanVarianceNormalization": _same,
    "STFT": _short_time_fourier,
    "com.microsoft.CDist": _distances,
    "com.microsoft.CropAndResize": _crops,
    "com.microsoft.GatherBlockQuantized": _gather_quantised,
}
