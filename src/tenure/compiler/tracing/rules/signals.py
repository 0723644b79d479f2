"""Integrals, differences and convolutions of sampled values."""

from __future__ import annotations

from typing import Any

import numpy as np

from tenure.compiler.tracing.array import asarray, common_dtype
from tenure.compiler.tracing.dispatch import rule
from tenure.compiler.tracing.rules.elementwise import cast


def _trapezoids(y: Any, x: Any, dx: Any, axis: int) -> Any:
    """The area over each interval, along the last axis."""
    y = asarray(y)
    y = np.moveaxis(y, axis, -1)
    if x is not None:
        dx = asarray(x)
        dx = np.diff(dx if dx.ndim == 1 else np.moveaxis(dx, axis, -1))
    elif asarray(dx).ndim:
        dx = np.moveaxis(asarray(dx)[(None,) * (y.ndim - asarray(dx).ndim)], axis, -1)
    return dx * (y[..., 1:] + y[..., :-1]) / 2.0


@rule(".trapezoid", ".trapz", "scipy.integrate.trapezoid")
def _trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1) -> Any:
    return _trapezoids(y, x, dx, axis).sum(-1)


@rule("scipy.integrate.cumulative_trapezoid")
def _cumulative_trapezoid(y: Any, x: Any = None, dx: Any = 1.0, axis: int = -1, initial: Any = None) -> Any:
    if initial is not None and initial != 0:
        raise ValueError("initial must be None or 0")
    totals = _trapezoids(y, x, dx, axis).cumsum(-1)
    if initial is not None:
        totals = np.concatenate([np.zeros((*totals.shape[:-1], 1)), totals], -1)
    return np.moveaxis(totals, -1, axis)


def _sliding(a: Any, v: Any, mode: str, *, rounds_up: bool = False) -> Any:
    """The convolution. No product is padded with zeros, which would spread NaN and infinities."""
    a, v = np.atleast_1d(asarray(a), asarray(v))
    if a.ndim != 1 or v.ndim != 1 or not a.size or not v.size:
        raise ValueError(f"the shapes {a.shape} and {v.shape} are not those of two vectors with elements")
    long, short = (a, v) if len(a) >= len(v) else (v, a)
    n, m = len(long), len(short)
    spans = {"full": (0, n + m - 1), "same": ((m - 1 + rounds_up) // 2, n), "valid": (m - 1, n - m + 1)}
    if mode not in spans:
        raise ValueError(f"mode is {mode!r}, but must be 'full', 'same' or 'valid'")
    (start, length), dtype = spans[mode], common_dtype((a, v))
    total: Any = 0
    for k in range(m):
        first, stop = max(start - k, 0), min(start + length - k, n)
        before, after = first + k - start, start + length - k - stop
        total = total + np.concatenate(
            [np.zeros(before, dtype), short[k] * long[first:stop], np.zeros(after, dtype)]
        )
    return cast(total, dtype)


@rule(".convolve")
def _convolve(a: Any, v: Any, mode: str = "full") -> Any:
    return _sliding(a, v, mode)


@rule(".correlate")
def _correlate(a: Any, v: Any, mode: str = "valid") -> Any:
    return _sliding(a, np.flip(asarray(v)), mode, rounds_up=asarray(a).size < asarray(v).size)


@rule(".gradient")
def _gradient(f: Any, *spacings: Any, axis: Any = None, edge_order: int = 1) -> Any:
    f = cast(f, float)
    axes = range(f.ndim) if axis is None else np.lib.array_utils.normalize_axis_tuple(axis, f.ndim)
    if len(spacings) <= 1 and all(not asarray(spacing).ndim for spacing in spacings):
        spacings = (spacings or (1.0,)) * len(axes)
    if len(spacings) != len(axes) or edge_order not in (1, 2):
        raise ValueError("it takes one spacing or one for each axis, and an edge_order of 1 or 2")
    slopes = tuple(
        np.moveaxis(_slopes(np.moveaxis(f, along, -1), asarray(spacing), edge_order), -1, along)
        for along, spacing in zip(axes, spacings, strict=True)
    )
    return slopes[0] if len(slopes) == 1 else slopes


def _slopes(f: Any, spacing: Any, edge_order: int) -> Any:
    if f.shape[-1] <= edge_order or spacing.shape not in ((), f.shape[-1:]):
        raise ValueError(f"an axis of {f.shape[-1]} samples is too short, or does not match its coordinates")
    steps = np.diff(spacing) if spacing.ndim else np.broadcast_to(spacing, f.shape[-1] - 1)
    secants = np.diff(f) / steps
    bends = np.diff(secants) / (steps[:-1] + steps[1:])
    # With even steps, the middle sample has no weight, even if it is NaN.
    inner = (
        secants[..., :-1] + bends * steps[:-1] if spacing.ndim else (f[..., 2:] - f[..., :-2]) / (2 * spacing)
    )
    first, last = secants[..., :1], secants[..., -1:]
    if edge_order == 2:
        first, last = first - bends[..., :1] * steps[0], last + bends[..., -1:] * steps[-1]
    return np.concatenate([first, inner, last], -1)


@rule(".unwrap")
def _unwrap(p: Any, discont: Any = None, axis: int = -1, *, period: Any = 2 * np.pi) -> Any:
    p = cast(p, float)
    p = np.moveaxis(p, axis, -1)
    steps, half = np.diff(p), period / 2
    wrapped = (steps + half) % period - half
    wrapped = np.where((wrapped == -half) & (steps > 0), half, wrapped)
    jumps = np.where(abs(steps) < (half if discont is None else discont), 0.0, wrapped - steps)
    return np.moveaxis(np.concatenate([p[..., :1], p[..., 1:] + jumps.cumsum(-1)], -1), -1, axis)
