"""A lone product, which runs where its operands lie, with SIMD along their rows."""

import numpy as np

from tenure.compiler.ir.graph import Graph
from tenure.compiler.ir.layout import relocate
from tenure.compiler.lowering.program import Argument, Operand, Program, Step
from tenure.planning import plan


def direct_product(graph: Graph, arguments: tuple[Argument, ...], cell_bytes: int) -> Program | None:
    """The program of a graph that only multiplies two inputs, if it can do so where they lie."""
    if len(graph.outputs) != 1 or graph.has_effect:
        return None
    (result,), output = graph.outputs, arguments[-1]
    node = result.value.node
    if node.operation != "matmul" or result.layout != result.value.layout or min(result.shape) < 4:
        return None
    operands = [Operand(len(graph.inputs), output.layout)]
    for view in node.inputs:
        if view.value.node not in graph.inputs:
            return None
        index = graph.inputs.index(view.value.node)
        layout = relocate(view.layout, view.value.layout, arguments[index].layout)
        if layout is None or arguments[index].dtype != graph.dtype:
            return None
        operands.append(Operand(index, layout))
    if (
        output.deferred
        or output.dtype != graph.dtype
        or output.layout.strides[1] != 1
        or operands[2].layout.strides[1] != 1
    ):
        return None
    constants = np.empty(0, graph.dtype)
    body = (Step("direct_matmul", tuple(operands)),)
    return Program(
        graph.dtype, True, (*arguments, output), len(graph.inputs), constants, (), body, cell_bytes, plan([])
    )
