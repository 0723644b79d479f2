"""Folding a PAD into the convolution that reads it.

PAD fills with the zero point, which is just what a convolution's own padding stands for. A pool's padding is
left out of its maximum or its mean instead, so a PAD before a pool stays.
"""

from collections import Counter
from collections.abc import Sequence

from tenure.models.tflite.codes import CONVOLUTIONS
from tenure.models.tflite.kernels import make_node
from tenure.models.tflite.model import Node, Subgraph, Tensor
from tenure.models.tflite.rewrite.draft import Draft, can_cut
from tenure.models.tflite.window import Window


def fold_padding(graph: Subgraph) -> list[Node]:
    """The graph's operators, where a convolution may have any padding. `unfolded` makes them stock again."""
    uses = Counter([*graph.outputs, *(tensor for node in graph.operators for tensor in node.reads)])
    pads = {node.results[0]: node for node in graph.operators if _is_spatial_pad(node)}
    nodes, folded = [], set()
    for node in graph.operators:
        pad = pads.get(node.reads[0]) if node.code in CONVOLUTIONS and node.understood else None
        if pad and node.window and uses[node.reads[0]] == 1:
            source = pad.reads[0]
            amounts = (pad.reads[1].integers() or [])[1:3]
            rows, columns = (
                slide.padded(slide.before + before, slide.after + after).trimmed(length)
                for slide, (before, after), length in zip(
                    node.window, amounts, source.shape[1:3], strict=True
                )
            )
            operands = (source, *node.operands[1:])
            node = make_node(
                node.code, operands, node.results, window=Window(rows, columns), table=node.table
            )
            folded.add(pad)
        nodes.append(node)
    return [node for node in nodes if node not in folded]


def unfolded(nodes: Sequence[Node]) -> list[Node]:
    """The same operators, with a PAD wherever neither SAME nor VALID gives the padding."""
    draft = Draft()
    for node in nodes:
        if node.understood and node.window:
            draft.repeat(node, node.operands, node.results[0])
        else:
            draft.add(node)
    return draft.nodes()


def _is_spatial_pad(node: Node) -> bool:
    if node.code != "PAD" or not node.understood or len(node.reads) != 2:
        return False
    source, result = node.reads[0], node.results[0]
    keeps_others = len(source.shape) == 4 and source.shape[::3] == result.shape[::3]
    return keeps_others and can_cut(source) and not source.constant and _same_scale(source, result)


def _same_scale(a: Tensor, b: Tensor) -> bool:
    if a.quantization and b.quantization:
        return a.quantization.equals(b.quantization)
    return a.quantization is b.quantization
