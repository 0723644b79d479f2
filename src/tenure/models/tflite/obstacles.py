"""Why a model must be left as it is."""

import re

from tenure.models.tflite.model import Model, Subgraph
from tenure.models.tflite.reader import root_of
from tenure.models.tflite.resolver import CUSTOM_METHODS
from tenure.models.tflite.schema import ModelField, OperatorField, SignatureField, SubgraphField
from tenure.models.tflite.writer import SIGNATURE_SIDES, named_tensor

# The operators in which the compilers of Arm, Google, NXP and XMOS wrap their accelerators' programs.
_NPU_OPERATOR = re.compile(r"ethos-u|edgetpu-custom-op|Neutron.*|XC_.*", re.DOTALL)


def compiled_for_npu(model: Model) -> str | None:
    """The reason to give, if another compiler has laid the model out."""
    for node in model.nodes:
        if _NPU_OPERATOR.fullmatch(node.custom_name):
            return f"it was compiled for an NPU, as its operator {node.name!r} shows"
        if model.offsets and node.code == "CUSTOM" and node.name not in CUSTOM_METHODS:
            return f"it has offsets already, which its custom operator {node.name!r} may rely on"
    return None


def obstacle_to_rewriting(model: Model) -> str | None:
    """Why the main subgraph cannot be rewritten without loss, if it cannot."""
    root, main = root_of(model.content), model.main
    if "COMPRESSION_METADATA" in model.metadata:
        return "its weights are compressed; shrink the model first, and then compress it"
    if not _has_single_assignment(main):
        return "a tensor is written twice, or read before it is written"
    operators = [node.table for node in main.operators if node.table]
    if any(table.number(OperatorField.LARGE_OPTIONS_OFFSET, "Q") > 1 for table in operators):
        return "an operator keeps its options outside the flatbuffer"
    signatures = root.tables(ModelField.SIGNATURES)
    for tables, last in (
        (operators, max(OperatorField)),
        (root.tables(ModelField.SUBGRAPHS)[:1], max(SubgraphField)),
        (signatures, max(SignatureField)),
    ):
        if any(max(table.fields, default=0) > last for table in tables):
            return "it has fields of a later schema, which would be lost; update Tenure"
    named = {
        named_tensor(entry, main)
        for signature in signatures
        if signature.number(SignatureField.SUBGRAPH, "I") == 0
        for side in SIGNATURE_SIDES
        for entry in signature.tables(side)
    }
    if named - {*main.inputs, *main.outputs}:
        return "a signature names a tensor that is neither an input nor an output"
    return None


def _has_single_assignment(graph: Subgraph) -> bool:
    known = {*graph.inputs, *(tensor for tensor in graph.tensors if tensor.constant or tensor.variable)}
    for node in graph.operators:
        if not known.issuperset(node.reads) or not known.isdisjoint(node.writes):
            return False
        known.update(node.writes)
    return known.issuperset(graph.outputs)
