"""Which results may lie in the bytes of one of their node's inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from onnx import GraphProto, NodeProto

from tenure.models.onnx.model import operator_of
from tenure.models.onnx.operators import may_drop_out
from tenure.models.onnx.values import Value
from tenure.planning.block import Block

# The first output has the very bytes of the first input.
_VIEWS = frozenset(("Dropout", "Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"))

# An element of the output needs only the same element of the first input. Other inputs are parameters.
_UNARY = frozenset(
    (
        *("Abs", "Ceil", "Clip", "Floor", "Neg", "Reciprocal", "Round", "Sign", "Sqrt", "Not", "BitwiseNot"),
        *("Erf", "Exp", "Log", "Sin", "Cos", "Tan", "Asin", "Acos", "Atan"),
        *("Sinh", "Cosh", "Tanh", "Asinh", "Acosh", "Atanh"),
        *("Relu", "LeakyRelu", "PRelu", "ThresholdedRelu", "Elu", "Celu", "Selu", "Gelu", "Mish", "Shrink"),
        *("Sigmoid", "HardSigmoid", "Swish", "HardSwish", "Softplus", "Softsign", "BatchNormalization"),
    )
)
# Likewise, of either input.
_BINARY = frozenset(
    (
        *("Add", "Sub", "Mul", "Div", "Mod", "Pow", "Sum", "Mean", "Max", "Min"),
        *("And", "Or", "Xor", "BitShift", "BitwiseAnd", "BitwiseOr", "BitwiseXor"),
    )
)


def share_bytes(graph: GraphProto, values: Mapping[str, Value], blocks: Sequence[Block]) -> list[Block]:
    """The same blocks, with each view and each safe in-place result an alias of its family's root."""
    by_id = {block.id: block for block in blocks}
    roots = {name: name for name in by_id}
    # For each root, the step from which nothing needs its bytes. The graph's inputs and outputs have none.
    free_from: dict[str, float] = {block.id: block.upper for block in blocks}
    free_from.update({info.name: float("inf") for info in (*graph.input, *graph.output)})

    for step, node in enumerate(graph.node):
        result = by_id.get(node.output[0]) if node.output else None
        if result is None:
            continue
        is_view = operator_of(node) in _VIEWS and not may_drop_out(node)
        for name in node.input[:1] if is_view else _overwritable(node):
            # Equal sizes and types rule out an input that is broadcast, and so read more than once.
            if name not in by_id or by_id[name].size != result.size:
                continue
            if values[name].element != values[result.id].element:
                continue
            root = roots[name]
            if is_view or free_from[root] == step + 1:
                roots[result.id] = root
                free_from[root] = max(free_from[root], free_from[result.id])
                break
    return [
        block if roots[block.id] == block.id else replace(block, alias_of=roots[block.id]) for block in blocks
    ]


def _overwritable(node: NodeProto) -> Sequence[str]:
    operator, inputs = operator_of(node), list(node.input)
    training = any(attribute.name == "training_mode" and attribute.i for attribute in node.attribute)
    if training or any(node.output[1:]):
        return ()
    if operator in _UNARY:
        return inputs[:1]
    # A kernel may fold a longer list into its output pair by pair, and would destroy a later operand.
    if operator in _BINARY and len(inputs) <= 2:
        return inputs
    return inputs[1:] if operator == "Where" else ()
