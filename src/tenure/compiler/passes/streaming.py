"""Passes that move work on whole time series into a scan, a row at each step, so that it needs no scratch."""

import math
from collections.abc import Sequence
from dataclasses import replace

from tenure.compiler.ir.graph import Graph, Node, Value, View, needed_by, rewrite
from tenure.compiler.ir.layout import Layout, relocate
from tenure.compiler.ir.operations import (
    OPERATIONS,
    Kind,
    apply,
    assemble,
    constant,
    elementwise,
    is_stack,
    loop_of,
    reduce,
    slice_of,
)
from tenure.compiler.passes.scopes import scopes_of

_DEEPEST = 50  # A longer chain of operations stays outside the loop, which bounds the recursion.

# For each reduction that a carry can keep, what joins two totals, and the total of nothing.
_TOTALS = {
    "sum": ("add", 0.0),
    "prod": ("multiply", 1.0),
    "max": ("maximum", -math.inf),
    "min": ("minimum", math.inf),
}


def stream_xs(graph: Graph) -> Graph:
    """Prepare a scan's xs step by step, as for `np.isnan(zs).any(axis=1)`."""
    loops: dict[View, _Rows] = {}

    def rule(node: Node, inputs: tuple[View, ...]) -> Node | None:
        if node.operation != "slice":
            return None
        xs, token = inputs
        row, (layout,) = loops.setdefault(token, _Rows(token)).of(xs), node.results
        is_stored_alike = row.layout == layout and row.value.result == 0 and row.is_whole
        return (row if is_stored_alike else assemble(layout.shape, [(layout, row)])).value.node

    return rewrite(graph, rule)


def stream_results(graph: Graph) -> Graph:
    """Make a result such as `ys[:, :2]` or `ys @ H.T` one more of its scan's ys."""
    for index in range(len(graph.outputs)):
        graph = _stream_result(graph, index) or graph
    return graph


def _stream_result(graph: Graph, index: int) -> Graph | None:
    result = graph.outputs[index]
    is_repeated = any(view.value == result.value and view.is_whole for view in graph.outputs[:index])
    end = _last_scan([result])
    if not end or not result.layout.size or (is_stack(result.value) and result.is_whole and not is_repeated):
        return None
    axes = range(len(result.shape))
    *stacked, token = end.inputs
    length, _ = loop_of(end).detail
    for time in (axis for axis in axes if result.shape[axis] == length > 1):
        order = [time, *(axis for axis in axes if axis != time)]
        y = _Rows(token).of(result.transposed(order))
        if end not in needed_by([y]):
            longer = Node("end", (*stacked, y, token), (*end.results, Layout.row_major((length, *y.shape))))
            stack = longer.views()[-1].transposed([order.index(axis) for axis in axes])
            outputs = (*graph.outputs[:index], stack, *graph.outputs[index + 1 :])
            return replace(graph, outputs=_substitute(outputs, _pairs(end.views(), longer.views())))
    return None


def stream_totals(graph: Graph) -> Graph:
    """Keep a total over time, such as `ys.sum(axis=0)`, in its scan's carry."""
    while True:
        nodes = graph.nodes()
        scopes = scopes_of(nodes, ())
        for node in (node for node in nodes if node.operation in _TOTALS):
            end = _last_scan(node.inputs)
            if end and scopes[end] is scopes[node] and (term := _term(node, end)):
                graph = _with_total(graph, node, end, term)
                break
        else:
            return graph


def _term(reduction: Node, end: Node) -> View | None:
    """What one turn adds to the reduction, if that runs over time and the turn knows enough."""
    ((value, (shape, strides, offset)),) = reduction.inputs
    length, _ = loop_of(end).detail
    if length < 2 or shape[-1] % length or 0 in shape:
        return None
    width = shape[-1] // length  # `ys.sum()` sees time and the axes after it as one.
    over_time = Layout((length, *shape[:-1], width), (width * strides[-1], *strides), offset)
    row = _Rows(end.inputs[-1]).of(View(value, over_time))
    return None if end in needed_by([row]) else reduce(reduction.operation, row, [len(shape) - 1])


def _with_total(graph: Graph, reduction: Node, end: Node, term: View) -> Graph:
    loop, (join, neutral) = loop_of(end), _TOTALS[reduction.operation]
    carries = len(loop.inputs)
    initial = [constant(neutral).broadcast_to(term.shape)] * (2 if join == "add" else 1)
    added = [Layout.row_major(term.shape)] * len(initial)
    wider = Node(
        "loop", (*loop.inputs, *initial), (*loop.results[:-1], *added, loop.results[-1]), loop.detail
    )
    *kept, token = wider.views()
    new = _pairs(loop.views(), [*kept[:carries], token])
    *body, term = _substitute([*end.inputs, term], new)
    totals = _add(kept[-2], kept[-1], term) if join == "add" else [elementwise(join, kept[-1], term)]

    results = (*end.results[:carries], *added, *end.results[carries:])
    last = Node("end", (*body[:carries], *totals, *body[carries:]), results).views()
    new |= _pairs(end.views(), [*last[:carries], *last[len(kept) :]]) | _pairs(
        reduction.views(), last[carries:]
    )
    return replace(graph, outputs=_substitute(graph.outputs, new))


