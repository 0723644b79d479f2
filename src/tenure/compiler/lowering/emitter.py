"""From a graph to a program, for arguments with known types and strides."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from tenure.compiler.ir.graph import Graph, Node, Value, View
from tenure.compiler.ir.layout import Layout, matrices, relocate
from tenure.compiler.ir.operations import Failure, Kind, Raise
from tenure.compiler.lowering.codes import code_of
from tenure.compiler.lowering.flattening import flatten, fuse_products, is_stack
from tenure.compiler.lowering.kernels import KERNELS
from tenure.compiler.lowering.lifetimes import blocks_of
from tenure.compiler.lowering.placement import Placement, is_blas_matrix, is_same, moved
from tenure.compiler.lowering.program import Argument, Operand, Program, Repeat, Step
from tenure.compiler.lowering.scopes import Level, Scope, ends_of, loop_of, scopes_of
from tenure.compiler.lowering.tables import gather_tables
from tenure.planning import plan

# Enough search to close most gaps in a small program, in a millisecond or so of its first call.
_PLANNING_EFFORT = 1e-4
# A tile holds no larger value as a rule, but may load a short excerpt of one.
LARGEST_VALUE, LONGEST_EXCERPT = 4096, 128


def lower(graph: Graph, arguments: Sequence[Argument], *, tiled: bool, cell_bytes: int) -> Program:
    """`arguments` describes the inputs and then the outputs of the graph, which has been optimized."""

    def shared(flat: Graph) -> set[Node]:
        return {node for node, argument in zip(flat.inputs, arguments, strict=False) if argument.shared}

    flat = gather_tables(flatten(graph), arguments)
    flat = fuse_products(flat, shared(flat))
    raises = tuple(dict.fromkeys(node.detail for node in graph.walk() if node.operation == "fail"))
    emitter = _Emitter(flat, arguments, scopes_of(flat, shared(flat)), raises, tiled)
    prologue, body = tuple(emitter.steps[Level.CALL]), tuple(emitter.steps[Level.SYSTEM])
    blocks = blocks_of(prologue, body, emitter.placement.blocks, cell_bytes)
    scratch = plan(blocks, alignment=cell_bytes if tiled else 64, effort=_PLANNING_EFFORT)
    return Program(
        graph.dtype,
        tiled,
        emitter.arguments,
        len(graph.inputs),
        emitter.constants,
        prologue,
        body,
        cell_bytes,
        scratch,
        raises,
    )


class _Emitter:
    """Appends each node's steps to its scope. A loop joins the scope around it when its `end` comes."""

    def __init__(
        self,
        graph: Graph,
        arguments: Sequence[Argument],
        scopes: dict[Node, Scope],
        raises: Sequence[Raise],
        tiled: bool,
    ) -> None:
        self._dtype, self._scopes, self._tiled = graph.dtype, scopes, tiled
        self.placement = Placement(graph, arguments, scopes, tiled=tiled)
        self.steps: dict[Scope, list[Step | Repeat]] = defaultdict(list)
        self._ends = ends_of(scopes)
        self._sites: dict[Raise | Node, int] = {how: site for site, how in enumerate(raises, 1)}
        self._fetched: dict[View, Operand] = {}
        self._sliced = {node.inputs[0].value for node in scopes if node.operation == "slice"}

        pool, size = [np.empty(0)], 0
        for node in scopes:
            if node.operation == "constant":
                self.placement.homes[Value(node, 0)] = Operand(
                    len(arguments), node.results[0].layout._replace(offset=size)
                )
                pool.append(node.detail.ravel())
                size += node.detail.size
        with np.errstate(over="ignore"):
            self.constants = np.concatenate(pool).astype(graph.dtype)
        self.arguments = (*arguments, Argument(graph.dtype, Layout.row_major((size,)), shared=True))

        for node, scope in scopes.items():
            if node.operation in KERNELS:
                self._operation(node, scope)
            elif node.operation == "gather":
                self._gather(node, scope)
            elif node.operation == "fail":
                code = code_of(node.detail.status, self._sites[node.detail])
                self.steps[scope].append(
                    Step("fail", tuple(_matrix(self._read(x)) for x in node.inputs), code)
                )
            elif node.operation == "assemble":
                self._assemble(node, scope)
            elif node.operation == "slice":
                self._slice(node, scope)
            elif node.operation == "end":
                self._end(node, scope)
        self._outputs(graph)
        if raises:
            self._invalidate(graph)

    def _operation(self, node: Node, scope: Scope) -> None:
        kernel = KERNELS[node.operation]
        results = [self.placement.homes[view.value] for view in node.views()]
        if not any(result.layout.size for result in results):
            return
        inputs = []
        for index, view in enumerate(node.inputs):
            if index == kernel.overwrites:
                self._copy_view(scope, results[0], view)
                continue
            operand = self._read(view)
            if not self._tiled and kernel.has_blas and not is_blas_matrix(operand.layout):
                operand = self._temporary(scope, operand)
            inputs.append(operand)
        operands = results + inputs
        if kernel.workspace and not self._tiled:
            size = kernel.workspace(*(view.shape for view in node.inputs))
            operands.append(self._block("workspace", Layout.row_major((size,))))

        layouts = [operand.layout for operand in operands]
        if kernel.kind is Kind.ELEMENTWISE:
            calls = list(matrices(layouts))
        elif kernel.kind is Kind.REDUCTION:
            calls = _reductions(*layouts)
        else:
            calls = [[_matrix(x).layout for x in operands]]
        code = self._code(node, kernel.failure) if kernel.failure else 0
        for call in calls:
            placed = tuple(Operand(x.space, layout) for x, layout in zip(operands, call, strict=True))
            self.steps[scope].append(Step(node.operation, placed, code))

    def _code(self, node: Node, failure: Failure) -> int:
        """A failure of the prologue counts from where the body would have met it, after any earlier one."""
        outermost = node
        while isinstance(scope := self._scopes[outermost], Node):
            outermost = self._ends[scope]
        if scope is Level.SYSTEM:
            return int(failure)
        code = code_of(failure, self._sites.setdefault(node, len(self._sites) + 1))
        self.steps[Level.SYSTEM].append(Step("inherit", (), code))
        return code

    def _gather(self, node: Node, scope: Scope) -> None:
        target, (table, indices) = self.placement.homes[Value(node, 0)], node.inputs
        space, home, _ = self.placement.homes[table.value]
        start = home.offset if table.value.node.operation == "constant" else 0
        source = Operand(space, node.detail._replace(offset=start + node.detail.offset))
        if target.layout.size:
            self.steps[scope].append(Step("gather", (target, source, _matrix(self._read(indices)))))

    def _assemble(self, node: Node, scope: Scope) -> None:
        home = self.placement.homes[Value(node, 0)]
        for piece, place in zip(node.inputs, node.detail, strict=True):
            self._copy_view(
                scope, Operand(home.space, moved(place, node.results[0].layout, home.layout)), piece
            )

    def _slice(self, node: Node, scope: Scope) -> None:
        xs = node.inputs[0]
        source = self._at_home(xs) or self._read(xs)
        self._copy(scope, self.placement.homes[Value(node, 0)], _at_turn(source, loop_of(node)))

    def _end(self, node: Node, scope: Scope) -> None:
        loop, homes = loop_of(node), self.placement.homes
        carry = [homes[Value(node, index)] for index in range(len(loop.inputs))]
        for target, initial in zip(carry, loop.inputs, strict=True):
            self._copy_view(scope, target, initial)
        for stack, y in zip(node.views(), node.inputs, strict=False):
            if is_stack(stack.value) and stack.layout.size:
                self._copy(loop, _at_turn(homes[stack.value], loop), self._read(y))
        # The new carry may be the old one in another order, and so must not be overwritten as it is read.
        sources = [self._read(view) for view in node.inputs[: len(carry)]]
        for index, source in enumerate(sources):
            if source != carry[index] and any(source.space == old.space for old in carry):
                sources[index] = self._temporary(loop, source)
        for target, source in zip(carry, sources, strict=True):
            self._copy(loop, target, source)
        narrow = [Step("narrow", (_matrix(carry[0]),))] if loop.detail.masked else []
        self.steps[scope].append(Repeat(loop.detail.limit, (*narrow, *self.steps.pop(loop, ()))))

    def _outputs(self, graph: Graph) -> None:
        # An output may lie on an input, so all that is to be stored is read before any of it is written.
        stores = []
        for index, view in enumerate(graph.outputs, len(graph.inputs)):
            target = Operand(index, self.arguments[index].layout)
            if not is_same(target, self._at_home(view)):
                source = self._read(view)
                if isinstance(source.space, int) and source.space < len(graph.inputs):
                    source = self._temporary(Level.SYSTEM, source)
                stores.append((target, source))
        for target, source in stores:
            self._copy(Level.SYSTEM, target, source)

    def _invalidate(self, graph: Graph) -> None:
        for index, output in enumerate(self.arguments[len(graph.inputs) : -1], len(graph.inputs)):
            for (layout,) in matrices([output.layout]) if output.layout.size else ():
                self.steps[Level.SYSTEM].append(Step("invalidate", (Operand(index, layout),)))

    def _at_home(self, view: View) -> Operand | None:
        """Where the view lies. None if no strides describe it, as for a reshaped slice of an argument."""
        home = self.placement.homes[view.value]
        layout = relocate(view.layout, view.value.layout, home.layout)
        return None if layout is None else Operand(home.space, layout)

    def _read(self, view: View) -> Operand:
        """The view, where a kernel can read it. A load goes into the value's own scope, and happens once."""
        value, place = view.value, self._at_home(view)
        if place and (place.layout.size == 0 or self._is_readable(place)):
            return place
        streamed = value.node.operation in ("end", "assemble") or value in self._sliced
        # The whole of it would make scratch grow with the number of steps, or with the length of a table.
        if place and (streamed or view.layout.size <= LONGEST_EXCERPT < LARGEST_VALUE < value.layout.size):
            if view not in self._fetched:
                self._fetched[view] = self._temporary(self._scopes[value.node], place)
            return self._fetched[view]
        whole = View(value, value.layout)
        if whole not in self._fetched:
            self._fetched[whole] = self._block("load", value.layout)
            self._copy(self._scopes[value.node], self._fetched[whole], self.placement.homes[value])
        return Operand(self._fetched[whole].space, view.layout)

    def _is_readable(self, operand: Operand) -> bool:
        if isinstance(operand.space, str):
            return True
        return not self._tiled and self.arguments[operand.space].dtype == self._dtype

    def _copy_view(self, scope: Scope, target: Operand, view: View) -> None:
        source = self._at_home(view)
        if is_same(target, source):
            return
        # What nothing else needs is loaded straight to its target.
        only_use = len(self.placement.uses[view.value]) == 1 and self._scopes[view.value.node] is scope
        self._copy(scope, target, source if source and only_use and target.in_scratch else self._read(view))

    def _copy(self, scope: Scope, target: Operand, source: Operand) -> None:
        if target.layout.size == 0 or is_same(target, source):
            return
        if not self._is_readable(target):
            kernel = "store"
        elif isinstance(source.space, str):
            kernel = "copy"
        else:
            kernel = "broadcast" if self.arguments[source.space].shared else "load"
        # Rows follow the argument, whose contiguous runs are what a transposition needs.
        for to, origin in matrices([target.layout, source.layout], lead=int(kernel == "load")):
            operands = (target._replace(layout=to), source._replace(layout=origin))
            self.steps[scope].append(Step(kernel, operands))

    def _temporary(self, scope: Scope, source: Operand) -> Operand:
        target = self._block("copy", Layout.row_major(source.layout.shape))
        self._copy(scope, target, source)
        return target

    def _block(self, purpose: str, layout: Layout) -> Operand:
        return self.placement.new_block(f"{purpose}_{len(self.placement.blocks)}", layout)


def _matrix(operand: Operand) -> Operand:
    """A kernel sees a vector as one row."""
    return operand._replace(layout=operand.layout.broadcast_to((1, 1, *operand.layout.shape)[-2:]))


def _at_turn(array: Operand, loop: Node) -> Operand:
    """The row of an array over time that belongs to the loop's current turn."""
    length, reverse, _ = loop.detail
    first, direction = (length - 1, -1) if reverse else (0, 1)
    return Operand(array.space, array.layout.row(first), direction * array.layout.strides[0])


def _reductions(out: Layout, source: Layout) -> list[list[Layout]]:
    """Calls that each reduce the rows of a matrix to a vector."""
    calls = []
    for pair in matrices([out, source.transposed(range(len(out.shape)))]):
        to, starts = pair if pair[0].shape[0] <= pair[0].shape[1] else (x.transposed() for x in pair)
        for i in range(to.shape[0]):
            (n,), (stride,), offset = starts.row(i)
            rows = Layout((n, source.shape[-1]), (stride, source.strides[-1]), offset)
            calls.append([to.row(i).broadcast_to((1, n)), rows])
    return calls
