"""Passes that turn a graph into that of its derivatives.

`forward` and `reverse` walk the graph and its regions. The rules are tables in `elementwise`, `linear`,
`inverses`, `factorizations` and `roots`, and are written in `terms`. A composite without a rule is
differentiated through its decomposition. The result is an ordinary graph, which can be differentiated again.
"""

from collections.abc import Sequence

import numpy as np

from tenure.compiler.ir.building import Builder
from tenure.compiler.ir.graph import Graph
from tenure.compiler.ir.rewriting import arguments_of
from tenure.compiler.passes.dead_code import remove_dead_code
from tenure.compiler.passes.derivatives.checkpoints import checkpointed
from tenure.compiler.passes.derivatives.forward import (
    MOST_UNROLLED,
    along_axes,
    over_units,
    stacked,
    without_effects,
)
from tenure.compiler.passes.derivatives.reverse import pull_back
from tenure.compiler.passes.derivatives.roots import with_polar_factors
from tenure.compiler.passes.derivatives.terms import Term, Terms, argument, sparse, views
from tenure.compiler.passes.streaming import stream

__all__ = ["jacobians", "vector_jacobian_product", "without_effects"]

_REVERSE_COST = (
    4  # A pass in reverse mode costs about as much as this many sparse directions of forward mode.
)


def jacobians(graph: Graph, count: int, *, reverse: bool | None = None) -> Graph:
    """The outputs, and then for each output its Jacobian by each of the first `count` inputs.

    A Jacobian has the axes of its output, and then those of its input. The default mode is the cheaper one.
    """
    shapes = [node.results[0].shape for node in graph.inputs[:count]]
    chosen = [index < count for index in range(len(graph.inputs))]
    columns = np.cumsum([0, *(node.results[0].layout.size for node in graph.inputs[:count])]).tolist()
    rows = np.cumsum([0, *(view.layout.size for view in graph.outputs)]).tolist()
    if reverse is None:
        reverse = rows[-1] * (_REVERSE_COST if columns[-1] <= MOST_UNROLLED else 1) < columns[-1]

    def split(unit: Term) -> Terms:
        return [
            unit[a:b].reshape(*view.shape) for view, a, b in zip(graph.outputs, rows, rows[1:], strict=False)
        ]

    with Builder(graph.dtype).active() as builder:
        inputs, blocks = arguments_of(graph), []
        if reverse:
            outputs, pull = pull_back(_for_reverse(graph), inputs, chosen)
            if 0 < rows[-1] * _REVERSE_COST <= MOST_UNROLLED:
                stacks = stacked([pull(split(sparse(unit)))[:count] for unit in np.eye(rows[-1])])
            else:
                stacks = over_units(rows[-1], lambda unit: pull(split(unit))[:count])
            for output, a, b in zip(outputs, rows, rows[1:], strict=False):
                blocks += [stack[a:b].reshape(*output.shape, *stack.shape[1:]) for stack in stacks]
        else:
            outputs, stacks = along_axes(with_polar_factors(graph), inputs, chosen)
            for output, stack in zip(outputs, stacks, strict=True):
                last = stack.transposed([*range(1, len(stack.shape)), 0])
                parts = zip(shapes, columns, columns[1:], strict=False)
                blocks += [last[..., a:b].reshape(*output.shape, *shape) for shape, a, b in parts]
        return remove_dead_code(builder.finish([*outputs, *views(blocks)]))


def vector_jacobian_product(graph: Graph, chosen: Sequence[bool]) -> Graph:
    """It takes the inputs and then a cotangent for each output, and gives those of the chosen inputs."""
    with Builder(graph.dtype).active() as builder:
        _, pull = pull_back(_for_reverse(graph), arguments_of(graph), chosen)
        found = pull([argument(view.shape) for view in graph.outputs])
        kept = [cotangent for cotangent, is_chosen in zip(found, chosen, strict=True) if is_chosen]
        return remove_dead_code(builder.finish(views(kept)))


def _for_reverse(graph: Graph) -> Graph:
    """Totals over time move into their scans first, so that neither a series nor its cotangent is stored."""
    graph = with_polar_factors(graph)
    if not any(node.operation == "scan" for node in graph.walk()):
        return graph
    return checkpointed(remove_dead_code(stream(graph)))