def _add(total: View, excess: View, term: View) -> list[View]:
    """The next total and excess, by Kahan's step, so that a long sum is as accurate as NumPy's."""
    term = elementwise("subtract", term, excess)
    larger = elementwise("add", total, term)
    excess = elementwise("subtract", elementwise("subtract", larger, total), term)
    is_finite = elementwise("less", elementwise("absolute", excess), constant(math.inf))
    return [larger, elementwise("where", is_finite, excess, constant(0))]


def _last_scan(views: Sequence[View]) -> Node | None:
    """The `end` of the last scan that the views need."""
    return next((node for node in reversed(needed_by(views)) if node.operation == "end"), None)


def _pairs(old: Sequence[View], new: Sequence[View]) -> dict[Value, Value]:
    return {before.value: after.value for before, after in zip(old, new, strict=False)}


def _substitute(views: Sequence[View], new: dict[Value, Value]) -> tuple[View, ...]:
    """Remake all that depends on a replaced value, so that it runs after the new one, and add it to `new`."""

    def moved(view: View) -> View:
        return View(new.get(view.value, view.value), view.layout)

    for node in needed_by(views):
        if Value(node, 0) not in new and any(view.value in new for view in node.inputs):
            new |= _pairs(node.views(), replace(node, inputs=tuple(map(moved, node.inputs))).views())
    return tuple(map(moved, views))


class _Rows:
    """What one turn of a loop sees of arrays whose first axis is time, made from rows where it can be."""

    def __init__(self, token: View) -> None:
        self._token, self._depth = token, 0
        self._known: dict[View, View] = {}

    def of(self, xs: View) -> View:
        if xs.layout.strides[0] == 0:
            return View(xs.value, xs.layout.row(0))
        if xs not in self._known:
            self._depth += 1
            row = self._recompute(xs) if self._depth <= _DEEPEST and xs.layout.size else None
            self._known[xs] = row or slice_of(self._token, xs)
            self._depth -= 1
        return self._known[xs]

    def _recompute(self, xs: View) -> View | None:
        node = xs.value.node
        if node.operation == "matmul":
            return self._product(xs)
        if node.operation == "assemble":
            return self._assembly(xs)
        if is_stack(xs.value) and node.inputs[-1] == self._token:
            y, row = node.inputs[xs.value.result], _within_row(xs.layout, xs.value.layout)
            layout = row and relocate(row, Layout.row_major(y.shape), y.layout)
            return layout and View(y.value, layout)
        operation = OPERATIONS.get(node.operation)
        if not operation or operation.kind is Kind.MATRIX or operation.failure:
            return None
        rank, sources = len(xs.value.layout.shape), []
        for value, (shape, strides, offset) in node.inputs:
            outer = relocate(xs.layout, xs.value.layout, Layout(shape[:rank], strides[:rank], offset))
            if outer is None:
                return None
            sources.append(
                View(value, Layout(outer.shape + shape[rank:], outer.strides + strides[rank:], outer.offset))
            )
        return apply(node.operation, *map(self.of, sources))[0]

    def _product(self, xs: View) -> View | None:
        """A turn needs one row of the left factor, or one column of the right."""
        whole, (a, b) = xs.value.layout, xs.value.node.inputs
        rows, columns = (relocate(xs.layout, whole, Layout(whole.shape, unit)) for unit in ((1, 0), (0, 1)))
        if rows is None or columns is None:
            return None
        for left, right, along, across in (
            (a, b, rows, columns),
            (b.transposed(), a.transposed(), columns, rows),
        ):
            if across.strides[0] == 0 and along.row(0).span() == (along.offset, along.offset):
                (terms,), (step,), offset = left.layout.row(along.offset)
                strides = (along.strides[0] * left.layout.strides[0], step)
                row = self.of(View(left.value, Layout((xs.shape[0], terms), strides, offset)))
                return View(apply("matmul", row.broadcast_to((1, terms)), right)[0].value, across.row(0))
        return None

    def _assembly(self, xs: View) -> View | None:
        """Each piece must reach across all of time, as the columns of `np.column_stack` do."""
        node, whole = xs.value.node, xs.value.layout
        if (row := _within_row(xs.layout, whole)) is None:
            return None
        pieces = []
        for place, piece in zip(node.detail, node.inputs, strict=True):
            order = sorted(range(len(place.shape)), key=lambda axis: -place.strides[axis])
            if (part := _within_row(place.transposed(order), whole)) is None:
                return None
            pieces.append((part, self.of(piece.transposed(order))))
        return View(assemble(whole.shape[1:], pieces).value, row)


def _within_row(view: Layout, whole: Layout) -> Layout | None:
    """Where each row of the view lies in the same row of a row-major array, if it does."""
    if not view.shape or (view.shape[:1], view.strides[:1]) != (whole.shape[:1], whole.strides[:1]):
        return None
    low, high = view.row(0).span()
    return view.row(0) if 0 <= low <= high < whole.strides[0] else None
