"""Shapes that ONNX's rules leave out, or on which they disagree with the kernels that make the tensor.

A block that is too small is silent corruption, and one that is too large misleads every rule after it.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

import numpy as np
from onnx import NodeProto, TypeProto

from tenure.models.onnx.model import attribute_of, operator_of
from tenure.models.onnx.values import Value

_Shape = Sequence[int] | None
# Takes a node, its inputs and the shape of its first output by ONNX's rule. Gives the true shape.
_Rule = Callable[[NodeProto, Sequence[Value], _Shape], _Shape]


def of(
    node: NodeProto, values: Mapping[str, Value], opset: int, types: Mapping[str, TypeProto]
) -> dict[str, TypeProto]:
    """The true types of those outputs for which `types`, from ONNX's rule, may be wrong."""
    operator, inputs = operator_of(node), [values.get(name, Value()) for name in node.input]
    if operator in _RULES and all(value.shape is not None for value in values.values()):
        shape = _RULES[operator](node, inputs, Value(types[node.output[0]]).shape)
        if shape is not None:
            return {name: Value.of(Value(kind).element, shape).type for name, kind in types.items()}
    if operator == "PRelu" and opset >= 7 and inputs[0].shape is not None and inputs[1].shape is not None:
        # ONNX lets only the slope be broadcast, but does not check that, and the kernel broadcasts both.
        with suppress(ValueError):
            widest = np.broadcast_shapes(inputs[0].shape, inputs[1].shape)
            return dict.fromkeys(types, Value.of(inputs[0].element, widest).type)
    if operator == "Dropout" and opset < 10:
        return dict.fromkeys(types, inputs[0].type)
    if operator == "BatchNormalization" and opset < 14:
        return dict.fromkeys(filter(None, node.output[1:]), inputs[1].type)
    return {}


def _resize(node: NodeProto, inputs: Sequence[Value], shape: _Shape) -> _Shape:
    """Kernels scale in single precision, where 10 * 0.7 is 7. ONNX widens the 0.7 first, and gets 6."""
    # The scales come second, or third since there is a region of interest, or in an attribute.
    given = inputs[1:3][-1].contents if inputs[1:] else None
    scales = attribute_of(node, "scales", ()) if given is None else given
    if shape is None or inputs[0].shape is None or not len(scales):
        return shape
    lengths = list(inputs[0].shape)
    for axis, scale in zip(attribute_of(node, "axes", range(len(lengths))), scales, strict=True):
        lengths[axis] = int(np.float32(lengths[axis]) * np.float32(scale))
    return lengths


def _pool(node: NodeProto, inputs: Sequence[Value], shape: _Shape) -> _Shape:
    """Kernels drop a window that starts past the input's end. ONNX's rule does so only from opset 22."""
    if shape is None or inputs[0].shape is None or not attribute_of(node, "ceil_mode", 0):
        return shape
    lengths, rank = list(shape), len(shape) - 2
    strides, pads = attribute_of(node, "strides", [1] * rank), attribute_of(node, "pads", [0] * rank)
    for axis, (stride, pad) in enumerate(zip(strides, pads[:rank], strict=True), 2):
        lengths[axis] -= (lengths[axis] - 1) * stride >= inputs[0].shape[axis] + pad
    return lengths


def _transposed(node: NodeProto, inputs: Sequence[Value], shape: _Shape) -> _Shape:
    """Under SAME padding an axis grows by its stride at most. ONNX adds `output_padding` on top."""
    same = attribute_of(node, "auto_pad", b"").startswith(b"SAME")
    if shape is None or inputs[0].shape is None or not same or attribute_of(node, "output_shape", ()):
        return shape
    strides = attribute_of(node, "strides", [1] * (len(shape) - 2))
    axes = zip(shape[2:], inputs[0].shape[2:], strides, strict=True)
    return [*shape[:2], *(min(length, given * stride) for length, given, stride in axes)]


def _range(node: NodeProto, inputs: Sequence[Value], shape: _Shape) -> _Shape:
    """The kernel counts its steps in double precision, and ONNX in the operands' own."""
    numbers = [value.contents.item() for value in inputs if value.contents is not None]
    if shape is None or len(numbers) < 3 or not isinstance(numbers[0], float):
        return shape
    start, limit, delta = numbers
    return [max(math.ceil((limit - start) / delta), 0)]


def _einsum(node: NodeProto, inputs: Sequence[Value], shape: _Shape) -> _Shape:
    """A letter of length 1 is broadcast. ONNX takes the first length that it meets."""
    equation = attribute_of(node, "equation").decode().replace(" ", "")
    terms, arrow, result = equation.partition("->")
    if shape is None or not arrow:  # Then each letter of the result is in one operand alone.
        return shape
    wide = {
        letter: length
        for term, value in zip(terms.split(","), inputs, strict=True)
        for letter, length in _lettered(term, value.shape or ())
        if length != 1
    }
    return [wide.get(letter, length) for letter, length in _lettered(result, shape)]


def _lettered(term: str, shape: Sequence[int]) -> list[tuple[str | int, int]]:
    """Each length with its letter. Those under an ellipsis are numbered from its end."""
    before, _, after = term.partition("...")
    unnamed = range(len(shape) - len(before) - len(after), 0, -1)
    labels: list[str | int] = [*before, *unnamed, *after]
    return list(zip(labels, shape, strict=True))


def _unpool(node: NodeProto, inputs: Sequence[Value], shape: _Shape) -> _Shape:
    stated = inputs[2].contents if inputs[2:] else None
    return shape if stated is None else stated.tolist()


def _compress(node: NodeProto, inputs: Sequence[Value], shape: _Shape) -> _Shape:
    """The condition alone decides the shape."""
    if (condition := inputs[1].contents) is None or inputs[0].shape is None:
        return shape
    flat = all(attribute.name != "axis" for attribute in node.attribute)
    lengths = [math.prod(inputs[0].shape)] if flat else list(inputs[0].shape)
    axis = attribute_of(node, "axis", 0)
    lengths[axis] = int(np.count_nonzero(condition[: lengths[axis]]))
    return lengths


def _slice(node: NodeProto, inputs: Sequence[Value], shape: _Shape) -> _Shape:
    """To ONNX Runtime, the largest integer means "to the end" also going backwards. ONNX gives nothing."""
    given = [value.contents for value in inputs[1:]]
    if shape is None or inputs[0].shape is None or len(given) < 4:
        return shape
    starts, ends, axes, steps = given
    if starts is None or ends is None or steps is None:
        return shape
    lengths = list(shape)
    order = range(len(starts)) if axes is None else axes
    for start, end, axis, step in zip(starts, ends, order, steps, strict=True):
        if step < 0 and end in (2**31 - 1, 2**63 - 1):
            length = inputs[0].shape[axis]
            lengths[axis] = len(range(length)[max(start, -length) :: step])
    return lengths


_RULES: dict[str, _Rule] = {
    **dict.fromkeys(("Resize", "Upsample"), _resize),
    **dict.fromkeys(("AveragePool", "LpPool", "MaxPool"), _pool),
    **dict.fromkeys(("Range", "com.microsoft.Range"), _range),
    "Compress": _compress,
    "ConvTranspose": _transposed,
    "Einsum": _einsum,
    "MaxUnpool": _unpool,
    "Slice": _slice,
}
