"""Decides where each value lives, so that as few as possible are ever copied.

A value is made in the place that it would otherwise be copied to: an output, a piece of an assembled
array, a scan's carry, or the storage that its last user overwrites.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from tenure.compiler.ir.graph import Graph, Node, Value, View
from tenure.compiler.ir.layout import Layout, relocate
from tenure.compiler.ir.operations import Kind
from tenure.compiler.lowering.flattening import is_stack
from tenure.compiler.lowering.kernels import KERNELS
from tenure.compiler.lowering.program import Argument, Operand
from tenure.compiler.lowering.scopes import Level, Scope, ends_of, loop_of


class Use(NamedTuple):
    layout: Layout
    node: Node | None  # None for an output of the graph.


def is_blas_matrix(layout: Layout) -> bool:
    """Whether BLAS can take the layout: one axis is contiguous, and the other steps over it."""
    if len(layout.shape) < 2:
        return layout.size <= 1 or layout.strides[0] == 1
    return any(
        (x.shape[1] <= 1 or x.strides[1] == 1) and (x.shape[0] <= 1 or x.strides[0] >= max(x.shape[1], 1))
        for x in (layout, layout.transposed())
    )


class Placement:
    """`homes` has the place of each value's elements, in the value's shape, and `blocks` the sizes in cells.

    Constants are left to the lowering.
    """

    def __init__(
        self, graph: Graph, arguments: Sequence[Argument], scopes: Mapping[Node, Scope], *, tiled: bool
    ) -> None:
        self._scopes, self._tiled = scopes, tiled
        self._positions = {node: position for position, node in enumerate(scopes)}
        self._ends = ends_of(scopes)
        self.blocks: dict[str, int] = {}
        self._last_reads: dict[str | int, int] = {}  # For a carry's block, where its last reader runs.
        self.homes = {
            Value(node, 0): Operand(index, arguments[index].layout) for index, node in enumerate(graph.inputs)
        }
        self.uses: dict[Value, list[Use]] = defaultdict(list)
        for node in scopes:
            for view in node.inputs:
                self.uses[view.value].append(Use(view.layout, node))
        for view in graph.outputs:
            self.uses[view.value].append(Use(view.layout, None))

        for index, view in enumerate(graph.outputs, len(graph.inputs)):
            output = arguments[index]
            if not output.deferred and (tiled or output.dtype == graph.dtype):
                self._build_in_output(view, Operand(index, output.layout))
        for node, position in reversed(self._positions.items()):
            if node.operation not in ("argument", "constant"):
                self._place(node, f"{node.operation}{position}")

    def new_block(self, name: str, layout: Layout) -> Operand:
        self.blocks[name] = layout.size
        return Operand(name, layout)

    def _build_in_output(self, view: View, place: Operand) -> None:
        # Nothing overwrites an output, so the value may have any other uses. A tiled kernel cannot reach an
        # output, but a scan can stream its ys there.
        value = view.value
        if self._scopes[value.node] is not Level.SYSTEM or (self._tiled and not self._streams(value)):
            return
        if self._move(view, place) and value.node.operation == "assemble" and _is_disjoint(value.node):
            for piece, target in self._pieces(value.node):
                self._build_in_output(piece, target)

    def _streams(self, value: Value) -> bool:
        if value.node.operation == "assemble":
            return _is_disjoint(value.node) and any(is_stack(view.value) for view in value.node.inputs)
        return is_stack(value)

    def _place(self, node: Node, name: str) -> None:
        for index, value in enumerate(node.values()):
            if value not in self.homes:
                self.homes[value] = self.new_block(f"{name}.{index}" if index else name, value.layout)
            if node.operation == "end" and not is_stack(value):
                self.homes[Value(loop_of(node), index)] = self.homes[value]

        if node.operation == "end":
            self._build_in_carries(node)
        elif node.operation == "assemble":
            pieces = list(self._pieces(node))
            for piece, target in pieces if _is_disjoint(node) else pieces[:1]:
                if self._dies_in(piece, node, times=1) and (target.in_scratch or not self._tiled):
                    self._move(piece, target)
        elif kernel := KERNELS.get(node.operation):
            for index in kernel.reuses if kernel.overwrites is None else (kernel.overwrites,):
                view = node.inputs[index]
                times = node.inputs.count(view) if kernel.kind is Kind.ELEMENTWISE else 1
                if self._dies_in(view, node, times) and self._move(view, self.homes[Value(node, 0)]):
                    break

    def _build_in_carries(self, end: Node) -> None:
        loop = loop_of(end)
        for index, view in enumerate(end.inputs[: len(loop.inputs)]):
            old = Value(loop, index)
            if self._scopes[view.value.node] is loop:
                readers = (self._position_in(loop, use.node) for use in self.uses[old] if use.node)
                self._last_reads[self.homes[old].space] = max(readers, default=-1)
                self._move(view, self.homes[old])

    def _position_in(self, loop: Node, node: Node) -> int:
        """Where a node runs among the loop's own. One of an inner loop runs where that ends."""
        while isinstance(scope := self._scopes[node], Node) and scope is not loop:
            node = self._ends[scope]
        return self._positions[node]

    def _pieces(self, node: Node) -> Iterator[tuple[View, Operand]]:
        home = self.homes[Value(node, 0)]
        for piece, place in zip(node.inputs, node.detail, strict=True):
            yield piece, Operand(home.space, moved(place, node.results[0].layout, home.layout))

    def _dies_in(self, view: View, node: Node, times: int) -> bool:
        """Whether the node is the last to read the value, and reads it only that many times."""
        uses, scope = self.uses[view.value], self._scopes[node]
        if uses[-1].node is not node or self._scopes[view.value.node] is not scope:
            return False
        return sum(use.node is node for use in uses) == times and self._is_read_within(view.value, scope)

    def _is_read_within(self, value: Value, scope: Scope) -> bool:
        """Whether each user of the value reads it at once, in this scope. A loop would read it later."""
        users = (use.node for use in self.uses[value])
        return all(u and self._scopes[u] is scope and u.operation not in ("loop", "end") for u in users)

    def _move(self, view: View, place: Operand) -> bool:
        """Make the value live so that the view lies at `place`, if its maker and its users allow."""
        value, node = view.value, view.value.node
        if value in self.homes or node.operation in ("constant", "loop") or not view.is_whole:
            return False
        if node.operation == "end" and not is_stack(value):
            return False
        layout = relocate(value.layout, view.layout, place.layout)
        if layout is None:
            return False
        wait = self._last_reads.get(place.space, -1) - self._positions[node]
        if wait > 0 or (wait == 0 and not self._updates_in_place(value, Operand(place.space, layout))):
            return False
        kernel = KERNELS.get(node.operation)
        if kernel and kernel.orders and layout.strides != value.layout.strides:
            return False
        if kernel and kernel.has_blas and not self._tiled and not is_blas_matrix(layout):
            return False
        views = [use.layout for use in self.uses[value]] + list(
            node.detail if node.operation == "assemble" else ()
        )
        if any(relocate(other, value.layout, layout) is None for other in views):
            return False
        self.homes[value] = Operand(place.space, layout)
        return True

    def _updates_in_place(self, value: Value, place: Operand) -> bool:
        """Whether its kernel may write the value over the old carry, which it is the last to read."""
        if value.result or (kernel := KERNELS.get(value.node.operation)) is None:
            return False
        allowed = kernel.reuses if kernel.overwrites is None else (kernel.overwrites,)
        for index, view in enumerate(value.node.inputs):
            if (home := self.homes.get(view.value)) and home.space == place.space:
                layout = relocate(view.layout, view.value.layout, home.layout)
                if index not in allowed or not (layout and is_same(place, Operand(home.space, layout))):
                    return False
        return True


def is_same(a: Operand, b: Operand | None) -> bool:
    """Whether they are the same elements in the same order. The stride of an axis of one means nothing."""
    return (
        b is not None
        and (a.space, a.advance) == (b.space, b.advance)
        and a.layout.broadcast_to(a.layout.shape) == b.layout.broadcast_to(b.layout.shape)
    )


def moved(view: Layout, old: Layout, new: Layout) -> Layout:
    """As `relocate`, for a move that the placement has allowed."""
    layout = relocate(view, old, new)
    assert layout is not None
    return layout


def _is_disjoint(assembly: Node) -> bool:
    return sum(view.layout.size for view in assembly.inputs) == assembly.results[0].layout.size
