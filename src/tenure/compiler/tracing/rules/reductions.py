"""Sums, extremes and statistics along axes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from tenure.compiler.ir import building
from tenure.compiler.ir.operations import Failure
from tenure.compiler.tracing.array import BOOL, INT, Traced, asarray, from_view, view_of
from tenure.compiler.tracing.control.failures import fail_where
from tenure.compiler.tracing.control.loops import scan
from tenure.compiler.tracing.dispatch import RULES, Rule, rule
from tenure.compiler.tracing.rules.elementwise import cast, truth, where

_WRITTEN_OUT = 16  # A running total over more elements than this is a scan.


def _axes(a: Traced, axis: Any) -> tuple[int, ...]:
    return tuple(range(a.ndim)) if axis is None else normalize_axis_tuple(axis, a.ndim)


def reduced(operation: str, a: Traced, axis: Any, keepdims: bool, dtype: np.dtype[Any]) -> Any:
    axes = _axes(a, axis)
    result = from_view(building.reduce(operation, view_of(a), axes), dtype)
    return np.expand_dims(result, axes) if keepdims else result


def _total(operation: str, combine: np.ufunc) -> Rule:
    def trace(
        a: Any,
        axis: Any = None,
        dtype: Any = None,
        *,
        keepdims: bool = False,
        initial: Any = None,
        where: Any = None,
    ) -> Any:
        a = cast(a if where is None else np.where(where, a, combine.identity), dtype)
        result = reduced(operation, a, axis, keepdims, a.dtype if a.dtype.kind == "f" else INT)
        return cast(result if initial is None else combine(result, initial), dtype)

    return trace


def _extreme(operation: str, combine: np.ufunc) -> Rule:
    def trace(
        a: Any, axis: Any = None, *, keepdims: bool = False, initial: Any = None, where: Any = None
    ) -> Any:
        if where is not None and initial is None:
            raise ValueError("`where` needs `initial`")
        a = asarray(a if where is None else np.where(where, a, initial))
        result = reduced(operation, a, axis, keepdims, a.dtype)
        return result if initial is None else combine(result, initial)

    return trace


def _logical(operation: str) -> Rule:
    def trace(a: Any, axis: Any = None, *, keepdims: bool = False, where: Any = None) -> Any:
        mask = truth(a if where is None else np.where(where, a, operation == "min"))
        return reduced(operation, mask, axis, keepdims, BOOL)

    return trace


def _position(extreme: Any) -> Rule:
    def trace(a: Any, axis: int | None = None, *, keepdims: bool = False) -> Any:
        a = asarray(a)
        axes = _axes(a, axis)
        shape = [n if i in axes else 1 for i, n in enumerate(a.shape)]
        found = (a == extreme(a, axis, keepdims=True)) | (a != a)
        return where(found, np.arange(math.prod(shape)).reshape(shape), a.size).min(axis, keepdims=keepdims)

    return trace


def _running(combine: np.ufunc) -> Rule:
    def trace(a: Any, axis: int | None = None, dtype: Any = None) -> Any:
        a = cast(a, dtype)
        a = cast(a, INT) if a.dtype == BOOL and combine.identity is not None else a
        rows = np.moveaxis(a.ravel() if axis is None else a, axis or 0, 0)
        if len(rows) > _WRITTEN_OUT:
            rest = scan(lambda total, row: (combine(total, row),) * 2, rows[0], rows[1:])[1]
            return np.moveaxis(np.concatenate([rows[:1], rest]), 0, axis or 0)
        totals = [rows[0]]
        for row in rows[1:]:
            totals.append(combine(totals[-1], row))
        return np.stack(totals, axis or 0)

    return trace


def _count(a: Traced, axis: Any) -> int:
    return math.prod(a.shape[i] for i in _axes(a, axis))


@rule(".mean", ".ndarray.mean")
def _mean(a: Any, axis: Any = None, dtype: Any = None, *, keepdims: bool = False, where: Any = None) -> Any:
    a = asarray(a)
    if where is None:
        return cast(a.sum(axis, keepdims=keepdims) / _count(a, axis), dtype)
    counts = np.broadcast_to(where, a.shape).sum(axis, keepdims=keepdims)
    return cast(a.sum(axis, keepdims=keepdims, where=where) / counts, dtype)


@rule(".var", ".ndarray.var")
def _var(
    a: Any, axis: Any = None, dtype: Any = None, *, ddof: float = 0, keepdims: bool = False, where: Any = None
) -> Any:
    a = asarray(a)
    squares = (a - _mean(a, axis, keepdims=True, where=where)) ** 2
    only = {} if where is None else {"where": where}
    count = np.broadcast_to(where, a.shape).sum(axis, keepdims=keepdims) if only else _count(a, axis)
    return cast(squares.sum(axis, keepdims=keepdims, **only) / np.maximum(count - ddof, 0), dtype)


@rule(".average")
def _average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Any:
    a = asarray(a)
    if weights is None:
        return a.mean(axis, keepdims=keepdims)
    weights = asarray(weights)
    if weights.shape != a.shape:
        axes = _axes(a, axis)
        if axis is None or weights.shape != tuple(a.shape[i] for i in axes):
            raise ValueError(f"weights of shape {weights.shape} do not lie along axis {axis} of {a.shape}")
        weights = weights.transpose(np.argsort(axes).tolist())
        weights = weights.reshape([n if i in axes else 1 for i, n in enumerate(a.shape)])
    return (a * weights).sum(axis, keepdims=keepdims) / weights.sum(axis, keepdims=keepdims)


@rule(".cov")
def _cov(m: Any, y: Any = None, rowvar: bool = True, bias: bool = False, ddof: int | None = None) -> Any:
    rows = np.atleast_2d(asarray(m) if rowvar else asarray(m).T)
    if y is not None:
        y = np.atleast_2d(asarray(y))
        rows = np.concatenate([rows, y if rowvar or len(y) == 1 else y.T])
    centred = rows - rows.mean(axis=1, keepdims=True)
    return (centred @ centred.T / (rows.shape[1] - (int(not bias) if ddof is None else ddof))).squeeze()


@rule(".corrcoef")
def _corrcoef(x: Any, y: Any = None, rowvar: bool = True) -> Any:
    c = _cov(x, y, rowvar)
    if not c.ndim:
        return c / c
    deviations = np.sqrt(c.diagonal())
    return np.clip(c / deviations[:, None] / deviations, -1, 1)


@rule(".nanvar")
def _nanvar(a: Any, axis: Any = None, *, ddof: float = 0, keepdims: bool = False) -> Any:
    present = ~np.isnan(a)
    variance = _var(a, axis, ddof=ddof, keepdims=keepdims, where=present)
    return where(present.sum(axis, keepdims=keepdims) > ddof, variance, np.nan)


@rule(".diff")
def _diff(a: Any, n: int = 1, axis: int = -1, prepend: Any = None, append: Any = None) -> Any:
    a = asarray(a)
    before = (slice(None),) * normalize_axis_index(axis, a.ndim)
    if n and (prepend is not None or append is not None):
        edge = (*a.shape[: len(before)], 1, *a.shape[len(before) + 1 :])
        parts = [asarray(part) for part in (prepend, a, append) if part is not None]
        a = np.concatenate([part if part.ndim else np.broadcast_to(part, edge) for part in parts], axis)
    for _ in range(n):
        later, earlier = a[*before, 1:], a[*before, :-1]
        a = later != earlier if a.dtype == BOOL else later - earlier
    return a


@rule(".trace", ".ndarray.trace")
def _trace(a: Any, offset: int = 0, axis1: int = 0, axis2: int = 1, dtype: Any = None) -> Any:
    return asarray(a).diagonal(offset, axis1, axis2).sum(-1, dtype)


def _skipping_nan(extreme: Any, neutral: float) -> Rule:
    def trace(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
        if asarray(a).dtype.kind != "f":
            return extreme(a, axis, keepdims=keepdims)
        missing = np.isnan(a)
        result = extreme(where(missing, neutral, a), axis, keepdims=keepdims)
        return where(missing.all(axis, keepdims=keepdims), np.nan, result)

    return trace


def _position_skipping_nan(position: Any, neutral: float) -> Rule:
    def trace(a: Any, axis: Any = None, *, keepdims: bool = False) -> Any:
        fail_where(np.isnan(a).all(axis), Failure.RAISED, "All-NaN slice encountered", ValueError)
        return position(where(np.isnan(a), neutral, a), axis, keepdims=keepdims)

    return trace


def _from_first_axis(trace: Rule) -> Rule:
    return lambda a, axis=0, *args, **options: trace(a, axis, *args, **options)


_METHODS: dict[str, Rule] = {
    "sum": _total("sum", np.add),
    "prod": _total("prod", np.multiply),
    "max": _extreme("max", np.maximum),
    "min": _extreme("min", np.minimum),
    "any": _logical("max"),
    "all": _logical("min"),
    "argmax": _position(np.max),
    "argmin": _position(np.min),
    "cumsum": _running(np.add),
    "cumprod": _running(np.multiply),
    "std": lambda *args, **options: np.sqrt(_var(*args, **options)),
}
_FUNCTIONS: dict[str, Rule] = {
    "amax": _METHODS["max"],
    "amin": _METHODS["min"],
    "nanmax": _skipping_nan(np.max, -np.inf),
    "nanmin": _skipping_nan(np.min, np.inf),
    "nansum": lambda a, *args, **options: np.sum(a, *args, **options, where=~np.isnan(a)),
    "nanmean": lambda a, *args, **options: np.mean(a, *args, **options, where=~np.isnan(a)),
    "nanprod": lambda a, *args, **options: np.prod(a, *args, **options, where=~np.isnan(a)),
    "nanstd": lambda *args, **options: np.sqrt(_nanvar(*args, **options)),
    "nanargmax": _position_skipping_nan(np.argmax, -np.inf),
    "nanargmin": _position_skipping_nan(np.argmin, np.inf),
    "nancumsum": lambda a, axis=None: np.cumsum(where(np.isnan(a), 0, a), axis),
    "ediff1d": lambda ary: _diff(ary.ravel()),
    "count_nonzero": lambda a, axis=None, *, keepdims=False: truth(a).sum(axis, keepdims=keepdims),
    "ptp": lambda a, axis=None, **options: np.max(a, axis, **options) - np.min(a, axis, **options),
    "array_equal": lambda a, b: np.shape(a) == np.shape(b) and np.equal(a, b).all(),
}
_OF_UFUNCS: dict[str, Rule] = {
    "add.reduce": _METHODS["sum"],
    "multiply.reduce": _METHODS["prod"],
    "maximum.reduce": _METHODS["max"],
    "minimum.reduce": _METHODS["min"],
    "logical_or.reduce": _METHODS["any"],
    "logical_and.reduce": _METHODS["all"],
    **{f"{f.__name__}.accumulate": _running(f) for f in (np.add, np.multiply, np.maximum, np.minimum)},
}
RULES.update({f"numpy.{name}": trace for name, trace in (_METHODS | _FUNCTIONS).items()})
RULES.update({f"numpy.ndarray.{name}": trace for name, trace in _METHODS.items()})
RULES.update({f"numpy.{name}": _from_first_axis(trace) for name, trace in _OF_UFUNCS.items()})
