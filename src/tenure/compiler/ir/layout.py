"""Strided layouts, and the arithmetic that makes transposes, slices and reshapes free."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

Shape = tuple[int, ...]


class Layout(NamedTuple):
    """The element at index i lies at `offset + dot(i, strides)`. All count elements, not bytes."""

    shape: Shape
    strides: tuple[int, ...]
    offset: int = 0

    @staticmethod
    def row_major(shape: Shape) -> Layout:
        return Layout(shape, tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape))))

    @staticmethod
    def column_major(shape: Shape) -> Layout:
        return Layout.row_major(shape[::-1]).transposed()

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def transposed(self, axes: Sequence[int] | None = None) -> Layout:
        if axes is None:
            return Layout(self.shape[::-1], self.strides[::-1], self.offset)
        return Layout(tuple(self.shape[a] for a in axes), tuple(self.strides[a] for a in axes), self.offset)

    def broadcast_to(self, shape: Shape) -> Layout:
        kept = tuple(0 if n == 1 else stride for n, stride in zip(self.shape, self.strides, strict=True))
        return Layout(shape, (0,) * (len(shape) - len(kept)) + kept, self.offset)

    def row(self, index: int) -> Layout:
        """What lies at one index of the first axis."""
        return Layout(self.shape[1:], self.strides[1:], self.offset + index * self.strides[0])

    def positions(self) -> NDArray[np.int64]:
        """Where each element lies, in an array of this shape."""
        positions = np.array(self.offset, np.int64)
        for n, stride in zip(self.shape, self.strides, strict=True):
            positions = positions[..., None] + np.arange(n) * stride
        return positions

    def span(self) -> tuple[int, int]:
        """The lowest and the highest position. The layout must not be empty."""
        reaches = [(n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True)]
        return self.offset + sum(min(r, 0) for r in reaches), self.offset + sum(max(r, 0) for r in reaches)

    def covers(self, size: int) -> bool:
        """Whether the layout visits each position of [0, size) exactly once."""
        if self.size != size or size == 0 or self.span()[0] != 0:
            return False
        expected = 1
        for stride, n in sorted((abs(s), n) for s, n in zip(self.strides, self.shape, strict=True) if n > 1):
            if stride != expected:
                return False
            expected *= n
        return True


def coalesce(layouts: Sequence[Layout]) -> list[Layout]:
    """Layouts of one shape, over as few axes as keep the order in which each visits its elements."""
    axes: list[tuple[int, tuple[int, ...]]] = []
    for axis, n in enumerate(layouts[0].shape):
        if n == 1:
            continue
        strides = tuple(layout.strides[axis] for layout in layouts)
        if axes and axes[-1][1] == tuple(n * stride for stride in strides):
            n *= axes.pop()[0]
        axes.append((n, strides))
    shape = tuple(n for n, _ in axes)
    return [Layout(shape, tuple(s[i] for _, s in axes), layout.offset) for i, layout in enumerate(layouts)]


def matrices(layouts: Sequence[Layout], lead: int = 0) -> Iterator[list[Layout]]:
    """Cut layouts of one shape into matching matrices, as few as can be. Rows follow `layouts[lead]`."""
    if len(layouts[0].shape) > 1:
        strides = layouts[lead].strides
        order = sorted(range(len(strides)), key=lambda axis: -abs(strides[axis]))
        layouts = [layout.transposed(order) for layout in layouts]
    layouts = coalesce(layouts)
    shape = layouts[0].shape
    if len(shape) <= 2:
        pad = 2 - len(shape)
        yield [Layout((1,) * pad + shape, (0,) * pad + x.strides, x.offset) for x in layouts]
        return
    *outer, first, second = sorted(range(len(shape)), key=lambda axis: shape[axis])
    kept = sorted((first, second))
    for index in itertools.product(*(range(shape[axis]) for axis in outer)):
        shifts = [sum(i * x.strides[axis] for i, axis in zip(index, outer, strict=True)) for x in layouts]
        yield [x.transposed(kept)._replace(offset=x.offset + s) for x, s in zip(layouts, shifts, strict=True)]


def relocate(view: Layout, old: Layout, new: Layout) -> Layout | None:
    """Where `view` finds its elements once they have moved from `old` to `new`.

    `old` must cover its storage and have the shape of `new`. The answer is None if no strides describe
    it, as when a matrix that is viewed flat moves into the corner of a larger one.
    """
    if old.strides == new.strides or view.size == 0:
        return Layout(view.shape, view.strides, view.offset - old.offset + new.offset)
    order = sorted(range(len(old.shape)), key=lambda axis: -abs(old.strides[axis]))
    old, new = coalesce([old.transposed(order), new.transposed(order)])
    radices = list(zip(old.shape, old.strides, strict=True))

    def index_of(position: int) -> list[int]:
        digits = [position // abs(stride) % n for n, stride in radices]
        return [d if stride > 0 else n - 1 - d for d, (n, stride) in zip(digits, radices, strict=True)]

    origin = index_of(view.offset)
    moves = [
        [b - a for a, b in zip(origin, index_of(view.offset + stride if n > 1 else view.offset), strict=True)]
        for n, stride in zip(view.shape, view.strides, strict=True)
    ]
    # Each axis of the view moves the old index by a constant step, unless that index would leave its range.
    for axis, n in enumerate(old.shape):
        low, high = Layout(view.shape, tuple(move[axis] for move in moves), origin[axis]).span()
        if low < 0 or high >= n:
            return None

    def distance(index: list[int]) -> int:
        return sum(i * stride for i, stride in zip(index, new.strides, strict=True))

    return Layout(view.shape, tuple(map(distance, moves)), new.offset + distance(origin))
