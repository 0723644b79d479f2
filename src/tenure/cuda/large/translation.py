"""Walks a program, and fills a schedule with the commands that run it on one batch."""

import math
from typing import Any

import numpy as np

from tenure.compiler.host import lapack
from tenure.compiler.lowering.backend import Batch
from tenure.compiler.lowering.codes import STATUS_BITS
from tenure.compiler.lowering.kernels import KERNELS
from tenure.compiler.lowering.program import Operand, Program, Repeat, Step, Steps, leaves
from tenure.cuda.large import steps
from tenure.cuda.large.places import Place
from tenure.cuda.large.schedule import ALIGNMENT, STATES, Clear, Command, Loop, Schedule, strides_of
from tenure.planning import Block, Plan, plan

# Where the statuses go, and a flag that is set if any is. The launch gives their addresses.
INFO, FAILED = "info", "failed"
_WHOLE_CODE = -1


class Translation:
    """A block of the program's scratch holds its value for every system, each right after the last."""

    def __init__(self, program: Program, batch: Batch, schedule: Schedule) -> None:
        self._program, self._batch, self._schedule = program, batch, schedule
        self._sizes = {block.id: block.size for block in program.plan.blocks}
        self._shared = {x.space for step in leaves(program.prologue) for x in step.operands if x.in_scratch}
        self._used: set[int | str] = set()
        self._known: dict[tuple[int, int], list[Command]] = {}  # So that a scan's turns share their commands.

        every_step = list(leaves((*program.prologue, *program.body)))
        self.can_fail = any(step.failure for step in every_step)
        if not math.prod(batch.shape):
            return
        if batch.has_info or self.can_fail or any(step.kernel == "narrow" for step in every_step):
            schedule.commands.append(Clear(schedule.shared_state, schedule.sizes[STATES]))
        self._append(program.prologue, 0, 0)
        schedule.enter(batch.shape)
        self._append(program.body, 0, 0)
        if batch.has_info:
            schedule.sweep("report", Place(INFO, 0, batch.strides[-1], 4), schedule.states, value=STATUS_BITS)
        elif self.can_fail:
            info, failed = Place(INFO, 0, strides_of(batch.shape, 4), 4), schedule.single(FAILED)
            schedule.sweep("report", info, schedule.states, failed, value=_WHOLE_CODE)

    def plan(self) -> Plan:
        """Of the whole workspace. The scratch keeps the lifetimes that the lowering found."""
        systems = math.prod(self._batch.shape)
        scratch = [
            Block(x.id, x.lower, x.upper, x.size * (1 if x.id in self._shared else systems))
            for x in self._program.plan.blocks
            if x.id in self._used
        ]
        end = max((block.upper for block in scratch), default=1)
        lasting = [Block(id, 0, end, size) for id, size in self._schedule.sizes.items()]
        return plan([*scratch, *lasting], alignment=ALIGNMENT, strategy="greedy")

    def _append(self, program: Steps, turn: int, depth: int) -> None:
        for step in program:
            if isinstance(step, Step):
                self._schedule.commands += self._commands(step, turn)
            elif step.mask:
                self._masked_loop(step, self._place(step.mask, 0), depth + 1)
            else:
                for inner in range(step.turns):
                    self._append(step.steps, inner, depth)

    def _masked_loop(self, loop: Repeat, mask: Place, depth: int) -> None:
        """Every system takes every turn. One that has left the loop cannot fail, and keeps its carry."""
        schedule, body = self._schedule, loop.steps[1:]
        if loop.turns == 1:
            schedule.sweep("narrow", mask, schedule.states, value=depth)
            self._append(body, 0, depth)
        else:
            schedule.waits = (
                "a loop on large systems waits for the GPU at each turn; run it outside the graph"
            )
            schedule.begin_step()
            any_live = schedule.bytes(4)
            with schedule.apart() as head:
                head.append(Clear(any_live, 4))
                schedule.sweep("narrow", mask, schedule.states, any_live, value=depth)
            with schedule.apart() as commands:
                self._append(body, 0, depth)
            schedule.commands.append(Loop(loop.turns, head, any_live, commands))
        schedule.sweep("widen", schedule.states, value=depth)

    def _commands(self, step: Step, turn: int) -> list[Command]:
        key = (id(step), turn if any(x.advance for x in step.operands) else 0)
        if key not in self._known:
            kernel = KERNELS.get(step.kernel)
            # The lowering ends a factorisation's operands with room for LAPACK. cuSOLVER asks for its own.
            operands = step.operands[:-1] if kernel and kernel.workspace else step.operands
            if kernel and kernel.has_blas:
                lapack.check(step.kernel, (x.layout for x in operands))
            self._used.update(x.space for x in operands)
            with self._schedule.apart() as self._known[key]:
                places = [self._place(x, turn) for x in operands]
                steps.append(self._schedule, step, places, [self._dtype(x) for x in operands])
        return self._known[key]

    def _dtype(self, operand: Operand) -> np.dtype[Any]:
        program = self._program
        return program.arguments[operand.space].dtype if isinstance(operand.space, int) else program.dtype

    def _place(self, operand: Operand, turn: int) -> Place:
        space, ((rows, cols), (down, across), offset) = operand.space, operand.layout
        if space in self._shared or space == len(self._program.arguments) - 1:
            strides = (0,) * len(self._batch.shape)
        elif isinstance(space, str):
            strides = strides_of(self._batch.shape, self._sizes[space])
        else:
            strides = self._batch.strides[space]
        itemsize = self._dtype(operand).itemsize
        start = (offset + turn * operand.advance) * itemsize
        return Place(space, start, strides, itemsize, rows, cols, down * (rows > 1), across * (cols > 1))
