"""Adds nodes to the graph or the region that is being built. Callers check shapes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tenure.compiler.ir.graph import DType, Graph, Node, Source, Type, Value, View
from tenure.compiler.ir.layout import Layout, Shape, coalesce, relocate
from tenure.compiler.ir.operations import OPERATIONS, Raise, Scan, While

_ACTIVE: ContextVar[Builder] = ContextVar("builder")


class Builder:
    """Collects the nodes that are made while it is active. They may read those of the builders around it.

    `locate` gives the source of each new node.
    """

    def __init__(self, dtype: DType, locate: Callable[[], Source | None] = lambda: None) -> None:
        self.dtype, self.locate = dtype, locate
        self.inputs: list[Node] = []
        self.nodes: list[Node] = []

    @contextmanager
    def active(self) -> Iterator[Builder]:
        token = _ACTIVE.set(self)
        try:
            yield self
        finally:
            _ACTIVE.reset(token)

    def argument(self, type: Type) -> View:
        self.inputs.append(Node("argument", (), (type,)))
        return self.inputs[-1].views()[0]

    def finish(self, outputs: Sequence[View]) -> Graph:
        """The graph of the nodes that the outputs need, and of those that have an effect."""
        needed, nodes = {view.value.node for view in outputs}, []
        for node in reversed(self.nodes):
            if node in needed or node.has_effect:
                nodes.append(node)
                needed.update(view.value.node for view in node.inputs)
        return Graph(self.dtype, tuple(self.inputs), tuple(reversed(nodes)), tuple(outputs))


def current() -> Builder:
    return _ACTIVE.get()


def inner() -> Builder:
    """A builder for a region of the current graph."""
    return Builder(current().dtype, current().locate)


def add(
    operation: str,
    inputs: Iterable[View],
    results: Iterable[Type],
    detail: Any = None,
    regions: tuple[Graph, ...] = (),
) -> tuple[View, ...]:
    builder = current()
    node = Node(operation, tuple(inputs), tuple(results), detail, regions, builder.locate())
    builder.nodes.append(node)
    return node.views()


def apply(operation: str, *inputs: View) -> tuple[View, ...]:
    """The results of an operation from the table. The inputs are converted to the dtypes that it takes."""
    dtypes, results = OPERATIONS[operation].typed([view.type for view in inputs], current().dtype)
    return add(operation, list(map(convert, inputs, dtypes)), results)


def elementwise(operation: str, *inputs: View) -> View:
    shape = inputs[0].shape
    if any(view.shape != shape for view in inputs):
        shape = np.broadcast_shapes(*(view.shape for view in inputs))
    return apply(operation, *(view.broadcast_to(shape) for view in inputs))[0]


def reduce(operation: str, view: View, axes: Iterable[int]) -> View:
    """Reduce over the axes, which count from 0, and drop them."""
    dropped = sorted(axes)
    kept = [axis for axis in range(len(view.shape)) if axis not in dropped]
    outer, (inner,) = view.layout.transposed(kept), coalesce([view.layout.transposed(dropped)])
    if inner.size == 0:
        return constant(operation.endswith("prod"), view.dtype).broadcast_to(outer.shape)
    view = View(view.value, Layout(outer.shape + inner.shape, outer.strides + inner.strides, outer.offset))
    if operation == "norm" and not inner.shape:
        return elementwise("absolute", view)
    for _ in inner.shape:
        (view,) = apply(operation, view)
    return view


def constant(value: ArrayLike, dtype: DType | None = None) -> View:
    """Floats, unless another dtype is given."""
    array = np.array(value, dtype=np.float64, order="C")
    return add("constant", (), [Type(array.shape, current().dtype if dtype is None else dtype)], array)[0]


def convert(view: View, dtype: DType) -> View:
    """The same numbers under another dtype, which must be able to hold them."""
    node = view.value.node
    if view.dtype == dtype:
        return view
    # The 2 of `x / 2` is an integer, and passes must still see that it is a constant.
    if node.operation == "constant" and node.detail.size <= view.layout.size:
        return View(constant(node.detail, dtype).value, view.layout)
    return add("convert", [view], [Type(view.shape, dtype)])[0]


def assemble(shape: Shape, pieces: Sequence[tuple[Layout, View]]) -> View:
    """An array made of pieces, each a place in it and a view of that place's shape.

    The pieces must fill the array. Either they are disjoint, or the first fills it and the rest go on top.
    """
    places, sources = zip(*pieces, strict=True)
    dtypes = {source.dtype for source in sources}
    dtype = dtypes.pop() if len(dtypes) == 1 else current().dtype
    return add("assemble", [convert(source, dtype) for source in sources], [Type(shape, dtype)], places)[0]


def within(array: View, wanted: Layout, numbering: Layout | None = None) -> View:
    """The elements of `array` that `wanted` picks. They are numbered in row-major order, as a rule."""
    rows = numbering or array.type.layout
    layout = wanted if array.layout is rows else relocate(wanted, rows, array.layout)
    if layout is None:
        return View(assemble(rows.shape, [(rows, array)]).value, wanted)
    return View(array.value, layout)


def composite(name: str, operands: Sequence[View], decomposition: Graph) -> tuple[View, ...]:
    regions, captures = _close(decomposition)
    return add("composite", [*operands, *captures], _types(decomposition), name, regions)


def scan(
    carry: Sequence[View], xs: Sequence[View], step: Graph, length: int, reverse: bool
) -> tuple[View, ...]:
    """The last carry, and then the ys stacked over time."""
    regions, captures = _close(step)
    types = _types(step)
    types[len(carry) :] = [Type((length, *shape), dtype) for shape, dtype in types[len(carry) :]]
    return add("scan", [*carry, *xs, *captures], types, Scan(length, reverse, len(carry), len(xs)), regions)


def while_loop(carry: Sequence[View], body: Graph, limit: int) -> tuple[View, ...]:
    regions, captures = _close(body)
    return add("while", [*carry, *captures], _types(body), While(len(carry), limit), regions)


def cond(predicate: View, if_true: Graph, if_false: Graph) -> tuple[View, ...]:
    regions, captures = _close(if_true, if_false)
    return add("cond", [predicate, *captures], _types(if_true), None, regions)


def fail(predicate: View, how: Raise) -> None:
    add("fail", [predicate], [], how)


def closed(graph: Graph) -> tuple[Graph, list[View]]:
    """The graph with one more input for each outer value that it reads, and those values."""
    (region,), captures = _close(graph)
    return region, captures


def _types(graph: Graph) -> list[Type]:
    return [view.type for view in graph.outputs]


def _close(*graphs: Graph) -> tuple[tuple[Graph, ...], list[View]]:
    """The graphs with one more input for each outer value that any of them reads, and those values."""
    captures: dict[Value, None] = {}
    for graph in graphs:
        own = {*graph.inputs, *graph.nodes}
        reads = (*(view for node in graph.nodes for view in node.inputs), *graph.outputs)
        captures |= {view.value: None for view in reads if view.value.node not in own}
    closed = tuple(_with_inputs(graph, list(captures)) if captures else graph for graph in graphs)
    return closed, [View(value, value.layout) for value in captures]


def _with_inputs(graph: Graph, captures: Sequence[Value]) -> Graph:
    added = [Node("argument", (), (value.type,)) for value in captures]
    new = {value: Value(node, 0) for value, node in zip(captures, added, strict=True)}

    def moved(views: Sequence[View]) -> tuple[View, ...]:
        return tuple(View(new.get(view.value, view.value), view.layout) for view in views)

    nodes = []
    for old in graph.nodes:
        nodes.append(Node(old.operation, moved(old.inputs), old.results, old.detail, old.regions, old.source))
        new.update(zip(old.values(), nodes[-1].values(), strict=True))
    return Graph(graph.dtype, (*graph.inputs, *added), tuple(nodes), moved(graph.outputs))
