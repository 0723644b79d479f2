"""Functions that make arrays, or move their elements about. NumPy itself does the moving, on element ids."""

from __future__ import annotations

import itertools
import sys
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from tenure.compiler.ir.building import assemble
from tenure.compiler.ir.layout import Layout
from tenure.compiler.tracing.array import (
    Traced,
    adopt,
    asarray,
    common_dtype,
    copy,
    from_ids,
    from_view,
    ids_of,
    is_traced,
    numbers,
    rearranged,
    varies,
    view_of,
)
from tenure.compiler.tracing.builtin_numbers import as_builtin
from tenure.compiler.tracing.dispatch import HIGHER_ORDER, RULES, Rule, rule
from tenure.compiler.tracing.elements import LARGE
from tenure.compiler.tracing.indices.bounds import boundary, position
from tenure.compiler.tracing.rules.elementwise import cast
from tenure.compiler.tracing.session import refuse


def _static(options: Any) -> Any:
    """Arguments that decide a shape or an order, as plain NumPy values."""
    if varies(options):
        raise refuse(
            "a shape, an axis or a count is traced, so it would differ by system",
            "make it a keyword-only argument, which is static, or select with np.where",
        )
    return numbers(options, [])


def _moving(function: Any) -> Rule:
    def trace(a: Any, /, *args: Any, **options: Any) -> Any:
        args, options = _static(args), _static(options)
        if any(isinstance(arg, str) and arg in "AKak" for arg in (*args, *options.values())):
            raise refuse("a traced array has no order in memory", "pass order='C' or order='F'")
        return rearranged(asarray(a), lambda window: function(window, *args, **options))

    return trace


def _splitting(function: Any) -> Rule:
    def trace(a: Any, /, *args: Any, **options: Any) -> list[Traced]:
        a = asarray(a)
        return [Traced(a.storage, part) for part in function(a.window, *_static(args), **_static(options))]

    return trace


def _each(function: Any) -> Rule:
    def trace(*arrays: Any) -> Any:
        results = tuple(rearranged(asarray(a), function) for a in arrays)
        return results[0] if len(results) == 1 else results

    return trace


def _joined(function: Any, parts: Sequence[Any]) -> Any:
    """Call a function that builds one array from a list of others."""
    arrays = list(map(asarray, parts))
    return from_ids(function(list(map(ids_of, arrays))), common_dtype(arrays))


def _joining(function: Any) -> Rule:
    def trace(parts: Any, /, *args: Any, dtype: Any = None, **options: Any) -> Traced:
        return cast(_joined(lambda ids: function(ids, *_static(args), **_static(options)), parts), dtype)

    return trace


@rule(".concatenate")
def _concatenate(parts: Any, /, axis: int | None = 0, *, dtype: Any = None) -> Traced:
    arrays = list(map(asarray, parts))
    if axis is None or sum(array.size for array in arrays) < LARGE:
        return cast(_joined(lambda ids: np.concatenate(ids, axis), arrays), dtype)
    # What a long scan has stacked is placed whole, with no id for each element.
    axis = normalize_axis_index(axis, arrays[0].ndim)
    shape = np.concatenate([np.empty(array.shape, "V0") for array in arrays], axis).shape
    strides, start, pieces = Layout.row_major(shape).strides, 0, []
    for array in arrays:
        if array.size:
            pieces.append((Layout(array.shape, strides, start * strides[axis]), view_of(array)))
        start += array.shape[axis]
    return cast(from_view(assemble(shape, pieces), common_dtype(arrays)), dtype)


@rule(".vstack")
def _vstack(parts: Any, /, *, dtype: Any = None) -> Traced:
    return _concatenate([np.atleast_2d(asarray(part)) for part in parts], dtype=dtype)


@rule(".append")
def _append(arr: Any, values: Any, axis: int | None = None) -> Traced:
    return _concatenate([arr, values], axis)


@rule(".insert")
def _insert(arr: Any, obj: Any, values: Any, axis: int | None = None) -> Any:
    arr = asarray(arr)
    if varies(obj) and not np.ndim(obj):
        arr, axis = (arr.ravel(), 0) if axis is None else (arr, axis)
        length, longer = arr.shape[axis], _insert(arr, arr.shape[axis], values, axis)
        place, added = boundary(asarray(obj), length), longer.shape[axis] - length
        rows = np.arange(length + added)
        rows = np.where(
            rows < place, rows, np.where(rows < place + added, rows - place + length, rows - added)
        )
        return np.take(longer, rows, axis)
    return _joined(lambda ids: np.insert(ids[0], _static(obj), ids[1], axis), [arr, cast(values, arr.dtype)])


