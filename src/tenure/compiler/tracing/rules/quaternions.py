"""Conversions of unit quaternions, which lie along the last axis in SciPy's order (x, y, z, w).

A rotation has two quaternions. Each conversion gives the one that SciPy gives.
"""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np

from tenure.compiler.tracing.rules.elementwise import where

_GIMBAL_LOCK = 1e-7  # SciPy takes a middle angle this near its limit to be at it.
_SERIES = 1e-3  # Below this angle, a series keeps the quotient and its derivative finite.


def _parts(a: Any) -> list[Any]:
    return [a[..., i] for i in range(a.shape[-1])]


def _joined(*parts: Any) -> Any:
    return np.stack(np.broadcast_arrays(*parts), -1)


def length(a: Any) -> Any:
    return np.sqrt((a * a).sum(-1))


def product(p: Any, q: Any) -> Any:
    (x, y, z, w), (a, b, c, d) = _parts(p), _parts(q)
    return _joined(
        w * a + d * x + (y * c - z * b),
        w * b + d * y + (z * a - x * c),
        w * c + d * z + (x * b - y * a),
        w * d - x * a - y * b - z * c,
    )


def canonical(q: Any) -> Any:
    """The quaternion in which the first of w, x, y and z that is not 0 is positive."""
    x, y, z, w = _parts(q)
    leading = where(w != 0, w, where(x != 0, x, where(y != 0, y, z)))
    return where((leading < 0)[..., None], -q, q)


def to_matrix(q: Any) -> Any:
    x, y, z, w = _parts(q)
    return _joined(
        *(x * x - y * y - z * z + w * w, 2 * (x * y - z * w), 2 * (x * z + y * w)),
        *(2 * (x * y + z * w), y * y - x * x - z * z + w * w, 2 * (y * z - x * w)),
        *(2 * (x * z - y * w), 2 * (y * z + x * w), z * z - x * x - y * y + w * w),
    ).reshape(*q.shape[:-1], 3, 3)


def from_matrix(m: Any) -> Any:
    """Shepperd's method: each row of 4 q qᵀ is a multiple of q, and the longest is the most accurate."""
    (a, b, c), (d, e, f), (g, h, i) = (_parts(m[..., row, :]) for row in range(3))
    trace = a + e + i
    best, q = a, _joined(1 - trace + 2 * a, b + d, c + g, h - f)
    for size, row in (
        (e, _joined(b + d, 1 - trace + 2 * e, f + h, c - g)),
        (i, _joined(c + g, f + h, 1 - trace + 2 * i, d - b)),
        (trace, _joined(h - f, c - g, d - b, 1 + trace)),
    ):
        best, q = np.maximum(best, size), where(np.expand_dims(size > best, -1), row, q)
    return q / length(q)[..., None]


def from_vector(v: Any) -> Any:
    square = (v * v).sum(-1, keepdims=True)
    is_small = square < _SERIES**2
    angle = np.sqrt(where(is_small, 1.0, square))
    scale = where(is_small, 0.5 - square / 48 + square**2 / 3840, np.sin(angle / 2) / angle)
    w = where(is_small, 1 - square / 8 + square**2 / 384, np.cos(angle / 2))
    return np.concatenate([scale * v, w], -1)


def to_vector(q: Any) -> Any:
    q = canonical(q)
    v, w = q[..., :3], q[..., 3:]
    square = (v * v).sum(-1, keepdims=True)
    is_small = square < _SERIES**2
    sine = np.sqrt(where(is_small, 1.0, square))
    return v * where(is_small, 2 + square / 3 + square**2 * 0.15, 2 * np.arctan2(sine, w) / sine)


def from_euler(axes: list[int], angles: Any, *, intrinsic: bool) -> Any:
    turns = [
        _joined(*(np.sin(angle / 2) if i == axis else 0.0 for i in range(3)), np.cos(angle / 2))
        for axis, angle in zip(axes, _parts(angles), strict=True)
    ]
    return functools.reduce(product, turns if intrinsic else turns[::-1])


def to_euler(axes: list[int], q: Any, *, intrinsic: bool) -> Any:
    """The direct method of Bernardes and Viollet. In gimbal lock, the last angle is 0."""
    i, j, k = axes[::-1] if intrinsic else axes
    is_proper, k = i == k, 3 - i - j
    parity = 1 if (j - i) % 3 == 1 else -1
    a, b, c, d = q[..., 3], q[..., i], q[..., j], q[..., k] * parity
    if not is_proper:  # A quarter turn about the middle axis makes the first and the last axis the same.
        a, b, c, d = a - c, b + d, c + a, d - b
    middle = 2 * np.arctan2(np.hypot(c, d), np.hypot(a, b))
    mean, gap = np.arctan2(b, a), np.arctan2(d, c)
    tolerance = max(_GIMBAL_LOCK, 8 * float(np.finfo(q.dtype).eps))
    is_flat, is_folded = middle <= tolerance, math.pi - middle <= tolerance
    side = 1 if intrinsic else -1
    mean, gap = where(is_folded, side * gap, mean), where(is_flat, side * mean, gap)
    angles = [mean - gap, middle, mean + gap]
    if not is_proper:
        angles[1:] = middle - math.pi / 2, angles[2] * parity
    turned = _joined(*(angles[::-1] if intrinsic else angles))
    return where(abs(turned) > math.pi, turned - np.copysign(2 * math.pi, turned), turned)
