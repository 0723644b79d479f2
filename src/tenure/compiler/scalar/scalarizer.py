"""Runs a program on symbols, which leaves its scalar graph.

A cell of scratch holds a scalar, and reaches memory only when a kernel or a loop must find it there.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from tenure.compiler.lowering.kernels import KERNELS
from tenure.compiler.lowering.program import Operand, Program, Repeat, Step, Steps, leaves
from tenure.compiler.scalar import expansions, indexing, matrices
from tenure.compiler.scalar.arithmetic import not_equal
from tenure.compiler.scalar.building import Builder
from tenure.compiler.scalar.graph import Call, Column, Guard, Matrix, Place, Scalar, ScalarGraph
from tenure.compiler.scalar.scheduling import schedule
from tenure.compiler.scalar.sizes import most_terms, written_size

_LONGEST_TRANSFER = 512  # A load, a store or a copy of more elements stays a call.
_TRANSFERS = ("load", "broadcast", "store", "copy")
# A system that fails is rare, so only the interpreter need settle its status and its results.
_CONTROLS = ("narrow", "fail", "inherit", "invalidate")


def scalarize(
    program: Program, *, fused: bool, has_tables: bool = False, avoids_calls: bool = False
) -> ScalarGraph:
    """With `avoids_calls`, transfers and dense products are written out even where a CPU gains nothing."""
    with np.errstate(all="ignore"):
        builder = Builder(program.dtype, fused=fused, has_tables=has_tables)
        graph = _Scalarizer(program, builder, avoids_calls).run()
    for parts in graph:
        schedule(parts)
    return graph


class _Scalarizer:
    def __init__(self, program: Program, builder: Builder, avoids_calls: bool) -> None:
        self._program, self._builder = program, builder
        self._literals, self._avoids_calls = program.literals, avoids_calls
        self._cells: dict[str, dict[int, Scalar | None]] = defaultdict(dict)  # None: only memory has it.
        self._unsaved: dict[str, set[int]] = defaultdict(set)
        self._shared = _blocks(x for step in leaves(program.prologue) for x in step.operands)
        self._count, self._is_guarded = 0, False

    def run(self) -> ScalarGraph:
        self._steps(self._program.prologue)
        for block in _blocks(x for step in leaves(self._program.body) for x in step.operands):
            self._save(block, literals=False)
        prologue = self._builder.finish()
        self._steps(self._program.body)
        return ScalarGraph(prologue, self._builder.finish())

    def _steps(self, steps: Steps) -> None:
        for step in steps:
            if isinstance(step, Repeat):
                self._loop(step)
                continue
            if step.kernel in _CONTROLS:
                if step.kernel == "fail":
                    self._builder.check(self._mask(step.operands[0]) & self._mask(step.operands[1]))
                self._count += 1
                continue
            target = step.operands[0].space
            if isinstance(target, int) and self._program.arguments[target].deferred and not self._is_guarded:
                self._is_guarded = True
                self._builder.cut(Guard())
            if self._is_call(step) or not self._expand(step):
                self._call(step)
            self._count += 1

    def _is_call(self, step: Step) -> bool:
        """Whether the step stays a call, whatever its operands hold."""
        if step.kernel in _CONTROLS or (self._avoids_calls and step.kernel in (*_TRANSFERS, "gather")):
            return False
        if step.kernel in (*_TRANSFERS, "gather"):
            source = step.operands[1].space
            is_half = isinstance(source, int) and self._program.arguments[source].dtype == np.float16
            is_constant = source == len(self._program.arguments) - 1 and step.kernel != "gather"
            return is_half or (step.operands[0].layout.size > _LONGEST_TRANSFER and not is_constant)
        if step.kernel in expansions.ELEMENTWISE or step.kernel in expansions.REDUCTIONS:
            return step.kernel == "power" and not self._builder.fused
        shapes = [operand.layout.shape for operand in _split(step)[1]]
        if KERNELS[step.kernel].overwrites == 1:
            shapes.reverse()
        return written_size(step.kernel, shapes) is None

    def _expand(self, step: Step) -> bool:
        """Write the step out, unless it is a product with too few zeros."""
        kernel, (targets, sources) = step.kernel, _split(step)
        self._builder.anchoring = kernel not in (*expansions.ELEMENTWISE, "gather", "take", "put", "put_add")
        if kernel == "gather":
            self._write(targets[0], self._gather(*sources))
            return True
        inputs = list(map(self._read, sources))
        if kernel in _TRANSFERS:
            results: Iterable[Matrix] = inputs
        elif function := expansions.ELEMENTWISE.get(kernel):
            results = [[list(map(function, *rows)) for rows in zip(*inputs, strict=True)]]
        elif function := expansions.REDUCTIONS.get(kernel):
            results = [[[function(*row) for row in inputs[0]]]]
        elif product := expansions.PRODUCTS.get(kernel):
            if not self._avoids_calls and matrices.terms(*inputs[:2]) > most_terms(*_sides(step)):
                return False
            results = [product(*inputs)]
        else:
            results = expansions.MATRICES[kernel](*inputs)
        for target, result in zip(reversed(targets), reversed(list(results)), strict=False):
            self._write(target, result)
        return True

    def _gather(self, table: Operand, indices: Operand) -> Matrix:
        assert isinstance(table.space, int)
        (rows, width), (down, across), offset = table.layout
        columns = [Column(table.space, offset + j * across, down, rows) for j in range(width)]
        picked = (indexing.clipped(index, rows) for index in self._read(indices)[0])
        return [[self._builder.gather(row, column) for column in columns] for row in picked]

    def _mask(self, operand: Operand) -> Scalar:
        return not_equal(self._read(operand)[0][0], 0)

    def _call(self, step: Step) -> None:
        targets, sources = _split(step)
        for block in _blocks(sources):
            self._save(block)
        for target in targets:
            if isinstance(target.space, str):
                self._forget(target.space, _positions(target) if not target.advance else ())
        self._builder.cut(Call(self._count, step.cost))

    def _loop(self, repeat: Repeat) -> None:
        steps = list(leaves(repeat.steps))
        if not repeat.turns:
            self._count += len(steps)
            return
        # Blocks that are indexed by the turn, or that a kernel may touch, stay in memory throughout.
        resident = _blocks(x for step in steps if self._may_call(step) for x in step.operands)
        resident |= _blocks(x for step in steps for x in step.operands if x.advance)
        written: dict[str, set[int]] = defaultdict(set)
        for target in (target for step in steps for target in _split(step)[0]):
            if isinstance(target.space, str):
                written[target.space].update(
                    self._cells[target.space] if target.advance else _positions(target)
                )
        for block in resident:
            self._save(block)
            self._forget(block, written.get(block, ()))
        first = {
            (block, position): self._cell(block, position)
            for block, positions in written.items()
            if block not in resident
            for position in sorted(positions & self._cells[block].keys())
        }
        crossing = [block for block in resident if block in written and self._cells[block]]
        touched = _blocks(x for step in steps for x in step.operands) if repeat.mask else {}
        before = {x: (dict(cells), set(self._unsaved[x])) for x in touched if (cells := self._cells.get(x))}

        with self._builder.loop(repeat.turns) as loop:
            carries = {cell: self._builder.carry(loop, value) for cell, value in first.items()}
            for (block, position), carry in carries.items():
                self._set(block, position, carry.value)
            if repeat.mask:
                loop.mask = self._mask(repeat.mask)
                self._builder.cut()
            self._steps(repeat.steps)
            for cell, carry in carries.items():
                carry.following = self._cell(*cell)
            for block in crossing:
                self._save(block)
        # A masked loop may not have turned at all, so nothing that it loaded or computed is known after it.
        for block in touched:
            self._cells.pop(block, None)
            self._unsaved.pop(block, None)
        for block, known in before.items():
            self._cells[block], self._unsaved[block] = known
        for (block, position), carry in carries.items() if repeat.mask else ():
            self._set(block, position, carry.value)

    def _may_call(self, step: Step) -> bool:
        if step.kernel in expansions.PRODUCTS and not self._avoids_calls:
            return math.prod(_sides(step)) > most_terms(*_sides(step))
        return self._is_call(step)

    def _read(self, operand: Operand) -> Matrix:
        space, advance = operand.space, operand.advance
        if isinstance(space, str) and not advance:
            scalars = [self._cell(space, position) for position in _positions(operand)]
        else:
            if isinstance(space, int) and self._program.is_output(space):
                self._builder.cut()  # The stores that filled it must come first.
            loads = {position: self._load(space, position, advance) for position in _positions(operand)}
            scalars = [loads[position] for position in _positions(operand)]
        width = operand.layout.shape[1]
        return [scalars[i : i + width] for i in range(0, len(scalars), width)]

    def _load(self, space: int | str, position: int, advance: int) -> Scalar:
        is_constant = space == len(self._program.arguments) - 1 and not advance
        if is_constant and (number := float(self._literals[position])) == number:
            return self._builder.literal(number)
        return self._builder.load(self._place(space, position, advance))

    def _write(self, operand: Operand, matrix: Matrix) -> None:
        for position, value in zip(_positions(operand), (x for row in matrix for x in row), strict=True):
            if isinstance(operand.space, str) and not operand.advance:
                self._set(operand.space, position, value)
            else:
                self._builder.store(value, self._place(operand.space, position, operand.advance))

    def _cell(self, block: str, position: int) -> Scalar:
        value = self._cells[block].get(position) or self._builder.load(self._place(block, position))
        self._cells[block][position] = value
        return value

    def _set(self, block: str, position: int, value: Scalar) -> None:
        self._cells[block][position] = value
        self._unsaved[block].add(position)

    def _save(self, block: str, *, literals: bool = True) -> None:
        """Bring the block's memory up to date. From then on it is read there, but for its literals."""
        cells, unsaved = self._cells[block], self._unsaved[block]
        for position, value in cells.items():
            is_literal = value is not None and value.operation == "literal"
            if value is not None and position in unsaved and (literals or not is_literal):
                self._builder.store(value, self._place(block, position))
                unsaved.remove(position)
            if not is_literal:
                cells[position] = None

    def _forget(self, block: str, positions: Iterable[int]) -> None:
        for position in positions:
            self._cells[block][position] = None
            self._unsaved[block].discard(position)

    def _place(self, space: int | str, position: int, advance: int = 0) -> Place:
        program = self._program
        if isinstance(space, int):
            return Place(space, position, advance, program.arguments[space].shared)
        start = program.plan.offsets[space] // program.cell_bytes
        return Place(None, start + position, advance, space in self._shared)


def _split(step: Step) -> tuple[tuple[Operand, ...], tuple[Operand, ...]]:
    """The operands that a step writes, and those that it reads. One that it overwrites is read first."""
    kernel = KERNELS.get(step.kernel)
    results = len(kernel.orders) or 1 if kernel else int(step.kernel not in _CONTROLS)
    overwritten = step.operands[:1] if kernel and kernel.overwrites is not None else ()
    return step.operands[:results], (*overwritten, *step.operands[results:])


def _sides(product: Step) -> tuple[int, ...]:
    return *product.operands[1].layout.shape, product.operands[2].layout.shape[1]


def _blocks(operands: Iterable[Operand]) -> dict[str, None]:
    return {operand.space: None for operand in operands if isinstance(operand.space, str)}


def _positions(operand: Operand) -> Iterator[int]:
    (rows, columns), (down, across), offset = operand.layout
    return (offset + i * down + j * across for i in range(rows) for j in range(columns))
