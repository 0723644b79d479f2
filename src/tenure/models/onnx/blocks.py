"""From a graph and its values to blocks."""

from collections.abc import Mapping

from onnx import GraphProto, NodeProto, TensorProto

from tenure.errors import InputError
from tenure.models.lifetimes import Timeline
from tenure.models.onnx.dimensions import flag, open_axes
from tenure.models.onnx.graph import graph_of
from tenure.models.onnx.model import describe, operator_of, reads
from tenure.models.onnx.operators import has_rule
from tenure.models.onnx.values import Value
from tenure.models.sharing import shared_bytes, with_sharing
from tenure.planning.block import Block


def blocks_of(
    proto: GraphProto, inferred: Mapping[str, Value], values: Mapping[str, Value], in_place: bool
) -> list[Block]:
    """A block for each input and each result that is not constant, in the order in which they appear.

    `values` gives their sizes, which are larger than `inferred` says where the file declares them so.
    """
    timeline = Timeline([graph_of(proto, inferred, values)])
    makers = {name: node for node in proto.node for name in node.output}
    blocks = {}
    for name, span in timeline.spans.items():
        value = values[name]
        if value.constant:
            continue
        if value.size is None or value.bits is None:
            raise InputError(_why_no_size(name, makers.get(name), proto, values))
        blocks[name] = Block(name, *span, value.size, alignment=max(value.bits // 8, 1))
    if not in_place:
        return list(blocks.values())
    kept = [info.name for info in (*proto.input, *proto.output)]
    sizes = {name: block.size for name, block in blocks.items()}
    return with_sharing(blocks, shared_bytes(timeline, sizes, kept))


def _why_no_size(name: str, node: NodeProto | None, graph: GraphProto, values: Mapping[str, Value]) -> str:
    value = values[name]
    subject = f"the input {name!r}" if node is None else f"{name!r}, from {describe(node)},"
    if (kind := value.type.WhichOneof("value")) not in (None, "tensor_type"):
        return f"{subject} has {kind.replace('_', ' ')}, and only tensors can be planned"
    if value.element == TensorProto.STRING:
        return f"{subject} holds strings, which have no fixed size"
    if value.element and value.bits is None:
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
