"""Computes, inside a scan's step, the current row of an array whose first axis is time."""

from collections.abc import Callable

from tenure.compiler.ir import building
from tenure.compiler.ir.graph import Type, Value, View
from tenure.compiler.ir.layout import Layout, relocate
from tenure.compiler.ir.operations import OPERATIONS, Kind

_DEEPEST = 50  # A longer chain of operations stays outside the loop, which bounds the recursion.


class Rows:
    """Takes views of the old graph, and adds nodes to the new step.

    `outside` gives a view's counterpart in the new graph, or None if it depends on the scan.
    """

    def __init__(self, outside: Callable[[View], View | None]) -> None:
        self.xs: dict[View, View] = {}  # The arrays that the step reads by rows, and its argument for each.
        self.ys: dict[Value, View] = {}  # The scan's own stacks, and the row of each.
        self._outside, self._depth = outside, 0
        self._known: dict[View, View | None] = {}

    def of(self, xs: View) -> View | None:
        """None if the row cannot be had before the scan has ended."""
        if xs.layout.strides[0] == 0:
            return self._outside(View(xs.value, xs.layout.row(0)))
        if xs not in self._known:
            self._depth += 1
            row = self._recompute(xs) if self._depth <= _DEEPEST and xs.layout.size else None
            self._known[xs] = row or self._read(xs)
            self._depth -= 1
        return self._known[xs]

    def _read(self, xs: View) -> View | None:
        if (array := self._outside(xs)) is None:
            return None
        if array not in self.xs:
            self.xs[array] = building.current().argument(Type(xs.shape[1:], xs.dtype))
        return self.xs[array]

    def _recompute(self, xs: View) -> View | None:
        node = xs.value.node
        if node.operation == "matmul":
            return self._product(xs)
        if node.operation == "assemble":
            return self._assembly(xs)
        if xs.value in self.ys:
            row = _within_row(xs.layout, xs.value.layout)
            return row and building.within(self.ys[xs.value], row)
        operation = OPERATIONS.get(node.operation)
        by_elements = operation and operation.kind is not Kind.MATRIX and not operation.failure
        if not by_elements and node.operation != "convert":
            return None
        rank, rows = len(xs.value.layout.shape), []
        for value, (shape, strides, offset) in node.inputs:
            outer = relocate(xs.layout, xs.value.layout, Layout(shape[:rank], strides[:rank], offset))
            if outer is None:
                return None
            source = Layout(outer.shape + shape[rank:], outer.strides + strides[rank:], outer.offset)
            if (each := self.of(View(value, source))) is None:
                return None
            rows.append(each)
        return building.add(node.operation, rows, [Type(xs.shape[1:], xs.dtype)])[0]

    def _product(self, xs: View) -> View | None:
        """A step needs one row of the left factor, or one column of the right."""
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
                if row and (fixed := self._outside(right)):
                    (product,) = building.apply("matmul", row.broadcast_to((1, terms)), fixed)
                    return View(product.value, across.row(0))
        return None

    def _assembly(self, xs: View) -> View | None:
        """Each piece must reach across all of time, as the columns of `np.column_stack` do."""
        node, whole = xs.value.node, xs.value.layout
        if (row := _within_row(xs.layout, whole)) is None:
            return None
        pieces = []
        for place, piece in zip(node.detail, node.inputs, strict=True):
            order = sorted(range(len(place.shape)), key=lambda axis: -place.strides[axis])
            part = _within_row(place.transposed(order), whole)
            if part is None or (source := self.of(piece.transposed(order))) is None:
                return None
            pieces.append((part, source))
        return View(building.assemble(whole.shape[1:], pieces).value, row)


def _within_row(view: Layout, whole: Layout) -> Layout | None:
    """Where each row of the view lies in the same row of a row-major array, if it does."""
    if not view.shape or (view.shape[:1], view.strides[:1]) != (whole.shape[:1], whole.strides[:1]):
        return None
    low, high = view.row(0).span()
    return view.row(0) if 0 <= low <= high < whole.strides[0] else None
