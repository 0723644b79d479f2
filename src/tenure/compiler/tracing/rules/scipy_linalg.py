"""`scipy.linalg`, with its defaults, such as the upper triangle for Cholesky. SciPy is not imported here."""

from __future__ import annotations

import inspect
import sys
from typing import Any

import numpy as np

from tenure.compiler.tracing import matrices
from tenure.compiler.tracing.array import asarray
from tenure.compiler.tracing.dispatch import RULES, Rule
from tenure.compiler.tracing.rules import matrix_equations, matrix_functions, numpy_linalg
from tenure.compiler.tracing.rules.numpy_linalg import each, matrix, solving, symmetric
from tenure.compiler.tracing.session import refuse

# These allow SciPy to save work, and do not change its results.
_HINTS = ("overwrite_a", "overwrite_b", "check_finite", "lapack_driver", "driver", "balanced")


def is_transposed(trans: Any) -> bool:
    if trans not in (0, 1, 2, "N", "T", "C"):
        raise ValueError(f"trans is {trans!r}, but must be 0, 1, 'N' or 'T'")
    return trans not in (0, "N")


def _cholesky(a: Any, lower: bool = False) -> Any:
    return each(matrices.cholesky, np.atleast_2d(asarray(a)), square=True, upper=not lower)


def _cho_solve(c_and_lower: Any, b: Any) -> Any:
    c, lower = c_and_lower
    return solving(matrices.cholesky_solve, c if lower else matrix(c).mT, b)


def _solve_triangular(
    a: Any, b: Any, trans: Any = 0, lower: bool = False, unit_diagonal: bool = False
) -> Any:
    options = {"lower": bool(lower), "trans": is_transposed(trans), "unit": bool(unit_diagonal)}
    return solving(matrices.solve_triangular, a, b, **options)


def _solve(
    a: Any, b: Any, lower: bool = False, *, assume_a: str | None = None, transposed: bool = False
) -> Any:
    a, b = matrix(np.atleast_2d(asarray(a)), square=True), np.atleast_1d(asarray(b))
    if assume_a in ("pos", "positive definite"):
        return solving(matrices.cholesky_solve, _cholesky(a if lower else a.mT, lower=True), b)
    if assume_a in ("lower triangular", "upper triangular"):
        return _solve_triangular(a, b, int(transposed), assume_a == "lower triangular")
    if assume_a in ("sym", "her", "symmetric", "hermitian"):
        a = symmetric(a, lower=lower)
    elif assume_a in ("diagonal", "tridiagonal"):
        width = int(assume_a == "tridiagonal")
        a = np.tril(np.triu(a, -width), width)
    elif assume_a not in (None, "gen", "general", "banded"):
        raise ValueError(f"assume_a={assume_a!r} is not a kind of matrix")
    return solving(matrices.solve, a.mT if transposed else a, b)


def _inv(a: Any, *, assume_a: str | None = None, lower: bool = False) -> Any:
    a = matrix(a, square=True)
    return _solve(a, np.eye(a.shape[-1]), lower, assume_a=assume_a)


def _lu_solve(lu_and_piv: Any, b: Any, trans: int = 0) -> Any:
    lu, piv = map(asarray, lu_and_piv)
    if piv.shape != lu.shape[:1]:
        raise ValueError(f"pivots of shape {piv.shape} do not fit factors of shape {lu.shape}")
    return solving(lambda lu, b: matrices.lu_solve(lu, piv, b, trans=is_transposed(trans)), lu, b)


def _pinv(a: Any, *, atol: Any = None, rtol: Any = None, return_rank: bool = False) -> Any:
    options = {"rtol": rtol, "atol": 0.0 if atol is None else atol}
    inverse = each(matrices.pinv, a, **options)
    return (inverse, each(matrices.matrix_rank, a, **options)) if return_rank else inverse


def _qr(a: Any, *, mode: str = "full") -> Any:
    if mode not in ("full", "economic", "r"):
        raise refuse(f"scipy.linalg.qr with mode={mode!r} cannot be traced", "use 'full', 'economic' or 'r'")
    q, r = numpy_linalg.qr(a, "reduced" if mode == "economic" else "complete")
    return (r,) if mode == "r" else (q, r)


