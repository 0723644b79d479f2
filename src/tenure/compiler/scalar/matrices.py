"""Products, Cholesky, LU and substitution, written out. Terms with a known zero are left out."""

import itertools
from collections.abc import Sequence

from tenure.compiler.scalar.arithmetic import equal, fma, fnma, select, sqrt
from tenure.compiler.scalar.graph import Matrix, Scalar

# A block of a product whose sums stay in registers, beside the operands that they share.
_HEIGHT, _WIDTH = 2, 4
_LONG_SUM = 16


def transposed(a: Sequence[Sequence[Scalar]]) -> Matrix:
    return [list(column) for column in zip(*a, strict=True)]


def accumulate(total: Scalar, a: Scalar, b: Scalar, *, subtract: bool = False) -> Scalar:
    """total ± a b. Zero times a number that is not finite is NaN, so leaving a term out needs a check."""
    if a.equals(0) or b.equals(0):
        total.builder.check(b if a.equals(0) else a)
        return total
    return fnma(a, b, total) if subtract else fma(a, b, total)


def dot(a: Sequence[Scalar], b: Sequence[Scalar]) -> Scalar:
    total = a[0].builder.literal(0)
    for x, y in zip(a, b, strict=True):
        total = accumulate(total, x, y)
    return total


def terms(a: Matrix, b: Matrix) -> int:
    """How many multiply-adds `a @ b` needs."""
    pairs = zip(transposed(a), b, strict=True)
    return sum(
        sum(not x.equals(0) for x in left) * sum(not x.equals(0) for x in right) for left, right in pairs
    )


def matmul(a: Matrix, b: Matrix, c: Matrix | None = None, sign: int = 1) -> Matrix:
    """a @ b, or c ± a @ b. Each sum runs in the order of k from +0, so it rounds as the kernel's does."""
    rows, columns = len(a), len(b[0])
    out = [[a[0][0].builder.literal(0)] * columns for _ in range(rows)]
    # A long sum into a small result runs as one block, so that each term is used up as soon as it is made.
    height, width = (rows, columns) if rows * columns <= min(len(b), 16) else (_HEIGHT, _WIDTH)
    for top, left in itertools.product(range(0, rows, height), range(0, columns, width)):
        block = list(itertools.product(range(rows)[top : top + height], range(columns)[left : left + width]))
        for k, row in enumerate(b):
            for i, j in block:
                out[i][j] = accumulate(out[i][j], a[i][k], row[j])
                if rows * columns <= _LONG_SUM <= len(b) and out[i][j].is_anchor:
                    out[i][j].term = k
        for i, j in block if c else ():
            out[i][j] = c[i][j] + out[i][j] if sign > 0 else c[i][j] - out[i][j]  # type: ignore[index]
    return out


def gemm(a: Matrix, b: Matrix, c: Matrix, alphas: Matrix, betas: Matrix) -> Matrix:
    alpha, beta = alphas[0][0], betas[0][0]
    return [
        [fma(alpha, x, select(equal(beta, 0), 0.0, beta * old)) for x, old in zip(*rows, strict=True)]
        for rows in zip(matmul(a, b), c, strict=True)
    ]


def _inverse(pivot: Scalar) -> Scalar:
    inverse = 1 / pivot
    pivot.builder.check(inverse)
    return inverse


def _scaled(x: Scalar, inverse: Scalar) -> Scalar:
    return x if x.equals(0) else x * inverse


def cholesky(a: Matrix) -> Matrix:
    n, builder = len(a), a[0][0].builder
    l = [[x if j <= i else builder.literal(0) for j, x in enumerate(row)] for i, row in enumerate(a)]
    for j in range(n):
        for k, i in itertools.product(range(j), range(j, n)):
            l[i][j] = accumulate(l[i][j], l[i][k], l[j][k], subtract=True)
        l[j][j] = sqrt(l[j][j])
        builder.check(l[j][j])
        if j == n - 1:
            builder.check(equal(l[j][j], 0))
        for i in range(j + 1, n):
            l[i][j] = _scaled(l[i][j], _inverse(l[j][j]))
    return l


def substitute(b: Matrix, a: Matrix, *, lower: bool, unit: bool) -> Matrix:
    order = range(len(a)) if lower else range(len(a))[::-1]
    inverses = [row[i].builder.literal(1) if unit else _inverse(row[i]) for i, row in enumerate(a)]
    x = [list(row) for row in b]
    for left in range(0, len(b[0]), _WIDTH):
        columns = range(len(b[0]))[left : left + _WIDTH]
        for done, i in enumerate(order):
            for k, j in itertools.product(order[:done], columns):
                x[i][j] = accumulate(x[i][j], a[i][k], x[k][j], subtract=True)
            for j in columns:
                x[i][j] = _scaled(x[i][j], inverses[i])
    return x


def exchange(rows: Matrix, mask: Scalar, i: int, k: int) -> None:
    """Exchange two rows in the systems of the mask."""
    pairs = [(select(mask, y, x), select(mask, x, y)) for x, y in zip(rows[i], rows[k], strict=True)]
    rows[i], rows[k] = transposed(pairs)


def _exchange_pivot(rows: Matrix, k: int, pivot: Scalar) -> None:
    old = rows[k]
    for i in range(k + 1, len(rows)):
        here, other = equal(pivot, i), rows[i]
        rows[i] = [select(here, x, y) for x, y in zip(old, other, strict=True)]
        rows[k] = [select(here, y, x) for x, y in zip(rows[k], other, strict=True)]


def lu(a: Matrix) -> tuple[Matrix, Matrix]:
    """The multipliers come from true divisions, so that equal rows cancel exactly."""
    builder, rows, pivots = a[0][0].builder, [list(row) for row in a], []
    for k in range(min(len(a), len(a[0]))):
        pivot, largest = builder.literal(k), abs(rows[k][k])
        for i in range(k + 1, len(a)):
            is_larger = abs(rows[i][k]) > largest
            pivot, largest = select(is_larger, i, pivot), select(is_larger, abs(rows[i][k]), largest)
        pivots.append(pivot)
        builder.anchoring = False  # Exchanges cost less where their results are used.
        _exchange_pivot(rows, k, pivot)
        builder.anchoring = True
        for row in rows[k + 1 :]:
            row[k] = row[k] if row[k].equals(0) else row[k] / rows[k][k]
            for j in range(k + 1, len(row)):
                row[j] = accumulate(row[j], row[k], rows[k][j], subtract=True)
    # In a square matrix, whatever is not finite reaches the diagonal, or was checked on the way.
    for i, row in enumerate(rows):
        for x in row[i : i + 1] if len(row) == len(rows) else row:
            builder.check(x)
    return rows, [pivots]


def swap_rows(b: Matrix, pivots: Matrix) -> Matrix:
    rows, builder = [list(row) for row in b], b[0][0].builder
    builder.anchoring = False
    for k, pivot in enumerate(pivots[0]):
        builder.check(~((pivot >= k) & (pivot < len(rows))))
        _exchange_pivot(rows, k, pivot)
    return rows
