"""Where a matrix of each system lies, before the addresses are known."""

from collections.abc import Mapping
from typing import NamedTuple

from tenure.compiler.ir.layout import Shape

Bases = Mapping[int | str, int]
"""The address of each argument, by its index, and of each block of the workspace, by its id."""


class Place(NamedTuple):
    space: int | str
    start: int  # In bytes, as are the batch's strides.
    strides: tuple[int, ...]
    itemsize: int
    rows: int = 1
    cols: int = 1
    down: int = 0  # In elements, as is `across`.
    across: int = 0

    @property
    def size(self) -> int:
        return self.rows * self.cols

    @property
    def T(self) -> "Place":
        return self._replace(rows=self.cols, cols=self.rows, down=self.across, across=self.down)

    @property
    def diagonal(self) -> "Place":
        return self._replace(rows=1, cols=min(self.rows, self.cols), down=0, across=self.down + self.across)

    def corner(self, rows: int, cols: int) -> "Place":
        return self._replace(rows=rows, cols=cols)

    @property
    def is_column_major(self) -> bool:
        """If not, the lowering has seen to it that the transpose is."""
        return (self.rows == 1 or self.down == 1) and (self.cols == 1 or self.across >= self.rows)

    @property
    def leading(self) -> int:
        """The leading dimension of whichever of the matrix and its transpose is column-major."""
        stored = self if self.is_column_major else self.T
        return stored.across if stored.cols > 1 else stored.rows

    def step(self, batch: Shape) -> int | None:
        """The elements from each system to the next, if that is one number, and not negative."""
        pairs = zip(self.strides, self.strides[1:], batch[1:], strict=False)
        is_even = self.strides[-1] >= 0 and all(outer == inner * n for outer, inner, n in pairs)
        return self.strides[-1] // self.itemsize if is_even else None

    def of(self, position: tuple[int, ...]) -> "Place":
        """The matrix of one system."""
        return self._replace(
            start=self.start + sum(i * n for i, n in zip(position, self.strides, strict=True))
        )

    def address(self, bases: Bases) -> int:
        return bases[self.space] + self.start