@rule(".delete")
def _delete(arr: Any, obj: Any, axis: int | None = None) -> Any:
    if not varies(obj) or np.ndim(obj):
        return _moving(np.delete)(arr, obj, axis)
    arr, axis = (asarray(arr).ravel(), 0) if axis is None else (asarray(arr), axis)
    rows, length = np.arange(arr.shape[axis] - 1), arr.shape[axis]
    return np.take(arr, rows + (rows >= position(asarray(obj), length, f"an axis of size {length}")), axis)


@rule(".block")
def _block(arrays: Any) -> Traced:
    leaves: list[Traced] = []

    def nested(item: Any) -> Any:
        if isinstance(item, list):
            return list(map(nested, item))
        leaves.append(asarray(item))
        return ids_of(leaves[-1])

    return from_ids(np.block(nested(arrays)), common_dtype(leaves))


@rule(".pad")
def _pad(array: Any, pad_width: Any, mode: Any = "constant", *, constant_values: Any = 0) -> Traced:
    if mode not in ("constant", "edge", "reflect", "symmetric", "wrap"):
        raise refuse(f"np.pad with mode={mode!r} cannot be traced", "concatenate the padding")
    array = asarray(array)
    fill: Any = {"constant_values": ids_of(cast(constant_values, array.dtype))} if mode == "constant" else {}
    return from_ids(np.pad(ids_of(array), _static(pad_width), mode, **fill), array.dtype)


def _indexing(joiner: Any) -> Rule:
    def trace(key: Any) -> Any:
        items = key if isinstance(key, tuple) else (key,)
        directives = [item for item in items if isinstance(item, str)]
        parts = [np.r_[_static(item)] if type(item) is slice else item for item in items[len(directives) :]]
        return _joined(lambda ids: joiner[*directives, *ids], parts)

    return trace


@rule("scipy.linalg.block_diag")
def _block_diag(*blocks: Any) -> Any:
    return _joined(lambda ids: sys.modules["scipy.linalg"].block_diag(*ids), blocks)


@rule(".copy", ".ndarray.copy")
def _copy(a: Any, /, order: Any = None) -> Traced:
    return copy(asarray(a))


@rule(".array")
def _array(
    a: Any, /, dtype: Any = None, *, copy: bool | None = True, order: Any = None, ndmin: int = 0
) -> Any:
    result = cast(a, dtype)
    if result is a and (copy or result.storage.is_scalar):
        result = _copy(result)
    result.storage.is_scalar = False
    return result[(None,) * (ndmin - result.ndim)] if ndmin > result.ndim else result


@rule(".asarray", ".asanyarray", ".asarray_chkfinite")
def _asarray(a: Any, dtype: Any = None, order: Any = None, *, copy: bool | None = None) -> Any:
    return _array(a, dtype, copy=copy)


@rule(".ascontiguousarray")
def _ascontiguousarray(a: Any, dtype: Any = None) -> Any:
    return _array(a, dtype, copy=not asarray(a).window.flags.c_contiguous, ndmin=1)


@rule(".full")
def _full(shape: Any, fill_value: Any, dtype: Any = None) -> Traced:
    return copy(asarray(np.broadcast_to(cast(fill_value, dtype), _static(shape))))


@rule(".full_like")
def _full_like(a: Any, fill_value: Any, dtype: Any = None, *, shape: Any = None) -> Traced:
    a = asarray(a)
    return _full(a.shape if shape is None else shape, fill_value, a.dtype if dtype is None else dtype)


def _like(value: int) -> Rule:
    return lambda a, dtype=None, *, shape=None: _full_like(a, value, dtype, shape=shape)


@rule(".linspace")
def _linspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True) -> Any:
    return start + np.multiply.outer(np.linspace(0, 1, _static(num), endpoint), np.subtract(stop, start))


@rule(".logspace")
def _logspace(start: Any, stop: Any, num: int = 50, endpoint: bool = True, base: Any = 10.0) -> Any:
    return np.power(base, _linspace(start, stop, num, endpoint))


def _fromiter(function: Any, iter: Any, dtype: Any, count: int = -1) -> Any:
    """This sees every call, since a generator does not show whether its items are traced."""
    items = list(iter if count < 0 else itertools.islice(iter, count))
    if not varies(items) or len(items) < count:
        return adopt(function(numbers(items, []), dtype, count), [])
    return cast(items, dtype)


@rule(".vander")
def _vander(x: Any, N: int | None = None, increasing: bool = False) -> Any:
    x = asarray(x)
    columns = [x**power if power else np.ones_like(x) for power in range(len(x) if N is None else N)]
    return np.stack(columns if increasing else columns[::-1], axis=1)


