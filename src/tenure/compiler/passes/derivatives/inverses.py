"""Forward rules for solves, inverses and determinants, which hold whatever algorithm computes those."""

import math
from collections.abc import Callable

import numpy as np

from tenure.compiler.ir import building
from tenure.compiler.passes.derivatives.linear import Linear, Rule, substitute, swap_rows
from tenure.compiler.passes.derivatives.terms import (
    Term,
    Terms,
    argument,
    call,
    composite,
    concatenate,
    region,
    run,
    sparse,
    term,
    where,
    zeros,
)


def diagonal(a: Term) -> Term:
    rows, columns = a.shape
    return a.reshape(rows * columns)[:: columns + 1][: min(a.shape)]


def unfailing(triangular: Term) -> Term:
    """The matrix with NaN for a zero pivot, so that a derivative fails no system that the function passes."""
    is_zero = call("equal", triangular, np.where(np.eye(triangular.shape[0]), 0.0, math.nan))
    return where(is_zero, math.nan, triangular)


def solver(a: Term, *, fails: bool = False) -> Callable[[Term], Term]:
    """The function that divides by the matrix. Its factorisation later merges with the primal's."""
    lu, pivots = run("lu", a)
    upper = lu if fails else unfailing(lu)

    def solve(b: Term) -> Term:
        return substitute(upper, substitute(lu, swap_rows(pivots, b), lower=True, unit=True), lower=False)

    return solve


def _solve(a: Term, b: Term, x: Term) -> Linear:
    solve, shape = solver(a, fails=True), (*b.shape, 1)[:2]
    return lambda da, db: [solve(db.reshape(*shape) - da @ x.reshape(*shape)).reshape(*b.shape)]


def _slogdet(a: Term, *_: Term) -> Linear:
    inverse = solver(a)(term(np.eye(a.shape[0])))
    return lambda da: [zeros(()), (inverse.T * da).sum()]


def _det(a: Term, y: Term) -> Linear:
    cofactors = _cofactors(a, y)
    return lambda da: [(cofactors * da).sum()]


def _cofactors(a: Term, det: Term) -> Term:
    """They are polynomials in the matrix, so they and their own derivatives exist where it is singular."""
    n = a.shape[0]
    if n == 1:
        return term(np.ones((1, 1)))
    if n == 2:
        return a[::-1, ::-1] * np.array([[1, -1], [-1, 1]])
    if n == 3:
        tiled = concatenate([concatenate([a, a], 1)] * 2)
        return tiled[1:4, 1:4] * tiled[2:5, 2:5] - tiled[1:4, 2:5] * tiled[2:5, 1:4]
    pivots = call("absolute", diagonal(run("lu", a)[0])).view
    least, largest = (Term(building.reduce(extreme, pivots, [0])) for extreme in ("min", "max"))
    is_regular = call("less", largest * float(np.finfo(building.current().dtype).eps) ** 0.25, least)
    by_inverse = region(lambda: [det * solver(a)(term(np.eye(n))).T])
    return Term(building.cond(is_regular.view, by_inverse, region(lambda: [_by_minors(a)]))[0])


def _by_minors(a: Term) -> Term:
    """Cofactor (i, j) is the determinant of the matrix with the unit vector j for its row i."""
    n = a.shape[0]

    def over_units(function: Callable[[Term], Term]) -> Term:
        step = region(lambda: [function(argument((n,)))])
        return Term(building.scan([], [term(np.eye(n)).view], step, n, reverse=False)[0])

    def row(i: Term) -> Term:
        is_replaced = call("equal", i[:, None], 1.0)
        return over_units(lambda j: composite("det", _determinant, where(is_replaced, j, a))[0])

    return over_units(row)


def _determinant(a: Term) -> Terms:
    lu, pivots = run("lu", a)
    factors = diagonal(lu) * where(call("equal", pivots, np.arange(a.shape[0])), 1.0, -1.0)
    return [Term(building.reduce("scaled_prod", factors.view, [0]))]


def _pseudoinverse(a: Term, cutoff: Term) -> Terms:
    u, s, v = run("svd", a)
    return [where(call("less_equal", s, cutoff * s[0]), 0.0, v / s) @ u.T]


def _pinv(a: Term, *rest: Term) -> Linear:
    """Golub and Pereyra's formula, which holds while the rank stays the same, even if singular values tie."""
    p = rest[-1]
    gram, rows = p @ p.T, sparse(np.eye(a.shape[1])) - p @ a

    def push(da: Term, *_: Term) -> Terms:
        outside = gram @ da.T
        return [outside - (p @ da + outside @ a - rows @ da.T @ p.T) @ p]

    return push


def _least_squares(a: Term, b: Term, cutoff: Term, x: Term, _: Term) -> Linear:
    """The same formula, applied to b."""
    (p,), (u, _, v) = composite("pinv", _pseudoinverse, a, cutoff), run("svd", a)
    gram, rows = p @ p.T, sparse(np.eye(a.shape[1])) - p @ a
    residual, multipliers = b - a @ x, p.T @ x
    return lambda da, db, _: [
        p @ (db - da @ x) + gram @ (da.T @ residual) + rows @ (da.T @ multipliers),
        (u * (da @ v)).sum(0),
    ]


FORWARD: dict[str, Rule] = {
    "solve": _solve,
    "inv": lambda a, y: lambda da: [-(y @ da) @ y],
    "slogdet": _slogdet,
    "det": _det,
    "pinv": _pinv,
    "least_squares": _least_squares,
}
