"""Linear systems, inverses and least squares."""

from __future__ import annotations

import functools
from typing import Any

from tenure.compiler.calling.operands import float_type
from tenure.compiler.tracing import matrices
from tenure.compiler.tracing.rules import numpy_linalg
from tenure.errors import InputError
from tenure.linalg.programs import choice, described, is_vector, matrix, program, weak

_SQUARE = ("(n,n),(n,k)", "(n,n),(n)")
_TRANSPOSITIONS = (0, "N", 1, "T", 2, "C")
_float_type = functools.lru_cache(maxsize=64)(float_type)


def solve(a: Any, b: Any, *, out: Any = None, info: Any = None) -> Any:
    """The `x` with `a @ x == b`, by LU with partial pivoting. A singular matrix fails."""
    return program("solve", matrices.solve, _SQUARE[is_vector("solve", "b", b)])(a, b, out=out, info=info)


def cholesky_solve(l: Any, b: Any, *, out: Any = None, info: Any = None) -> Any:
    """The `x` with `l @ l.T @ x == b`. It reads the lower triangle of `l`, where a zero pivot fails."""
    signature = _SQUARE[is_vector("cholesky_solve", "b", b)]
    return program("cholesky_solve", matrices.cholesky_solve, signature)(l, b, out=out, info=info)


def solve_triangular(
    a: Any,
    b: Any,
    *,
    lower: bool,
    trans: int | str = 0,
    unit_diagonal: bool = False,
    out: Any = None,
    info: Any = None,
) -> Any:
    """The `x` with `a @ x == b`, or `a.T @ x == b`, from one triangle of `a`. A zero pivot fails."""
    name = "solve_triangular"
    options = {"lower": bool(lower), "trans": _transposed(name, trans), "unit": bool(unit_diagonal)}
    compiled = program(name, matrices.solve_triangular, _SQUARE[is_vector(name, "b", b)], **options)
    return compiled(a, b, out=out, info=info)


def lu_solve(lu_and_piv: Any, b: Any, trans: int | str = 0, *, out: Any = None, info: Any = None) -> Any:
    """The `x` with `a @ x == b`, or `a.T @ x == b`, given what `lu_factor(a)` returned."""
    name = "lu_solve"
    if not isinstance(lu_and_piv, tuple | list) or len(lu_and_piv) != 2:
        raise InputError(f"{name}: the first argument must be the pair (lu, piv) that lu_factor returns")
    lu, piv = lu_and_piv
    factors, right = described(name, "lu", lu), described(name, "b", b)
    signature = "(n,n),(n),(n)" if right.ndim == 1 else "(n,n),(n),(n,k)"
    dtype = _float_type((factors.dtype, right.dtype))  # The pivots would promote float32.
    compiled = program(name, matrices.lu_solve, signature, dtype, trans=_transposed(name, trans))
    return compiled(lu, piv, b, out=out, info=info)


def inv(a: Any, *, out: Any = None, info: Any = None) -> Any:
    """The inverse. A singular matrix fails."""
    return program("inv", matrices.inv, "(n,n)")(a, out=out, info=info)


def least_squares(a: Any, b: Any, rcond: Any = None, *, out: Any = None, info: Any = None) -> Any:
    """The shortest `x` that minimises `|a @ x - b|`, for a matrix of any shape and rank.

    Singular values up to `rcond` times the largest count as zero. The default is `max(m, n) * eps`.
    """
    signature = "(m,n),(m)" if is_vector("least_squares", "b", b) else "(m,n),(m,k)"
    extra = () if rcond is None else (weak(rcond),)
    compiled = program("least_squares", matrices.least_squares, signature + ",()" * len(extra))
    return compiled(a, b, *extra, out=out, info=info)


def pinv(
    a: Any, rcond: Any = None, hermitian: bool = False, *, rtol: Any = None, out: Any = None, info: Any = None
) -> Any:
    """The pseudo-inverse. Singular values up to `rcond`, or `rtol`, times the largest count as zero."""
    if rcond is not None and rtol is not None:
        raise InputError("pinv: rcond and rtol are two names for one tolerance; pass only one")
    extra = [weak(tolerance) for tolerance in (rcond, rtol) if tolerance is not None]
    compiled = program(
        "pinv", numpy_linalg.pinv, matrix(hermitian) + ",()" * len(extra), hermitian=bool(hermitian)
    )
    return compiled(a, *extra, out=out, info=info)


def null_space(a: Any, rcond: Any = None, *, out: Any = None, info: Any = None) -> Any:
    """`(basis, nullity)`. The first `nullity` columns of the n by n basis are orthonormal; the rest are zero.

    Singular values up to `rcond` times the largest count as zero. The default is `max(m, n) * eps`.
    """
    extra = () if rcond is None else (weak(rcond),)
    compiled = program("null_space", matrices.null_space, "(m,n)" + ",()" * len(extra))
    return compiled(a, *extra, out=out, info=info)


def _transposed(function: str, trans: int | str) -> bool:
    return choice(function, "trans", trans, _TRANSPOSITIONS) not in _TRANSPOSITIONS[:2]
