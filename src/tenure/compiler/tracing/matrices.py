"""Linear algebra on one system, composed of the operations that have kernels.

This is the one definition behind `tenure.linalg`, `np.linalg` and `scipy.linalg`, which check the shapes.
`tenure.linalg` compiles these functions, so their names and their arguments' appear in its messages.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tenure.compiler.ir import building
from tenure.compiler.ir.operations import OPERATIONS
from tenure.compiler.tracing.array import INT, Traced, asarray, copy, from_view, view_of
from tenure.compiler.tracing.composites import composite
from tenure.compiler.tracing.recovery import unless_indefinite, unless_singular
from tenure.compiler.tracing.rules.elementwise import apply, cast, where
from tenure.compiler.tracing.session import current

_INT32 = np.dtype(np.int32)


class EighResult(NamedTuple):
    eigenvalues: Any
    eigenvectors: Any


class QRResult(NamedTuple):
    Q: Any
    R: Any


class SlogdetResult(NamedTuple):
    sign: Any
    logabsdet: Any


class SVDResult(NamedTuple):
    U: Any
    S: Any
    Vh: Any


def _run(operation: str, *operands: Traced) -> list[Traced]:
    if any(not operand.size for operand in operands):
        shapes = OPERATIONS[operation].shapes(*(operand.shape for operand in operands))
        return [asarray(np.zeros(shape)) for shape in shapes]
    return [from_view(view) for view in building.apply(operation, *map(view_of, operands))]


def _factor(name: str, a: Traced, empty: Callable[[Any], Any]) -> list[Traced]:
    """A factorisation. That of an empty matrix holds no data, and is left to NumPy."""
    if not a.size:
        return list(map(asarray, empty(np.zeros(a.shape))))
    return _run(name, a)


def _on_columns(b: Traced, function: Callable[[Traced], Traced]) -> Any:
    return function(b[:, None])[:, 0] if b.ndim == 1 else function(b)


def gemm(a: Traced, b: Traced, c: Traced, alpha: Traced, beta: Traced) -> Traced:
    c = asarray(np.broadcast_to(c, (len(a), *b.shape[1:])))
    if b.ndim == 1:
        return asarray(gemm(a, b[:, None], c[:, None], alpha, beta)[:, 0])
    if not a.size or not b.size:
        return where(beta == 0, 0.0, beta * c)
    return _run("gemm", a, b, c, alpha, beta)[0]


@unless_indefinite
def cholesky(a: Traced, *, upper: bool = False) -> Traced:
    return _run("cholesky", a.T)[0].T if upper else _run("cholesky", a)[0]


def solve_triangular(a: Traced, b: Traced, *, lower: bool, trans: bool = False, unit: bool = False) -> Any:
    operation = f"solve_{'unit_' * unit}{'lower' if lower != trans else 'upper'}"
    return _on_columns(b, lambda columns: _run(operation, a.T if trans else a, columns)[0])


@composite
def cholesky_solve(l: Traced, b: Traced) -> Any:
    return solve_triangular(l, solve_triangular(l, b, lower=True), lower=True, trans=True)


def lu_factor(a: Traced) -> tuple[Traced, Traced]:
    lu, pivots = _run("lu", a)
    singular = (lu.diagonal() == 0).any()
    return apply("singular_where", singular, lu), apply("singular_where", singular, pivots, dtype=_INT32)


def lu_solve(lu: Traced, piv: Traced, b: Traced, *, trans: bool = False) -> Any:
    if trans:
        x = solve_triangular(lu, b, lower=False, trans=True)
        x = solve_triangular(lu, x, lower=True, trans=True, unit=True)
        return _run("swap_rows", piv, asarray(np.eye(len(lu))))[0].T @ x
    b = _on_columns(b, lambda columns: _run("swap_rows", piv, columns)[0])
    return solve_triangular(lu, solve_triangular(lu, b, lower=True, unit=True), lower=False)


@unless_singular
@composite
def solve(a: Traced, b: Traced) -> Any:
    lu, pivots = _run("lu", a)
    return lu_solve(lu, pivots, b)


@unless_singular
@composite
def inv(a: Traced) -> Any:
    return solve(a, asarray(np.eye(len(a))))


def inverse_or_nan(a: Traced) -> Any:
    """A singular matrix gives NaN, which is no failure."""
    lu, pivots = _run("lu", a)
    return lu_solve(where((lu.diagonal() == 0).any(), np.nan, lu), pivots, asarray(np.eye(len(a))))


def _signed_pivots(a: Traced) -> Any:
    """Numbers whose product is the determinant."""
    lu, pivots = _run("lu", a)
    return lu.diagonal() * where(pivots == np.arange(len(a)), 1.0, -1.0)


@composite
def slogdet(a: Traced) -> SlogdetResult:
    factors = _signed_pivots(a)
    return SlogdetResult(np.sign(factors).prod() + 0.0, np.log(abs(factors)).sum())


@composite
def det(a: Traced) -> Any:
    return from_view(building.reduce("scaled_prod", view_of(_signed_pivots(a)), [0])) + 0.0


def qr(a: Traced, *, mode: str = "reduced") -> Any:
    if mode == "r":
        return _factor("qr_r", a, lambda a: [np.linalg.qr(a, "r")])[0]
    if mode == "complete":
        return QRResult(*_factor("qr_complete", a, lambda a: np.linalg.qr(a, "complete")))
    return QRResult(*_factor("qr", a, np.linalg.qr))


def eigh(a: Traced, *, lower: bool = True) -> EighResult:
    return EighResult(*_factor("eigh", a if lower else a.T, np.linalg.eigh))


def eigvalsh(a: Traced, *, lower: bool = True) -> Traced:
    return _factor("eigvalsh", a if lower else a.T, lambda a: [np.linalg.eigvalsh(a)])[0]


def svd(a: Traced, *, full_matrices: bool = True) -> SVDResult:
    m, n = a.shape
    if m < n:
        u, s, vh = svd(a.T, full_matrices=full_matrices)
        return SVDResult(vh.T, s, u.T)
    full = full_matrices and m > n
    u, s, v = _factor("svd_full" if full else "svd", a, lambda a: np.linalg.svd(a, full))
    return SVDResult(u, s, v.T)


def svdvals(x: Traced) -> Traced:
    return _factor("svdvals", x if x.shape[0] >= x.shape[1] else x.T, lambda a: [np.zeros(0)])[0]


def _default_rtol(a: Traced) -> float:
    return max(a.shape) * float(np.finfo(current().dtype).eps)


def _negligible(a: Traced, s: Traced, rtol: Any, atol: Any = 0.0) -> Any:
    """Which singular values count as zero. NaN does not, so that it reaches the result."""
    return s <= atol + (_default_rtol(a) if rtol is None else rtol) * s[:1]


def _count(mask: Any, s: Traced) -> Traced:
    return copy(where(np.isnan(s).any(), np.nan, cast(np.sum(mask), float)), INT)


def pinv(a: Traced, rtol: Any = None, atol: Any = 0.0) -> Any:
    if rtol is None:
        rtol = max(1e-15, _default_rtol(a))
    return _pinv(a, rtol, atol)


@composite
def _pinv(a: Traced, rtol: Traced, atol: Traced) -> Any:
    u, s, vh = svd(a, full_matrices=False)
    return where(_negligible(a, s, rtol, atol), 0.0, vh.T / s) @ u.T


def lstsq(a: Traced, b: Traced, rcond: Any = None) -> tuple[Any, Traced, Traced]:
    """The shortest best solution, the rank, and the singular values."""
    if b.ndim == 1:
        x, rank, s = lstsq(a, b[:, None], rcond)
        return x[:, 0], rank, s
    cutoff = asarray(_default_rtol(a) if rcond is None else rcond)
    if cutoff.ndim:
        raise ValueError(f"rcond has shape {cutoff.shape}, but must be one number")
    cutoff = asarray(np.where(cutoff < 0, np.finfo(current().dtype).eps, cutoff))  # As LAPACK reads it.
    if a.size and b.size:
        x, s = _least_squares(a, b, cutoff)
    else:
        x, s = np.zeros((a.shape[1], b.shape[1])), svdvals(a)
    return x, copy(_count(~_negligible(a, s, cutoff), s), _INT32), s


def _least_squares(a: Traced, b: Traced, cutoff: Traced) -> list[Traced]:
    if a.shape[0] >= a.shape[1]:
        return _run("least_squares", a, b, cutoff)
    q, r = _run("qr", a.T)
    y, s = _run("least_squares", r.T, b, cutoff)
    return [q @ y, s]


def least_squares(a: Traced, b: Traced, rcond: Any = None) -> Any:
    return lstsq(a, b, rcond)[0]


def matrix_rank(a: Traced, rtol: Any = None, atol: Any = 0.0) -> Traced:
    s = svdvals(a)
    return _count(~_negligible(a, s, rtol, atol), s)


def null_space(a: Traced, rcond: Any = None) -> tuple[Traced, Traced]:
    m, n = a.shape
    _, s, vh = svd(a, full_matrices=m < n)
    null = np.concatenate([_negligible(a, s, rcond), np.ones(n - len(s), bool)])
    unused = where(np.isnan(s).any(), np.nan, 0.0)
    return where(null, vh.T, unused)[:, ::-1], _count(null, s)


def givens(a: Traced, b: Traced) -> tuple[Traced, Traced, Traced]:
    # Scaled first, so that c and s are right even where r overflows or is subnormal.
    size = np.maximum(abs(a), abs(b))
    x, y = where(size == 0, 1.0, a / size), where(size == 0, 0.0, b / size)
    length = np.sqrt(x * x + y * y)
    return x / length, y / length, apply("hypot", a, b)
