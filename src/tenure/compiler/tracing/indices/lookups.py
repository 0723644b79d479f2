"""NumPy's advanced indexing, where an index or a mask is traced."""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tenure.compiler.ir import building
from tenure.compiler.ir.graph import View
from tenure.compiler.tracing import indexing
from tenure.compiler.tracing.array import Traced, asarray, copy, from_view, is_constant, numbers, view_of
from tenure.compiler.tracing.elements import LARGE
from tenure.compiler.tracing.indices import bounds
from tenure.compiler.tracing.indices.expressions import are_same
from tenure.compiler.tracing.indices.keys import ALL, is_array, is_mask, items_of
from tenure.compiler.tracing.indices.selections import Selection, nonzero, without_leading_ones
from tenure.compiler.tracing.session import current


class Lookup:
    """The elements of an array that a key picks, as rows of a table.

    The indexed axes are moved to the front and joined. So `a[:, i, j]`, of the shape (2, 3, 4), is row
    `4 * i + j` of a table with 12 rows and 2 columns. Making a lookup checks the indices.
    """

    def __init__(self, array: Traced, key: Any) -> None:
        items = list(_without_masks(items_of(key, array.ndim), array.shape))
        advanced = [place for place, (_, index) in enumerate(items) if index is not None]
        self.is_view = not any(is_array(index) for _, index in items)
        # The axes of the indices replace those that they index, unless those lie apart.
        are_adjacent = advanced[-1] - advanced[0] == len(advanced) - 1
        self._start = sum(basic is not ... for basic, _ in items[: advanced[0]]) if are_adjacent else 0

        window = array.window[tuple(index if type(index) is int else basic for basic, index in items)]
        remaining = [index for basic, index in items if basic is not ... and type(index) is not int]
        axes = [axis for axis, index in enumerate(remaining) if index is not None]
        self._array = Traced(array.storage, np.moveaxis(window, axes, range(len(axes))))
        self._lengths, self._row = self._array.shape[: len(axes)], self._array.shape[len(axes) :]

        indices = [remaining[axis] for axis in axes]
        self._selection = first = next((x for x in indices if type(x) is Selection), None)
        if first is not None:
            indices = [first.beside(index, first.ndim - first.axis) for index in indices]
        try:
            self._picked = np.broadcast_shapes(*(index.shape for index in indices))
        except ValueError:
            shapes = " ".join(str(index.shape) for index in indices)
            raise IndexError(
                f"indexing arrays could not be broadcast together with shapes {shapes}"
            ) from None
        self.shape = (*self._row[: self._start], *self._picked, *self._row[self._start :])
        self._rows = self._numbered(indices)

    def read(self) -> Any:
        if self.is_view and self.shape:
            return indexing.view(self._array, self._take, self.write)
        return self._selected(self._take())

    def write(self, value: Any, operation: str = "put") -> None:
        """`put_add` adds the value, once for each time that an element is picked."""
        if operation == "put" and self._is_mirrored_by(value):
            return
        table = self._table()
        rows: Any = self._rows
        if self._selection is None:
            value = without_leading_ones(asarray(value), len(self.shape))
        else:
            value = self._selected(self._take()).merged(value)
        value = asarray(np.broadcast_to(value, self.shape)).astype(table.dtype, copy=False)
        value = np.moveaxis(value, self._places(), range(len(self._picked)))
        if not value.size:
            return
        if operation == "put" and is_constant(rows) and len(np.unique(rows)) == rows.size:
            self._array[np.unravel_index(np.asarray(rows), self._lengths)] = value
            return
        if self._selection is not None:  # What is not selected goes to a spare row.
            rows = np.where(self._selection.mask, rows, len(table))
            table = np.concatenate([table, table[:1]])
        table = _apply(operation, table, rows.ravel(), value.reshape(rows.size, -1))
        self._array[...] = table[: math.prod(self._lengths)].reshape(self._array.shape)

    def _is_mirrored_by(self, value: Any) -> bool:
        """Whether the value is a view of just these elements, as in the last step of `a[i] += 1`."""
        if (
            type(value) is not Traced
            or value.storage.origin is None
            or value.window is not value.storage.root
        ):
            return False
        other = getattr(value.storage.origin.read, "__self__", self)
        if (
            other is self
            or (other.shape, other._start) != (self.shape, self._start)
            or self._selection is not None
        ):
            return False
        is_same = other._array.window.__array_interface__ == self._array.window.__array_interface__
        return is_same and are_same(view_of(other._rows), view_of(self._rows))

    def _numbered(self, indices: Sequence[Any]) -> Traced:
        """The row of the table that each index means."""
        if not math.prod(self._picked):
            return asarray(np.zeros(self._picked, int))
        rows = None
        for index, length in zip(indices, self._lengths, strict=True):
            if is_constant(index) and -length <= index.min() and index.max() < length:
                index = bounds.widened(index) % length
            else:
                bounds.require_countable(math.prod(self._lengths))
                index = index if self._selection is None else np.where(self._selection.mask, index, 0)
                index = bounds.position(index, length, f"an axis of size {length}")
            rows = index if rows is None else rows * length + index
        return asarray(np.broadcast_to(asarray(rows), self._picked))

    def _table(self) -> Any:
        return self._array.reshape(math.prod(self._lengths), math.prod(self._row))

    def _take(self) -> Any:
        if not self._array.size or not self._rows.size:
            return asarray(np.zeros(self.shape, self._array.dtype))
        if is_constant(self._rows):
            taken = self._table()[np.ravel(numbers(self._rows, [])).astype(int)]
        else:
            taken = _apply("take", self._table(), self._rows.ravel())
        taken = taken.reshape(self._picked + self._row)
        return copy(asarray(np.moveaxis(taken, range(len(self._picked)), self._places())))

    def _places(self) -> range:
        """The axes of the result that come from the indices."""
        return range(self._start, self._start + len(self._picked))

    def _selected(self, values: Any) -> Any:
        if (first := self._selection) is None:
            return values
        return Selection(values, first.kept, self._places()[first.axis - first.ndim])