def _eigh(a: Any, *, lower: bool = True, eigvals_only: bool = False) -> Any:
    return each(matrices.eigvalsh if eigvals_only else matrices.eigh, a, square=True, lower=lower)


def _lstsq(a: Any, b: Any, cond: Any = None) -> Any:
    x, residuals, rank, s = numpy_linalg.lstsq(a, b, cond)
    return x, residuals[0] if x.ndim == 1 and residuals.size else residuals, rank, s


def _as_matrix(a: Any) -> Any:
    a = asarray(a)
    return a.reshape(1, 1) if a.size == 1 and a.ndim < 2 else a


def _polar(a: Any, side: str = "right") -> Any:
    if side not in ("right", "left"):
        raise ValueError(f"side is {side!r}, but must be 'right' or 'left'")
    u, s, vh = numpy_linalg.svd(a, full_matrices=False)
    basis = vh.mT if side == "right" else u
    return u @ vh, (basis * s[..., None, :]) @ basis.mT


def _orthogonal_procrustes(A: Any, B: Any) -> Any:
    a, b = matrix(A), matrix(B)
    if a.shape[-2:] != b.shape[-2:]:
        raise ValueError(f"the shapes {a.shape} and {b.shape} differ")
    u, s, vh = numpy_linalg.svd(a.mT @ b)
    return u @ vh, s.sum(-1)


def _without_hints(name: str, trace: Rule) -> Rule:
    """SciPy's own signature names the arguments, since hints may come by position."""

    def call(*args: Any, **options: Any) -> Any:
        signature = inspect.signature(getattr(sys.modules["scipy.linalg"], name))
        given = {
            key: value
            for key, value in signature.bind(*args, **options).arguments.items()
            if key not in _HINTS and value is not signature.parameters[key].default
        }
        if unknown := [key for key in given if key not in inspect.signature(trace).parameters]:
            raise refuse(f"scipy.linalg.{name} cannot be traced with {unknown[0]!r}", "use its plain form")
        return trace(**given)

    return call


_RULES: dict[str, Rule] = {
    "cholesky": _cholesky,
    "cho_factor": lambda a, lower=False: (_cholesky(a, lower), lower),
    "cho_solve": _cho_solve,
    "lu_solve": _lu_solve,
    "solve": _solve,
    "solve_triangular": _solve_triangular,
    "inv": _inv,
    "pinv": _pinv,
    "lstsq": _lstsq,
    "qr": _qr,
    "eigh": _eigh,
    "lu_factor": lambda a: each(matrices.lu_factor, a),
    "pinvh": lambda a, atol=None, rtol=None, lower=True: _pinv(
        symmetric(a, lower=lower), atol=atol, rtol=rtol
    ),
    "det": lambda a: each(matrices.det, a, square=True),
    "eigvalsh": lambda a, *, lower=True: _eigh(a, lower=lower, eigvals_only=True),
    "svd": lambda a, full_matrices=True, compute_uv=True: numpy_linalg.svd(a, full_matrices, compute_uv),
    "expm": lambda A: each(matrix_functions.expm, _as_matrix(A), square=True),
    "sqrtm": lambda A: each(matrix_functions.sqrtm, _as_matrix(A), square=True),
    "polar": _polar,
    "orthogonal_procrustes": _orthogonal_procrustes,
    "solve_sylvester": matrix_equations.sylvester,
    "solve_continuous_lyapunov": matrix_equations.continuous_lyapunov,
    "solve_discrete_lyapunov": matrix_equations.discrete_lyapunov,
    "solve_continuous_are": matrix_equations.continuous_riccati,
    "solve_discrete_are": matrix_equations.discrete_riccati,
    "svdvals": lambda a: each(matrices.svdvals, a),
    "norm": lambda a, ord=None, axis=None, keepdims=False: numpy_linalg.norm(a, ord, axis, keepdims),
}
RULES.update({f"scipy.linalg.{name}": _without_hints(name, trace) for name, trace in _RULES.items()})
