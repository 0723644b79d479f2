"""Removes what no output and no effect needs, including the unread results and inputs of regions."""

from dataclasses import replace

from tenure.compiler.ir import building
from tenure.compiler.ir.graph import Graph, Node, Value
from tenure.compiler.ir.rewriting import Copy, arguments_of

Indices = tuple[int, ...]


def remove_dead_code(graph: Graph) -> Graph:
    return _Liveness().pruned(graph, tuple(range(len(graph.outputs))), tuple(range(len(graph.inputs))))


class _Liveness:
    """Remembers each analysis, so that nested loops do not multiply their searches for a fixed point."""

    def __init__(self) -> None:
        self._known: dict[tuple[Graph, Indices], tuple[list[tuple[Node, Indices, Indices]], set[int]]] = {}

    def pruned(self, graph: Graph, outputs: Indices, inputs: Indices) -> Graph:
        """The graph with just those outputs and inputs."""
        with building.Builder(graph.dtype).active() as builder:
            slim = replace(graph, inputs=tuple(graph.inputs[index] for index in inputs))
            copy = Copy(slim, arguments_of(slim))
            for node, results, reads in reversed(self._analyse(graph, outputs)[0]):
                kept = self._slim(node, results, reads) if node.regions else node
                copy.node(kept)
                images = [copy.images[value] for value in kept.values()]
                copy.images.update(zip((Value(node, index) for index in results), images, strict=True))
            return builder.finish([copy.view(graph.outputs[index]) for index in outputs])

    def _slim(self, node: Node, results: Indices, reads: Indices) -> Node:
        detail = node.detail
        if node.operation == "scan":
            detail = detail._replace(xs=sum(0 <= index - detail.carries < detail.xs for index in reads))
        elif node.operation == "while":
            detail = detail._replace(carries=len(results))
        arguments = tuple(index - 1 for index in reads[1:]) if node.operation == "cond" else reads
        return replace(
            node,
            inputs=tuple(node.inputs[index] for index in reads),
            results=tuple(node.results[index] for index in results),
            detail=detail,
            regions=tuple(self.pruned(region, results, arguments) for region in node.regions),
        )

    def _analyse(
        self, graph: Graph, outputs: Indices
    ) -> tuple[list[tuple[Node, Indices, Indices]], set[int]]:
        """The live nodes from the last, each with the results and inputs that it keeps; the live inputs."""
        if (graph, outputs) not in self._known:
            live, nodes = {graph.outputs[index].value for index in outputs}, []
            for node in reversed(graph.nodes):
                wanted = {value.result for value in node.values() if value in live}
                if wanted or node.has_effect:
                    results, reads = self._needs(node, wanted)
                    nodes.append((node, tuple(sorted(results)), tuple(sorted(reads))))
                    live.update(node.inputs[index].value for index in reads)
            inputs = {index for index, node in enumerate(graph.inputs) if Value(node, 0) in live}
            self._known[graph, outputs] = nodes, inputs
        return self._known[graph, outputs]

    def _needs(self, node: Node, wanted: set[int]) -> tuple[set[int], set[int]]:
        """The results and the inputs that a node keeps, if those results are read."""

        def reads(results: set[int]) -> set[int]:
            return {i for region in node.regions for i in self._analyse(region, tuple(sorted(results)))[1]}

        match node.operation:
            case "cond":
                return wanted, {0, *(index + 1 for index in reads(wanted))}
            case "scan":
                carries = set(range(node.detail.carries))
                return wanted | carries, reads(wanted | carries) | carries
            case "while":
                carries = wanted | {0}
                while more := {index for index in reads(carries) if index < node.detail.carries} - carries:
                    carries |= more
                return carries, reads(carries) | carries
        return set(range(len(node.results))), set(range(len(node.inputs)))
