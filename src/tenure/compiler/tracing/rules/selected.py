"""Functions of `x[mask]`. Each works on all rows, with something harmless in those that are not kept."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index, normalize_axis_tuple

from tenure.compiler.ir.operations import Failure
from tenure.compiler.tracing.array import copy
from tenure.compiler.tracing.control.failures import fail_where
from tenure.compiler.tracing.dispatch import RULES, Rule
from tenure.compiler.tracing.indices.selections import (
    SELECTED,
    Selection,
    elementwise,
    nonzero,
    refuse_two_axes,
)
from tenure.compiler.tracing.session import refuse


def _axes(a: Selection, axis: Any) -> tuple[int, ...]:
    return tuple(range(a.ndim)) if axis is None else normalize_axis_tuple(axis, a.ndim)


def _reduction(function: Any, over_rows: Rule) -> Rule:
    """`over_rows` serves if the selected axis is among those reduced. Otherwise the result is a selection."""

    def trace(a: Any, axis: Any = None, *args: Any, keepdims: bool = False, **options: Any) -> Any:
        if type(a) is not Selection or "where" in options:
            raise refuse("a reduction with `where` is given a selection", "join the masks with &")
        if a.axis in (axes := _axes(a, axis)):
            return over_rows(a, axis, *args, keepdims=keepdims, **options)
        result = function(a.filled(1), axis, *args, keepdims=keepdims, **options)
        return Selection(result, a.kept, a.axis - (0 if keepdims else sum(k < a.axis for k in axes)))

    return trace


def _with_identity(function: Any, identity: Any) -> Rule:
    return lambda a, *args, **options: function(a.filled(identity), *args, **options)


def _count(a: Selection, axis: Any) -> Any:
    return a.count * math.prod(a.values.shape[k] for k in _axes(a, axis) if k != a.axis)


def _require_some(a: Selection, name: str) -> None:
    fail_where(~a.kept.any(), Failure.RAISED, f"{name} is given an empty selection", ValueError)


def _extreme(function: Any, worst: float) -> Rule:
    def trace(a: Selection, axis: Any, **options: Any) -> Any:
        if options.get("initial") is None:
            _require_some(a, function.__name__)
        return copy(function(np.where(a.mask, a.values, worst), axis, **options), a.dtype)

    return trace


def _position(extreme: Any) -> Rule:
    def trace(a: Selection, axis: Any, *, keepdims: bool) -> Any:
        found = ((a == extreme(a, axis, keepdims=True)) | (a != a)).filled(False)
        first = np.argmax(found, axis, keepdims=True)
        # The index in the selection counts the kept elements that come before.
        order = np.arange(found.size).reshape(found.shape) if axis is None else np.indices(found.shape)[axis]
        return ((order < first) & a.mask).sum(axis, keepdims=keepdims)

    return trace


def _mean(a: Selection, axis: Any, dtype: Any = None, *, keepdims: bool) -> Any:
    return a.filled(0).sum(axis, dtype, keepdims=keepdims) / _count(a, axis)


def _var(a: Selection, axis: Any, *, keepdims: bool, ddof: float = 0) -> Any:
    squares = (a - np.mean(a, axis, keepdims=True)) ** 2
    return squares.sum(axis, keepdims=keepdims) / np.maximum(_count(a, axis) - ddof, 0)


def _average(a: Any, axis: Any = None, weights: Any = None, *, keepdims: bool = False) -> Any:
    if weights is None:
        return np.mean(a, axis, keepdims=keepdims)
    if np.ndim(weights) != np.ndim(a):
        weights = weights[
            (slice(None),) + (None,) * (np.ndim(a) - 1 - normalize_axis_index(axis, np.ndim(a)))
        ]
    total = np.sum(weights * np.ones_like(a), axis, keepdims=keepdims)
    fail_where(total == 0, Failure.RAISED, "the weights sum to zero", ZeroDivisionError)
    return np.sum(a * weights, axis, keepdims=keepdims) / total


def _norm(x: Selection, ord: Any = None, axis: Any = None, keepdims: bool = False) -> Any:
    if x.axis in _axes(x, axis) and not (ord in (None, "fro", "nuc") or ord >= 0):
        raise refuse("a norm of negative order is given a selection", "reduce abs(x[mask]) yourself")

    def norm(a: Any, axis: Any, keepdims: bool) -> Any:
        return np.linalg.norm(a, ord, axis, keepdims)

    return _reduction(norm, _with_identity(norm, 0))(x, axis, keepdims=keepdims)


def _running(function: Any, identity: int) -> Rule:
    def trace(a: Selection, axis: int | None = None, dtype: Any = None) -> Any:
        a = _ravel(a) if axis is None else a
        return a.like(function(a.filled(identity), axis, dtype))

    return trace


def _diff(a: Selection, n: int = 1, axis: int = -1) -> Any:
    before = (slice(None),) * normalize_axis_index(axis, a.ndim)
    for _ in range(n):
        a = (np.not_equal if a.dtype.kind == "b" else np.subtract)(a[*before, 1:], a[*before, :-1])
    return a


def _ravel(a: Selection) -> Selection:
    return a if a.ndim == 1 else Selection(a.values.ravel(), np.broadcast_to(a.mask, a.values.shape).ravel())


def _reshape(a: Selection, *shape: Any) -> Any:
    """Only a vector's, into a row or a column, or any array's into a vector."""
    lengths = np.ravel(shape).tolist()
    if sorted(lengths) != [-1] + [1] * (len(lengths) - 1):
        raise refuse("a selection is reshaped", "reshape first, and then select")
    return _ravel(a)[tuple(slice(None) if n < 0 else None for n in lengths)]


def _matmul(a: Any, b: Any) -> Any:
    """A selected axis is either summed over, or stays an axis of the result."""
    if min(np.ndim(a), np.ndim(b)) == 0:
        return a * b
    left, right = 1, min(np.ndim(b), 2)  # The axes that are summed over, counted from the end.
    a_sums = type(a) is Selection and a.ndim - a.axis == left
    if a_sums or (type(b) is Selection and b.ndim - b.axis == right):
        first = a if a_sums else b
        a, b = (Selection(first.beside(x, k), first.kept, -k).filled(0) for x, k in ((a, left), (b, right)))
        return a @ b
    first = a if type(a) is Selection else b
    depth = first.ndim - first.axis
    if depth > 2:
        if min(np.ndim(a), np.ndim(b)) < 2:
            vector_is_right = np.ndim(b) == 1
            return (a @ b[:, None])[..., 0] if vector_is_right else (a[None] @ b)[..., 0, :]
        return elementwise(np.matmul, a, b)
    if type(a) is type(b):
        refuse_two_axes()
    if first is a:
        return Selection(a.filled(0) @ b, a.kept, -right)
    return Selection(a @ b.filled(0), b.kept, -1)


def _dot(a: Any, b: Any) -> Any:
    if np.ndim(b) > 2:
        raise refuse("np.dot is given a selection and a stack of matrices", "use @")
    return _matmul(a, b)


def _stack(arrays: Any, axis: int = 0) -> Any:
    first = next(x for x in arrays if type(x) is Selection)
    parts = [first.beside(x, first.ndim - first.axis) for x in arrays]
    axis = normalize_axis_index(axis, first.ndim + 1)
    return Selection(
        np.stack(np.broadcast_arrays(*parts), axis), first.kept, first.axis + (axis <= first.axis)
    )


def _concatenate(arrays: Any, axis: int = 0) -> Any:
    first = next(x for x in arrays if type(x) is Selection)
    if normalize_axis_index(axis, first.ndim) != first.axis:
        return first.like(np.concatenate([first.beside(x, first.ndim - first.axis) for x in arrays], axis))
    if any(type(x) is Selection and x.axis != first.axis for x in arrays):
        refuse_two_axes()
    parts = [
        x if type(x) is Selection else Selection(x, np.ones(np.shape(x)[axis], bool), axis) for x in arrays
    ]
    return Selection(
        np.concatenate([x.values for x in parts], axis), np.concatenate([x.kept for x in parts]), axis
    )


def _column_stack(arrays: Any) -> Any:
    return _concatenate([x[:, None] if np.ndim(x) == 1 else x for x in arrays], 1)


def _lstsq(a: Any, b: Any, rcond: Any = None) -> Any:
    """Rows of zeros change neither the solution nor the residuals."""
    first = a if type(a) is Selection else b
    if first.axis:
        raise refuse("the number of unknowns in np.linalg.lstsq depends on the data", _KEEP_SHAPE)
    a, b = (Selection(first.beside(x, np.ndim(x)), first.kept).filled(0) for x in (a, b))
    return np.linalg.lstsq(a, b, rcond)


def _of_matrices(function: Any) -> Rule:
    """A function of a stack of square matrices. Those that are not kept are identities, and cannot fail."""

    def trace(a: Any, *others: Any) -> Any:
        if type(a) is not Selection or a.ndim - a.axis < 3 or any(np.ndim(b) != a.ndim for b in others):
            raise refuse(f"the size of a matrix in {function.__name__} depends on the data", _KEEP_SHAPE)
        rest = (np.where(a.mask, a.beside(b, a.ndim - a.axis), 0.0) for b in others)
        return a.like(function(a.filled(np.eye(a.values.shape[-1])), *rest))

    return trace


def _of_queries(function: Any, place: int) -> Rule:
    """A function that is elementwise in one argument, and takes the others whole."""

    def trace(*args: Any, **options: Any) -> Any:
        if [type(arg) is Selection for arg in (*args, *options.values())].count(True) > (
            len(args) > place and type(args[place]) is Selection
        ):
            raise refuse(
                f"the table of {function.__name__} has a length that depends on the data", _KEEP_SHAPE
            )
        return elementwise(lambda x: function(*args[:place], x, *args[place + 1 :], **options), args[place])

    return trace


def _logsumexp(a: Any, axis: Any, *, keepdims: bool) -> Any:
    return RULES["scipy.special.logsumexp"](a, axis, keepdims=keepdims)


def _like(function: Any) -> Rule:
    return lambda a, *args, **options: a.like(function(a.values, *args, **options))


def _where(condition: Any, *choices: Any) -> Any:
    return elementwise(np.where, condition, *choices) if choices else nonzero(condition)


_KEEP_SHAPE = "keep the shape with np.where(mask, a, b)"
_OVER_ROWS: dict[str, Rule] = {
    "sum": _with_identity(np.sum, 0),
    "prod": _with_identity(np.prod, 1),
    "any": _with_identity(np.any, 0),
    "all": _with_identity(np.all, 1),
    "count_nonzero": _with_identity(np.count_nonzero, 0),
    "nansum": _with_identity(np.nansum, 0),
    "max": _extreme(np.max, -np.inf),
    "min": _extreme(np.min, np.inf),
    "amax": _extreme(np.max, -np.inf),
    "amin": _extreme(np.min, np.inf),
    "nanmax": _extreme(np.nanmax, np.nan),
    "nanmin": _extreme(np.nanmin, np.nan),
    "argmax": _position(np.max),
    "argmin": _position(np.min),
    "mean": _mean,
    "nanmean": lambda a, axis, **options: np.nanmean(np.where(a.mask, a.values, np.nan), axis, **options),
    "var": _var,
    "std": lambda *args, **options: np.sqrt(_var(*args, **options)),
    "ptp": lambda a, axis, **options: np.max(a, axis, **options) - np.min(a, axis, **options),
}
_ELEMENTWISE = ("clip", "round", "around", "nan_to_num", "isclose", "sinc", "isposinf", "isneginf", "real")
_RULES: dict[str, Rule] = {
    **{name: _reduction(getattr(np, name), trace) for name, trace in _OVER_ROWS.items()},
    **{name: partial(elementwise, getattr(np, name)) for name in _ELEMENTWISE},
    **{name: _like(getattr(np, name)) for name in ("zeros_like", "ones_like", "empty_like", "full_like")},
    **{name: _of_queries(getattr(np, name), 0) for name in ("interp", "digitize")},
    **{name: _of_queries(getattr(np, name), 1) for name in ("searchsorted", "polyval")},
    **{
        f"linalg.{name}": _of_matrices(getattr(np.linalg, name))
        for name in ("inv", "det", "cholesky", "solve")
    },
    **dict.fromkeys(("copy", "array"), lambda a, dtype=None: a.like(np.array(a.values, dtype))),
    **dict.fromkeys(
        ("asarray", "asanyarray", "atleast_1d"), lambda a, dtype=None: a.astype(dtype or a.dtype, copy=False)
    ),
    "astype": lambda a, dtype, *, copy=True: a.like(a.values.astype(dtype, copy=copy)),
    "average": _average,
    "allclose": lambda *args, **options: np.isclose(*args, **options).all(),
    "linalg.norm": _norm,
    "cumsum": _running(np.cumsum, 0),
    "cumprod": _running(np.cumprod, 1),
    "diff": _diff,
    "ravel": _ravel,
    "flatten": lambda a: _ravel(a).copy(),
    "reshape": _reshape,
    "transpose": lambda a: a.T,
    "matmul": _matmul,
    "dot": _dot,
    "stack": _stack,
    "concatenate": _concatenate,
    "column_stack": _column_stack,
    "hstack": lambda arrays: _concatenate(list(map(np.atleast_1d, arrays)), int(np.ndim(arrays[0]) > 1)),
    "vstack": lambda arrays: _concatenate([x[None] if np.ndim(x) == 1 else x for x in arrays]),
    "linalg.lstsq": _lstsq,
    "isin": _of_queries(np.isin, 0),
    "append": lambda arr, values: _concatenate([np.ravel(arr), np.ravel(values)]),
    "where": _where,
    "shape": lambda a: a.shape,
    "ndim": lambda a: a.ndim,
    "size": lambda a, axis=None: a.size if axis is None else a.shape[axis],
    "isscalar": lambda element: False,
    "iscomplexobj": lambda x: False,
}
SELECTED["scipy.special.logsumexp"] = _reduction(
    _logsumexp, lambda a, axis, **options: _logsumexp(np.where(a.mask, a.values, -np.inf), axis, **options)
)
SELECTED.update({f"numpy.{name}": trace for name, trace in _RULES.items()})
SELECTED.update({f"numpy.ndarray.{name}": trace for name, trace in _RULES.items()})
