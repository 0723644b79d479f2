"""The derivatives of operations that are linear in each operand, and of reductions.

Any other matrix operation needs only a forward rule that is written with these, which is then transposed.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from tenure.compiler.ir.layout import Layout
from tenure.compiler.passes.derivatives.elementwise import direction
from tenure.compiler.passes.derivatives.terms import Term, Terms, call, concatenate, run, term, where, zeros

# Given the operands and then the results, a rule gives a linear function. That of a forward rule takes the
# operands' tangents to the results', and that of a reverse rule takes the results' cotangents back.
Linear = Callable[..., Terms]
Rule = Callable[..., Linear]

_TRIANGLES = {  # Whether the triangle is the lower one, and whether it has a unit diagonal.
    "solve_lower": (True, False),
    "solve_upper": (False, False),
    "solve_unit_lower": (True, True),
    "solve_unit_upper": (False, True),
}


def triangle(a: Term, *, lower: bool, strict: bool = False) -> Term:
    rows, columns = np.indices(a.shape)
    below = rows - columns if lower else columns - rows
    return a.only(below >= strict)


def substitute(a: Term, b: Term, *, lower: bool, unit: bool = False) -> Term:
    return _linear(f"solve_{'unit_' * unit}{'lower' if lower else 'upper'}", a, b)


def swap_rows(pivots: Term, b: Term) -> Term:
    return _linear("swap_rows", pivots, b)


def _linear(operation: str, a: Term, b: Term) -> Term:
    """An operation that is linear in each column of b."""
    if not b:
        return b
    (x,) = run(operation, a, b)
    return x.only(np.asarray(b.pattern.any(axis=0)))


def _solve(a: Term, b: Term, x: Term, *, lower: bool, unit: bool) -> Linear:
    return lambda da, db: [
        substitute(a, db - triangle(da, lower=lower, strict=unit) @ x, lower=lower, unit=unit)
    ]


def _solve_back(a: Term, b: Term, x: Term, *, lower: bool, unit: bool) -> Linear:
    def pull(dx: Term) -> Terms:
        db = substitute(a.T, dx, lower=not lower, unit=unit)
        return [triangle(-db @ x.T, lower=lower, strict=unit), db]

    return pull


def _swap_back(pivots: Term, b: Term, _: Term) -> Linear:
    permutation = swap_rows(pivots, term(np.eye(b.shape[0])))
    return lambda dy: [zeros(pivots.shape), permutation.T @ dy]


def _take(table: Term, indices: Term) -> Term:
    return run("take", table, indices)[0] if table else zeros((*indices.shape, table.shape[1]))


def _put(operation: str, table: Term, indices: Term, rows: Term) -> Term:
    return run(operation, table, indices, rows)[0] if table or rows else table


def _put_back(table: Term, indices: Term, rows: Term, _: Term) -> Linear:
    """Of several rows that go to one place, only the last counts."""
    order = term(np.arange(rows.shape[0])[:, None])
    is_last = call("equal", _take(_put("put", zeros((table.shape[0], 1)), indices, order), indices), order)
    return lambda dy: [
        _put("put", dy, indices, zeros(rows.shape)),
        zeros(indices.shape),
        where(is_last, _take(dy, indices), zeros(())) if rows.shape[0] > 1 else _take(dy, indices),
    ]


def pieces_of(cotangent: Term, places: Sequence[Layout]) -> Iterator[Term]:
    """The transpose of `assemble`. An element that a later piece covers gets nothing."""
    owners = np.empty(cotangent.shape, np.int32).ravel()
    for index, place in enumerate(places):
        owners[place.positions()] = index
    for index, place in enumerate(places):
        yield cotangent.picked(place).only(np.asarray(owners[place.positions()] == index))


def _extreme(x: Term, y: Term) -> Linear:
    """Elements that tie have equal shares."""
    wins = call("equal", x, y[..., None])
    share = 1 / where(wins, 1.0, 0.0).sum(-1)
    return lambda dx: [where(wins, dx, zeros(())).sum(-1) * share]


def _others(x: Term) -> Term:
    """For each element, the product of the others along the last axis. It does not divide, as x may be 0.

    The halves [a, b] and [c, d] multiply to [ac, bd], whose others are [bd, ac]. Those times the second half
    give [bdc, acd], and times the first [bda, acb].
    """
    *lead, n = x.shape
    if n == 1:
        return term(1.0).broadcast_to(x.shape)
    half = (n + 1) // 2
    first, second = x[..., :half], x[..., half:]
    if n % 2:
        second = concatenate([second, term(1.0).broadcast_to((*lead, 1))], -1)
    others = _others(first * second)
    return concatenate([others * second, (others * first)[..., : n - half]], -1)


def _weighted(weights: Term) -> Linear:
    return lambda dx: [(weights * dx).sum(-1)]


def _gemm(a: Term, b: Term, c: Term, alpha: Term, beta: Term, _: Term) -> Linear:
    is_unread = call("equal", beta, 0.0)
    return lambda da, db, dc, dalpha, dbeta: [
        alpha * (da @ b + a @ db)
        + dalpha * (a @ b)
        + beta * where(call("minimum", is_unread, call("not_equal", c, c)), zeros(()), dc)
        + dbeta * c
    ]


FORWARD: dict[str, Rule] = {
    "sum": lambda x, y: lambda dx: [dx.sum(-1)],
    **dict.fromkeys(("max", "min"), _extreme),
    **dict.fromkeys(("prod", "scaled_prod"), lambda x, y: _weighted(_others(x))),
    "norm": lambda x, y: _weighted(direction(x, y[..., None])),
    "matmul": lambda a, b, y: lambda da, db: [da @ b + a @ db],
    "gemm": _gemm,
    **{name: partial(_solve, lower=lower, unit=unit) for name, (lower, unit) in _TRIANGLES.items()},
    "swap_rows": lambda pivots, b, y: lambda _, db: [swap_rows(pivots, db)],
    "take": lambda table, indices, y: lambda dtable, _: [_take(dtable, indices)],
    "put": lambda table, indices, *_: lambda dtable, _, drows: [_put("put", dtable, indices, drows)],
    "put_add": lambda table, indices, *_: lambda dtable, _, drows: [_put("put_add", dtable, indices, drows)],
}
REVERSE: dict[str, Rule] = {
    "sum": lambda x, y: lambda dy: [dy[..., None].broadcast_to(x.shape)],
    "matmul": lambda a, b, y: lambda dy: [dy @ b.T, a.T @ dy],
    **{name: partial(_solve_back, lower=lower, unit=unit) for name, (lower, unit) in _TRIANGLES.items()},
    "swap_rows": _swap_back,
    "take": lambda table, indices, y: (
        lambda dy: [
            _put("put_add", zeros(table.shape), indices, dy),
            zeros(indices.shape),
        ]
    ),
    "put": _put_back,
    "put_add": lambda table, indices, *_: lambda dy: [dy, zeros(indices.shape), _take(dy, indices)],
}
