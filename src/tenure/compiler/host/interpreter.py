"""The host's back end: chooses how a graph runs, and hands its program to the native loop."""

from collections.abc import Iterator

import numpy as np

from tenure import cpu
from tenure.compiler import _native
from tenure.compiler.host import lapack
from tenure.compiler.ir.graph import Graph, Node
from tenure.compiler.ir.layout import relocate
from tenure.compiler.ir.operations import Kind
from tenure.compiler.lowering.backend import Batch, Launch
from tenure.compiler.lowering.emitter import lower
from tenure.compiler.lowering.kernels import KERNELS
from tenure.compiler.lowering.program import Argument, Operand, Program, Repeat, Step, Steps, leaves
from tenure.compiler.lowering.scratch import new_lease
from tenure.planning import plan

# In the order of Element in native/compiler/step.h.
ELEMENTS = tuple(map(np.dtype, ("f4", "f8", "?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2")))

# The crossover. Past these a tile no longer fits the cache, and one system has enough work to fill the lanes.
_LARGEST_SIDE = 32
_LARGEST_VALUE = 4096
_LONGEST_ROW = 128

_NativeStep = tuple[str, list[tuple[int, ...]], int, int, int, int]


def compile_graph(graph: Graph, arguments: tuple[Argument, ...], device: None) -> "HostCode":
    if _is_large(graph):
        return HostCode(lower(graph, arguments, tiled=False, cell_bytes=graph.dtype.itemsize))
    cell_bytes = _native.cell_bytes(cpu.ISA)
    direct = _direct_product(graph, arguments, cell_bytes)
    return HostCode(direct or lower(graph, arguments, tiled=True, cell_bytes=cell_bytes))


def _is_large(graph: Graph) -> bool:
    """Judged by core shapes alone, so that a system's result does not depend on the batch around it."""
    nodes = [*graph.inputs, *graph.walk()]
    if any(
        len(view.shape) == 2 and min(view.shape) > _LARGEST_SIDE
        for node in nodes
        if _is_matrix(node.operation)
        for view in node.inputs + node.views()
    ):
        return True
    if len(work := [node for node in nodes if node.inputs]) == 1 and _folds_a_long_row(work[0]):
        return True
    # A scan's long arrays are streamed.
    return all(node.operation != "scan" for node in nodes) and any(
        type.layout.size > _LARGEST_VALUE for node in nodes for type in node.results
    )


def _folds_a_long_row(node: Node) -> bool:
    """SIMD along the row then does the work in less time than a tile takes to transpose."""
    kind = KERNELS[node.operation].kind if node.operation in KERNELS else None
    folds = kind is Kind.REDUCTION or (node.operation == "matmul" and node.results[0].layout.size == 1)
    return folds and node.inputs[0].shape[-1] > _LONGEST_ROW


def _is_matrix(operation: str) -> bool:
    return operation in KERNELS and KERNELS[operation].kind is Kind.MATRIX


def _direct_product(graph: Graph, arguments: tuple[Argument, ...], cell_bytes: int) -> Program | None:
    """The program of a graph that only multiplies two inputs, if it can do so where they lie."""
    if len(graph.outputs) != 1:
        return None
    (result,), output = graph.outputs, arguments[-1]
    node = result.value.node
    if node.operation != "matmul" or result.layout != result.value.layout or min(result.shape) < 4:
        return None
    operands = [Operand(len(graph.inputs), output.layout)]
    for view in node.inputs:
        if view.value.node not in graph.inputs:
            return None
        index = graph.inputs.index(view.value.node)
        layout = relocate(view.layout, view.value.layout, arguments[index].layout)
        if layout is None or arguments[index].dtype != graph.dtype:
            return None
        operands.append(Operand(index, layout))
    if (
        output.deferred
        or output.dtype != graph.dtype
        or output.layout.strides[1] != 1
        or operands[2].layout.strides[1] != 1
    ):
        return None
    constants = np.empty(0, graph.dtype)
    body = (Step("direct_matmul", tuple(operands)),)
    return Program(graph.dtype, True, (*arguments, output), constants, (), body, cell_bytes, plan([]))


class HostCode:
    def __init__(self, program: Program) -> None:
        self.program, self.instruction_set = program, cpu.ISA
        steps = (*program.prologue, *program.body)
        blas_steps = [step for step in leaves(steps) if not program.tiled and _is_matrix(self._kernel(step))]
        for step in blas_steps:
            lapack.check(step.kernel, (operand.layout for operand in step.operands))
            lapack.load()
        self._threaded = not blas_steps  # BLAS has threads of its own.
        prologue = list(self._encode(program.prologue))
        self._native = _native.Program(
            cpu.ISA,
            ELEMENTS.index(program.dtype),
            program.tiled,
            prologue + list(self._encode(program.body)),
            len(prologue),
            program.plan.size,
        )

    def over(self, batch: Batch) -> Launch:
        # The native loop takes the constants first, so that `info` can come last or not at all.
        strides = [(0,) * len(batch.shape), *batch.strides]
        info = len(strides) - 1 if batch.has_info else -1
        constants = self.program.constants
        return _native.Launch(
            self._native, batch.shape, strides, info, self._threaded, constants, new_lease
        ).run

    def _encode(self, steps: Steps) -> Iterator[_NativeStep]:
        for step in steps:
            if isinstance(step, Repeat):
                body = list(self._encode(step.steps))
                yield "", [], 0, len(body), step.turns, 0
                yield from body
            else:
                operands = [self._operand(x) for x in step.operands]
                yield self._kernel(step), operands, step.failure, 0, 0, _cost(step)

    def _kernel(self, step: Step) -> str:
        is_dot = step.kernel == "matmul" and step.operands[0].layout.size == 1 < step.operands[1].layout.size
        return "dot" if is_dot and not self.program.tiled else step.kernel

    def _operand(self, operand: Operand) -> tuple[int, ...]:
        program = self.program
        space = operand.space if isinstance(operand.space, int) else -1
        element = ELEMENTS.index(program.dtype if space < 0 else program.arguments[space].dtype)
        layout = operand.layout
        slot = -1 if space < 0 else (space + 1) % len(program.arguments)
        return slot, element, *layout.shape, *layout.strides, program.offset(operand), operand.advance


def _cost(step: Step) -> int:
    """Cycles, to within a factor of a few. It decides how work is shared out, and nothing else."""
    sizes = [operand.layout.size for operand in step.operands]
    return 20 + 2 * sum(sizes) + (int(max(sizes) ** 1.5) if _is_matrix(step.kernel) else 0)
