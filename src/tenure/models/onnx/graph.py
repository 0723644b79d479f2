"""An ONNX graph as an operator graph: who reads what, and which results may lie in an input's bytes."""

from collections.abc import Mapping, Sequence

from onnx import GraphProto, NodeProto

from tenure.models.graph import Graph, Operator
from tenure.models.onnx.model import operator_of, reads
from tenure.models.onnx.operators import may_drop_out
from tenure.models.onnx.values import Value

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


def graph_of(proto: GraphProto, *readings: Mapping[str, Value]) -> Graph[str]:
    """One operator for each node. A result may share only an operand that is like it in every reading."""

    def is_like(operand: str, result: str) -> bool:
        # Equal sizes and types rule out an operand that is broadcast, and so read more than once.
        return bool(operand and result) and all(
            (values[operand].size, values[operand].element) == (values[result].size, values[result].element)
            for values in readings
        )

    def operator(node: NodeProto) -> Operator[str]:
        uses = tuple(reads(node)), tuple(filter(None, node.output))
        result = node.output[0] if node.output else ""
        if operator_of(node) in _VIEWS and not may_drop_out(node):
            return Operator(*uses, view_of=next((x for x in node.input[:1] if is_like(x, result)), None))
        return Operator(*uses, overwrites=tuple(x for x in _overwritable(node) if is_like(x, result)))

    inputs, outputs = (tuple(info.name for info in infos) for infos in (proto.input, proto.output))
    return Graph(inputs, outputs, [operator(node) for node in proto.node])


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
