"""The exponential and the square root of one matrix."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from tenure.compiler.ir.operations import Failure
from tenure.compiler.tracing import matrices
from tenure.compiler.tracing.composites import composite
from tenure.compiler.tracing.control.failures import fail_where
from tenure.compiler.tracing.rules.approximation import by_format
from tenure.compiler.tracing.rules.elementwise import where
from tenure.compiler.tracing.rules.iteration import iterate

_SQUARINGS = (8, 8)  # At most the product of these.


def expm(a: Any) -> Any:
    """Scaling and squaring, after Al-Mohy and Higham, with a number of squarings for each system."""
    if a.size <= 1:
        return np.exp(a)
    degree, radius = by_format((7, 3.0), (13, 4.25))
    count = np.maximum(np.ceil(_log_growth(a) - math.log2(radius)), 0.0)
    is_huge = (count > math.prod(_SQUARINGS)) & np.isfinite(a).all()
    fail_where(is_huge, Failure.UNCONVERGED, "expm: the matrix has a norm above 1e19", np.linalg.LinAlgError)
    start = _pade(a * np.exp2(-count), degree), count
    return iterate(lambda s: s[1] > 0, lambda s: (s[0] @ s[0], s[1] - 1), start, *_SQUARINGS)[0]


def _log_growth(a: Any) -> Any:
    """The base-2 logarithm of the larger k-th root of the norm of |a|^k, for k = 6 and 8.

    That bounds the approximant's error as the norm of `a` does, but is far less for a matrix such as
    [[1, 1e8], [0, -1]], which needless squarings would ruin.
    """
    tiny = float(np.finfo(a.dtype).tiny)
    norm = np.maximum(abs(a).sum(0).max(), tiny)
    unit = abs(a) / norm
    sums, roots = unit.sum(0), []
    for power in range(2, 9):
        sums = sums @ unit
        if power in (6, 8):
            roots.append(np.log2(np.maximum(sums.max(), tiny)) / power)
    return np.log2(norm) + np.maximum(*roots)


def _pade(a: Any, degree: int) -> Any:
    """The diagonal Padé approximant of exp(a), of degree 7 or 13."""
    c = [math.comb(degree, k) / math.perm(2 * degree, k) for k in range(degree + 1)]
    square = a @ a
    fourth = square @ square
    powers = np.eye(len(a)), square, fourth, fourth @ square

    def in_square(coefficients: list[float]) -> Any:
        low = sum(k * power for k, power in zip(coefficients, powers, strict=False))
        high = [k * power for k, power in zip(coefficients[4:], powers[1:], strict=False)]
        return low + powers[3] @ sum(high) if high else low

    even, odd = in_square(c[::2]), a @ in_square(c[1::2])
    return powers[0] + 2 * matrices.solve(even - odd, odd)


def sqrtm(a: Any) -> Any:
    root = _sqrtm(a)
    problem = "sqrtm is traced only for a symmetric matrix without negative eigenvalues"
    is_outside = np.isnan(root).any() & np.isfinite(a).all()
    fail_where(is_outside, Failure.INDEFINITE, problem, np.linalg.LinAlgError)
    return root


@composite
def _sqrtm(a: Any) -> Any:
    """NaN unless the matrix is positive semidefinite. A skew part from rounding enters to first order."""
    if not a.size:
        return a
    eps = float(np.finfo(a.dtype).eps)
    values, vectors = matrices.eigh(a / 2 + a.T / 2)
    roots = np.sqrt(np.maximum(values, 0.0))
    sums = np.maximum(roots[:, None] + roots, math.sqrt(eps) * roots[-1])
    skew = vectors.T @ (a / 2 - a.T / 2) @ vectors
    correction = where(skew == 0, 0.0, skew / sums)
    is_skew = (correction * correction > 4 * eps * roots[-1] * sums).any()
    is_negative = values[0] < -4 * len(a) * eps * values[-1]
    return where(is_negative | is_skew, np.nan, vectors @ (np.diag(roots) + correction) @ vectors.T)
