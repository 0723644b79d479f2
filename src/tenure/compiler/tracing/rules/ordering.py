"""Sorting, and the statistics that need it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple
from numpy.typing import NDArray

from tenure.compiler.ir.operations import Failure
from tenure.compiler.tracing.array import INT, Traced, asarray, copy, is_constant, varies
from tenure.compiler.tracing.control.failures import fail_where
from tenure.compiler.tracing.dispatch import RULES, Rule
from tenure.compiler.tracing.indices.selections import SELECTED, Selection
from tenure.compiler.tracing.session import refuse

# For each method of np.quantile, the position that it makes of (n - 1) q.
_POSITIONS: dict[str, Callable[[Any], Any]] = {
    "linear": lambda x: x,
    "lower": np.floor,
    "higher": np.ceil,
    "nearest": np.rint,
    "midpoint": lambda x: (np.floor(x) + np.ceil(x)) / 2,
}


def stages(n: int) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
    """Batcher's merge exchange, a sorting network. Each stage compares the disjoint pairs (low, high).

    Four elements take three stages: (0, 2) and (1, 3), then (0, 1) and (2, 3), and then (1, 2).
    """
    bits = [1 << k for k in reversed(range((n - 1).bit_length() if n else 0))]
    for bit in bits:
        for distance, side in [(bit, 0), *((larger - bit, bit) for larger in bits if larger > bit)]:
            if (low := np.flatnonzero(np.arange(n - distance) & bit == side)).size:
                yield low, low + distance


def _sorted_by(precedes: Callable[..., Any], *columns: Any) -> list[Any]:
    """Sort arrays together along the last axis. `precedes` takes some elements of each, and then others."""
    arrays = [copy(asarray(column)) for column in columns]
    for low, high in stages(arrays[0].shape[-1]):
        firsts, seconds = [x[..., low] for x in arrays], [x[..., high] for x in arrays]
        swaps = precedes(*seconds, *firsts)
        for array, first, second in zip(arrays, firsts, seconds, strict=True):
            array[..., low], array[..., high] = np.where(swaps, second, first), np.where(swaps, first, second)
    return arrays


def _ascending(rows: Any, absent: Any) -> Any:
    """Rows in order, with infinities at their ends in place of what is absent. NaN must be absent."""
    return _sorted_by(np.less, np.where(absent, np.inf, rows))[0]


def _rows(a: Any, axis: Any) -> tuple[Traced, Any]:
    """The values with these axes joined into the last, and which of them a selection leaves out."""
    values = a.values if type(a) is Selection else asarray(a)
    axes = range(values.ndim) if axis is None else normalize_axis_tuple(axis, values.ndim)
    others = [n for k, n in enumerate(values.shape) if k not in axes]
    shape = (*others, int(np.prod([values.shape[k] for k in axes])))

    def joined(x: Any) -> Any:
        return np.moveaxis(x, axes, range(-len(axes), 0)).reshape(shape)

    if type(a) is not Selection or a.axis not in axes:
        return joined(values), np.False_
    return joined(values), joined(np.broadcast_to(~a.mask, values.shape))


def _restored(a: Any, rows: Any, axis: int | None) -> Any:
    """Sorted rows, arranged like the array that they came from."""
    result = copy(asarray(rows if axis is None else np.moveaxis(rows, -1, axis)))
    if type(a) is not Selection:
        return result
    if axis is not None and normalize_axis_index(axis, a.ndim) != a.axis:
        return a.like(result)
    return Selection(result, np.arange(rows.shape[-1]) < (a.size if axis is None else a.count), axis or 0)


def _sort(a: Any, axis: int | None = -1, kind: Any = None, *, stable: Any = None) -> Any:
    rows, absent = _rows(a, axis)
    if rows.dtype.kind != "f":
        return _restored(a, copy(_ascending(rows, absent), rows.dtype), axis)
    absent = absent | (rows != rows)
    is_number = np.arange(rows.shape[-1]) < np.sum(~absent, -1, keepdims=True)
    return _restored(a, np.where(is_number, _ascending(rows, absent), np.nan), axis)


def _argsort(a: Any, axis: int | None = -1, kind: Any = None, *, stable: Any = None) -> Any:
    rows, absent = _rows(a, axis)
    n, is_nan = rows.shape[-1], rows != rows
    # Ties go by index. NaN counts as an infinity whose index is n more, so that it follows a true one.
    indices = np.cumsum(~absent, -1) - 1 if varies(absent) else np.arange(n)
    ties = np.where(absent, 2 * n, indices + n * is_nan)
    keys = np.where(absent | is_nan, np.inf, rows)
    order = _sorted_by(lambda x, i, y, j: (x < y) | (x == y) & (i < j), keys, ties)[1]
    return _restored(a, np.where(order < n, order, order - n), axis)


def _sort_in_place(a: Any, axis: int = -1, kind: Any = None, *, stable: Any = None) -> None:
    a[...] = _sort(a, axis)


def _partitioning(sort: Rule) -> Rule:
    """A sorted array is partitioned at every element."""

    def trace(a: Any, kth: Any, axis: int | None = -1) -> Any:
        length = a.size if axis is None else a.shape[axis]
        outside = np.any(np.less(kth, -length) | np.greater_equal(kth, length))
        fail_where(outside, Failure.OUT_OF_RANGE, "kth is out of bounds", ValueError)
        return sort(a, axis)

    return trace


def _quantiles(a: Any, q: Any, axis: Any, keepdims: bool, method: str, *, skips_nan: bool) -> Any:
    if method not in (*_POSITIONS, "median"):
        raise refuse(
            f"quantiles by method={method!r} cannot be traced", f"use one of {', '.join(_POSITIONS)}"
        )
    (rows, absent), q = _rows(a, axis), asarray(q)
    outside, problem = ~((q >= 0) & (q <= 1)), "quantiles must be in the range [0, 1]"
    if is_constant(q) and np.any(outside):
        raise ValueError(problem)
    fail_where(outside, Failure.RAISED, problem, ValueError)
    if not rows.shape[-1]:
        rows = asarray(np.full((*rows.shape[:-1], 1), np.nan))
    is_nan = rows != rows
    spoiled = np.any(is_nan & ~absent, -1) & (not skips_nan)
    ordered = _ascending(rows, absent | is_nan)
    absent = absent | is_nan if skips_nan else absent
    count = np.sum(~absent, -1) if varies(absent) else rows.shape[-1]

    position = q.reshape(q.shape + (1,) * (rows.ndim - 1)) * np.maximum(count - 1, 0)
    position = _POSITIONS.get(method, _POSITIONS["linear"])(position)
    below = np.floor(position)
    above = np.ceil(position) if method == "median" else np.minimum(below + 1, np.maximum(count - 1, 0))
    grid = np.indices(rows.shape[:-1], sparse=True)
    low, high = (ordered[*grid, asarray(index).astype(INT)] for index in (below, above))
    if method == "median":
        result = np.where(below == above, low, (low + high) / 2)
    elif method in ("linear", "midpoint"):
        weight, gap = position - below, high - low
        result = np.where(weight < 0.5, low + gap * weight, high - gap * (1 - weight))
    else:
        result = low
    result = asarray(np.where(spoiled | (count == 0), np.nan, result))
    if method in ("lower", "higher", "nearest"):
        result = copy(result, rows.dtype)
    return _reduced_like(a, result, axis, keepdims, q.ndim)


def _reduced_like(a: Any, result: Any, axis: Any, keepdims: bool, leading: int) -> Any:
    ndim = np.ndim(a)
    axes = range(ndim) if axis is None else normalize_axis_tuple(axis, ndim)
    result = np.expand_dims(result, [leading + k for k in axes]) if keepdims else result
    if type(a) is not Selection or a.axis in axes:
        return result
    return Selection(result, a.kept, leading + a.axis - (0 if keepdims else sum(k < a.axis for k in axes)))


def _median(*, skips_nan: bool) -> Rule:
    def trace(a: Any, axis: Any = None, *, overwrite_input: bool = False, keepdims: bool = False) -> Any:
        return _quantiles(a, 0.5, axis, keepdims, "median", skips_nan=skips_nan)

    return trace


def _quantile(whole: int, *, skips_nan: bool) -> Rule:
    def trace(
        a: Any,
        q: Any,
        axis: Any = None,
        *,
        overwrite_input: bool = False,
        method: str = "linear",
        keepdims: bool = False,
    ) -> Any:
        return _quantiles(a, asarray(q) / whole, axis, keepdims, method, skips_nan=skips_nan)

    return trace


_RULES: dict[str, Rule] = {
    "sort": _sort,
    "argsort": _argsort,
    "partition": _partitioning(_sort),
    "argpartition": _partitioning(_argsort),
    "ndarray.sort": _sort_in_place,
    "ndarray.argsort": _argsort,
    "ndarray.argpartition": _partitioning(_argsort),
    "median": _median(skips_nan=False),
    "nanmedian": _median(skips_nan=True),
    "quantile": _quantile(1, skips_nan=False),
    "nanquantile": _quantile(1, skips_nan=True),
    "percentile": _quantile(100, skips_nan=False),
    "nanpercentile": _quantile(100, skips_nan=True),
}
RULES.update({f"numpy.{name}": trace for name, trace in _RULES.items()})
SELECTED.update({f"numpy.{name}": trace for name, trace in _RULES.items()})
