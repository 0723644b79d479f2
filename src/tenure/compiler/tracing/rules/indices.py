"""Functions that read or write at indices, or that find them."""

from __future__ import annotations

import functools
import math
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from tenure.compiler.ir.operations import Failure
from tenure.compiler.tracing.array import INT, Traced, asarray, copy, is_traced, varies
from tenure.compiler.tracing.control.failures import fail_where
from tenure.compiler.tracing.dispatch import HIGHER_ORDER, RULES, Rule, rule
from tenure.compiler.tracing.indices import bounds, subscripts
from tenure.compiler.tracing.indices.keys import ALL, is_mask, items_of
from tenure.compiler.tracing.indices.lookups import Lookup
from tenure.compiler.tracing.indices.selections import SELECTED, Selection, nonzero
from tenure.compiler.tracing.session import refuse


def _array(obj: Any) -> Any:
    return obj if type(obj) is Selection else asarray(obj)


def _integers(indices: Any, length: int, mode: str) -> Any:
    indices = indices if type(indices) is Selection else bounds.as_index(indices)
    indices = bounds.widened(indices)
    if mode not in ("raise", "wrap", "clip"):
        raise ValueError(f"mode must be 'raise', 'wrap' or 'clip', not {mode!r}")
    return (
        indices % length if mode == "wrap" else np.clip(indices, 0, length - 1) if mode == "clip" else indices
    )


def _require(holds: Any, message: str) -> None:
    fail_where(np.logical_not(holds), Failure.OUT_OF_RANGE, message, ValueError)


def _take(a: Any, indices: Any, axis: int | None = None, *, mode: str = "raise") -> Any:
    a = _array(a).ravel() if axis is None else _array(a)
    axis = normalize_axis_index(axis or 0, a.ndim)
    taken = a[*[ALL] * axis, _integers(indices, a.shape[axis], mode)]
    return copy(taken) if is_traced(taken) else taken


def _along(shape: tuple[int, ...], indices: Any, axis: int) -> tuple[Any, ...]:
    if (indices := bounds.as_index(indices)).ndim != len(shape) or is_mask(indices):
        raise ValueError("`indices` must hold integers, and have as many dimensions as `arr`")
    key = list(np.indices(shape, sparse=True))
    key[normalize_axis_index(axis, len(shape))] = indices
    return tuple(key)


@rule(".take_along_axis")
def _take_along_axis(arr: Any, indices: Any, axis: int | None = -1) -> Any:
    arr = asarray(arr).ravel() if axis is None else asarray(arr)
    return arr[_along(arr.shape, indices, axis or 0)]


@rule(".put_along_axis")
def _put_along_axis(arr: Traced, indices: Any, values: Any, axis: int | None) -> None:
    target = _written(arr).flat if axis is None else _written(arr)
    target[indices if axis is None else _along(arr.shape, indices, axis)] = values


@rule(".put", ".ndarray.put")
def _put(a: Traced, ind: Any, v: Any, mode: str = "raise") -> None:
    places = _integers(ind, a.size, mode).ravel()
    _written(a).flat[places] = np.resize(asarray(v), places.shape)


@rule(".putmask")
def _putmask(a: Traced, mask: Any, values: Any) -> None:
    _written(a)[...] = np.where(np.reshape(mask, a.shape), np.resize(asarray(values), a.shape), a)


def _written(a: Any) -> Any:
    if not is_traced(a):
        raise refuse("an array that was made outside the trace is written", "write into np.array(a)")
    return a


def _at(sign: int) -> Rule:
    def trace(a: Traced, indices: Any, b: Any) -> None:
        key = [item for item, _ in items_of(indices, a.ndim)]
        if all(not hasattr(item, "dtype") for item in key):  # No element is picked twice.
            _written(a)[indices] += sign * _array(b)
        else:
            Lookup(_written(a), tuple(key)).write(b if sign > 0 else -_array(b), "put_add")

    return trace


def _bincount(x: Any, weights: Any = None, minlength: int = 0) -> Any:
    x = _array(x)
    if varies(x) and not minlength:
        raise refuse("the length of np.bincount depends on the data", "pass minlength, above every value")
    counts = asarray(np.zeros(minlength if varies(x) else np.bincount(x, None, minlength).size, int))
    counts = counts if weights is None else counts.astype(float)
    _require(np.all(x >= 0), "np.bincount is given a negative number")
    np.add.at(counts, bounds.widened(x), 1 if weights is None else weights)
    return counts


