"""Hands a program, and any machine code for it, to the native loop."""

from collections.abc import Iterator

import numpy as np

from tenure import cpu
from tenure.compiler import _native
from tenure.compiler.host import lapack
from tenure.compiler.lowering.backend import Batch, Launch
from tenure.compiler.lowering.kernels import KERNELS
from tenure.compiler.lowering.program import Operand, Program, Repeat, Step, Steps, leaves
from tenure.compiler.lowering.scratch import new_lease

# In the order of Element in native/compiler/step.h.
ELEMENTS = tuple(map(np.dtype, ("f4", "f8", "?", "i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2")))

_NativeStep = tuple[str, list[tuple[int, ...]], int, int, int, int]


def _is_matrix(kernel: str) -> bool:
    return kernel in KERNELS and KERNELS[kernel].has_blas


class HostCode:
    """With machine code, the interpreter runs only the rare systems. `reason` explains the engine."""

    def __init__(self, program: Program, reason: str, code: _native.MachineCode | None = None) -> None:
        self.program, self.instruction_set, self._code = program, cpu.ISA, code
        self.engine, self.reason = "generated" if code else "interpreted", reason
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
            program.inputs,
        )

    def over(self, batch: Batch) -> Launch:
        # The native loop takes the constants first, so that `info` can come last or not at all.
        strides = [(0,) * len(batch.shape), *batch.strides]
        info = len(strides) - 1 if batch.has_info else -1
        constants = self.program.constants
        return _native.Launch(
            self._native, self._code, batch.shape, strides, info, self._threaded, constants, new_lease
        )

    def _encode(self, steps: Steps) -> Iterator[_NativeStep]:
        for step in steps:
            if isinstance(step, Repeat):
                body = list(self._encode(step.steps))
                yield "", [], 0, len(body), step.turns, 0
                yield from body
            else:
                operands = [self._operand(x) for x in step.operands]
                yield self._kernel(step), operands, step.failure, 0, 0, step.cost

    def _kernel(self, step: Step) -> str:
        is_dot = step.kernel == "matmul" and step.operands[0].layout.size == 1 < step.operands[1].layout.size
        return "dot" if is_dot and not self.program.tiled else step.kernel

    def _operand(self, operand: Operand) -> tuple[int, ...]:
        program = self.program
        space = operand.space if isinstance(operand.space, int) else -1
        element = ELEMENTS.index(program.dtype if space < 0 else program.arguments[space].dtype)
        layout = operand.layout
        slot = -1 if space < 0 else program.slot(space)
        return slot, element, *layout.shape, *layout.strides, program.offset(operand), operand.advance
