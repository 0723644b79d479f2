"""Rows of a table by an index, which is clipped into the table and rounded down. NaN counts as 0."""

from tenure.compiler.scalar.arithmetic import not_equal, select
from tenure.compiler.scalar.graph import Matrix, Scalar


def clipped(index: Scalar, rows: int) -> Scalar:
    """A number from 0 to the last row, as the float type rounds that."""
    above = select(index > 0, index, 0.0)
    return select(above < rows - 1, above, rows - 1)


def take(table: Matrix, indices: Matrix) -> Matrix:
    return [_row(table, index, 0) for index in indices[0]]


def _row(table: Matrix, index: Scalar, first: int) -> list[Scalar]:
    """Halving the table takes as many selections as a chain does, and far fewer of them in a row."""
    if (half := len(table) // 2) == 0:
        return table[0]
    lower, upper = _row(table[:half], index, first), _row(table[half:], index, first + half)
    return [select(index >= first + half, b, a) for a, b in zip(lower, upper, strict=True)]


def put(table: Matrix, indices: Matrix, rows: Matrix, masks: Matrix, *, adds: bool) -> Matrix:
    table, mask = list(table), not_equal(masks[0][0], 0)
    for index, row in zip(indices[0], rows, strict=True):
        reaches = [mask, *(mask & (index >= k) for k in range(1, len(table))), mask.builder.truth(False)]
        for k, old in enumerate(table):
            here = reaches[k] & ~reaches[k + 1]
            table[k] = [select(here, a + b if adds else b, a) for a, b in zip(old, row, strict=True)]
    return table
