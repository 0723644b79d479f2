"""What `x[mask]` is: an array whose length differs by system."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NoReturn

import numpy as np

from tenure.compiler.ir.operations import Failure
from tenure.compiler.tracing import dispatch
from tenure.compiler.tracing.array import (
    Ragged,
    Traced,
    asarray,
    copy,
    is_constant,
    view_of,
)
from tenure.compiler.tracing.control.failures import fail_where
from tenure.compiler.tracing.indices import bounds
from tenure.compiler.tracing.indices.expressions import are_same
from tenure.compiler.tracing.operators import install_operators
from tenure.compiler.tracing.session import current, is_library, refuse

SELECTED: dict[str, dispatch.Rule] = {}  # The rules for functions that are given a selection.
_REMEDY = "reduce it, assign it through a mask, or keep the shape with np.where(mask, a, b)"


class Selection(Ragged):
    """The rows of `values`, along `axis`, at which the vector `kept` is set.

    Work is done on all rows where they lie, and the others are left out when it is reduced or assigned.
    """

    __slots__ = ("axis", "is_guarded", "kept", "values")
    __array_priority__ = 200

    def __init__(self, values: Any, kept: Any, axis: int = 0, *, is_guarded: bool = False) -> None:
        self.values, self.kept = asarray(values), asarray(kept)
        self.axis = axis % self.values.ndim
        self.is_guarded = is_guarded  # Whether the other rows depend on no input.

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        return Selection if is_library(sys._getframe(1).f_globals.get("__name__")) else np.ndarray

    @property
    def mask(self) -> Any:
        """`kept`, with the axes to broadcast against `values`."""
        return self.kept.reshape((-1,) + (1,) * (self.ndim - self.axis - 1))

    @property
    def count(self) -> Any:
        return self.kept.sum()

    @property
    def ranks(self) -> Any:
        """The index that each kept row has in the selection."""
        return np.cumsum(self.kept) - 1

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(self.count if axis == self.axis else n for axis, n in enumerate(self.values.shape))

    @property
    def size(self) -> Any:
        return self.count * (self.values.size // len(self.kept))

    @property
    def ndim(self) -> int:
        return self.values.ndim

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.values.dtype

    @property
    def T(self) -> Selection:
        return Selection(self.values.T, self.kept, -1 - self.axis)

    def like(self, values: Any) -> Selection:
        return Selection(values, self.kept, self.axis)

    def filled(self, value: Any) -> Any:
        """All rows, with this value in those that are not kept."""
        return np.where(self.mask, self.values, asarray(value).astype(self.dtype))

    def places(self, index: Any) -> Any:
        """The rows of `values` that some indices of the selection mean. The indices must be in range."""
        return np.searchsorted(asarray(self.ranks), asarray(index))

    def spread(self, other: Selection, *, broadcasts: bool = False) -> Any:
        """The values, moved to the rows that another selection keeps. Both must keep as many."""
        if are_same(view_of(self.kept), view_of(other.kept)):
            return self.values
        count = self.count
        differs = (count != other.count) & ((count != 1) | (not broadcasts))
        fail_where(differs, Failure.RAISED, "two masks select different numbers of elements", ValueError)
        rows = np.minimum(self.places(np.minimum(other.ranks, count - 1)), len(self.kept) - 1)
        return np.take(self.values, rows, self.axis)

    def merged(self, value: Any) -> Any:
        """What `values` would be after `self[...] = value`."""
        value = self.beside(value, self.ndim - self.axis, broadcasts=True)
        value = np.broadcast_to(without_leading_ones(value, self.ndim), self.values.shape)
        return np.where(self.mask, asarray(value).astype(self.dtype), self.values)

    def beside(self, operand: Any, depth: int, *, broadcasts: bool = False) -> Any:
        """An operand as an array with rows like those of `values`, along the axis `-depth`."""
        if type(operand) is not Selection:
            operand = asarray(operand)
            if operand.ndim < depth or operand.shape[-depth] == 1:
                return operand
            operand = Selection(operand, np.ones(operand.shape[-depth], bool), -depth)
        if operand.ndim - operand.axis != depth:
            refuse_two_axes()
        return operand.spread(self, broadcasts=broadcasts)

    def call(self, name: str, function: Any, args: Sequence[Any], options: dict[str, Any]) -> Any:
        if (out := options.pop("out", None)) is not None:
            out = out[0] if type(out) is tuple else out
            result = self.call(name, function, args, options)
            if not np.can_cast(result.dtype, out.dtype, "same_kind"):
                raise refuse(f"{name} cannot write {result.dtype} into {out.dtype}", "use dtype=float")
            out[...] = result
            return out
        if name in SELECTED:
            return dispatch.follow(SELECTED[name], name, args, options)
        if type(function) is np.ufunc and function.signature is None and "where" not in options:
            return elementwise(partial(dispatch.call, function), *args, **options)
        raise refuse(f"{name} is given an array whose length depends on the data", _REMEDY)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or not hasattr(np.ndarray, name):
            raise AttributeError(f"'numpy.ndarray' object has no attribute {name!r}")
        if callable(member := getattr(np.ndarray, name)):
            return partial(dispatch.call_named, f"numpy.ndarray.{name}", member, self)
        return self.call(f"numpy.ndarray.{name}", None, (self,), {})

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return dispatch.call(ufunc if method == "__call__" else getattr(ufunc, method), *inputs, **options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return self.call(dispatch.name_of(function), function, args, dict(options))

    def __getitem__(self, key: Any) -> Any:
        return SELECTED["numpy.ndarray.__getitem__"](self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        SELECTED["numpy.ndarray.__setitem__"](self, key, value)

    def __len__(self) -> int:
        return len(self.values) if self.axis else self._refuse()

    def __iter__(self) -> Iterator[Any]:
        if not self.axis:
            current().require_rewriting()  # A `for` statement can then loop over it.
        return (self[index] for index in range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return bool(np.any(np.equal(self, value)))

    def __copy__(self) -> Selection:
        return self.like(copy(self.values))

    def __repr__(self) -> str:
        return f"<traced selection from {self.dtype} {self.values.shape}>"

    def _refuse(self, *args: Any, **options: Any) -> NoReturn:
        raise refuse("the length of this array depends on the data, and would differ by system", _REMEDY)

    __array__ = __bool__ = __float__ = __int__ = __index__ = __reduce__ = _refuse


def elementwise(function: Callable[..., Any], *operands: Any, **options: Any) -> Any:
    """Apply an elementwise function to selections, and to whatever broadcasts against them.

    The rows that are not kept are computed on ones. Reverse mode multiplies their zero cotangents by the
    function's derivative, so a NaN or an infinity there must find no path back to an input.
    """
    first = next(x for x in (*operands, *options.values()) if type(x) is Selection)
    depth = first.ndim - first.axis

    def guarded(operand: Any) -> Any:
        if not isinstance(operand, Selection | Traced | np.ndarray | list | tuple):
            return operand
        array = first.beside(operand, depth)
        if is_constant(array) or (
            type(operand) is Selection and operand.is_guarded and array is operand.values
        ):
            return array
        return np.where(first.mask, array, np.ones((), array.dtype))

    def selected(result: Any) -> Selection:
        return Selection(result, first.kept, -depth, is_guarded=True)

    result = function(*map(guarded, operands), **{name: guarded(x) for name, x in options.items()})
    return tuple(map(selected, result)) if type(result) is tuple else selected(result)


def nonzero(mask: Any) -> tuple[Any, ...]:
    """The indices of the elements that are set, for each axis."""
    if type(mask) is Selection:
        if mask.ndim > 1:
            refuse_two_axes()
        return (Selection(mask.ranks, mask.filled(False).astype(bool)),)
    mask = asarray(mask)
    if is_constant(mask):
        return tuple(map(asarray, np.nonzero(mask)))
    bounds.require_countable(mask.size)
    kept = mask.astype(bool).ravel()
    return tuple(Selection(index.ravel(), kept) for index in np.indices(mask.shape))


def without_leading_ones(value: Any, ndim: int) -> Any:
    """An assigned value may have more axes than its target, if those have one element."""
    while value.ndim > ndim and len(value) == 1:
        value = value.reshape(value.shape[1:])
    return value


def refuse_two_axes() -> NoReturn:
    raise refuse(
        "the lengths of two axes would depend on the data",
        "keep the shape with np.where(mask, a, b), as by putting an identity in the rows that are left out",
    )


install_operators(Selection, lambda self: self)
