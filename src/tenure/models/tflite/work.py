"""The arithmetic of one inference."""

import math
from collections.abc import Iterable

from tenure.models.tflite.model import Node


def multiply_adds(nodes: Iterable[Node]) -> int:
    """Those of convolutions and dense layers, with each window counted whole, padding and all."""
    return sum(map(_of_node, nodes))


def _of_node(node: Node) -> int:
    if len(node.reads) < 2 or not node.is_regular:
        return 0
    weights, result = node.reads[1].shape, node.results[0].shape
    if node.code in ("CONV_2D", "FULLY_CONNECTED"):
        return math.prod(result) * math.prod(weights[1:])
    if node.code == "DEPTHWISE_CONV_2D":
        return math.prod(result) * math.prod(weights[1:3])
    if node.code == "TRANSPOSE_CONV" and node.reads[2:]:
        return math.prod(node.reads[2].shape[:3]) * math.prod(weights)
    return 0
