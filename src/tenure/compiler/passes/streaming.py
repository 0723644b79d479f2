"""Moves work on whole time series into a scan, a row at each step, so that it needs no scratch.

In `(zs - ys @ H.T).sum(axis=0)`, where `ys` come from a scan, step t can compute `zs[t] - y @ H.T` and add
it to a total in the carry. Then no array over time is stored. Three kinds of work move: what prepares the
xs, totals over time, and outputs of the function that are made of the ys row by row.
"""

import math
from collections import defaultdict
from collections.abc import Sequence

from tenure.compiler.ir import building
from tenure.compiler.ir.building import Builder, constant, elementwise
from tenure.compiler.ir.graph import Graph, Node, Value, View
from tenure.compiler.ir.layout import Layout
from tenure.compiler.ir.operations import OPERATIONS
from tenure.compiler.ir.rewriting import Copy, arguments_of, inline
from tenure.compiler.passes.rows import Rows

# For each reduction that a carry can keep, what joins two totals, and the total of nothing.
_TOTALS = {
    "sum": ("add", 0.0),
    "prod": ("multiply", 1.0),
    "max": ("maximum", -math.inf),
    "min": ("minimum", math.inf),
}


def stream(graph: Graph) -> Graph:
    return _Streaming(graph, outermost=True).run() if any(node.regions for node in graph.nodes) else graph


class _Streaming:
    """Copies one region. A node is copied early if a scan before it comes to need it."""

    def __init__(self, graph: Graph, *, outermost: bool) -> None:
        self._graph, self._outermost, self._builder = graph, outermost, Builder(graph.dtype)
        self._positions = {node: position for position, node in enumerate(graph.nodes)}
        self._last_scan: dict[Node, Node] = {}  # The last scan that a node is, or depends on.
        self._reductions: dict[Node, list[Node]] = defaultdict(list)  # By their last scan.
        for node in graph.nodes:
            scans = [scan for view in node.inputs if (scan := self._last_scan.get(view.value.node))]
            if node.operation == "scan":
                self._last_scan[node] = node
            elif scans:
                self._last_scan[node] = max(scans, key=self._positions.__getitem__)
                if node.operation in _TOTALS:
                    self._reductions[self._last_scan[node]].append(node)
        self._outputs: dict[int, View] = {}  # Those that have become ys.

    def run(self) -> Graph:
        with self._builder.active():
            self._copy = Copy(self._graph, arguments_of(self._graph))
            for node in self._graph.nodes:
                if node.operation == "scan":
                    self._scan(node)
                elif Value(node, 0) not in self._copy.images:
                    self._copy.node(node, _in_regions)
            outputs = enumerate(self._graph.outputs)
            return self._builder.finish([self._outputs.get(i) or self._copy.view(x) for i, x in outputs])

    def _before(self, scan: Node, view: View) -> View | None:
        """The view in the new graph, if it can be had before the scan runs."""
        if self._last_scan.get(view.value.node) is scan:
            return None
        missing, pending = set(), [view.value]
        while pending:
            if (value := pending.pop()) not in self._copy.images and value.node not in missing:
                missing.add(value.node)
                pending += [view.value for view in value.node.inputs]
        if self._graph.has_effect and any(map(_may_fail, missing)):  # It must not overtake a `fail`.
            return None
        with self._builder.active():
            for node in sorted(missing, key=self._positions.__getitem__):
                self._copy.node(node, _in_regions)
            return self._copy.view(view)

    def _scan(self, scan: Node) -> None:
        length, reverse, carries, count = scan.detail
        inputs = [self._copy.view(view) for view in scan.inputs]
        initial, step = inputs[:carries], _Streaming(scan.regions[0], outermost=False).run()
        with Builder(self._graph.dtype, lambda: scan.source).active() as builder:
            rows = Rows(lambda view: self._before(scan, view))
            carry = [builder.argument(view.type) for view in initial]
            x = [row for xs in scan.inputs[carries : carries + count] if (row := rows.of(xs))]
            results = inline(step, [*carry, *x, *inputs[carries + count :]])
            rows.ys = dict(zip(scan.values()[carries:], results[carries:], strict=True))
            new, ys, totals = results[:carries], results[carries:], {}
            for reduction in self._reductions[scan]:
                if term := _term(reduction, rows, length):
                    totals[Value(reduction, 0)] = len(carry)
                    self._keep_total(reduction.operation, term, initial, carry, new)
            streamed = self._streamed_outputs(scan, rows, ys) if self._outermost else {}
            builder.inputs = [view.value.node for view in (*carry, *rows.xs.values())]
            step = builder.finish([*new, *ys])

        self._builder.locate = lambda: scan.source
        last = building.scan(initial, list(rows.xs), step, length, reverse)
        stacks = last[len(carry) :]
        self._copy.images.update(zip(scan.values(), (*last[:carries], *stacks), strict=False))
        for value, index in totals.items():
            self._copy.images[value] = building.convert(last[index], value.type.dtype)
        for output, (index, axes) in streamed.items():
            self._outputs[output] = stacks[index].transposed(axes)

    def _keep_total(
        self, reduction: str, term: View, initial: list[View], carry: list[View], new: list[View]
    ) -> None:
        """Lengthen the carry by a total of the terms."""
        (join, neutral), term = _TOTALS[reduction], building.convert(term, self._graph.dtype)
        for _ in range(2 if join == "add" else 1):
            with self._builder.active():
                initial.append(constant(neutral).broadcast_to(term.shape))
            carry.append(building.current().argument(term.type))
        new += _add(carry[-2], carry[-1], term) if join == "add" else [elementwise(join, carry[-1], term)]

    def _streamed_outputs(self, scan: Node, rows: Rows, ys: list[View]) -> dict[int, tuple[int, list[int]]]:
        """Make outputs such as `ys[:, :2]` more of the ys. For each, gives its index and its axes' order."""
        streamed, stored = {}, set()
        for index, output in enumerate(self._graph.outputs):
            if self._last_scan.get(output.value.node) is not scan or not output.layout.size:
                continue
            if output.value in rows.ys and output.is_whole and output.value not in stored:
                stored.add(output.value)
                continue
            axes = range(len(output.shape))
            for time in (axis for axis in axes if output.shape[axis] == scan.detail.length > 1):
                order = [time, *(axis for axis in axes if axis != time)]
                if y := rows.of(output.transposed(order)):
                    streamed[index] = len(ys), [order.index(axis) for axis in axes]
                    ys.append(y)
                    break
        return streamed