@rule(".choose", ".ndarray.choose")
def _choose(a: Any, choices: Any, *, mode: str = "raise") -> Any:
    choices = list(map(asarray, choices))
    index = _integers(a, len(choices), mode)
    bounds.require_whole(index)
    _require((index >= 0) & (index < len(choices)), "np.choose is given an index that names no choice")
    return np.select([index == k for k in range(len(choices))], choices, choices[0])


@rule(".roll")
def _roll(a: Any, shift: Any, axis: Any = None) -> Any:
    a = asarray(a)
    if axis is None:
        return _roll(a.ravel(), shift, 0).reshape(a.shape)
    shifts, axes = np.broadcast_arrays(np.atleast_1d(asarray(shift)), np.atleast_1d(asarray(axis)))
    a = copy(a)
    for by, along in zip(shifts, axes, strict=True):
        length = a.shape[int(along)]
        by = by if varies(by) else int(by)
        a = np.take(a, (np.arange(length) - by) % max(length, 1), int(along))
    return a


@rule(".unravel_index")
def _unravel_index(indices: Any, shape: Any) -> tuple[Any, ...]:
    shape = np.ravel(shape).tolist()
    _require(
        (indices >= 0) & (indices < math.prod(shape)), "np.unravel_index is given an index out of bounds"
    )
    return tuple((indices // math.prod(shape[k + 1 :]) % n).astype(INT) for k, n in enumerate(shape))


@rule(".ravel_multi_index")
def _ravel_multi_index(multi_index: Any, dims: Any, mode: str = "raise") -> Any:
    flat: Any = 0
    for index, length in zip(multi_index, np.ravel(dims).tolist(), strict=True):
        index = _integers(index, length, mode)
        _require((index >= 0) & (index < length), "np.ravel_multi_index is given an index out of bounds")
        flat = flat * length + index
    return flat.astype(INT)


def _piecewise(original: Any, x: Any, condlist: Any, funclist: Any, *args: Any, **options: Any) -> Any:
    x = _array(x)
    rank = 1 + np.ndim(condlist[0]) if isinstance(condlist, list | tuple) else np.ndim(condlist)
    is_single = rank == 0 or (rank == 1 and x.ndim > 0)
    masks = [_array(mask).astype(bool) for mask in ([condlist] if is_single else condlist)]
    if len(funclist) == len(masks) + 1:
        masks.append(~functools.reduce(np.logical_or, masks))
    if len(funclist) != len(masks):
        raise ValueError(f"{len(masks)} conditions need as many functions, or one more")
    y = _array(np.zeros_like(x))
    for mask, piece in zip(masks, funclist, strict=True):
        if varies(mask) or np.any(mask):
            y[mask] = piece(x[mask], *args, **options) if callable(piece) else piece
    return y


def _argwhere(a: Any) -> Any:
    indices = nonzero(a)
    return indices[0].like(np.stack([index.values for index in indices], axis=1))


def _compress(condition: Any, a: Any, axis: int | None = None) -> Any:
    return _take(a, nonzero(condition)[0], axis)


_RULES: dict[str, Rule] = {
    "ndarray.__getitem__": subscripts.read,
    "ndarray.__setitem__": subscripts.write,
    "add.at": _at(1),
    "subtract.at": _at(-1),
    "nonzero": nonzero,
    "ndarray.nonzero": nonzero,
    "flatnonzero": lambda a: nonzero(a.ravel())[0],
    "argwhere": _argwhere,
    "compress": _compress,
    "ndarray.compress": lambda a, condition, axis=None: _compress(condition, a, axis),
    "extract": lambda condition, arr: _compress(np.ravel(condition), arr),
    "take": _take,
    "ndarray.take": _take,
    "bincount": _bincount,
}
HIGHER_ORDER["numpy.piecewise"] = _piecewise
RULES.update({f"numpy.{name}": trace for name, trace in _RULES.items()})
SELECTED.update({f"numpy.{name}": trace for name, trace in _RULES.items()})
