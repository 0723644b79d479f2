"""Functions from graph to graph that keep its meaning and make it cheaper.

None rounds differently for another batch. Dead nodes need no pass, since a graph is what its outputs need.
"""

from collections import Counter
from collections.abc import Collection, Hashable
from dataclasses import replace

import numpy as np

from tenure.compiler.ir.graph import Graph, Node, Value, View, rewrite
from tenure.compiler.ir.layout import Layout, Shape
from tenure.compiler.ir.operations import apply, loop_of
from tenure.compiler.passes.scopes import scopes_of
from tenure.compiler.passes.streaming import stream_results, stream_totals, stream_xs


def simplify(graph: Graph, shared: Collection[Node]) -> Graph:
    if any(node.operation == "end" for node in graph.nodes()):
        graph = drop_unused_stacks(stream_xs(stream_results(stream_totals(graph))))
    return fuse_products(merge_repeats(replace_exact_divisions(graph)), shared)


def _use_counts(graph: Graph) -> Counter[Value]:
    inputs = (view for node in graph.nodes() for view in node.inputs)
    return Counter(view.value for view in (*inputs, *graph.outputs))


def replace_exact_divisions(graph: Graph) -> Graph:
    """Divide by a power of two, as in `(P + P.T) / 2`, by multiplying, which is faster and rounds alike."""

    def rule(node: Node, inputs: tuple[View, ...]) -> Node | None:
        if node.operation != "divide" or (divisor := inputs[1].value.node).operation != "constant":
            return None
        fractions, exponents = np.frexp(divisor.detail)
        if not np.all((abs(fractions) == 0.5) & (abs(exponents) < 100)):  # Both must be normal in float32.
            return None
        factor = View(Value(replace(divisor, detail=np.asarray(1 / divisor.detail)), 0), inputs[1].layout)
        return replace(node, operation="multiply", inputs=(inputs[0], factor))

    return rewrite(graph, rule)


def merge_repeats(graph: Graph) -> Graph:
    """Compute once what the function computes twice."""
    seen: dict[Hashable, Node] = {}

    def rule(node: Node, inputs: tuple[View, ...]) -> Node | None:
        if node.operation in ("argument", "loop"):
            return None
        detail = node.detail.tobytes() if node.operation == "constant" else node.detail
        key = (node.operation, inputs, node.results, detail)
        if key not in seen:
            seen[key] = replace(node, inputs=inputs)
        return seen[key]

    return rewrite(graph, rule)


def fuse_products(graph: Graph, shared: Collection[Node]) -> Graph:
    """Let a product add itself to the sum that is its only use."""
    uses, scopes = _use_counts(graph), scopes_of(graph.nodes(), shared)

    def rule(node: Node, inputs: tuple[View, ...]) -> Node | None:
        for side in {"add": (1, 0), "subtract": (1,)}.get(node.operation, ()):
            product = node.inputs[side].value
            if (
                product.node.operation != "matmul"
                or uses[product] > 1
                or scopes[product.node] != scopes[node]
            ):
                continue
            a, b = inputs[side].value.node.inputs
            for left, right, layout in (
                (a, b, product.layout),
                (b.transposed(), a.transposed(), product.layout.transposed()),
            ):
                if _squeezed(inputs[side].layout) == _squeezed(layout):
                    other = _with_unit_axes(inputs[1 - side], layout.shape)
                    return apply(f"matmul_{node.operation}", left, right, other)[0].value.node
        return None

    return rewrite(graph, rule)


def _squeezed(layout: Layout) -> Layout:
    return layout.transposed([axis for axis, n in enumerate(layout.shape) if n != 1])


def _with_unit_axes(view: View, shape: Shape) -> View:
    strides = iter(_squeezed(view.layout).strides)
    return View(
        view.value, Layout(shape, tuple(0 if n == 1 else next(strides) for n in shape), view.layout.offset)
    )


def drop_unused_stacks(graph: Graph) -> Graph:
    """Neither compute nor stack the outputs of a scan that nothing reads."""
    uses = _use_counts(graph)

    def rule(node: Node, inputs: tuple[View, ...]) -> Node | None:
        if node.operation != "end":
            return None
        token, carries = inputs[-1], len(loop_of(node).inputs)
        kept = [index < carries or uses[Value(node, index)] > 0 for index in range(len(node.results))]
        return Node(
            "end",
            (*(view if keep else token for view, keep in zip(inputs, kept, strict=False)), token),
            tuple(layout if keep else token.layout for layout, keep in zip(node.results, kept, strict=True)),
        )

    return rewrite(graph, rule)