def unchecked(vector: Traced, index: Any) -> Any:
    """`vector[index]`, for indices that are known to lie from 0 up to the length."""
    if is_constant(index := asarray(index)):
        return vector[index]
    bounds.require_countable(len(vector))
    return copy(_apply("take", vector[:, None], index.ravel()).reshape(index.shape))


def _apply(operation: str, table: Traced, *operands: Any) -> Traced:
    return from_view(
        building.apply(operation, _view_of_table(table), *map(view_of, operands))[0], table.dtype
    )


def _view_of_table(table: Traced) -> View:
    """A large constant enters the graph once, however often it is indexed."""
    if not is_constant(table) or table.size < LARGE:
        return view_of(table)
    session, window = current(), table.window
    key = window.__array_interface__["data"], window.shape, window.strides, window.dtype
    if key not in session.tables or not np.array_equal(session.tables[key].value.node.detail, window):
        with session.outermost.active():
            session.tables[key] = view_of(table)
    return session.tables[key]


def _without_masks(items: Sequence[tuple[Any, int]], shape: tuple[int, ...]) -> Iterator[tuple[Any, Any]]:
    """Each item as a basic one, and the index that then applies to its axis, if any."""
    for item, axis in items:
        if item is None or item is ... or type(item) is slice:
            yield numbers(item, []), None
        elif not is_mask(item):
            yield ALL, item
        elif not item.ndim:
            yield None, nonzero(item[None])[0]
        elif type(item) is Selection:
            bounds.fail_outside(item.count != shape[axis], "a mask does not match the array that it indexes")
            yield ALL, nonzero(item)[0]
        elif item.shape != shape[axis : axis + item.ndim]:
            raise IndexError(f"a mask of shape {item.shape} does not match an array of shape {shape}")
        else:
            yield from ((ALL, index) for index in nonzero(item))
