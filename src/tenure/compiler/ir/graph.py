"""What a function does to one system, as a graph of operations on small arrays.

Every element has the graph's one float type. A mask is 0 or 1, and an integer is a whole float.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from tenure.compiler.ir.layout import Layout, Shape

_serials = itertools.count()


@dataclass(frozen=True, eq=False, slots=True, repr=False)
class Node:
    """One operation. `tenure.compiler.ir.operations` says which there are, and builds them."""

    operation: str
    inputs: tuple[View, ...]
    results: tuple[Layout, ...]  # Each covers a storage of its own.
    detail: Any = None  # Whatever else the operation needs; fixed while tracing.
    serial: int = field(default_factory=lambda: next(_serials), init=False)  # Above those of its inputs.

    def views(self) -> tuple[View, ...]:
        """Each result, whole."""
        return tuple(View(Value(self, index), layout) for index, layout in enumerate(self.results))

    def __repr__(self) -> str:
        return f"{self.operation}#{self.serial}"


class Value(NamedTuple):
    """One result of a node."""

    node: Node
    result: int

    @property
    def layout(self) -> Layout:
        return self.node.results[self.result]


class View(NamedTuple):
    """Some elements of a value's storage. Making one costs nothing when the program runs."""

    value: Value
    layout: Layout

    @property
    def shape(self) -> Shape:
        return self.layout.shape

    @property
    def is_whole(self) -> bool:
        """Whether the view shows each element of its value once, in whatever order."""
        return self.layout.covers(self.value.layout.size)

    def transposed(self, axes: Sequence[int] | None = None) -> View:
        return View(self.value, self.layout.transposed(axes))

    def broadcast_to(self, shape: Shape) -> View:
        return self if shape == self.shape else View(self.value, self.layout.broadcast_to(shape))


@dataclass(frozen=True)
class Graph:
    dtype: np.dtype[Any]  # float32 or float64
    inputs: tuple[Node, ...]
    outputs: tuple[View, ...]
    output_dtypes: tuple[np.dtype[Any], ...]  # The float type, bool, int32 or int64. NaN is stored as -1.

    def nodes(self) -> list[Node]:
        """All that the outputs need, in the order they were made."""
        return needed_by(self.outputs)


def needed_by(views: Iterable[View]) -> list[Node]:
    seen = {view.value.node for view in views}
    pending = list(seen)
    while pending:
        for view in pending.pop().inputs:
            if (node := view.value.node) not in seen:
                seen.add(node)
                pending.append(node)
    return sorted(seen, key=lambda node: node.serial)


def rewrite(graph: Graph, rule: Callable[[Node, tuple[View, ...]], Node | None]) -> Graph:
    """Given a node and its rewritten inputs, `rule` gives None or a node whose results are stored alike."""
    new: dict[Node, Node] = {}

    def moved(view: View) -> View:
        return View(Value(new[view.value.node], view.value.result), view.layout)

    for node in graph.nodes():
        inputs = tuple(map(moved, node.inputs))
        # Even an unchanged node is made again, since the order of making is the order of running.
        new[node] = rule(node, inputs) or (replace(node, inputs=inputs) if inputs else node)
    return replace(graph, outputs=tuple(map(moved, graph.outputs)))
