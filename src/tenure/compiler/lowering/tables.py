"""Lets a `take` read a table where it lies, if that is an input or a constant.

Such a take becomes a `gather`, whose detail is the table's layout within its argument.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from tenure.compiler.ir import building
from tenure.compiler.ir.building import constant, elementwise
from tenure.compiler.ir.graph import Graph, Node, View
from tenure.compiler.ir.layout import Layout, relocate
from tenure.compiler.ir.rewriting import arguments_of, inline
from tenure.compiler.lowering.program import Argument

# In elements. A smaller table is loaded whole, and generated code selects among its rows.
_SMALLEST_SHARED, _SMALLEST_OWN = 9, 33


def gather_tables(flat: Graph, arguments: Sequence[Argument]) -> Graph:
    if not any(node.operation == "take" for node in flat.nodes):
        return flat
    with building.Builder(flat.dtype).active() as builder:
        inputs = arguments_of(flat)
        homes = {view.value.node: argument for view, argument in zip(inputs, arguments, strict=False)}
        return builder.finish(inline(flat, inputs, lambda node, views: _gather(node, views, homes)))


def _gather(node: Node, inputs: Sequence[View], homes: Mapping[Node, Argument]) -> Sequence[View] | None:
    if node.operation != "take" or inputs[0].value.node.operation not in ("argument", "constant"):
        return None
    table, indices = inputs
    home = homes.get(table.value.node) or Argument(table.dtype, table.value.layout, shared=True)
    if table.value.layout.size < (_SMALLEST_SHARED if home.shared else _SMALLEST_OWN):
        return None
    if layout := relocate(table.layout, table.value.layout, home.layout):
        return building.add("gather", inputs, node.results, layout)
    if unravelled := _unravelled(table, indices, home.layout):
        return building.add("gather", [table, unravelled[0]], node.results, unravelled[1])
    return None


def _unravelled(table: View, indices: View, home: Layout) -> tuple[View, Layout] | None:
    """New indices, and a table with a row at each element of the argument, for rows that have no one stride.

    `a[i, j]` takes row `3 i + j` of a column that holds all of a. If a is 4 by 3 and column-major, that row
    lies at `i + 4 j`.
    """
    whole, (rows, columns) = table.value.layout, table.shape
    rank = next((k for k in range(len(whole.shape), 0, -1) if math.prod(whole.shape[:k]) == rows), 0)
    if not rank or table.layout.offset or table.layout.strides[0] != whole.strides[rank - 1]:
        return None
    axes = Layout((*whole.shape[:rank], columns), (*whole.strides[:rank], table.layout.strides[1]))
    if (placed := relocate(axes, whole, home)) is None:
        return None
    low, high = placed.transposed(range(rank)).span()
    if (
        max(rows, high - low) >= 2 ** np.finfo(building.current().dtype).nmant
    ):  # The arithmetic must be exact.
        return None
    zero = constant(0)
    rest = elementwise("where", elementwise("less", zero, indices), indices, zero)
    rest, position = elementwise("minimum", rest, constant(rows - 1)), constant(placed.offset - low)
    for axis in range(rank):
        unit = constant(math.prod(whole.shape[axis + 1 : rank]))
        digit = elementwise("floor", elementwise("divide", elementwise("floor", rest), unit))
        rest = elementwise("subtract", rest, elementwise("multiply", digit, unit))
        position = elementwise(
            "add", position, elementwise("multiply", digit, constant(placed.strides[axis]))
        )
    return position, Layout((high - low + 1, columns), (1, placed.strides[-1]), low)
