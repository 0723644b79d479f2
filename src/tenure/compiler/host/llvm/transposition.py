"""Moves elements between systems in memory and vectors that hold one element of each system.

Shuffles are cheap only within 16 bytes, which is a *quad* of four float32 or two float64. So the systems
of one quad of lanes are transposed among themselves, and all quads of a vector do that at once. With three
float32 elements x, y, z in each of the systems 0 to 3, memory holds the quads

    x0 y0 z0 x1 | y1 z1 x2 y2 | z2 x3 y3 z3

and the vector of x takes slots 0 and 3 of the first, slot 2 of the second and slot 1 of the third.
No access passes the end of a system that belongs to the tile.
"""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, Protocol

import numpy as np

from tenure.compiler.host.llvm.text import Text


class Access(Protocol):
    """The loads or the stores of one argument, for one vector of systems. Positions count elements."""

    def load(self, position: int) -> str: ...

    def store(self, position: int, vector: str) -> None: ...


def _gather(text: Text, sources: Sequence[tuple[str, int]], unit: int = 1) -> str:
    """Fills each slot of a group from a vector and a slot of its own. A slot is `unit` elements."""
    slots = len(sources)

    def shuffle(a: str, b: str, picks: Sequence[int]) -> str:  # The first half comes from a.
        return text.shuffle(
            a,
            b,
            (
                (2 * slot >= slots) * text.lanes + start + pick * unit + element
                for start in range(0, text.lanes, slots * unit)
                for slot, pick in enumerate(picks)
                for element in range(unit)
            ),
        )

    if slots == 2:
        (a, i), (b, j) = sources
        return shuffle(a, b, (i, j))
    (a, i), (b, j), (c, k), (d, l) = sources
    if a == b and c == d:
        return shuffle(a, c, (i, j, k, l))
    # Each first shuffle also brings the neighbouring slots along, which serves another element too.
    left, right = shuffle(a, b, (i & 2, i | 1, j & 2, j | 1)), shuffle(c, d, (k & 2, k | 1, l & 2, l | 1))
    return shuffle(left, right, (i & 1, 2 + (j & 1), k & 1, 2 + (l & 1)))


def _joined(text: Text, pieces: list[str], width: int) -> str:
    while len(pieces) > 1:
        pairs = zip(pieces[::2], pieces[1::2], strict=True)
        pieces, width = [text.shuffle(a, b, range(2 * width), width) for a, b in pairs], 2 * width
    return pieces[0]


class _Groups:
    """Holds vectors back until all that one store needs are there."""

    def __init__(self) -> None:
        self.vectors: dict[int, str] = {}
        self._waiting: dict[int, list[tuple[set[int], Callable[[], None]]]] = defaultdict(list)

    def when(self, positions: Collection[int], store: Callable[[], None]) -> None:
        missing = set(positions)
        for position in missing:
            self._waiting[position].append((missing, store))

    def add(self, position: int, vector: str) -> None:
        self.vectors[position] = vector
        for missing, store in self._waiting.pop(position, ()):
            missing.remove(position)
            if not missing:
                store()