def _may_fail(node: Node) -> bool:
    return bool(node.regions or (node.operation in OPERATIONS and OPERATIONS[node.operation].failure))


def _in_regions(node: Node, inputs: Sequence[View]) -> Sequence[View]:
    regions = tuple(_Streaming(region, outermost=False).run() for region in node.regions)
    return building.add(node.operation, inputs, node.results, node.detail, regions)


def _term(reduction: Node, rows: Rows, length: int) -> View | None:
    """What one step adds to a reduction. None unless that runs over time, and the step can compute it."""
    ((value, (shape, strides, offset)),) = reduction.inputs
    if length < 2 or shape[-1] % length or 0 in shape:
        return None
    width = shape[-1] // length  # `ys.sum()` sees time and the axes after it as one.
    row = rows.of(View(value, Layout((length, *shape[:-1], width), (width * strides[-1], *strides), offset)))
    return row and building.reduce(reduction.operation, row, [len(shape) - 1])


def _add(total: View, excess: View, term: View) -> list[View]:
    """The next total and excess, by Kahan's step, so that a long sum is as accurate as NumPy's."""
    term = elementwise("subtract", term, excess)
    larger = elementwise("add", total, term)
    excess = elementwise("subtract", elementwise("subtract", larger, total), term)
    is_finite = elementwise("less", elementwise("absolute", excess), constant(math.inf))
    return [larger, elementwise("where", is_finite, excess, constant(0))]
