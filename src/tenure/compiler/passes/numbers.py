"""Takes the arithmetic among Python numbers out of a graph, so that it can be done in double precision.

In `x * (t - t0)`, Python subtracts the two floats before NumPy rounds the result to the type of `x`.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from tenure.compiler.ir import building
from tenure.compiler.ir.building import Builder
from tenure.compiler.ir.graph import Graph, Node, Type, View
from tenure.compiler.ir.operations import OPERATIONS, Kind
from tenure.compiler.ir.rewriting import arguments_of, inline

# A step is a NumPy function, and the earlier steps whose results it takes. An int stands for that one of the
# numbers, and a float for itself.
_Step = tuple[Any, tuple[int, ...]] | int | float


class Formulas(NamedTuple):
    steps: tuple[_Step, ...]
    results: tuple[int, ...]

    def evaluate(self, numbers: Sequence[float]) -> list[float]:
        values: list[float] = []
        with np.errstate(all="ignore"):
            for step in self.steps:
                if isinstance(step, tuple):
                    values.append(float(step[0](*[values[index] for index in step[1]])))
                else:
                    values.append(step if isinstance(step, float) else numbers[step])
        return [values[index] for index in self.results]


def split_numbers(graph: Graph, numbers: Sequence[int]) -> tuple[Formulas, Graph]:
    """Formulas of these inputs, and the graph with one more input for each of their results."""
    with Builder(graph.dtype).active() as builder:
        arguments = arguments_of(graph)
        hoister = _Hoister(builder, [arguments[index].value.node for index in numbers])
        rest = builder.finish(inline(graph, arguments, hoister.rule))
    read = {view.value.node for view in (*rest.outputs, *(x for node in rest.nodes for x in node.inputs))}
    added = [node for node in rest.inputs[len(arguments) :] if node in read]
    formulas = Formulas(tuple(hoister.steps), tuple(hoister.places[node] for node in added))
    return formulas, Graph(rest.dtype, (*rest.inputs[: len(arguments)], *added), rest.nodes, rest.outputs)


class _Hoister:
    def __init__(self, outermost: Builder, numbers: Sequence[Node]) -> None:
        self._outermost = outermost
        self.steps: list[_Step] = list(range(len(numbers)))
        self.places = {node: index for index, node in enumerate(numbers)}  # The step that gives each node.

    def rule(self, node: Node, inputs: Sequence[View]) -> Sequence[View] | None:
        if not any(view.value.node in self.places for view in inputs):
            return None
        if node.regions:
            return self._with_regions(node, inputs)
        operation = OPERATIONS.get(node.operation)
        is_plain = operation is not None and operation.kind is Kind.ELEMENTWISE and not operation.failure
        if not (is_plain or node.operation == "convert") or node.results[0].shape:
            return None
        if not all(x.value.node in self.places or x.value.node.operation == "constant" for x in inputs):
            return None
        operands = tuple(map(self._place, inputs))
        self.steps.append((getattr(np, node.operation) if is_plain else float, operands))
        argument = self._outermost.argument(Type((), self._outermost.dtype))
        result = building.convert(argument, node.results[0].dtype)
        self.places[argument.value.node] = self.places[result.value.node] = len(self.steps) - 1
        return [result]

    def _place(self, view: View) -> int:
        if (node := view.value.node) in self.places:
            return self.places[node]
        self.steps.append(float(np.ravel(node.detail)[view.layout.offset]))
        return len(self.steps) - 1

    def _with_regions(self, node: Node, inputs: Sequence[View]) -> Sequence[View]:
        """Each region is built again, reading its captures from outside, where their formulas are known."""
        if node.operation == "cond":
            return building.cond(inputs[0], *(self._region(arm, 0, inputs[1:]) for arm in node.regions))
        carries = node.detail.carries
        if node.operation == "while":
            body = self._region(node.regions[0], carries, inputs[carries:])
            return building.while_loop(inputs[:carries], body, node.detail.limit)
        own = carries + node.detail.xs
        step = self._region(node.regions[0], own, inputs[own:])
        return building.scan(inputs[:carries], inputs[carries:own], step, *node.detail[:2])

    def _region(self, region: Graph, own: int, captures: Sequence[View]) -> Graph:
        with building.inner().active() as builder:
            arguments = [builder.argument(node.results[0]) for node in region.inputs[:own]]
            return builder.finish(inline(region, [*arguments, *captures], self.rule))
