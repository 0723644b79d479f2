"""The scratch that TFLite Micro's reference kernels ask for. Optimised libraries fall back on these."""

import math

from tenure.models.tflite.model import Node
from tenure.models.tflite.schema import Type

_REDUCTIONS = frozenset(("MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_ALL"))
_WEIGHTED = frozenset(("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"))


def scratch(node: Node) -> list[int]:
    """The size of each request. The node is regular."""
    source, *others = node.reads
    result = node.results[0]
    elements = math.prod(result.shape)
    if node.code in _WEIGHTED and others and others[0].type == Type.INT4:
        return [others[0].size]  # The weights are unpacked for each call.
    if node.code in _REDUCTIONS and others:
        sums = node.code in ("MEAN", "SUM") and source.type in (Type.INT8, Type.INT16)
        return [4 * elements] * sums + [4 * len(source.shape), 4 * math.prod(others[0].shape)]
    if node.code == "TRANSPOSE_CONV":
        return [4 * result.size] if result.type in (Type.INT8, Type.INT16) else []  # Its accumulators.
    if node.code == "SVDF" and others and source.shape and others[0].shape:
        return [4 * source.shape[0] * others[0].shape[0]] + [4 * elements] * (source.type == Type.INT8)
    if node.code == "UNIDIRECTIONAL_SEQUENCE_LSTM":
        return [tensor.size for tensor in others if tensor.variable][-1:] * 4  # Four times the cell's state.
    if node.code == "MIRROR_PAD":
        return [4 * len(source.shape)] * 2
    if node.code == "ADD_N":
        return [8 * len(node.reads)]
    return []
