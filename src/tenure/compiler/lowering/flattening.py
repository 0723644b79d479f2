"""From a graph to the flat form that placement works on, whose nodes are kernel calls.

There every element is a float, results are laid out as their kernels need, and there are no regions. A scan
becomes a `loop`, a `slice` for each of its xs, and an `end`. Its step is whatever depends on the first two,
so what does not change from step to step is computed once.

A `while` becomes a masked loop, whose carry is `where(mask, new, old)`, and a costly arm of a `cond` a masked
loop of one turn. A cheap arm is if-converted. `fail` and the puts take the mask as one more input.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager

from tenure.compiler.ir import building
from tenure.compiler.ir.graph import Graph, Node, Type, Value, View
from tenure.compiler.ir.layout import Layout, Shape, relocate
from tenure.compiler.ir.rewriting import arguments_of, inline
from tenure.compiler.lowering.arms import Arms
from tenure.compiler.lowering.kernels import KERNELS
from tenure.compiler.lowering.scopes import Turns, loop_of, scopes_of


class _ColumnMajor(Type):
    @property
    def layout(self) -> Layout:
        return Layout.column_major(self.shape)


def flatten(graph: Graph) -> Graph:
    """The graph must have no composites."""
    with building.Builder(graph.dtype).active() as builder:
        inputs = [builder.argument(_floats(node.results[0].shape)) for node in graph.inputs]
        return builder.finish(inline(graph, inputs, _Flattener().rule))


def is_stack(value: Value) -> bool:
    """Whether the value is one of a scan's ys."""
    return value.node.operation == "end" and value.result >= len(loop_of(value.node).inputs)


def _floats(shape: Shape, order: str = "C") -> Type:
    return (Type if order == "C" else _ColumnMajor)(shape, building.current().dtype)


class _Flattener:
    def __init__(self) -> None:
        self._arms = Arms()
        self._mask: View | None = None  # Of the innermost masked loop, and of the cheap arms within that.
        self._zero, self._one = building.constant(0), building.constant(1)

    def rule(self, node: Node, inputs: Sequence[View]) -> Sequence[View]:
        shapes = [type.shape for type in node.results]
        match node.operation:
            case "convert":
                return inputs
            case "scan":
                return self._scan(node, inputs)
            case "while":
                return self._while(node, inputs)
            case "cond":
                return self._cond(node, inputs)
            case "constant" | "assemble":
                return building.add(node.operation, inputs, map(_floats, shapes), node.detail)
            case "fail" | "put" | "put_add":
                masked = [*inputs, self._mask or self._one]
                return building.add(node.operation, masked, map(_floats, shapes), node.detail)
        kernel = KERNELS[node.operation]
        hidden = kernel.temporaries(*(view.shape for view in inputs))
        types = map(_floats, [*hidden, *shapes], kernel.orders or "C" * len(shapes))
        return building.add(node.operation, inputs, types)[len(hidden) :]

    def _scan(self, scan: Node, inputs: Sequence[View]) -> Sequence[View]:
        length, reverse, carries, count = scan.detail
        *carry, token = _open(inputs[:carries], Turns(length, reverse))
        xs, captures = inputs[carries : carries + count], inputs[carries + count :]
        rows = [building.add("slice", [x, token], [_floats(x.shape[1:])])[0] for x in xs]
        results = inline(scan.regions[0], [*carry, *rows, *captures], self.rule)
        return _close(results, token, [type.shape for type in scan.results], scan.regions[0])

    def _while(self, node: Node, inputs: Sequence[View]) -> Sequence[View]:
        (carries, limit), (body,) = node.detail, node.regions
        *carry, token = _open(inputs[:carries], Turns(limit, masked=True))
        mask = carry[0]
        with self._under(mask):
            again, *new = inline(body, [*carry, *inputs[carries:]], self.rule)
        merged = [
            a if self._differs_only(mask, a, b) else _where(mask, a, b)
            for a, b in zip(new, carry[1:], strict=True)
        ]
        return _close([_where(mask, again, self._zero), *merged], token, [x.shape for x in carry], body)

    def _cond(self, node: Node, inputs: Sequence[View]) -> Sequence[View]:
        """The lesser arm gives the results for all systems, and the other replaces them in its own."""
        predicate, *captures = inputs
        masks = predicate, building.add("equal", [predicate, self._zero], [_floats(())])[0]
        results: Sequence[View] | None = None
        for mask, arm in sorted(zip(masks, node.regions, strict=True), key=lambda x: self._arms.work(x[1])):
            if self._arms.is_cheap(arm):
                results = self._cheap_arm(predicate, mask, arm, captures, results)
                continue
            initial = results or [self._zero.broadcast_to(view.shape) for view in arm.outputs]
            mask, *old, token = _open([mask, *initial], Turns(1, masked=True))
            with self._under(mask):
                new = inline(arm, captures, self.rule)
            merged = [_where(mask, a, b) for a, b in zip(new, old, strict=True)] if results else new
            results = _close([mask, *merged], token, [x.shape for x in (mask, *old)], arm)[1:]
        return results or ()

    def _cheap_arm(
        self, predicate: View, mask: View, arm: Graph, captures: Sequence[View], others: Sequence[View] | None
    ) -> Sequence[View]:
        within = _where(self._mask, mask, self._zero) if self._mask else mask
        with self._under(within):
            new = inline(arm, captures, self.rule)

        def merged(own: View, other: View) -> View:
            if self._differs_only(within, own, other):
                return own
            return _where(predicate, own, other) if mask is predicate else _where(predicate, other, own)

        return list(map(merged, new, others or new))

    @contextmanager
    def _under(self, mask: View) -> Iterator[None]:
        outer, self._mask = self._mask, mask
        yield
        self._mask = outer

    def _differs_only(self, mask: View, new: View, old: View) -> bool:
        """Whether `new` is `old` but for puts under the mask, so that no selection need copy the table."""
        while new != old and (put := new.value.node).operation in ("put", "put_add"):
            table, narrower = put.inputs[0], put.inputs[-1]
            while narrower != mask and (both := narrower.value.node).operation == "where":
                if both.inputs[2] != self._zero or both.results[0].shape:
                    return False
                narrower = both.inputs[0]
            layout = relocate(new.layout, new.value.layout, table.layout)
            if narrower != mask or layout is None:
                return False
            new = View(table.value, layout)
        return new.value == old.value and new.layout.broadcast_to(new.shape) == old.layout.broadcast_to(
            old.shape
        )


