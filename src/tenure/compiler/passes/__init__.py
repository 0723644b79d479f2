"""Functions from graph to graph that keep its meaning. None rounds differently for another batch."""

from tenure.compiler.ir.graph import Graph
from tenure.compiler.passes.dead_code import remove_dead_code
from tenure.compiler.passes.decompose import decompose
from tenure.compiler.passes.simplify import merge_repeats, replace_exact_divisions
from tenure.compiler.passes.streaming import stream

PASSES = (decompose, stream, remove_dead_code, replace_exact_divisions, merge_repeats)


def optimize(graph: Graph) -> Graph:
    """A traced graph, made ready for any back end."""
    for run in PASSES:
        graph = run(graph)
    return graph
