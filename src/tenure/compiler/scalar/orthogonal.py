"""QR by Householder reflections, and the smallest eigenproblems and SVDs by Jacobi rotations.

The functions work on lists of columns. A tile rotates until its last system has converged, and the others
get the identity. That can turn -0 into +0, so nothing here depends on the sign of a zero.
"""

import functools
import itertools
import math
from collections.abc import Callable

import numpy as np

from tenure.compiler.scalar.arithmetic import (
    any_nonzero,
    at_least,
    at_most,
    fma,
    fnma,
    least_square,
    select,
    sign_of,
    sqrt,
)
from tenure.compiler.scalar.building import Builder
from tenure.compiler.scalar.graph import Matrix, Scalar
from tenure.compiler.scalar.matrices import accumulate, dot, exchange, transposed

_MOST_SWEEPS = 10  # Four or five are usual. A system that needs more than this is rare.

_Reflection = tuple[Scalar, list[Scalar]]  # τ and v of I - τ v vᵀ, with LAPACK's signs.


def _identity(builder: Builder, height: int, width: int) -> Matrix:
    return [[builder.literal(i == j) for i in range(height)] for j in range(width)]


def _reflect(column: list[Scalar], reflection: _Reflection) -> None:
    tau, v = reflection
    top = len(column) - len(v)
    total = column[top]
    for x, y in zip(v[1:], column[top + 1 :], strict=True):
        total = accumulate(total, x, y)
    if not total.equals(0):
        column[top:] = [fnma(x, total * tau, y) for x, y in zip(v, column[top:], strict=True)]


def _triangulate(columns: Matrix, *, is_scaled: bool) -> list[_Reflection]:
    """Leaves R in the columns. In a matrix scaled to a size near 1, what would underflow is negligible."""
    builder, reflections = columns[0][0].builder, []
    for k in range(min(len(columns), len(columns[0]) - 1)):
        first, *rest = columns[k][k:]
        tail = dot(rest, rest)
        clear = tail < least_square(tail)
        length = sqrt(fma(first, first, tail)) ^ sign_of(first)
        if not is_scaled:
            builder.check(length)
            builder.check(clear & any_nonzero(rest))
        inverse, tau = select(clear, 0.0, 1 / (first + length)), select(clear, 0.0, (first + length) / length)
        reflections.append((tau, [builder.literal(1), *(x * inverse for x in rest)]))
        columns[k][k:] = [select(clear, first, -length), *[builder.literal(0)] * len(rest)]
        for column in columns[k + 1 :]:
            _reflect(column, reflections[-1])
    return reflections


def _product(builder: Builder, reflections: list[_Reflection], height: int, width: int) -> Matrix:
    columns = _identity(builder, height, width)
    for reflection in reversed(reflections):
        for column in columns[height - len(reflection[1]) :]:
            _reflect(column, reflection)
    return columns


def qr(a: Matrix, *, width: int) -> tuple[Matrix, Matrix]:
    """Q with that many columns, and R with that many rows."""
    builder, columns = a[0][0].builder, transposed(a)
    reflections = _triangulate(columns, is_scaled=False)
    for column in columns:
        for x in column:
            builder.check(x)
    return transposed(_product(builder, reflections, len(a), width)), transposed(columns)[:width]


def _normalized(columns: Matrix) -> tuple[Matrix, Scalar]:
    """The matrix scaled by a power of two to a size near 1, and the factor that undoes that."""
    elements = [x for column in columns for x in column]
    builder, tiny = elements[0].builder, float(np.finfo(elements[0].builder.dtype).smallest_normal)
    for x in elements:
        builder.check(x)
    largest = functools.reduce(at_least, map(abs, elements))
    builder.check((largest > 0) & (largest < tiny))
    size = at_most(at_least(largest & builder.literal(math.inf), tiny), 1 / tiny)
    return [[x * (1 / size) for x in column] for column in columns], size


def _rotation(gap: Scalar, coupling: Scalar, active: Scalar) -> tuple[Scalar, Scalar]:
    """The cosine and sine of the smaller angle that diagonalises [[a, coupling], [coupling, a + gap]]."""
    twice = select(active, select(gap < 0, -2.0, 2.0) * coupling, 0.0)
    wide = select(active, abs(gap) + sqrt(fma(gap, gap, twice * twice)), 1.0)
    inverse = 1 / sqrt(fma(wide, wide, twice * twice))
    return wide * inverse, twice * inverse


def _rotate(columns: Matrix, p: int, q: int, c: Scalar, s: Scalar) -> None:
    pairs = [(fnma(s, y, c * x), fma(s, x, c * y)) for x, y in zip(columns[p], columns[q], strict=True)]
    columns[p], columns[q] = transposed(pairs)


