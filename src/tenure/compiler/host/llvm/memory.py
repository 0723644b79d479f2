"""The loads and stores of a tile, and the prefetches of the tiles after it."""

from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from tenure.compiler.host.llvm import permutation
from tenure.compiler.host.llvm.text import Text
from tenure.compiler.host.llvm.transposition import Access, Packed, Scattered
from tenure.compiler.lowering.program import Program
from tenure.compiler.scalar.graph import Column, Place, Scalar, Store, Stretch

MAX_LANES = 64  # As kMaxLanes in native/compiler/step.h.
_PREFETCH_BYTES = 2048


class Memory:
    """A tile is `vectors` vectors of systems, and `vector` below says which.

    `packed` has the size of each argument whose systems follow one another.
    """

    def __init__(self, text: Text, program: Program, vectors: int, packed: dict[int, int]) -> None:
        self._text, self._program, self._vectors, self._sizes = text, program, vectors, packed
        self.turn = "0"
        self._packed: dict[tuple[int, int], Access] = {}
        self._scattered: dict[tuple[int, int, int, bool], Access] = {}
        self._starts: dict[int, str] = {}
        self._columns: dict[tuple[Scalar, Column], set[int]] = {}  # The offsets that are read in each row.

    def start_tile(self) -> None:
        text = self._text
        for argument, size in self._sizes.items():
            stored = self._program.arguments[argument].dtype
            step = text.lanes * size * stored.itemsize
            offset = text.value(f"mul i64 %tile, {step * self._vectors}")
            self._starts[argument] = text.address(self._system(argument, 0), offset)
            for vector in range(self._vectors):
                start = text.address(self._starts[argument], vector * step)
                self._packed[argument, vector] = self._packed_access(start, stored, size)

    def _packed_access(self, start: str, stored: np.dtype[Any], size: int) -> Access:
        # Four narrow accesses for each vector cost more than the shuffles that replace them.
        whole = self._text.target.vector_bytes > 32
        if whole and size in permutation.SIZES:
            return permutation.Permuted(self._text, start, stored, size)
        return Packed(self._text, start, stored, size, whole=whole)

    def start_stretch(self, stretch: Stretch) -> None:
        positions: dict[tuple[int, int, bool], set[int]] = defaultdict(set)
        self._columns = defaultdict(set)
        for x in stretch.statements:
            if isinstance(x, Scalar) and x.operation == "gather":
                self._columns[x.inputs[0], x.detail._replace(offset=0)].add(x.detail.offset)
                continue
            place = x.place if isinstance(x, Store) else x.detail if isinstance(x, Scalar) else None
            if not place or place.argument is None or place.shared or place.argument in self._sizes:
                continue
            positions[place.argument, place.advance, isinstance(x, Store)].add(place.offset)
        for (argument, advance, stores), accessed in positions.items():
            stored = self._program.arguments[argument].dtype
            for vector in range(self._vectors):
                access = Scattered(
                    self._text, partial(self._lane, argument, advance, vector), stored, accessed
                )
                self._scattered[argument, advance, vector, stores] = access

    def load(self, place: Place, vector: int) -> str:
        text = self._text
        if place.argument is None:
            return text.value(f"load {text.floats}, ptr {self._cell(place, vector)}")
        if not place.shared:
            return self._access(place.argument, place.advance, vector, stores=False).load(place.offset)
        stored = self._program.arguments[place.argument].dtype
        row = text.address(self._system(place.argument, 0), self._at_turn(place.advance * stored.itemsize))
        element = text.load(text.address(row, place.offset * stored.itemsize), stored, 1)
        return text.shuffle(element, "poison", [0] * text.lanes, 1)

    def gather(self, x: Scalar, row: str, vector: int) -> str:
        """`row` is the value of the scalar's input."""
        column, offsets = x.detail, self._columns[x.inputs[0], x.detail._replace(offset=0)]
        stored = self._program.arguments[column.argument].dtype
        return Scattered(self._text, partial(self._row, column, row, vector), stored, offsets).load(
            column.offset
        )

    def store(self, value: str, place: Place, vector: int) -> None:
        if place.argument is None:
            self._text.lines.append(f"store {self._text.floats} {value}, ptr {self._cell(place, vector)}")
        else:
            self._access(place.argument, place.advance, vector, stores=True).store(place.offset, value)

    def lines_ahead(self) -> Iterator[tuple[str, int]]:
        """A pointer and an offset for each cache line of a later tile."""
        lanes, arguments = self._text.lanes * self._vectors, self._program.arguments
        spans = {x: lanes * size * arguments[x].dtype.itemsize for x, size in self._sizes.items()}
        tiles = max(round(_PREFETCH_BYTES / max(spans.values(), default=1)), 1)
        for argument, span in spans.items():
            yield from ((self._starts[argument], tiles * span + offset) for offset in range(0, span, 64))

    def _access(self, argument: int, advance: int, vector: int, *, stores: bool) -> Access:
        return self._packed.get((argument, vector)) or self._scattered[argument, advance, vector, stores]

    def _at_turn(self, step: int) -> int | str:
        return step and self._text.once(f"mul i64 {self.turn}, {step}")

    def _cell(self, place: Place, vector: int) -> str:
        text, size = self._text, self._text.target.vector_bytes
        row = text.address("%cells", self._at_turn(place.advance * self._vectors * size))
        return text.address(row, (place.offset * self._vectors + (0 if place.shared else vector)) * size)

    def _system(self, argument: int, lane: int) -> str:
        """Where the lane's system of the first tile starts."""
        entry = self._text.address("%systems", 8 * (self._program.slot(argument) * MAX_LANES + lane))
        return self._text.once(f"load ptr, ptr {entry}")

    def _row(self, column: Column, row: str, vector: int, lane: int) -> str:
        text, argument = self._text, self._program.arguments[column.argument]
        integer = "i32" if column.rows < 2**30 else "i64"
        rows = text.once(f"fptosi {text.floats} {row} to <{text.lanes} x {integer}>")
        index = text.once(f"extractelement <{text.lanes} x {integer}> {rows}, i32 {lane}")
        if integer == "i32":
            index = text.once(f"zext i32 {index} to i64")
        if column.rows > 2**24:  # The last row may have rounded up as a float.
            is_inside = text.once(f"icmp ult i64 {index}, {column.rows}")
            index = text.once(f"select i1 {is_inside}, i64 {index}, i64 {column.rows - 1}")
        table = (
            self._system(column.argument, 0)
            if argument.shared
            else self._lane(column.argument, 0, vector, lane)
        )
        return text.address(table, text.once(f"mul i64 {index}, {column.stride * argument.dtype.itemsize}"))

    def _lane(self, argument: int, advance: int, vector: int, lane: int) -> str:
        text = self._text
        stride = text.once(f"load i64, ptr {text.address('%strides', 8 * self._program.slot(argument))}")
        turns = self._at_turn(advance * self._program.arguments[argument].dtype.itemsize)
        offset = text.once(f"add i64 {text.once(f'mul i64 %tile, {stride}')}, {turns}")
        return text.address(self._system(argument, vector * text.lanes + lane), offset)
