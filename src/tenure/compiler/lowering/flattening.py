"""From a graph to the flat form that placement works on, whose nodes are kernel calls.

There every element is a float, results are laid out as their kernels need, and there are no regions. A scan
becomes a `loop`, a `slice` for each of its xs, and an `end`. Its step is whatever depends on the first two,
so what does not change from step to step is computed once.
"""

from collections import Counter
from collections.abc import Collection, Sequence

from tenure.compiler.ir import building
from tenure.compiler.ir.graph import Graph, Node, Type, Value, View
from tenure.compiler.ir.layout import Layout, Shape
from tenure.compiler.ir.rewriting import arguments_of, inline
from tenure.compiler.lowering.kernels import KERNELS
from tenure.compiler.lowering.scopes import loop_of, scopes_of


class _ColumnMajor(Type):
    @property
    def layout(self) -> Layout:
        return Layout.column_major(self.shape)


def flatten(graph: Graph) -> Graph:
    """The graph must have no composites."""
    with building.Builder(graph.dtype).active() as builder:
        inputs = [builder.argument(_floats(node.results[0].shape)) for node in graph.inputs]
        return builder.finish(inline(graph, inputs, _flat))


def is_stack(value: Value) -> bool:
    """Whether the value is one of a scan's ys."""
    return value.node.operation == "end" and value.result >= len(loop_of(value.node).inputs)


def _floats(shape: Shape, order: str = "C") -> Type:
    return (Type if order == "C" else _ColumnMajor)(shape, building.current().dtype)


def _flat(node: Node, inputs: Sequence[View]) -> Sequence[View]:
    shapes = [type.shape for type in node.results]
    if node.operation == "convert":
        return inputs
    if node.operation == "scan":
        return _loop(node, inputs)
    if node.operation in ("constant", "assemble"):
        return building.add(node.operation, inputs, map(_floats, shapes), node.detail)
    kernel = KERNELS[node.operation]
    hidden = kernel.temporaries(*(view.shape for view in inputs))
    types = map(_floats, [*hidden, *shapes], kernel.orders or "C" * len(shapes))
    return building.add(node.operation, inputs, types)[len(hidden) :]


def _loop(scan: Node, inputs: Sequence[View]) -> Sequence[View]:
    length, reverse, carries, count = scan.detail
    # The last result is empty. It ties the slices and the end to their loop.
    types = [_floats(view.shape) for view in inputs[:carries]] + [_floats((0,))]
    *carry, token = building.add("loop", inputs[:carries], types, (length, reverse))
    xs, captures = inputs[carries : carries + count], inputs[carries + count :]
    rows = [building.add("slice", [x, token], [_floats(x.shape[1:])])[0] for x in xs]
    results = inline(scan.regions[0], [*carry, *rows, *captures], _flat)
    return building.add("end", [*results, token], [_floats(type.shape) for type in scan.results])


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
