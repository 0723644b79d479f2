"""The calls that run a program on one batch, and the workspace that they need."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from tenure.compiler.ir.layout import Layout, Shape
from tenure.cuda.large.kernels import Sweep
from tenure.cuda.large.places import Place
from tenure.cuda.libraries import Libraries

ALIGNMENT = 256  # The libraries ask this of their workspace.
STATES, TEMPORARIES = "states", "temporaries"
_STATE_BYTES = 8  # Of `State` in native/cuda/kernels/large.h.


class Routine(NamedTuple):
    """A call of a library. A place stands for its address, and so does a NumPy array, on the host."""

    library: str
    function: str
    arguments: tuple[Any, ...]


class Clear(NamedTuple):
    place: Place
    size: int  # In bytes.


class Loop(NamedTuple):
    """At each turn, `head` sets a flag if any system is live. The host reads it, and stops if none is."""

    turns: int
    head: list["Command"]
    flag: Place
    body: list["Command"]


Command = Sweep | Routine | Clear | Loop


class Schedule:
    """Steps append their commands here. The batch is of one, for the prologue, until `enter`."""

    def __init__(self, dtype: np.dtype[Any], batch: Shape, libraries: Libraries) -> None:
        self.dtype, self.libraries = dtype, libraries
        self.commands: list[Command] = []
        self.setup: list[Command] = []
        """Fills in the arrays of pointers, which depend on the addresses alone."""
        self.sizes = {STATES: _STATE_BYTES * (1 + math.prod(batch)), TEMPORARIES: 0}
        """Of the blocks that last throughout, in bytes."""
        self.waits = ""
        """Why a graph cannot capture the commands, if it cannot."""
        self.loaded: set[str] = set()
        """The libraries that the commands call."""
        self.code = 0
        """Of a failure in the current step."""
        self._pointers: dict[tuple[Place, Shape], Place] = {}
        self._taken = 0
        self.batch: Shape = (1,) * len(batch)
        self.states = self.shared_state = Place(STATES, 0, (0,) * len(batch), _STATE_BYTES)

    def enter(self, batch: Shape) -> None:
        self.batch, self.states = (
            batch,
            Place(STATES, _STATE_BYTES, strides_of(batch, _STATE_BYTES), _STATE_BYTES),
        )

    @property
    def systems(self) -> int:
        return math.prod(self.batch)

    def positions(self) -> Iterator[tuple[int, ...]]:
        return np.ndindex(self.batch)

    def sweep(self, kernel: str, *operands: Place | None, value: int = 0) -> None:
        self.commands.append(Sweep(kernel, self.batch, operands, value))

    def call(self, library: str, routine: str, *arguments: object) -> None:
        """The routine's name lacks the letter for the float type."""
        self.call_generic(library, self._typed(routine), *arguments)

    def call_generic(self, library: str, function: str, *arguments: object) -> None:
        self.libraries.load(library)
        self.loaded.add(library)
        self.commands.append(Routine(library, function, arguments))

    @contextmanager
    def apart(self) -> Iterator[list[Command]]:
        """Yields a list that gets the block's commands, in place of `commands`."""
        outer, self.commands = self.commands, []
        try:
            yield self.commands
        finally:
            self.commands = outer

    def workspace(self, library: str, routine: str, *arguments: object) -> tuple[Place, int]:
        """Room that a routine's systems use in turn, and its length. The arguments are the query's."""
        length = int(self.libraries.ask(library, f"{self._typed(routine)}_buffer_size", *arguments))
        return self.bytes(length * self.dtype.itemsize), length

    def begin_step(self, code: int = 0) -> None:
        """The last step's temporaries are dead."""
        self._taken, self.code = 0, code

    def single(self, space: int | str) -> Place:
        """The start of a space, for every system alike."""
        return Place(space, 0, (0,) * len(self.batch), 1)

    def bytes(self, size: int) -> Place:
        place = self.single(TEMPORARIES)._replace(start=self._taken)
        self._taken += -(-size // ALIGNMENT) * ALIGNMENT
        self.sizes[TEMPORARIES] = max(self.sizes[TEMPORARIES], self._taken)
        return place

    def temporary(self, rows: int, cols: int, itemsize: int = 0) -> Place:
        """A column-major matrix for each system, each right after the last. The default is floats."""
        itemsize = itemsize or self.dtype.itemsize
        start = self.bytes(self.systems * rows * cols * itemsize).start
        strides = strides_of(self.batch, rows * cols * itemsize)
        return Place(TEMPORARIES, start, strides, itemsize, rows, cols, 1, rows)

    def flags(self) -> tuple[Place, Place]:
        """Two arrays of an int for each system, cleared."""
        first, second = self.temporary(1, 1, 4), self.temporary(1, 1, 4)
        self.commands.append(Clear(first, self._taken - first.start))
        return first, second

    def pointers(self, place: Place) -> Place:
        """An array of the address of each system's matrix."""
        key = (place._replace(rows=1, cols=1, down=0, across=0), self.batch)
        if key not in self._pointers:
            array = self._pointers[key] = Place(
                f"pointers {len(self._pointers)}", 0, strides_of(self.batch, 8), 8
            )
            self.sizes[str(array.space)] = 8 * self.systems
            self.setup.append(Sweep("point", self.batch, (array, place)))
        return self._pointers[key]

    def _typed(self, routine: str) -> str:
        return ("s" if self.dtype == np.float32 else "d") + routine


def strides_of(batch: Shape, size: int) -> tuple[int, ...]:
    """For systems of that many bytes, each right after the last."""
    return tuple(size * stride for stride in Layout.row_major(batch).strides)
