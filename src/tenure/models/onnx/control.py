"""The outputs of If, Loop and Scan, from a walk through their bodies."""

from collections.abc import Callable, Sequence

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto, numpy_helper

from tenure.models.onnx.model import attribute_of
from tenure.models.onnx.values import Value

# Gives a body's outputs for the given inputs.
Walk = Callable[[GraphProto, Sequence[Value]], list[Value]]


def _if(node: NodeProto, inputs: Sequence[Value], walk: Walk) -> list[Value]:
    then, otherwise = attribute_of(node, "then_branch"), attribute_of(node, "else_branch")
    if (condition := inputs[0].scalar) is not None:
        return walk(then if condition else otherwise, [])
    return [_common(*pair) for pair in zip(walk(then, []), walk(otherwise, []), strict=True)]


def _loop(node: NodeProto, inputs: Sequence[Value], walk: Walk) -> list[Value]:
    limit, condition, *initial = inputs
    carried = [Value(value.type) for value in initial]  # Their contents hold for the first round alone.
    true = Value.stored(numpy_helper.from_array(np.array(True)))
    again, *results = walk(attribute_of(node, "body"), [Value.of(TensorProto.INT64, ()), true, *carried])
    counted = limit.scalar is not None and again.scalar and (not node.input[1] or condition.scalar)
    rounds = max(limit.scalar or 0, 0) if counted else None
    return _outputs(carried, results, rounds, [0] * (len(results) - len(carried)))


def _scan(node: NodeProto, inputs: Sequence[Value], walk: Walk) -> list[Value]:
    count = attribute_of(node, "num_scan_inputs")
    carried = [Value(value.type) for value in inputs[: len(inputs) - count]]
    items, rounds = [], None
    axes = attribute_of(node, "scan_input_axes", [0] * count)
    for value, axis in zip(inputs[len(carried) :], axes, strict=True):
        if value.shape is None:
            return [Value() for _ in node.output]
        shape = list(value.shape)
        rounds = shape.pop(axis)
        items.append(Value.of(value.element, shape))
    results = walk(attribute_of(node, "body"), carried + items)
    axes = attribute_of(node, "scan_output_axes", [0] * (len(results) - len(carried)))
    return _outputs(carried, results, rounds, axes)


RULES: dict[str, Callable[[NodeProto, Sequence[Value], Walk], list[Value]]] = {
    "If": _if,
    "Loop": _loop,
    "Scan": _scan,
}


def _outputs(
    carried: Sequence[Value], results: Sequence[Value], rounds: int | None, axes: Sequence[int]
) -> list[Value]:
    """The final carried values, then the other results of each round, stacked along `axes`."""
    final = [_common(*pair) for pair in zip(carried, results[: len(carried)], strict=True)]
    if any(value.shape is None for value in final):
        # One round stands for them all only if it leaves every shape as it found it.
        return [Value.of(value.element, None) for value in results]
    return final + [_stack(*pair, rounds) for pair in zip(results[len(carried) :], axes, strict=True)]


def _stack(item: Value, axis: int, rounds: int | None) -> Value:
    if item.shape is None or rounds is None:
        return Value.of(item.element, None)
    shape = list(item.shape)
    shape.insert(axis % (len(shape) + 1), rounds)
    return Value.of(item.element, shape)


def _common(one: Value, other: Value) -> Value:
    return Value.of(one.element, one.shape if one.shape == other.shape else None)
