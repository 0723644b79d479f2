"""From a graph and its values to blocks. A node's inputs and outputs are live together."""

import math
from collections.abc import Mapping

from onnx import GraphProto, NodeProto, TensorProto, helper

from tenure.errors import InputError
from tenure.models.onnx.dimensions import flag, open_axes
from tenure.models.onnx.model import describe, operator_of, reads
from tenure.models.onnx.operators import has_rule
from tenure.models.onnx.values import Value
from tenure.planning.block import Block

# ONNX packs these with no padding between elements. By name, since an older `onnx` lacks some.
_PACKED_BITS = {
    **dict.fromkeys(("INT2", "UINT2"), 2),
    **dict.fromkeys(("INT4", "UINT4", "FLOAT4E2M1"), 4),
    **dict.fromkeys(("FLOAT6E2M3", "FLOAT6E3M2"), 6),
}


def blocks_of(graph: GraphProto, values: Mapping[str, Value]) -> list[Block]:
    """A block for each input and each result that is not constant, in the order in which they appear."""
    lower = {info.name: 0 for info in graph.input}
    upper = dict.fromkeys(lower, 1)
    makers = {}
    for step, node in enumerate(graph.node):
        for name in filter(None, node.output):
            lower[name], makers[name] = step, node
        upper.update(dict.fromkeys([*reads(node), *node.output], step + 1))
    upper.update({info.name: max(len(graph.node), 1) for info in graph.output})

    blocks = []
    for name in lower:
        value = values[name]
        if value.constant:
            continue
        bits = _bits(value.element)
        if value.shape is None or bits is None:
            raise InputError(_why_no_size(name, makers.get(name), graph, values))
        size = (math.prod(value.shape) * bits + 7) // 8
        blocks.append(Block(name, lower[name], upper[name], size, alignment=max(bits // 8, 1)))
    return blocks


def _bits(element: int) -> int | None:
    if element == TensorProto.STRING or element not in helper.get_all_tensor_dtypes():
        return None
    whole_bytes = helper.tensor_dtype_to_np_dtype(element).itemsize
    return _PACKED_BITS.get(TensorProto.DataType.Name(element), 8 * whole_bytes)


def _why_no_size(name: str, node: NodeProto | None, graph: GraphProto, values: Mapping[str, Value]) -> str:
    value = values[name]
    subject = f"the input {name!r}" if node is None else f"{name!r}, from {describe(node)},"
    if (kind := value.type.WhichOneof("value")) not in (None, "tensor_type"):
        return f"{subject} has {kind.replace('_', ' ')}, and only tensors can be planned"
    if value.element == TensorProto.STRING:
        return f"{subject} holds strings, which have no fixed size"
    if value.element and _bits(value.element) is None:
        return f"{subject} has the unknown element type {value.element}; a newer `onnx` package may know it"
    if node is None:
        return f"{subject} does not declare its type and rank; export the model with them"

    declared = next((info for info in (*graph.value_info, *graph.output) if info.name == name), None)
    flags = " ".join(dict.fromkeys(map(flag, open_axes(declared).values()))) if declared else ""
    remedy = f"give the most that it can be with {flags}" if flags else "declare it in the graph's value_info"
    if not has_rule(node):
        return f"{subject} has an unknown shape: there is no rule for {operator_of(node)}; {remedy}"
    for source in reads(node):
        if values[source].shape is None:
            return f"{subject} has an unknown shape, since the constant {source!r} has; {remedy}"
        if values[source].external and len(values[source].shape or ()) <= 1:
            return (
                f"{subject} has a shape that depends on {values[source].external!r}, which is stored in "
                "another file; save the model with its small tensors inline"
            )
    return f"{subject} has a data-dependent shape; {remedy}"
