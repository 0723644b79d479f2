"""Prepares scans for reverse mode, which needs the carry before each step, from the last step to the first.

A scan of 1,000 steps becomes one of 40 steps, each of which is a scan of 25. The outer scan keeps its 40
carries, and reverse mode runs one inner scan again from each. So 65 carries are held at a time, not 1,000.
"""

import math
from collections.abc import Sequence

from tenure.compiler.ir import building
from tenure.compiler.ir.graph import Graph, Node, Type, View
from tenure.compiler.ir.layout import Layout
from tenure.compiler.ir.rewriting import Copy, arguments_of, inline
from tenure.compiler.passes.derivatives.terms import Term, concatenate

_LONGEST_KEPT = 32  # A scan this short keeps every carry.


def checkpointed(graph: Graph) -> Graph:
    """The graph with its long scans split, at any depth."""
    if not any(map(_is_long, graph.walk())):
        return graph

    def rule(node: Node, inputs: Sequence[View]) -> Sequence[View] | None:
        regions = tuple(map(checkpointed, node.regions))
        if _is_long(node):
            return _split(node, regions[0], inputs)
        return building.add(node.operation, inputs, node.results, node.detail, regions)

    with building.Builder(graph.dtype).active() as builder:
        copy = Copy(graph, arguments_of(graph))
        for node in graph.nodes:
            copy.node(node, rule)
        return builder.finish([copy.view(view) for view in graph.outputs])


def with_history(scan: Node, inputs: Sequence[View]) -> tuple[Sequence[View], Sequence[View]]:
    """Add the scan. Gives its results, and the carry before each step."""
    (step,), (length, _, carries, _) = scan.regions, scan.detail
    before = tuple(node.views()[0] for node in step.inputs[:carries])
    step = Graph(step.dtype, step.inputs, step.nodes, step.outputs + before)
    types = [*scan.results, *(Type((length, *view.shape), view.dtype) for view in before)]
    results = building.add("scan", inputs, types, scan.detail, (step,))
    return results[: len(scan.results)], results[len(scan.results) :]


def _is_long(node: Node) -> bool:
    return node.operation == "scan" and node.detail.length > _LONGEST_KEPT and node.detail.carries > 0


def _block(length: int) -> int:
    """The steps between checkpoints. A divisor near the root saves a second copy of the code for the rest."""
    root = math.isqrt(length)
    return next((size for size in range(root, root // 2, -1) if length % size == 0), root)


def _split(scan: Node, step: Graph, inputs: Sequence[View]) -> Sequence[View]:
    length, reverse, carries, count = scan.detail
    carry, xs, captures = inputs[:carries], inputs[carries : carries + count], inputs[carries + count :]
    size = _block(length)
    blocks, rest = divmod(length, size)

    def run(carry: Sequence[View], xs: Sequence[View], steps: int) -> Sequence[View]:
        with building.inner().active() as builder:
            arguments = [builder.argument(node.results[0]) for node in step.inputs[: carries + count]]
            body = builder.finish(inline(step, [*arguments, *captures]))
        return building.scan(carry, xs, body, steps, reverse)

    first, last = (rest, 0) if reverse else (0, blocks * size)  # Where the blocks and the rest start.
    with building.inner().active() as builder:
        state = [builder.argument(view.type) for view in carry]
        rows = [builder.argument(Type((size, *x.shape[1:]), x.dtype)) for x in xs]
        block = builder.finish(run(state, rows, size))
    results = building.scan(carry, [_rows(x, first, blocks, size) for x in xs], block, blocks, reverse)
    stacks = [building.within(y, Layout.row_major((blocks * size, *y.shape[2:]))) for y in results[carries:]]
    if not rest:
        return [*results[:carries], *stacks]
    tail = run(results[:carries], [_rows(x, last, rest) for x in xs], rest)
    pairs = (pair[::-1] if reverse else pair for pair in zip(stacks, tail[carries:], strict=True))
    return [*tail[:carries], *(concatenate(list(map(Term, pair))).view for pair in pairs)]


def _rows(xs: View, start: int, *counts: int) -> View:
    """Rows from `start` on, arranged along axes of these lengths."""
    (shape, strides, offset), step = xs.layout.row(start), xs.layout.strides[0]
    steps = tuple(step * stride for stride in Layout.row_major(counts).strides)
    return View(xs.value, Layout(counts + shape, steps + strides, offset))
