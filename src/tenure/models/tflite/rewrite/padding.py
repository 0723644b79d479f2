"""Folding a PAD into the convolution that reads it.

PAD fills with the zero point, which is just what a convolution's own padding stands for. A pool's padding is
left out of its maximum or its mean instead, so a PAD before a pool stays.
"""

from collections import defaultdict
from collections.abc import Sequence

from tenure.models.tflite.codes import CONVOLUTIONS
from tenure.models.tflite.kernels import make_node, slides_along_one_row
from tenure.models.tflite.model import Node, Subgraph, Tensor
from tenure.models.tflite.rewrite.draft import ROWS, Draft, can_cut
from tenure.models.tflite.window import Window


def fold_padding(graph: Subgraph) -> list[Node]:
    """The graph's operators, where a convolution may have any padding. `unfolded` makes them stock again."""
    readers: dict[Tensor, list[Node]] = defaultdict(list)
    for node in graph.operators:
        for tensor in node.reads:
            readers[tensor].append(node)
    replaced: dict[Node, Node | None] = {}
    for pad in filter(_is_spatial_pad, graph.operators):
        users = readers[pad.results[0]]
        if pad.results[0] in graph.outputs or not all(_can_take(node, pad) for node in users):
            continue
        folded = [_with_padding(node, pad) for node in users]
        # Several readers would each need a PAD of their own again, unless SAME serves them all.
        if len(unfolded(folded)) <= max(len(users), 2):
            replaced |= {pad: None, **dict(zip(users, folded, strict=True))}
    return [kept for node in graph.operators if (kept := replaced.get(node, node))]


def unfolded(nodes: Sequence[Node]) -> list[Node]:
    """The same operators, with a PAD wherever neither SAME nor VALID gives the padding."""
    draft = Draft()
    for node in nodes:
        if node.understood and node.window:
            draft.repeat(node, node.operands, node.results[0])
        else:
            draft.add(node)
    return draft.nodes()


def _can_take(node: Node, pad: Node) -> bool:
    if node.code not in CONVOLUTIONS or not node.understood or node.window is None:
        return False
    return not slides_along_one_row(node.window, pad.reads[0].shape[ROWS])


def _with_padding(convolution: Node, pad: Node) -> Node:
    source, amounts = pad.reads[0], pad.reads[1].integers() or []
    rows, columns = (
        slide.padded(slide.before + amounts[axis][0], slide.after + amounts[axis][1]).trimmed(
            source.shape[axis]
        )
        for axis, slide in enumerate(convolution.window or (), 1)
    )
    operands, window = (source, *convolution.operands[1:]), Window(rows, columns)
    return make_node(convolution.code, operands, convolution.results, window=window, table=convolution.table)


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
