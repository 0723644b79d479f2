"""Reduces a linear least-squares problem to a triangle, and finds its covariance from that."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tenure.compiler.solvers.precision import epsilon, smallest
from tenure.compiler.tracing.control.primitives import cond
from tenure.compiler.tracing.matrices import solve_triangular

_MOST_ELIMINATED = 12  # The elimination is unrolled, so its graph grows with the number of unknowns.


class Reduced(NamedTuple):
    """|J p + residuals|² is |r p + q|² and a constant. `size` is the length of the residuals."""

    r: Any
    q: Any
    size: Any


def triangular(matrix: Any) -> Any:
    """The square R of a QR factorisation, also of a matrix that is wider than tall."""
    rows, columns = matrix.shape
    r = np.linalg.qr(matrix, mode="r")
    return r if rows >= columns else np.vstack([r, np.zeros((columns - rows, columns))])


def reduced(jacobian: Any, residuals: Any) -> Reduced:
    """By the normal equations where they keep half the digits, and otherwise by QR.

    For a tall matrix, they take a sixth of the time of Householder's reflections.
    """
    (m, n), joined = jacobian.shape, np.column_stack([jacobian, residuals])

    def by_reflections() -> Reduced:
        triangle = triangular(joined)
        return Reduced(triangle[:n, :n], triangle[:n, n], np.linalg.norm(triangle[:, n]))

    if m <= 2 * n or n > _MOST_ELIMINATED:
        return by_reflections()
    gram = joined.T @ joined
    squares, rows = gram.diagonal(), _cholesky_rows(gram, n)
    # This is the trace of the inverse of JᵀJ for columns of length 1, which is about its condition number.
    condition = np.sum(_inverse_or_nan(rows[:, :n]) ** 2 * squares[:n, None])
    is_accurate = (condition < epsilon() ** -0.5) & ((smallest() < squares) & (squares < np.inf)).all()
    found: Reduced = cond(
        is_accurate, lambda: Reduced(rows[:, :n], rows[:, n], np.sqrt(squares[n])), by_reflections
    )
    return found


def _cholesky_rows(matrix: Any, count: int) -> Any:
    """The first rows of the upper Cholesky factor. A bad pivot gives NaN, and is no failure."""
    rows = []
    for done in range(count):
        row = matrix[0] * (1 / np.sqrt(matrix[0, 0]))
        matrix = matrix[1:, 1:] - np.outer(row[1:], row[1:])
        rows.append(np.concatenate([np.zeros(done), row]))
    return np.stack(rows)


def _inverse_or_nan(upper: Any, factor: Any = 1.0) -> Any:
    """The factor times the inverse. A zero on the diagonal is no failure."""
    identity = np.eye(len(upper))
    regular: Any = np.where((identity == 1) & (upper == 0), np.nan, upper)
    return solve_triangular(regular, factor * identity, lower=False)


def covariance(r: Any, deviation: Any, rows: int, *, is_pseudo: bool) -> Any:
    """`deviation**2` times the inverse of rᵀr, for the triangular factor of a Jacobian with so many rows.

    If the Jacobian's columns are dependent, it is infinite, or with `is_pseudo` the pseudo-inverse.
    """
    n, cutoff = len(r), epsilon() * max(rows, len(r)) ** 0.5
    is_singular = (abs(r.diagonal()) <= cutoff * np.linalg.norm(r, axis=0)).any()
    root = _inverse_or_nan(r, deviation)
    if not is_pseudo:
        return np.where(is_singular, np.inf, root @ root.T)
    root = cond(
        is_singular, lambda: deviation * np.linalg.pinv(r, rtol=epsilon() * max(rows, n)), lambda: root
    )
    return root @ root.T
