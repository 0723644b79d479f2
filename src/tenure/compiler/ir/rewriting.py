"""Copies a graph into a new one, with changes. Every pass is built on this."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from tenure.compiler.ir import building
from tenure.compiler.ir.building import Builder
from tenure.compiler.ir.graph import Graph, Node, Value, View

# Given a node and its inputs in the new graph, a rule builds its results there, or gives None to copy it.
Rule = Callable[[Node, Sequence[View]], Sequence[View] | None]


class Copy:
    """Knows what stands for each value of an old graph in the new one."""

    def __init__(self, graph: Graph, inputs: Iterable[View]) -> None:
        self.images = {Value(node, 0): view for node, view in zip(graph.inputs, inputs, strict=True)}

    def view(self, old: View) -> View:
        return building.within(self.images[old.value], old.layout, old.value.layout)

    def node(self, node: Node, rule: Rule | None = None) -> None:
        """Add the node, or what the rule makes of it. Either way, the new nodes keep its source."""
        building.current().locate = lambda: node.source
        inputs = [self.view(view) for view in node.inputs]
        results = rule(node, inputs) if rule else None
        if results is None:
            results = building.add(node.operation, inputs, node.results, node.detail, node.regions)
        self.images.update(zip(node.values(), results, strict=True))


def inline(graph: Graph, inputs: Iterable[View], rule: Rule | None = None) -> list[View]:
    """Add the graph's nodes to the one that is being built, and return its outputs."""
    copy = Copy(graph, inputs)
    for node in graph.nodes:
        copy.node(node, rule)
    return [copy.view(view) for view in graph.outputs]


def rewrite(graph: Graph, rule: Rule) -> Graph:
    """Apply the rule to each node, and in the regions of each node that it leaves alone."""

    def throughout(node: Node, inputs: Sequence[View]) -> Sequence[View] | None:
        results = rule(node, inputs)
        if results is None and node.regions:
            regions = tuple(rewrite(region, rule) for region in node.regions)
            return building.add(node.operation, inputs, node.results, node.detail, regions)
        return results

    with Builder(graph.dtype).active() as builder:
        return builder.finish(inline(graph, arguments_of(graph), throughout))


def arguments_of(graph: Graph) -> list[View]:
    """Give the graph that is being built the same inputs as this one."""
    return [building.current().argument(node.results[0]) for node in graph.inputs]
