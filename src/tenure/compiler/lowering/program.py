"""A program: the kernel calls that run a graph on one tile, with every operand's place decided."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tenure.compiler.ir.layout import Layout
from tenure.compiler.ir.operations import Kind
from tenure.compiler.lowering.kernels import KERNELS
from tenure.planning import Plan


class Argument(NamedTuple):
    """What a program knows of one system of an input or an output."""

    dtype: np.dtype[Any]
    layout: Layout
    shared: bool = False  # The input is the same for every system.
    deferred: bool = False  # The output lies on an input, and so is written after all else.
    packed: bool = False  # The systems have no gaps, and each follows the one before.


class Operand(NamedTuple):
    """Elements of the argument with that index, or cells of the block of scratch with that id."""

    space: int | str
    layout: Layout  # A matrix, in a step.
    advance: int = 0  # Added to the offset at each turn of the innermost loop.

    @property
    def in_scratch(self) -> bool:
        return isinstance(self.space, str)


class Step(NamedTuple):
    """A call of an operation's kernel, or of `load`, `broadcast`, `store` or `copy` (target, source).

    In a tiled program only the first three of those touch arguments. `broadcast` loads a shared one.
    """

    kernel: str
    operands: tuple[Operand, ...]
    failure: int = 0  # The status of a system that fails here.

    @property
    def cost(self) -> int:
        """Cycles, to within a factor of a few. It decides how work is shared out, and nothing else."""
        sizes = [operand.layout.size for operand in self.operands]
        is_matrix = self.kernel in KERNELS and KERNELS[self.kernel].kind is Kind.MATRIX
        return 20 + 2 * sum(sizes) + (int(max(sizes) ** 1.5) if is_matrix else 0)


class Repeat(NamedTuple):
    turns: int
    steps: tuple[Step | Repeat, ...]


Steps = tuple[Step | Repeat, ...]


@dataclass(frozen=True, eq=False)
class Program:
    dtype: np.dtype[Any]
    tiled: bool  # If not, systems run one by one, where they lie, and matrices go to BLAS and LAPACK.
    arguments: tuple[Argument, ...]  # The inputs, the outputs, and last `constants`.
    inputs: int
    constants: NDArray[Any]
    prologue: Steps  # The same for every system, so a thread need run it only once.
    body: Steps
    cell_bytes: int  # A cell holds one element of each system in the tile.
    plan: Plan  # Of one tile's scratch, in bytes.

    @property
    def literals(self) -> NDArray[Any]:
        """The zeros and ones among the constants, which generated code builds in. NaN stands for the rest."""
        return np.where((self.constants == 0) | (abs(self.constants) == 1), self.constants, np.nan)

    def is_output(self, argument: int) -> bool:
        return self.inputs <= argument < len(self.arguments) - 1

    def slot(self, argument: int) -> int:
        """The argument's index in the native loop, which takes the constants first."""
        return (argument + 1) % len(self.arguments)

    def offset(self, operand: Operand) -> int:
        """Where the operand starts, in cells of scratch or in elements of its argument's system."""
        if isinstance(operand.space, int):
            return operand.layout.offset
        return self.plan.offsets[operand.space] // self.cell_bytes + operand.layout.offset


def leaves(steps: Iterable[Step | Repeat]) -> Iterator[Step]:
    for step in steps:
        if isinstance(step, Repeat):
            yield from leaves(step.steps)
        else:
            yield step
