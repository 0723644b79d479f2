"""Norms of vectors and matrices that neither overflow nor underflow on the way to a result that does not."""

from __future__ import annotations

from typing import Any

import numpy as np

from tenure.compiler.tracing import matrices
from tenure.compiler.tracing.array import asarray
from tenure.compiler.tracing.control.loops import mapped
from tenure.compiler.tracing.rules.elementwise import cast, where
from tenure.compiler.tracing.rules.reductions import reduced
from tenure.compiler.tracing.session import current

MATRIX_ORDERS = ("fro", "nuc", 1, -1, 2, -2, np.inf, -np.inf)


def vector_norm(x: Any, *, axis: Any = None, keepdims: bool = False, ord: Any = 2) -> Any:
    if isinstance(ord, str):
        raise ValueError(f"ord={ord!r} is not a norm of vectors")
    x = cast(x, float)
    if ord == 2 and x.size:
        return reduced("norm", x, axis, keepdims, current().dtype)
    sizes = abs(x)
    if ord in (0, 1):
        return cast((sizes if ord else sizes != 0).sum(axis, keepdims=keepdims), float)
    empty = {} if x.size else {"initial": 0.0}
    largest = (sizes.max if ord > 0 else sizes.min)(axis, keepdims=True, **empty)
    if ord in (np.inf, -np.inf):
        norm = largest
    else:
        scale = where((largest > 0) & (largest < np.inf), largest, 1.0)
        norm = ((sizes / scale) ** ord).sum(axis, keepdims=True) ** (1 / ord) * scale
    return norm if keepdims else asarray(norm).squeeze(axis)[()]


def matrix_norm(x: Any, *, keepdims: bool = False, ord: Any = "fro") -> Any:
    x = cast(x, float)
    if ord not in MATRIX_ORDERS or x.ndim < 2:
        raise ValueError(f"ord={ord!r} is not a norm of an array of shape {x.shape}")
    if ord == "fro":
        norm = vector_norm(x, axis=(-2, -1))
    else:
        parts = (
            mapped(matrices.svdvals, (2,), x) if ord in ("nuc", 2, -2) else abs(x).sum(-1 - (abs(ord) == 1))
        )
        norm = (
            parts.sum(-1) if ord == "nuc" or not parts.size else parts.max(-1) if ord > 0 else parts.min(-1)
        )
    return asarray(norm)[..., None, None] if keepdims else norm
