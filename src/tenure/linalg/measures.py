"""Determinants, ranks and norms."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from tenure.compiler.function import Compiled
from tenure.compiler.tracing import matrices, norms
from tenure.compiler.tracing.rules import numpy_linalg
from tenure.errors import InputError
from tenure.linalg.programs import choice, described, is_vector, matrix, program, weak


def det(a: Any, *, out: Any = None, info: Any = None) -> Any:
    """The determinant. That of a singular matrix is 0, which is no failure."""
    return program("det", matrices.det, "(n,n)")(a, out=out, info=info)


def slogdet(a: Any, *, out: Any = None, info: Any = None) -> Any:
    """`(sign, logabsdet)`. A singular matrix gives `(0, -inf)`, which is no failure."""
    return program("slogdet", matrices.slogdet, "(n,n)")(a, out=out, info=info)


def matrix_rank(
    A: Any, tol: Any = None, hermitian: bool = False, *, rtol: Any = None, out: Any = None, info: Any = None
) -> Any:
    """How many singular values exceed `tol`, or else `rtol` times the largest. A matrix with NaN gives -1.

    The default of `rtol` is `max(m, n) * eps`.
    """
    if tol is not None and rtol is not None:
        raise InputError("matrix_rank: tol is absolute and rtol is relative; pass only one")
    extra = [weak(tolerance) for tolerance in (tol, rtol) if tolerance is not None]
    signature = (
        "(n)" if is_vector("matrix_rank", "A", A) and not hermitian else matrix(hermitian)
    ) + ",()" * len(extra)
    definition = numpy_linalg.matrix_rank if rtol is None else _relative_rank
    return program("matrix_rank", definition, signature, hermitian=bool(hermitian))(
        A, *extra, out=out, info=info
    )


def _relative_rank(A: Any, rtol: Any, *, hermitian: bool) -> Any:
    return numpy_linalg.matrix_rank(A, hermitian=hermitian, rtol=rtol)


def matrix_norm(
    x: Any, *, keepdims: bool = False, ord: float | str = "fro", out: Any = None, info: Any = None
) -> Any:
    """The norm of each matrix: "fro", "nuc", 1, 2 or inf, or the negative of one of those numbers."""
    ord = choice("matrix_norm", "ord", ord, norms.MATRIX_ORDERS)
    compiled = program("matrix_norm", norms.matrix_norm, "(m,n)", keepdims=bool(keepdims), ord=ord)
    return compiled(x, out=out, info=info)


def vector_norm(
    x: Any,
    *,
    axis: int | tuple[int, ...] | None = None,
    keepdims: bool = False,
    ord: float = 2,
    out: Any = None,
) -> Any:
    """The norm over some axes. As in NumPy the default is all of them, so pass `axis=-1` for a batch."""
    if not isinstance(ord, int | float | np.integer | np.floating):
        raise InputError(f"vector_norm: ord is {ord!r}; pass a number")
    rank = described("vector_norm", "x", x).ndim
    try:
        compiled = _vector_norm(rank, axis, bool(keepdims), float(ord))
    except (TypeError, ValueError):
        problem = f"vector_norm: axis is {axis!r}; pass distinct axes of the {rank} that x has"
        raise InputError(problem) from None
    return compiled(x, out=out)


@functools.lru_cache(maxsize=64)
def _vector_norm(rank: int, axis: int | tuple[int, ...] | None, keepdims: bool, ord: float) -> Compiled[...]:
    """The core reaches as far left as the first axis that is reduced."""
    axes = tuple(i - rank for i in (range(rank) if axis is None else normalize_axis_tuple(axis, rank)))
    signature = f"({','.join(f'n{i}' for i in range(-min(axes, default=0)))})"
    return program("vector_norm", norms.vector_norm, signature, axis=axes, keepdims=keepdims, ord=ord)
