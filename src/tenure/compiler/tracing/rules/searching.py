"""Searches of sorted arrays, and interpolation."""

from __future__ import annotations

from typing import Any

import numpy as np

from tenure.compiler.ir.operations import Failure
from tenure.compiler.tracing.array import INT, Traced, asarray, is_constant, varies
from tenure.compiler.tracing.control.failures import fail_where
from tenure.compiler.tracing.dispatch import rule
from tenure.compiler.tracing.indices.lookups import unchecked
from tenure.compiler.tracing.session import refuse

_COUNTED = 16  # Up to this length, comparing with every element costs less than a binary search.


def _vector(a: Any, name: str) -> Traced:
    if (vector := asarray(a)).ndim != 1:
        raise ValueError(f"{name} has shape {vector.shape}, but must be a vector")
    return vector


def _search(a: Traced, v: Traced, side: str) -> Any:
    """How many elements of `a` go before each of `v`. NaN goes last, as in a sort."""

    def goes_before(x: Any, v: Any) -> Any:
        return (x <= v) | (v != v) if side == "right" else ~(x >= v) & (x == x)

    if len(a) <= _COUNTED:
        return goes_before(a, v[..., None]).sum(-1)
    # The answer lies from `low` to `low + length`. Every system halves that range alike.
    low: Any = asarray(np.zeros(v.shape, INT))
    length = len(a)
    while length > 1:
        half = length // 2
        low = np.where(goes_before(unchecked(a, low + (half - 1)), v), low + half, low)
        length -= half
    return low + goes_before(unchecked(a, low), v)


@rule(".searchsorted", ".ndarray.searchsorted")
def _searchsorted(a: Any, v: Any, side: str = "left", sorter: Any = None) -> Any:
    if side not in ("left", "right"):
        raise ValueError(f"side must be 'left' or 'right', not {side!r}")
    a = _vector(a, "a")
    return _search(a if sorter is None else a[sorter], asarray(v), side)


@rule(".digitize")
def _digitize(x: Any, bins: Any, right: bool = False) -> Any:
    x, bins, side = asarray(x), _vector(bins, "bins"), "left" if right else "right"
    rises, falls = np.any(bins[:-1] < bins[1:]), np.any(bins[:-1] > bins[1:])
    problem = "bins must be monotonically increasing or decreasing"
    if is_constant(bins):
        if rises and falls:
            raise ValueError(problem)
        return len(bins) - _search(bins[::-1], x, side) if falls else _search(bins, x, side)
    fail_where(rises & falls, Failure.RAISED, problem, ValueError)
    found = _search(np.where(falls, bins[::-1], bins), x, side)
    return np.where(falls, len(bins) - found, found)


@rule(".isin")
def _isin(element: Any, test_elements: Any, assume_unique: bool = False, invert: bool = False) -> Any:
    found = np.any(asarray(element)[..., None] == asarray(test_elements).ravel(), -1)
    return ~found if invert else found


@rule(".histogram")
def _histogram(a: Any, bins: Any = 10, range: Any = None, density: bool = False, weights: Any = None) -> Any:
    x = asarray(a).ravel()
    if np.ndim(bins):
        edges = _vector(bins, "bins")
        fail_where(edges[:-1] > edges[1:], Failure.RAISED, "bins must increase monotonically", ValueError)
    elif range is None or varies(range) or isinstance(bins, str):
        raise refuse("the bins of np.histogram depend on the data", "pass their edges, or a constant range")
    else:
        edges = asarray(np.histogram_bin_edges([], bins, range))
    column = x[:, None]
    is_last = np.arange(2, len(edges) + 1) == len(edges)  # That bin includes its upper edge.
    inside = (column >= edges[:-1]) & ((column < edges[1:]) | (column == edges[1:]) & is_last)
    counts = np.where(inside, 1 if weights is None else asarray(weights).reshape(-1, 1), 0).sum(0)
    return (counts / np.diff(edges) / counts.sum() if density else counts), edges.copy()


@rule(".interp")
def _interp(x: Any, xp: Any, fp: Any, left: Any = None, right: Any = None, period: Any = None) -> Any:
    x, xp, fp = asarray(x), _vector(xp, "xp"), _vector(fp, "fp")
    if len(xp) != len(fp) or not len(xp):
        raise ValueError(f"xp and fp must have one length above 0, but have {len(xp)} and {len(fp)}")
    xp, fp = xp.astype(float, copy=False), fp.astype(float, copy=False)
    if period is not None:
        if is_constant(asarray(period)) and period == 0:
            raise ValueError("period must not be 0")
        period, left, right = abs(period), None, None
        x, xp = x % period, xp % period
        order = np.argsort(xp)
        xp, fp = xp[order], fp[order]
        xp, fp = (
            np.concatenate([xp[-1:] - period, xp, xp[:1] + period]),
            np.concatenate([fp[-1:], fp, fp[:1]]),
        )
    inside = fp[0] if len(xp) == 1 else np.where(x == xp[-1], fp[-1], _between_knots(x, xp, fp))
    inside = np.where(x > xp[-1], fp[-1] if right is None else right, inside)
    return np.where(x < xp[0], fp[0] if left is None else left, inside)


def _between_knots(x: Traced, xp: Traced, fp: Traced) -> Any:
    knot = _search(xp[1:-1], x, "right")
    x0, x1, f0, f1 = (unchecked(table, knot) for table in (xp[:-1], xp[1:], fp[:-1], fp[1:]))
    slope = (f1 - f0) / np.where(x1 == x0, 1.0, x1 - x0)
    value = slope * (x - x0) + f0
    if is_constant(xp) and is_constant(fp) and np.isfinite(np.diff(fp) * np.diff(xp)).all():
        return value
    # Beside an infinity, NumPy tries the other knot, and then the value that both knots share.
    other = slope * (x - x1) + f1
    other = np.where((other != other) & (f0 == f1) & (x == x), f0, other)
    return np.where(value == value, value, np.where(x == x0, f0, other))
