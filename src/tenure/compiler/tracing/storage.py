"""The memory that a traced array shares with its views."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple
from weakref import ref

import numpy as np
from numpy.typing import NDArray

from tenure.compiler.ir.building import constant, convert, within
from tenure.compiler.ir.graph import View
from tenure.compiler.ir.layout import Layout
from tenure.compiler.tracing.elements import Ids, encode
from tenure.compiler.tracing.session import current, refuse

Window = NDArray[Any]


class Origin(NamedTuple):
    """The storage that another was picked from, and how to read and write the picked elements there."""

    storage: Storage
    read: Callable[[], Any]
    write: Callable[[Any], None]


class Storage:
    """What an array holds: numbers that are known, or else a view, element ids, or both.

    An array looks at its storage through a window, which is a NumPy view of `root`, so NumPy decides what
    aliases what. While the storage is constant, `root` holds the numbers. Afterwards only its addresses
    count, and its memory is never touched. It is row-major unless it was captured.
    """

    __slots__ = (
        "__weakref__",
        "_ids",
        "_view",
        "dtype",
        "is_captured",
        "is_constant",
        "is_scalar",
        "on_read",
        "origin",
        "picks",
        "root",
        "scope",
    )

    def __init__(self, content: View | NDArray[Any], dtype: np.dtype[Any] | None = None) -> None:
        """Hold numbers, or, given a dtype, a view or ids."""
        self._view = content if isinstance(content, View) else None
        self._ids: Ids | None = None
        if dtype is None:
            assert not isinstance(content, View)
            self.root, self.dtype = content, content.dtype
        else:
            self.root, self.dtype = np.empty(content.shape, np.uint8), dtype
            self._ids = None if isinstance(content, View) else np.array(content, order="C")
        self.is_constant = dtype is None
        self.is_scalar = dtype is not None and not content.shape  # Then `+=` rebinds, as for np.float64.
        self.is_captured = False
        self.on_read: Callable[[], None] | None = None  # Called before more than the shape is first used.
        self.scope = current().scope
        # `a[i]` is a view in NumPy. For a traced `i` it is a copy, which every write keeps in step with `a`.
        self.origin: Origin | None = None
        self.picks: list[ref[Storage]] = []

    @property
    def has_ids(self) -> bool:
        return self._ids is not None

    def view(self, window: Window) -> View:
        dtype = traced_dtype(self.dtype)
        if self.is_constant or not window.size:
            return constant(window, dtype)
        return convert(self._elements(window), dtype)

    def _elements(self, window: Window) -> View:
        """The view, under the dtype of the values that it is taken from."""
        self._check_open()
        if window is self.root:
            if self._view is None:
                with self.scope.active():  # The view is kept, so it must outlive any scope inside this one.
                    self._view = current().elements.view(self.ids(window))
            return self._view
        if self._ids is not None:
            return current().elements.view(self.ids(window))
        assert self._view is not None
        return within(self._view, self._layout(window))

    def ids(self, window: Window) -> Ids:
        if self.is_constant or not window.size:
            return encode(real(window))
        self._check_open()
        if self._ids is None:
            return current().elements.ids(self._elements(window))
        shape, strides, offset = self._layout(window)
        return np.ndarray(shape, np.int64, self._ids, 8 * offset, [8 * stride for stride in strides])

    def check_writable(self, window: Window, *, traced: bool) -> None:
        if not window.flags.writeable:
            raise ValueError("assignment destination is read-only")
        if self.is_captured and traced:
            raise refuse(
                "a traced value is written into an array that outlives the call",
                "write into a copy, as in `F = self.F.copy()`, and return what should be kept",
            )
        if self.scope is not current().scope:
            raise refuse(
                "the body of a scan changes an array that was made outside it",
                "change a copy, or pass the array in the carry",
            )

    def replace(self, view: View) -> None:
        self.dtype, self.is_constant, self._view, self._ids = traced_dtype(self.dtype), False, view, None

    def write(self, window: Window, key: Any, ids: Ids) -> None:
        if self._ids is None:
            self._ids = self.ids(self.root)
        self.dtype, self.is_constant, self._view = traced_dtype(self.dtype), False, None
        self.ids(window)[key] = ids

    def _layout(self, window: Window) -> Layout:
        if window is self.root:
            return Layout.row_major(window.shape)
        size = self.root.itemsize
        offset = window.__array_interface__["data"][0] - self.root.__array_interface__["data"][0]
        strides = (0 if n == 1 else s // size for n, s in zip(window.shape, window.strides, strict=True))
        return Layout(window.shape, tuple(strides), offset // size)

    def _check_open(self) -> None:
        if not self.scope.is_open:
            raise refuse(
                "a traced value is used outside the scan or the call that made it", "return it from there"
            )


def real(data: NDArray[Any]) -> NDArray[Any]:
    traced_dtype(data.dtype)
    return data


def traced_dtype(dtype: np.dtype[Any]) -> np.dtype[Any]:
    """The type that values of this type have in the program."""
    if dtype.kind == "f":
        return current().dtype
    if dtype.kind in "biu":
        return dtype if dtype.isnative else dtype.newbyteorder()
    if dtype.kind == "c":
        raise refuse(f"complex values ({dtype}) cannot be traced", "keep real and imaginary parts apart")
    raise refuse(f"values of type {dtype} cannot be traced", "use floats, integers or booleans")
