"""`np.linalg`, which also maps over the leading axes of a stack of matrices."""

from __future__ import annotations

import operator
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from tenure.compiler.tracing import matrices, norms
from tenure.compiler.tracing.array import Traced, asarray, copy
from tenure.compiler.tracing.control.loops import mapped
from tenure.compiler.tracing.dispatch import RULES, Rule, rule
from tenure.compiler.tracing.rules.elementwise import cast, where
from tenure.compiler.tracing.session import refuse


def matrix(a: Any, *, square: bool = False) -> Traced:
    array = cast(a, float)
    if array.ndim < 2 or (square and array.shape[-1] != array.shape[-2]):
        raise ValueError(f"an array of shape {array.shape} is not a {'square ' * square}matrix")
    return array


def each(function: Callable[..., Any], a: Any, *, square: bool = False, **options: Any) -> Any:
    return mapped(partial(function, **options), (2,), matrix(a, square=square))


def solving(function: Callable[..., Any], a: Any, b: Any, *, square: bool = True, **options: Any) -> Any:
    a, b = matrix(a, square=square), cast(b, float)
    if not b.ndim or b.shape[max(b.ndim - 2, 0)] != a.shape[-2]:
        raise ValueError(f"a right-hand side of shape {b.shape} does not fit a matrix of shape {a.shape}")
    return mapped(partial(function, **options), (2, min(b.ndim, 2)), a, b)


def is_lower(triangle: str) -> bool:
    if triangle not in ("L", "U", "l", "u"):
        raise ValueError(f"UPLO is {triangle!r}, but must be 'L' or 'U'")
    return triangle in "Ll"


def symmetric(a: Any, *, lower: bool = True) -> Traced:
    """The matrix that one triangle stands for."""
    a = matrix(a, square=True)
    rows, columns = np.indices(a.shape[-2:])
    pair = np.maximum(rows, columns), np.minimum(rows, columns)
    return asarray(a[..., *(pair if lower else pair[::-1])])


@rule(".linalg.qr")
def qr(a: Any, mode: str = "reduced") -> Any:
    if mode not in ("reduced", "complete", "r"):
        raise refuse(f"qr with mode={mode!r} cannot be traced", "use 'reduced', 'complete' or 'r'")
    return each(matrices.qr, a, mode=mode)


@rule(".linalg.svd")
def svd(a: Any, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False) -> Any:
    a = symmetric(a) if hermitian else a
    return each(matrices.svd, a, full_matrices=full_matrices) if compute_uv else each(matrices.svdvals, a)


@rule(".linalg.pinv")
def pinv(a: Any, rcond: Any = None, hermitian: bool = False, *, rtol: Any = None) -> Any:
    return each(matrices.pinv, symmetric(a) if hermitian else a, rtol=rtol if rcond is None else rcond)


@rule(".linalg.matrix_rank")
def matrix_rank(A: Any, tol: Any = None, hermitian: bool = False, *, rtol: Any = None) -> Any:
    a = symmetric(A) if hermitian else np.atleast_2d(asarray(A))
    return each(matrices.matrix_rank, a, rtol=rtol if tol is None else 0.0, atol=0.0 if tol is None else tol)


@rule(".linalg.lstsq")
def lstsq(a: Any, b: Any, rcond: Any = None) -> tuple[Any, Any, Traced, Traced]:
    a, b = matrix(a), cast(b, float)
    if a.ndim != 2 or b.ndim > 2:
        raise ValueError(f"it takes one system, not shapes {a.shape} and {b.shape}")
    x, rank, s = solving(matrices.lstsq, a, b, square=False, rcond=rcond)
    residuals = np.atleast_1d(((b - a @ x) ** 2).sum(0)) if a.shape[0] > a.shape[1] else asarray(np.empty(0))
    return x, residuals, rank, s


@rule(".linalg.norm")
def norm(x: Any, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    x = asarray(x)
    axes = tuple(range(x.ndim)) if axis is None else tuple(axis) if isinstance(axis, tuple) else (axis,)
    if ord is None or len(axes) == 1:
        return norms.vector_norm(x, axis=axes, keepdims=keepdims, ord=2 if ord is None else ord)
    if len(axes) != 2:
        raise ValueError(f"a norm with ord={ord!r} is over one axis or two, not {len(axes)}")
    result = norms.matrix_norm(np.moveaxis(x, axes, (-2, -1)), ord="fro" if ord == "f" else ord)
    return np.expand_dims(result, axes) if keepdims else result


@rule(".linalg.cond")
def _cond(x: Any, p: Any = None) -> Any:
    if p not in (None, 2, -2):
        inverse = each(matrices.inverse_or_nan, x, square=True)
        product = norms.matrix_norm(x, ord=p) * norms.matrix_norm(inverse, ord=p)
        return where(np.isnan(product) & ~np.isnan(x).any((-2, -1)), np.inf, product)
    s = each(matrices.svdvals, x)
    return where(s[..., 0] == 0, np.inf, s[..., -1] / s[..., 0] if p == -2 else s[..., 0] / s[..., -1])


@rule(".linalg.matrix_power")
def _matrix_power(a: Any, n: int) -> Any:
    a, n = matrix(a, square=True), operator.index(n)
    if n <= 0:
        return (
            _matrix_power(np.linalg.inv(a), -n)
            if n
            else copy(asarray(np.zeros(a.shape) + np.eye(a.shape[-1])))
        )
    if n == 1:
        return a
    half = _matrix_power(a, n // 2)
    return half @ half @ a if n % 2 else half @ half


_RULES: dict[str, Rule] = {
    "cholesky": lambda a, *, upper=False: each(matrices.cholesky, a, square=True, upper=upper),
    "solve": lambda a, b: solving(matrices.solve, a, b),
    "inv": lambda a: each(matrices.inv, a, square=True),
    "det": lambda a: each(matrices.det, a, square=True),
    "slogdet": lambda a: each(matrices.slogdet, a, square=True),
    "eigh": lambda a, UPLO="L": each(matrices.eigh, a, square=True, lower=is_lower(UPLO)),
    "eigvalsh": lambda a, UPLO="L": each(matrices.eigvalsh, a, square=True, lower=is_lower(UPLO)),
    "svdvals": lambda x: each(matrices.svdvals, x),
    "vector_norm": norms.vector_norm,
    "matrix_norm": norms.matrix_norm,
    "matrix_transpose": lambda x: asarray(x).mT,
    "diagonal": lambda x, *, offset=0: asarray(x).diagonal(offset, -2, -1),
    "trace": lambda x, *, offset=0, dtype=None: asarray(x).trace(offset, -2, -1, dtype),
}
RULES.update({f"numpy.linalg.{name}": trace for name, trace in _RULES.items()})
