"""Prints a scalar graph as one CUDA kernel, in which a thread computes one system."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator
from typing import NamedTuple

from tenure.compiler.lowering.program import Program
from tenure.compiler.scalar.graph import (
    MASKS,
    Check,
    Loop,
    Part,
    Place,
    Scalar,
    ScalarGraph,
    Statement,
    Store,
)
from tenure.cuda import source
from tenure.cuda.elements import TYPES
from tenure.cuda.scalar.expressions import computation, declarations, name
from tenure.cuda.scalar.registers import Move, Registers, Reload, Spill, with_moves
from tenure.cuda.scalar.stage import Stage
from tenure.cuda.scalar.transfers import loaded
from tenure.cuda.source import WARP, Variant

# Of a thread's 255 registers, the rest are left for addresses, and for loads that are issued early.
_REGISTER_BYTES = 4 * 176
_MOST_BLOCK_BYTES = 32 << 10


class Listing(NamedTuple):
    """A kernel, but for the few lines that depend on the launch."""

    program: Program
    lines: list[str]
    common_size: int
    pitch: int
    has_rare: bool

    @property
    def warp_bytes(self) -> int:
        return (self.common_size + WARP * self.pitch) * self.program.dtype.itemsize

    @property
    def warps(self) -> int:
        """In a block. Small blocks of large stages waste less of a multiprocessor's shared memory."""
        return min(max(_MOST_BLOCK_BYTES // max(self.warp_bytes, 1), 1), source.THREADS // WARP)

    def text(self, variant: Variant) -> str:
        program = self.program
        word = "int" if program.dtype.itemsize == 4 else "long long"
        call = source.call_type(program, variant)
        starts = (
            source.start_of(program, variant, index, "warp.position")
            for index in range(len(program.arguments))
        )
        body = [
            "if (first_thread_of_warp() >= call.systems) return;",
            f"const Warp<V, {call}, {self.common_size}, {self.pitch}> warp{{call, first_thread_of_warp()}};",
            *(f"[[maybe_unused]] {kind}* const a{i} = {start};" for i, (kind, start) in enumerate(starts)),
            *self.lines,
        ]
        lines = [
            '#include "cuda/kernels/stage.h"',
            "",
            "namespace tenure::cuda {",
            f"using V = {TYPES[program.dtype]};",
            f"using Signed = {word};",
            f"using Word = unsigned {word};",
            f'extern "C" __global__ void __launch_bounds__({WARP * self.warps}, 1)',
            f"{source.NAME}(const __grid_constant__ {call} call) {{",
            *(f"  {line}" for line in body),
            "}",
            "}",
        ]
        return "\n".join(lines) + "\n"


def print_kernel(program: Program, graph: ScalarGraph) -> Listing:
    stage = Stage(program, graph)
    lines = stage.fetches()

    once = _Printer(stage, graph.prologue, sys.maxsize, lambda place: place.argument is not None)
    if prologue := list(once.lines()):
        lines += ["if (warp.lane == 0) {", *_indented(prologue), "}", "__syncwarp();"]
    if once.has_checks:
        lines.append("is_rare |= __shfl_sync(kAllLanes, int(is_rare), 0);")

    each = _Printer(stage, graph.body, _REGISTER_BYTES // program.dtype.itemsize, stage.is_at_hand)
    lines += each.lines()
    has_rare = once.has_checks or each.has_checks
    lines.append(
        f"[[maybe_unused]] const unsigned usual = {'warp.set_aside(is_rare)' if has_rare else 'kAllLanes'};"
    )
    lines += [*stage.flushes("usual"), "if (warp.has_system) call.report(warp.position, 0);"]

    pitch, slots = stage.row.pack()
    # Otherwise the compiler would see through a spill, and keep the value in a register after all.
    kind = "volatile V" if each.registers.has_spills or each.registers.lodgers else "V"
    head = [
        *slots,
        f"[[maybe_unused]] {kind} *const row = warp.row(), *const common = warp.common;",
        "[[maybe_unused]] bool is_rare = !warp.has_system;",
    ]
    return Listing(program, head + lines, stage.common_size, pitch, has_rare)


class _Printer:
    def __init__(
        self, stage: Stage, parts: list[Part], registers: int, is_at_hand: Callable[[Place], bool]
    ) -> None:
        def can_reload(x: Scalar) -> bool:
            place = loaded(x)
            return place is not None and not place.advance and is_at_hand(place)

        self._stage, self._parts, self._can_reload = stage, parts, can_reload
        self.registers = Registers(parts, registers, can_reload)
        self.has_checks = False
        self._variables: dict[Scalar, None] = {}
        self._scan: Loop | None = None  # The loop that `turn` counts.

    def lines(self) -> list[str]:
        lines = list(self._block(self._parts, None))
        masks = [x for x in self._variables if x.operation in MASKS]
        numbers = [x for x in self._variables if x.operation not in MASKS]
        carries = [
            f"V next_{name(x)};"
            for x in numbers
            if x.operation == "carry" and x not in self.registers.lodgers
        ]
        return [*declarations("bool", masks), *declarations("V", numbers), *carries, *lines]

    def _block(self, parts: list[Part], loop: Loop | None) -> Iterator[str]:
        for index, part in enumerate(with_moves(parts, loop)):
            if isinstance(part, Loop):
                yield from self._loop(part)
                continue
            # A copy is read at its source, so there is nothing to store.
            kept = [x for x in part if not (isinstance(x, Store) and x.place in self._stage.copies)]
            yield from map(self._statement, self.registers.allocate(kept))
            if loop and loop.mask and index == 0:
                # The numbers of a rare system mean nothing, and might keep it in the loop until the limit.
                yield f"if (!{name(loop.mask)} || is_rare) break;"

    def _loop(self, loop: Loop) -> Iterator[str]:
        """A masked loop is a real branch here, so a system that has left it keeps its carries."""
        stage, outer = self._stage, self._scan
        self._scan = outer if loop.mask else loop
        carries = [x.value for x in loop.carries if x.value not in self.registers.lodgers]
        starts = [self._assign(x, f"next_{name(x)}") for x in carries]
        stage.keep_series(loop)
        with stage.row.loop():
            body = [*starts, *stage.start_turn(loop), *self._block(loop.body, loop), *stage.end_turn(loop)]
            for x in loop.carries:  # Its slot lasts to the end of the turn, even if that does not move it.
                if x.value in self.registers.lodgers:
                    stage.row.slot(x.value)
        if loop.proceed:
            body.append(f"if (!{name(loop.proceed)}) break;")
        self._scan = outer
        counter = "round" if loop.mask else "turn"
        yield "#pragma unroll 1" if loop.turns > 1 else "#pragma unroll"
        yield f"for (Index {counter} = 0; {counter} < {loop.turns}; ++{counter}) {{"
        yield from _indented(body)
        yield "}"
        if loop.mask:
            yield from starts

    def _statement(self, x: Statement | Move | Spill | Reload) -> str:
        if isinstance(x, Scalar):
            return self._assign(x, self._value(x))
        value = name(x.value)
        if isinstance(x, Reload):
            return self._assign(
                x.value, self._value(x.value) if self._can_reload(x.value) else self._slot(x.value)
            )
        if isinstance(x, Spill):
            return f"{self._slot(x.value)} = {value};"
        if isinstance(x, Move):
            target = self._slot(x.carry) if x.carry in self.registers.lodgers else f"next_{name(x.carry)}"
            return f"{target} = {value};"
        if isinstance(x, Check):
            self.has_checks = True
            return f"is_rare |= {value if x.value.operation in MASKS else f'!is_finite({value})'};"
        element, is_staged = self._stage.element(x.place, self._scan)
        return f"{element} = {value};" if is_staged else f"store_if(warp.has_system, &{element}, {value});"

    def _value(self, x: Scalar) -> str:
        if x.operation == "gather":
            argument, offset, stride, rows = x.detail
            return (
                f"from_element<V>(a{argument}[{offset} + row_below({name(x.inputs[0])}, {rows}) * {stride}])"
            )
        if x.operation != "load":
            return computation(x)
        element, is_staged = self._stage.element(x.detail, self._scan)
        return element if is_staged else f"from_element<V>({element})"

    def _assign(self, x: Scalar, value: str) -> str:
        self._variables[x] = None
        return f"{name(x)} = {value};"

    def _slot(self, x: Scalar) -> str:
        return f"row[{self._stage.row.slot(x)}]"


def _indented(lines: list[str]) -> list[str]:
    return [f"  {line}" for line in lines]