class Packed:
    """Systems of `size` elements that follow one another from `start`.

    With `whole`, memory is accessed by whole vectors, and quads change places in registers.
    """

    def __init__(self, text: Text, start: str, stored: np.dtype[Any], size: int, *, whole: bool) -> None:
        self._text, self._start, self._stored, self._size = text, start, stored, size
        self._slots = 16 // text.dtype.itemsize
        self._quads = text.lanes // self._slots
        self._whole = whole and self._quads > 1
        self._elements, self._rows = _Groups(), _Groups()

    def _expect_stores(self) -> None:
        size = self._size
        for k in range(size):
            sources = [divmod(k * self._slots + slot, size) for slot in range(self._slots)]
            self._elements.when([x for _, x in sources], partial(self._store_row, k, sources))
            if self._whole:
                sources = [divmod(k * self._quads + quad, size) for quad in range(self._quads)]
                self._rows.when([x for _, x in sources], partial(self._store_vector, k, sources))

    def load(self, position: int) -> str:
        if self._size == 1:
            return self._text.load(self._start, self._stored, self._text.lanes)
        places = (divmod(system * self._size + position, self._slots) for system in range(self._slots))
        return _gather(self._text, [(self._row(k), slot) for k, slot in places])

    def store(self, position: int, vector: str) -> None:
        if self._size == 1:
            self._text.store(vector, self._start, self._stored, self._text.lanes)
            return
        if not self._elements.vectors:
            self._expect_stores()
        self._elements.add(position, vector)

    def _at(self, quad: int) -> str:
        return self._text.address(self._start, quad * self._slots * self._stored.itemsize)

    def _row(self, k: int) -> str:
        """A vector with the k-th quad in memory of each quad of systems."""
        text, quads = self._text, [group * self._size + k for group in range(self._quads)]
        if not self._whole:
            return _joined(
                text, [text.load(self._at(x), self._stored, self._slots) for x in quads], self._slots
            )
        slots = [quad % self._quads for quad in quads]
        vectors = [text.load(self._at(x - x % self._quads), self._stored, text.lanes) for x in quads]
        return _gather(text, list(zip(vectors, slots, strict=True)), self._slots)

    def _store_row(self, k: int, sources: list[tuple[int, int]]) -> None:
        text = self._text
        row = _gather(text, [(self._elements.vectors[position], system) for system, position in sources])
        if self._whole:
            self._rows.add(k, row)
            return
        for group in range(self._quads):
            quad = text.shuffle(row, "poison", range(group * self._slots, (group + 1) * self._slots))
            text.store(quad, self._at(group * self._size + k), self._stored, self._slots)

    def _store_vector(self, k: int, sources: list[tuple[int, int]]) -> None:
        vector = _gather(
            self._text, [(self._rows.vectors[row], group) for group, row in sources], self._slots
        )
        self._text.store(vector, self._at(k * self._quads), self._stored, self._text.lanes)


class Scattered:
    """Systems that lie anywhere. `start` gives a lane's address. Only `positions` are accessed."""

    def __init__(
        self, text: Text, start: Callable[[int], str], stored: np.dtype[Any], positions: Collection[int]
    ) -> None:
        self._text, self._start, self._stored = text, start, stored
        self._slots = slots = 16 // text.dtype.itemsize
        self._elements = _Groups()
        self._runs: dict[int, int] = {}  # For each position that moves in a quad, where that starts.
        for position in sorted(positions):
            for first in range(position, position - slots, -1):
                run = range(first, first + slots)
                if position not in self._runs and all(x in positions for x in run):
                    self._runs |= {x: first for x in run if x not in self._runs}

    def load(self, position: int) -> str:
        text, first = self._text, self._runs.get(position)
        if first is None:
            return _joined(text, [self._load(lane, position, 1) for lane in range(text.lanes)], 1)
        lanes = (range(slot, text.lanes, self._slots) for slot in range(self._slots))
        rows = (
            _joined(text, [self._load(lane, first, self._slots) for lane in x], self._slots) for x in lanes
        )
        return _gather(text, [(row, position - first) for row in rows])

    def store(self, position: int, vector: str) -> None:
        for first in () if self._elements.vectors else dict.fromkeys(self._runs.values()):
            run = range(first, first + self._slots)
            self._elements.when(run, partial(self._store_run, run))
        self._elements.add(position, vector)
        for lane in range(self._text.lanes) if position not in self._runs else ():
            self._text.store(
                self._text.shuffle(vector, "poison", [lane]), self._at(lane, position), self._stored, 1
            )

    def _at(self, lane: int, position: int) -> str:
        return self._text.address(self._start(lane), position * self._stored.itemsize)

    def _load(self, lane: int, position: int, count: int) -> str:
        return self._text.load(self._at(lane, position), self._stored, count)

    def _store_run(self, run: range) -> None:
        text = self._text
        for slot in range(self._slots):
            row = _gather(text, [(self._elements.vectors[position], slot) for position in run])
            for first in range(0, text.lanes, self._slots):
                quad = text.shuffle(row, "poison", range(first, first + self._slots))
                text.store(quad, self._at(first + slot, run.start), self._stored, self._slots)
