"""A program: the kernel calls that run a graph on one tile, with every operand's place decided."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from tenure.compiler.ir.layout import Layout
from tenure.compiler.ir.operations import Raise
from tenure.compiler.lowering.kernels import KERNELS
from tenure.planning import Plan

# A guess at how often a loop turns that ends by its data. As kLikelyTurns in native/compiler/program.cpp.
LIKELY_TURNS = 8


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
    """A call of an operation's kernel, or of one of these. In a tiled program only these touch arguments.

    | kernel                  | operands               |                                                    |
    |-------------------------|------------------------|----------------------------------------------------|
    | `load`, `store`, `copy` | target, source         |                                                    |
    | `broadcast`             | target, source         | loads a shared argument                            |
    | `gather`                | target, table, indices | takes rows from an argument                        |
    | `narrow`                | mask                   | starts each turn of a masked loop: see `Repeat`    |
    | `fail`                  | predicate, mask        | stops the live systems in which both are set       |
    | `inherit`               |                        | fails every system, if the prologue had that code  |
    | `invalidate`            | output                 | fills it with NaN in the systems that have stopped |
    """

    kernel: str
    operands: tuple[Operand, ...]
    failure: int = 0  # The code of a system that fails here.

    @property
    def cost(self) -> int:
        """Cycles, to within a factor of a few. It decides how work is shared out, and nothing else."""
        sizes = [operand.layout.size for operand in self.operands]
        if self.kernel in ("take", "gather", "put", "put_add"):  # Most of the table is not touched.
            return 20 + 20 * sizes[2 if self.kernel.startswith("put") else 0]
        if self.kernel in ("inherit", "invalidate"):
            return 10
        is_matrix = self.kernel in KERNELS and KERNELS[self.kernel].has_blas
        return 20 + 2 * sum(sizes) + (int(max(sizes) ** 1.5) if is_matrix else 0)


class Repeat(NamedTuple):
    """A system that a `narrow` finds outside the mask is not live until the loop ends.

    It cannot fail, and its cells hold anything. The loop ends early once no system of the tile is live.
    """

    turns: int
    steps: tuple[Step | Repeat, ...]

    @property
    def mask(self) -> Operand | None:
        first = self.steps[0] if self.steps else None
        return first.operands[0] if isinstance(first, Step) and first.kernel == "narrow" else None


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
    raises: tuple[Raise, ...] = ()  # What the `fail` steps stand for.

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
    pending = list(steps)[::-1]  # Nested generators would take time for each level around each step.
    while pending:
        if isinstance(step := pending.pop(), Repeat):
            pending += reversed(step.steps)
        else:
            yield step