def _open(initial: Sequence[View], turns: Turns) -> Sequence[View]:
    """The carry, and then an empty token that ties the slices and the end to their loop."""
    return building.add("loop", initial, [*(_floats(view.shape) for view in initial), _floats((0,))], turns)


def _close(results: Sequence[View], token: View, shapes: Sequence[Shape], region: Graph) -> Sequence[View]:
    """The end keeps the old region, only so that it has an effect if that has."""
    return building.add("end", [*results, token], map(_floats, shapes), regions=(region,))


def _where(mask: View, a: View, b: View) -> View:
    return building.add("where", [mask.broadcast_to(a.shape), a, b], [_floats(a.shape)])[0]


def fuse_products(flat: Graph, shared: Collection[Node]) -> Graph:
    """Let a product add itself to the sum that is its only use."""
    reads = (view for node in flat.nodes for view in node.inputs)
    uses, scopes = Counter(view.value for view in (*reads, *flat.outputs)), scopes_of(flat, shared)

    def rule(node: Node, inputs: Sequence[View]) -> Sequence[View] | None:
        for side in {"add": (1, 0), "subtract": (1,)}.get(node.operation, ()):
            product = node.inputs[side].value
            if (
                product.node.operation != "matmul"
                or uses[product] > 1
                or scopes[product.node] != scopes[node]
            ):
                continue
            a, b = inputs[side].value.node.inputs
            for left, right, layout in (
                (a, b, product.layout),
                (b.transposed(), a.transposed(), product.layout.transposed()),
            ):
                if _squeezed(inputs[side].layout) == _squeezed(layout):
                    operands = left, right, _with_unit_axes(inputs[1 - side], layout.shape)
                    (total,) = building.add(f"matmul_{node.operation}", operands, [_floats(layout.shape)])
                    return [View(total.value, node.results[0].layout)]
        return None

    with building.Builder(flat.dtype).active() as builder:
        return builder.finish(inline(flat, arguments_of(flat), rule))


def _squeezed(layout: Layout) -> Layout:
    return layout.transposed([axis for axis, n in enumerate(layout.shape) if n != 1])


def _with_unit_axes(view: View, shape: Shape) -> View:
    strides = iter(_squeezed(view.layout).strides)
    return View(
        view.value, Layout(shape, tuple(0 if n == 1 else next(strides) for n in shape), view.layout.offset)
    )
