"""Prints a program as one CUDA kernel, made of calls to the templates that the CPU's interpreter runs.

It serves the programs that `tenure.cuda.scalar` cannot print, and the rare systems of those that it can.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tenure.compiler.ir.operations import Kind
from tenure.compiler.lowering.kernels import KERNELS
from tenure.compiler.lowering.program import Operand, Program, Repeat, Step, Steps, leaves
from tenure.cuda import nvrtc
from tenure.cuda.elements import TYPES

NAME = "tenure_program"
THREADS = 128
"""In a block. Two such blocks fit a multiprocessor even if each thread takes all 255 registers."""
WARP = 32
WIDEST = 16
"""The most bytes that one load or store moves."""
BY_VALUE = 0

# 1,020 bytes fit the registers, and up to about twice that is still better spilled than put in an arena. More
# would cost gigabytes, since the driver reserves a kernel's stack for every thread that the GPU can hold.
_MOST_REGISTER_BYTES = 2304
# Registers have no addresses, so all loops must be unrolled, and compiling takes time in proportion.
_MOST_UNROLLED_WORK = 12_000
_MOST_CONSTANT_BYTES = 2048
_CHUNK_BYTES = 256  # As kChunk in native/cuda/kernels/program.h.

# The elementwise operations that take an instruction or two. The rest are polynomials or iterations.
_INSTRUCTIONS = {
    *("copy", "negative", "absolute", "add", "subtract", "multiply", "minimum", "maximum", "copysign"),
    *("less", "less_equal", "equal", "not_equal", "where", "singular_where"),
}

_IN_REGISTERS = {
    "take": "take_in_registers<V>",
    "put": "put_in_registers<false, V>",
    "put_add": "put_in_registers<true, V>",
}


class Variant(NamedTuple):
    """What a kernel knows of a launch, beyond its program."""

    rank: int  # Of the batch.
    lanes: int  # How many threads interleave their cells in an arena. 0 if scratch is in registers.
    alignments: tuple[int, ...]  # Of every system of each input and output, up to WIDEST; or BY_VALUE.
    only_rare: bool = False  # It takes the systems that the kernel before it has set aside.

    @property
    def in_warps(self) -> bool:
        """Whether whole warps take neighbouring systems, and so can load and store them together."""
        return self.lanes != 1 and not self.only_rare


def fits_registers(program: Program) -> bool:
    work = sum(map(_work, leaves((*program.prologue, *program.body))))
    return program.plan.size <= _MOST_REGISTER_BYTES and work <= _MOST_UNROLLED_WORK


def inline_constants(program: Program) -> int:
    """How many constants go in the launch's parameters: all or none.

    They are not printed, so that a captured value can change without a new cubin.
    """
    return program.constants.size if program.constants.nbytes <= _MOST_CONSTANT_BYTES else 0


def generate(program: Program, variant: Variant) -> str:
    return "\n".join(_Printer(program, variant).lines()) + "\n"


def shared_bytes(program: Program, variant: Variant) -> int:
    """What each block needs."""
    return variant.in_warps * THREADS * (_CHUNK_BYTES + program.dtype.itemsize)


def call_type(program: Program, variant: Variant) -> str:
    return f"Call<V, {variant.rank}, {len(program.arguments)}, {inline_constants(program)}>"


def start_of(program: Program, variant: Variant, index: int, position: str) -> tuple[str, str]:
    """The type of an argument's elements, and where its system at that position starts."""
    argument = program.arguments[index]
    element = TYPES[argument.dtype]
    if index == len(variant.alignments):
        if inline_constants(program):
            return "const V", "call.constants"
    elif variant.alignments[index] == BY_VALUE:
        return f"const {element}", f"call.value<{element}>({index})"
    return element, f"call.system<{element}>({index}, {'{}' if argument.shared else position})"


