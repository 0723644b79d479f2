"""Replaces each composite, such as `solve` or `arcsinh`, with the operations that it is made of."""

from collections.abc import Sequence

from tenure.compiler.ir.graph import Graph, Node, View
from tenure.compiler.ir.rewriting import inline, rewrite


def decompose(graph: Graph) -> Graph:
    def rule(node: Node, inputs: Sequence[View]) -> Sequence[View] | None:
        return inline(decompose(node.regions[0]), inputs) if node.operation == "composite" else None

    return rewrite(graph, rule) if any(node.operation == "composite" for node in graph.walk()) else graph
