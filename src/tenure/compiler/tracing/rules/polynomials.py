"""Polynomials as vectors of coefficients. `np.polyval` and its kin start with the highest power."""

from __future__ import annotations

import functools
from typing import Any

import numpy as np

from tenure.compiler.tracing.array import asarray
from tenure.compiler.tracing.dispatch import RULES, Rule, rule
from tenure.compiler.tracing.rules.elementwise import cast


@rule(".polyval")
def _polyval(p: Any, x: Any) -> Any:
    x = asarray(x)
    return functools.reduce(lambda value, coefficient: value * x + coefficient, p, np.zeros_like(x))


def _series(x: Any, c: Any, tensor: bool) -> tuple[Any, Any]:
    x, c = asarray(x), np.atleast_1d(cast(c, float))
    return x, c.reshape(c.shape + (1,) * x.ndim) if tensor else c


@rule(".polynomial.polynomial.polyval")
def _ascending_polyval(x: Any, c: Any, tensor: bool = True) -> Any:
    x, c = _series(x, c, tensor)
    return _polyval(c[::-1], x)


@rule(".polynomial.chebyshev.chebval")
def _chebval(x: Any, c: Any, tensor: bool = True) -> Any:
    """Clenshaw's recurrence."""
    x, c = _series(x, c, tensor)
    last = before = 0.0
    for coefficient in c[:0:-1]:
        last, before = coefficient + 2 * x * last - before, last
    return c[0] + x * last - before


@rule(".polyder")
def _polyder(p: Any, m: int = 1) -> Any:
    if m < 0:
        raise ValueError(f"the order is {m}, but must not be negative")
    return _polyder(p[:-1] * np.arange(len(p) - 1, 0, -1), m - 1) if m else p


@rule(".polyint")
def _polyint(p: Any, m: int = 1) -> Any:
    if m < 0:
        raise ValueError(f"the order is {m}, but must not be negative")
    return _polyint(np.append(p / np.arange(len(p), 0, -1), 0.0), m - 1) if m else p


@rule(".polyfit")
def _polyfit(x: Any, y: Any, deg: int, rcond: Any = None, *, w: Any = None) -> Any:
    x, y = cast(x, float), cast(y, float)
    if deg < 0 or x.ndim != 1 or y.ndim not in (1, 2) or len(x) != len(y):
        raise ValueError(f"no polynomial of degree {deg} is fitted to the shapes {x.shape} and {y.shape}")
    powers = np.vander(x, int(deg) + 1)
    if w is not None:
        powers, y = (powers.T * w).T, (y.T * w).T
    lengths = np.linalg.norm(powers, axis=0)  # The cutoff applies to columns of equal length.
    cutoff = len(x) * np.finfo(x.dtype).eps if rcond is None else rcond
    return (np.linalg.lstsq(powers / lengths, y, cutoff)[0].T / lengths).T


def _aligned(combine: np.ufunc) -> Rule:
    def trace(a1: Any, a2: Any) -> Any:
        pair = np.atleast_1d(asarray(a1), asarray(a2))
        return combine(*(np.pad(p, (max(map(len, pair)) - len(p), 0)) for p in pair))

    return trace


RULES.update({"numpy.polyadd": _aligned(np.add), "numpy.polysub": _aligned(np.subtract)})