def _work(step: Step) -> int:
    """The instructions of a step when it is unrolled, to within a factor of a few."""
    layouts = [operand.layout for operand in step.operands]
    operation = KERNELS.get(step.kernel)
    if step.kernel in ("inherit", "invalidate"):
        return 1
    if step.kernel == "gather":
        return layouts[0].size
    if operation and operation.indexes:  # Each index visits the whole table.
        table, indices = layouts[step.kernel == "take" :][:2]
        return table.size * indices.size
    if operation is None or operation.kind is Kind.REDUCTION or step.kernel in _INSTRUCTIONS:
        return max(layout.size for layout in layouts)
    if operation.kind is Kind.ELEMENTWISE:
        return 25 * layouts[0].size
    if operation.overwrites is None:  # A product.
        return layouts[0].size * layouts[1].shape[1]
    if not operation.orders:  # Cholesky, or a substitution.
        return layouts[0].size * layouts[0].shape[0]
    return 5 * sum(layout.size for layout in layouts) * min(layouts[0].shape)


class _Printer:
    def __init__(self, program: Program, variant: Variant) -> None:
        self._program, self._variant = program, variant
        self._position = "warp.position" if variant.in_warps else "position"
        self._is_in_step = variant.in_warps  # Whether all lanes of a warp come to the current statement.

    def lines(self) -> Iterator[str]:
        program, lanes = self._program, self._variant.lanes
        cells = max(program.plan.size // program.cell_bytes, 1)
        start, loop, locating = self._systems()

        yield '#include "cuda/kernels/stage.h"'
        yield f"#define TENURE_IN_REGISTERS {int(not lanes)}"
        operations = [name for name in nvrtc.headers() if name.startswith("compiler/")]
        for header in ("cuda/kernels/unroll.h", *operations, "cuda/kernels/program.h"):
            yield f'#include "{header}"'
        yield "#undef for"
        yield ""
        yield "namespace tenure::cuda {"
        yield f"using V = {TYPES[program.dtype]};"
        # Unless one block is said to be enough, ptxas spills a few registers to make room for more blocks.
        yield f'extern "C" __global__ void __launch_bounds__({THREADS}{"" if lanes else ", 1"})'
        yield f"{NAME}(const __grid_constant__ {call_type(program, self._variant)} call) {{"
        yield "  const Index thread = thread_index();"
        yield f"  Index system = {start};"
        yield "  if (system >= call.systems) return;"
        yield (
            f"  V* const cells = call.cells_of(thread, {cells}, {lanes});"
            if lanes
            else f"  V cells[{cells}];"
        )
        yield "  int status = 0;"
        yield from self._steps(program.prologue, "  ")
        yield "  [[maybe_unused]] const int shared_status = status;"
        # With a system for each thread, what the prologue left in registers need not outlive its last use.
        yield f"  for (; system < call.systems; system = {loop}) {{" if lanes else "  {"
        yield f"    {locating}"
        yield "    status = 0;"
        yield from self._body("    ")
        yield "    " + self._if_real(f"call.report({self._position}, status);")
        yield "  }"
        yield "}"
        yield "}"

    def _systems(self) -> tuple[str, str, str]:
        """The first system of a thread or a warp, the next one, and the statement that locates it."""
        if self._variant.in_warps:
            warp = f"Warp<V, {call_type(self._program, self._variant)}, 0, kChunk<V> + 1>"
            first = "first_thread_of_warp() < call.threads ? first_thread_of_warp() : call.systems"
            return first, "system + call.threads", f"const {warp} warp{{call, system}};"
        locating = "const auto position = call.locate(system);"
        if self._variant.only_rare:
            first = "thread < call.threads ? call.next_rare(thread, 0) : call.systems"
            return first, "call.next_rare(system / kWarp, system % kWarp + 1)", locating
        return "thread < call.threads ? thread : call.systems", "system + call.threads", locating

    def _if_real(self, statement: str) -> str:
        """A lane past the last system repeats that one's work, and must write none of it."""
        return f"if (warp.has_system) {statement}" if self._variant.in_warps else statement

    def _body(self, indent: str) -> Iterator[str]:
        """A thread whose system stops jumps over the stores, to the steps that write NaN instead."""
        body = self._program.body
        last = sum(isinstance(step, Step) and step.kernel == "invalidate" for step in body)
        yield from self._steps(body[: len(body) - last], indent)
        if self._program.raises:
            yield f"{indent}if (false) {{"
            yield f"{indent}stopped:;"
            yield from self._steps(body[len(body) - last :], indent + "  ")
            yield f"{indent}}}"

    def _steps(self, steps: Steps, indent: str) -> Iterator[str]:
        for step in steps:
            self._is_in_step &= not any(x.kernel == "fail" for x in leaves([step]))
            if isinstance(step, Repeat):
                before, self._is_in_step = self._is_in_step, self._is_in_step and not step.mask
                yield f"{indent}#pragma unroll 1"
                yield f"{indent}for (Index turn = 0; turn < {step.turns}; ++turn) {{"
                yield from self._steps(step.steps, indent + "  ")
                yield f"{indent}}}"
                self._is_in_step = before
            elif together := self._together(step):
                yield indent + together
            else:
                statement = self._statement(step)
                yield indent + (
                    self._if_real(statement) if step.kernel in ("store", "invalidate") else statement
                )

    def _together(self, step: Step) -> str | None:
        """A load or a store through shared memory, if the matrix has no gaps in its argument."""
        if step.kernel not in ("load", "store") or not self._is_in_step:
            return None
        cells, (index, layout, advance) = step.operands[:: 1 if step.kernel == "load" else -1]
        (rows, cols), (down, across), offset = layout
        if layout.size == 1 or (cols > 1 and across != 1) or (rows > 1 and down != cols):
            return None
        assert isinstance(index, int)
        if step.kernel == "load" and self._program.is_output(
            index
        ):  # Its own thread may have just stored it.
            return None
        argument = self._program.arguments[index]
        order = "kPacked" if argument.packed and layout.size == argument.layout.size else "kInTurn"
        order = "kBySector" if layout.size * self._program.dtype.itemsize > _CHUNK_BYTES else order
        where = f"{index}, {offset}{f' + turn * {advance}' if advance else ''}"
        callee = f"{step.kernel}_together<{TYPES[argument.dtype]}, {order}>"
        return f"{callee}(warp, {where}, {self._operand(cells)});"

    def _statement(self, step: Step) -> str:
        operands = list(map(self._operand, step.operands))
        if step.kernel == "narrow":
            return f"if (!is_set({operands[0]})) break;"
        if step.kernel == "fail":
            fails = " && ".join(f"is_set({mask})" for mask in operands)
            return f"if ({fails}) {{ note(status, true, {step.failure}); goto stopped; }}"
        if step.kernel == "inherit":
            return f"note(status, shared_status == {step.failure}, {step.failure});"
        call = f"{self._callee(step)}({', '.join(operands)})"
        return f"note(status, {call}, {step.failure});" if step.failure else f"{call};"

    def _callee(self, step: Step) -> str:
        if step.kernel in ("gather", "invalidate"):
            return "gather" if step.kernel == "gather" else "invalidate<V>"
        if step.kernel in _IN_REGISTERS and not self._variant.lanes:
            return f"run<{_IN_REGISTERS[step.kernel]}>"
        if step.kernel in ("load", "broadcast"):
            return f"load<{self._width(step.operands[1])}>"
        if step.kernel == "store":
            return f"store<{self._width(step.operands[0])}>"
        if KERNELS[step.kernel].kind is Kind.ELEMENTWISE and not step.failure:
            return f"run_map<V({', '.join('V' for _ in step.operands[1:])}), {step.kernel}>"
        return f"run<{step.kernel}<V>>"

    def _width(self, operand: Operand) -> int:
        """How many neighbours in a row of an argument one aligned instruction can move."""
        assert isinstance(operand.space, int)
        (rows, cols), (down, across), offset = operand.layout
        if operand.space == len(self._variant.alignments) or across != 1:
            return 1
        itemsize = self._program.arguments[operand.space].dtype.itemsize
        aligned = max(self._variant.alignments[operand.space] // itemsize, 1)
        width = int(np.gcd.reduce([aligned, offset, operand.advance, down * (rows > 1)]))
        return min(width, 1 << cols.bit_length() >> 1)

    def _operand(self, operand: Operand) -> str:
        (rows, cols), strides, _ = operand.layout
        if isinstance(operand.space, str):
            element, start, scale = "V", "cells", max(self._variant.lanes, 1)
        else:
            element, start, scale = *start_of(self._program, self._variant, operand.space, self._position), 1
        down, across = (stride * scale * (n > 1) for n, stride in zip((rows, cols), strides, strict=True))
        if offset := self._program.offset(operand) * scale:
            start += f" + {offset}"
        if operand.advance:
            start += f" + turn * {operand.advance * scale}"
        return f"At<{element}, {rows}, {cols}, {down}, {across}>{{{start}}}"