@rule(".meshgrid")
def _meshgrid(*vectors: Any, indexing: Any = "xy") -> tuple[Traced, ...]:
    arrays = list(map(asarray, vectors))
    grids = np.meshgrid(*map(ids_of, arrays), indexing=indexing)
    return tuple(from_ids(grid, array.dtype) for grid, array in zip(grids, arrays, strict=True))


@rule(".broadcast_arrays")
def _broadcast_arrays(*arrays: Any) -> tuple[Any, ...]:
    shape = np.broadcast_shapes(*map(np.shape, map(asarray, arrays)))
    return tuple(np.broadcast_to(asarray(array), shape) for array in arrays)


@rule(".apply_along_axis")
def _apply_along_axis(func1d: Any, axis: int, arr: Any, *args: Any, **options: Any) -> Any:
    lines = np.moveaxis(arr, axis, -1)
    results = asarray([func1d(lines[index], *args, **options) for index in np.ndindex(lines.shape[:-1])])
    result, added = results.reshape(lines.shape[:-1] + results.shape[1:]), np.arange(results.ndim - 1)
    return np.moveaxis(result, (lines.ndim - 1 + added).tolist(), (axis % lines.ndim + added).tolist())


@rule(".ndarray.item")
def _item(a: Traced, *index: int) -> Any:
    if not index and a.size != 1:
        raise ValueError(f"an array of shape {a.shape} is not one number")
    return as_builtin(a[index] if len(index) > 1 else a.ravel()[index or 0])


@rule(".ndarray.tolist")
def _tolist(a: Any) -> Any:
    return [_tolist(row) for row in a] if is_traced(a) and a.ndim else as_builtin(a)


@rule(".ndarray.fill")
def _fill(a: Traced, value: Any) -> None:
    a[...] = value


@rule(".copyto")
def _copyto(dst: Any, src: Any, *, where: Any = True) -> None:
    dst[...] = src if where is True else np.where(where, src, dst)


@rule(".fill_diagonal")
def _fill_diagonal(a: Any, val: Any) -> None:
    places = np.arange(min(a.shape))
    a[(places,) * a.ndim] = np.resize(asarray(val), len(places))


_MOVING = (
    *("reshape", "ravel", "transpose", "matrix_transpose", "swapaxes", "moveaxis", "rollaxis", "squeeze"),
    *("expand_dims", "broadcast_to", "flip", "fliplr", "flipud", "rot90", "tile", "repeat", "resize"),
    *(
        "diag",
        "diagflat",
        "diagonal",
        "tril",
        "triu",
    ),
)
_METHODS = ("reshape", "ravel", "flatten", "transpose", "swapaxes", "squeeze", "repeat", "diagonal")
_RULES: dict[str, Rule] = {
    **{name: _moving(getattr(np, name)) for name in _MOVING},
    **{f"ndarray.{name}": _moving(getattr(np.ndarray, name)) for name in _METHODS},
    **{name: _joining(getattr(np, name)) for name in ("stack", "hstack", "dstack", "column_stack")},
    **{
        name: _splitting(getattr(np, name)) for name in ("split", "array_split", "hsplit", "vsplit", "dsplit")
    },
    **{name: _each(getattr(np, name)) for name in ("atleast_1d", "atleast_2d", "atleast_3d")},
    "r_": _indexing(np.r_),
    "c_": _indexing(np.c_),
    "zeros_like": _like(0),
    "empty_like": _like(0),
    "ones_like": _like(1),
    "unstack": lambda x, *, axis=0: tuple(np.moveaxis(x, axis, 0)),
    "shape": lambda a: asarray(a).shape,
    "ndim": lambda a: asarray(a).ndim,
    "size": lambda a, axis=None: np.size(asarray(a).window, axis),
    "isscalar": lambda element: is_traced(element) and element.storage.is_scalar,
    "iterable": lambda y: asarray(y).ndim > 0,
    "iscomplexobj": lambda x: False,
    "isrealobj": lambda x: True,
    "result_type": lambda *items: np.result_type(
        *(item.dtype if is_traced(item) else item for item in items)
    ),
    "diag_indices_from": lambda arr: np.diag_indices_from(arr.window),
    "tril_indices_from": lambda arr, k=0: np.tril_indices_from(arr.window, k),
    "triu_indices_from": lambda arr, k=0: np.triu_indices_from(arr.window, k),
    "ndarray.itemsize": lambda a: a.dtype.itemsize,
    "ndarray.nbytes": lambda a: a.size * a.dtype.itemsize,
}
RULES.update({f"numpy.{name}": trace for name, trace in _RULES.items()})
HIGHER_ORDER["numpy.fromiter"] = _fromiter
