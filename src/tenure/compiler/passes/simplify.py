"""Passes that make a graph cheaper, and change no bit of its results."""

from collections.abc import Hashable, Sequence

import numpy as np

from tenure.compiler.ir import building
from tenure.compiler.ir.graph import Graph, Node, View
from tenure.compiler.ir.rewriting import rewrite


def replace_exact_divisions(graph: Graph) -> Graph:
    """Divide by a power of two, as in `(P + P.T) / 2`, by multiplying, which is faster and rounds alike."""

    def rule(node: Node, inputs: Sequence[View]) -> Sequence[View] | None:
        if node.operation != "divide" or (divisor := inputs[1].value.node).operation != "constant":
            return None
        fractions, exponents = np.frexp(divisor.detail)
        if not np.all((abs(fractions) == 0.5) & (abs(exponents) < 100)):  # Both must be normal in float32.
            return None
        factor = View(building.constant(1 / divisor.detail).value, inputs[1].layout)
        return building.apply("multiply", inputs[0], factor)

    return rewrite(graph, rule) if any(node.operation == "divide" for node in graph.walk()) else graph


def merge_repeats(graph: Graph) -> Graph:
    """Common subexpression elimination, within each region.

    Equal constants from different places in the user's code stay apart. Otherwise a captured gain that
    passed through the value of some literal would change the graph, and need new machine code.
    """
    seen: dict[Hashable, Sequence[View]] = {}

    def rule(node: Node, inputs: Sequence[View]) -> Sequence[View] | None:
        if node.regions or node.has_effect:
            return None
        detail = (node.detail.tobytes(), node.source) if node.operation == "constant" else node.detail
        key = (building.current(), node.operation, tuple(map(_identity, inputs)), node.results, detail)
        if key not in seen:
            seen[key] = building.add(node.operation, inputs, node.results, node.detail)
        return seen[key]

    return rewrite(graph, rule)


def _identity(view: View) -> Hashable:
    node = view.value.node
    return (node.detail.tobytes(), view.layout) if node.operation == "constant" else view
