"""`scipy.spatial.distance`. Each metric works along the last axis, and broadcasts over the others."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tenure.compiler.ir.operations import Failure
from tenure.compiler.tracing.array import asarray, varies
from tenure.compiler.tracing.control.failures import fail_where
from tenure.compiler.tracing.dispatch import RULES, Rule, rule
from tenure.compiler.tracing.norms import vector_norm
from tenure.compiler.tracing.rules.elementwise import cast, where
from tenure.compiler.tracing.session import refuse


def _weighted(terms: Any, w: Any) -> Any:
    if w is None:
        return terms
    w = cast(w, float)
    if w.shape != terms.shape[-1:]:
        raise ValueError(f"weights of shape {w.shape} do not fit vectors of length {terms.shape[-1]}")
    fail_where(w < 0, Failure.RAISED, "the weights of a distance must not be negative", ValueError)
    return terms * w


def _minkowski(u: Any, v: Any, p: Any = 2, w: Any = None) -> Any:
    if varies(p):
        raise refuse("the order of a Minkowski distance is traced", "make it a keyword-only argument")
    if p <= 0:
        raise ValueError(f"p is {p}, but must be positive")
    if w is None:
        return vector_norm(u - v, axis=-1, ord=float(p))
    w = _weighted(np.ones(u.shape[-1]), w)
    return vector_norm((u - v) * (w > 0 if p == np.inf else w ** (1 / p)), axis=-1, ord=float(p))


def _correlation(u: Any, v: Any, w: Any = None, centered: bool = True) -> Any:
    if centered:
        total = _weighted(np.ones(u.shape[-1]), w).sum()
        u, v = (x - _weighted(x, w).sum(-1, keepdims=True) / total for x in (u, v))
    uv, uu, vv = (_weighted(x * y, w).sum(-1) for x, y in ((u, v), (u, u), (v, v)))
    return np.clip(1 - uv / (np.sqrt(uu) * np.sqrt(vv)), 0.0, 2.0)


def _canberra(u: Any, v: Any, w: Any = None) -> Any:
    sizes = abs(u) + abs(v)
    return _weighted(abs(u - v) / where(sizes == 0, 1.0, sizes), w).sum(-1)


def _mahalanobis(u: Any, v: Any, VI: Any) -> Any:
    return np.sqrt(((u - v) @ np.atleast_2d(asarray(VI)) * (u - v)).sum(-1))


def _total(terms: Any, w: Any) -> Any:
    return _weighted(terms, w).sum(-1)


_METRICS: dict[str, Any] = {
    "braycurtis": lambda u, v, w=None: _total(abs(u - v), w) / _total(abs(u + v), w),
    "canberra": _canberra,
    "chebyshev": lambda u, v, w=None: _minkowski(u, v, np.inf, w),
    "cityblock": lambda u, v, w=None: _total(abs(u - v), w),
    "correlation": _correlation,
    "cosine": lambda u, v, w=None: _correlation(u, v, w, centered=False),
    "euclidean": lambda u, v, w=None: _minkowski(u, v, 2, w),
    "hamming": lambda u, v, w=None: _total(u != v, w) / _total(np.ones(u.shape[-1]), w),
    "mahalanobis": _mahalanobis,
    "minkowski": _minkowski,
    "seuclidean": lambda u, v, V: _minkowski(u, v, 2, 1 / asarray(V)),
    "sqeuclidean": lambda u, v, w=None: _total((u - v) ** 2, w),
}


def _operands(rank: int, *arrays: Any) -> list[Any]:
    operands = [cast(array, float) for array in arrays]
    if any(x.ndim != rank or x.shape[-1] != operands[0].shape[-1] for x in operands):
        found = " and ".join(str(x.shape) for x in operands)
        raise ValueError(f"it takes {('vectors', 'rows')[rank - 1]} of one length, and not {found}")
    return operands


def _between_vectors(metric: Rule) -> Rule:
    return lambda u, v, *args, **options: metric(*_operands(1, u, v), *args, **options)


def _pairwise(u: Any, v: Any, points: Any, metric: str | Callable[..., Any], options: dict[str, Any]) -> Any:
    """The distances between the rows of u and v. Some metrics take their defaults from all the points."""
    if callable(metric):
        u, v = np.broadcast_arrays(u, v)
        distances = [metric(u[index], v[index], **options) for index in np.ndindex(u.shape[:-1])]
        return cast(distances, float).reshape(u.shape[:-1])
    if metric not in _METRICS:
        raise refuse(f"the metric {metric!r} cannot be traced", f"use a function, or {', '.join(_METRICS)}")
    if metric == "seuclidean" and options.get("V") is None:
        options["V"] = points.var(0, ddof=1)
    if metric == "mahalanobis" and options.get("VI") is None:
        if len(points) <= points.shape[1]:
            raise ValueError(f"{len(points)} points are too few for a covariance; pass VI")
        options["VI"] = np.linalg.inv(np.atleast_2d(np.cov(points.T)))
    return _METRICS[metric](u, v, **options)


@rule("scipy.spatial.distance.cdist")
def _cdist(XA: Any, XB: Any, metric: Any = "euclidean", **options: Any) -> Any:
    a, b = _operands(2, XA, XB)
    return _pairwise(a[:, None], b, np.concatenate([a, b]), metric, options)


@rule("scipy.spatial.distance.pdist")
def _pdist(X: Any, metric: Any = "euclidean", **options: Any) -> Any:
    (points,) = _operands(2, X)
    first, second = np.triu_indices(len(points), 1)
    return _pairwise(points[first], points[second], points, metric, options)


@rule("scipy.spatial.distance.squareform")
def _squareform(X: Any, *, checks: bool = True) -> Any:
    x = asarray(X)
    n = len(x) if x.ndim == 2 else int(np.ceil(np.sqrt(2 * x.size)))
    if x.shape not in ((n, n), (n * (n - 1) // 2,)):
        raise ValueError(f"an array of shape {x.shape} holds no distances between pairs")
    if x.ndim == 2:
        is_wrong = checks and (x != x.T).any() | (x.diagonal() != 0).any()
        fail_where(is_wrong, Failure.RAISED, "distances must be symmetric, and 0 on the diagonal", ValueError)
        return x[np.triu_indices(n, 1)]
    square = asarray(np.zeros((n, n), x.dtype))
    square[np.triu_indices(n, 1)] = square.T[np.triu_indices(n, 1)] = x
    return square


RULES.update({f"scipy.spatial.distance.{name}": _between_vectors(f) for name, f in _METRICS.items()})