def _sweep_until_diagonal(columns: Matrix, rotate: Callable[[Matrix, int, int, Scalar], Scalar]) -> Matrix:
    """`rotate` changes a pair in the systems of a mask, and gives those in which it changed much."""
    builder = columns[0][0].builder
    if len(columns) == 1:
        return [[x + 0.0 for x in columns[0]]]
    with builder.loop(_MOST_SWEEPS) as loop:
        carries = [[builder.carry(loop, x) for x in column] for column in columns]
        running = builder.carry(loop, builder.literal(1))
        columns, loop.proceed = (
            [[carry.value for carry in column] for column in carries],
            builder.truth(False),
        )
        for p, q in itertools.combinations(range(len(columns)), 2):
            loop.proceed |= rotate(columns, p, q, running.value > 0)
        for carry, x in zip(itertools.chain(*carries), itertools.chain(*columns), strict=True):
            carry.following = x
        running.following = select(loop.proceed, 1.0, 0.0)
    builder.check(loop.proceed)
    return [[x + 0.0 for x in column] for column in columns]


def _sort(columns: Matrix, *, ascending: bool) -> None:
    """By their last elements."""
    for end in range(1, len(columns)):
        for j in reversed(range(end)):
            before, after = columns[j][-1], columns[j + 1][-1]
            exchange(columns, after < before if ascending else after > before, j, j + 1)


def svd(a: Matrix, *, width: int) -> tuple[Matrix, Matrix, Matrix]:
    """U with that many columns, the singular values, and V. With a width of 0, the values alone.

    One-sided Jacobi makes the columns of A V orthogonal. U comes from their QR factorisation, which
    completes it where the rank is deficient.
    """
    (m, n), builder = (len(a), len(a[0])), a[0][0].builder
    eps = float(np.finfo(builder.dtype).eps)

    def rotate(columns: Matrix, p: int, q: int, running: Scalar) -> Scalar:
        x, y = columns[p][:m], columns[q][:m]
        first, second, coupling = dot(x, x), dot(y, y), dot(x, y)
        square, sizes = coupling * coupling, first * second
        active = running & (square > fma(sizes, eps**2, eps**4))
        c, s = _rotation(second - first, coupling, active)
        _rotate(columns, p, q, c, s)
        # Convergence is quadratic, so a sweep of small changes leaves nothing for another to find.
        return active & ((square > sizes * eps) | (s * s > eps))

    columns, size = _normalized(transposed(a))
    v = _identity(builder, n if width else 0, n)
    columns = _sweep_until_diagonal([x + y for x, y in zip(columns, v, strict=True)], rotate)
    columns = [[*column, dot(column[:m], column[:m])] for column in columns]
    _sort(columns, ascending=False)
    r = [column[:m] for column in columns]
    u = _product(builder, _triangulate(r, is_scaled=True), m, width)
    for k in range(min(n, width)):
        u[k] = [(x ^ sign_of(r[k][k])) + 0.0 for x in u[k]]
    values = [sqrt(column[-1]) * size for column in columns]
    return transposed(u), [values], transposed([column[m:-1] for column in columns])


def eigh(a: Matrix, *, vectors: bool) -> tuple[Matrix, Matrix]:
    """The eigenvalues and the eigenvectors, from the lower triangle."""
    n, builder = len(a), a[0][0].builder
    eps = float(np.finfo(builder.dtype).eps)

    def rotate(columns: Matrix, p: int, q: int, running: Scalar) -> Scalar:
        first, second, coupling = columns[p][p], columns[q][q], columns[p][q]
        square, sizes = coupling * coupling, abs(first * second)
        active = running & (square > fma(sizes, eps**2 / 4, eps**4))
        c, s = _rotation(second - first, coupling, active)
        _rotate(columns, p, q, c, s)
        shift = s / c * coupling
        columns[p][p], columns[q][q], columns[p][q] = (
            first - shift,
            second + shift,
            select(active, 0.0, coupling),
        )
        for k, j in itertools.product((p, q), range(n)):
            columns[j][k] = columns[k][j]
        return active & ((square > sizes * eps) | (s * s > eps))

    columns, size = _normalized([[a[max(i, j)][min(i, j)] for i in range(n)] for j in range(n)])
    v = _identity(builder, n if vectors else 0, n)
    columns = _sweep_until_diagonal([x + y for x, y in zip(columns, v, strict=True)], rotate)
    columns = [[*column[n:], column[k]] for k, column in enumerate(columns)]
    _sort(columns, ascending=True)
    return [[column[-1] * size for column in columns]], transposed([column[:-1] for column in columns])
