"""The memory that a traced array shares with its views."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple
from weakref import WeakSet, ref

import numpy as np
from numpy.typing import NDArray

from tenure.compiler.ir.building import constant, convert, within
from tenure.compiler.ir.graph import View
from tenure.compiler.ir.layout import Layout
from tenure.compiler.tracing.elements import Ids, encode, is_known
from tenure.compiler.tracing.session import Scope, current, located, refusal, refuse

Window = NDArray[Any]
_FRAGMENTED = 16

_SPOILED = (
    "an array is changed in place, and later read under another name that is the same array only where a "
    "traced condition holds; copy it where it gets that name, or write `a = a + b` for `a += b`"
)


class Contents(NamedTuple):
    """All of a storage that can change. It has `numbers` while it is constant."""

    dtype: np.dtype[Any]
    numbers: NDArray[Any] | None
    view: View | None
    ids: Ids | None
    scope: Scope
    spoiled: str | None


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

    Attributes:
        scope: Where its contents were made.
        spoiled: Why its contents are not known any more, if one of its `doubles` has been written.
        writes: How often it has been given new contents.
    """

    __slots__ = (
        "__weakref__",
        "_doubles",
        "_ids",
        "_view",
        "dtype",
        "is_builtin",
        "is_captured",
        "is_constant",
        "is_scalar",
        "on_read",
        "origin",
        "picks",
        "root",
        "scope",
        "spoiled",
        "writes",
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
        self.is_captured = self.is_builtin = False
        self.spoiled: str | None = None
        self.writes = 0
        self._doubles: WeakSet[Storage] | None = None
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
                    self._view = self._assembled(window)
            return self._view
        if self._ids is not None:
            is_here = self.scope is current().scope
            return self._assembled(window) if is_here else current().elements.view(self.ids(window))
        assert self._view is not None
        return within(self._view, self._layout(window))

    def _assembled(self, window: Window) -> View:
        """The view of some ids. If it takes many pieces, the ids come to name its elements.

        A loop that assigns one element and reads them all then takes a few pieces each time, and not n.
        """
        elements, ids = current().elements, self.ids(window)
        view = elements.view(ids)
        if view.value.node.operation == "assemble" and len(view.value.node.inputs) > _FRAGMENTED:
            np.copyto(ids, elements.ids(view), where=~is_known(ids))
        return view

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
        scope = current().scope
        if self.is_captured and (traced or not self.is_constant or scope.is_conditional):
            raise refuse(
                "a traced value is written into an array that outlives the call"
                if traced
                else "an array that may outlive the call is changed, depending on a traced condition",
                "write into a copy, as in `F = self.F.copy()`, and return what should be kept",
            )
        if not scope.may_change(self.scope):
            raise refuse(
                "the body of a scan, or a differentiated function, changes an array that was made outside it",
                "change a copy, or pass the array in the carry or as an argument, and return it",
            )
        self.check_spoiled()
        self._claim()
        for double in self.doubles:
            double.spoil(_SPOILED)

    @property
    def doubles(self) -> list[Storage]:
        """The storages that are this one for some systems, because a traced condition chose among them."""
        return list(self._doubles or ())

    def aliases(self) -> set[Storage]:
        """All that may share memory with this one, itself included."""
        return {self, *self.doubles, *(self.origin.storage.aliases() if self.origin else ())}

    def detach(self) -> None:
        """Stop keeping a pick in step with its origin, whose index is about to lose its meaning."""
        if self.origin is not None:
            source, self.origin = self.origin.storage, None
            source.picks = [pick for pick in source.picks if pick() is not self]
            self.link(source.aliases())

    def link(self, doubles: Iterable[Storage]) -> None:
        for double in doubles:
            self.is_captured |= double.is_captured
            for one, other in ((self, double), (double, self)):
                one._doubles = one._doubles or WeakSet()
                one._doubles.add(other)

    def spoil(self, reason: str) -> None:
        self.remember()
        self.spoiled = self.spoiled or (located(reason) if reason is _SPOILED else reason)
        for pick in filter(None, (reference() for reference in self.picks)):
            pick.spoil(self.spoiled)

    def remember(self) -> None:
        """Let the arm that is being traced undo whatever it does to this storage."""
        scope = current().scope
        is_older = self.scope is not scope and self.scope.is_open and not self.is_captured
        if is_older and scope.journal is not None and self not in scope.journal:
            scope.journal[self] = self.contents()

    def contents(self) -> Contents:
        numbers = self.root.copy() if self.is_constant else None
        ids = None if self._ids is None else self._ids.copy()
        return Contents(self.dtype, numbers, self._view, ids, self.scope, self.spoiled)

    def holds(self, contents: Contents) -> bool:
        """Whether nothing has changed. A write moves a storage to the scope of the write."""
        is_same = self.scope is contents.scope and self.spoiled is contents.spoiled
        return is_same and (contents.numbers is None or contents.numbers.tobytes() == self.root.tobytes())

    def restore(self, contents: Contents) -> None:
        self.dtype, numbers, self._view, ids, self.scope, self.spoiled = contents
        self.is_constant, self._ids = numbers is not None, None if ids is None else ids.copy()
        if numbers is not None and self.root.flags.writeable:
            self.root[...] = numbers

    def assume(self, content: View | Ids) -> None:
        """Hold what a region has made of the array."""
        self._claim()
        self.dtype, self.is_constant = traced_dtype(self.dtype), False
        self._view, self._ids = (
            (content, None) if isinstance(content, View) else (None, np.array(content, order="C"))
        )

    def _claim(self) -> None:
        self.remember()
        self.writes += 1
        if not self.is_captured or not self.is_constant:
            self.scope = current().scope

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

    def check_spoiled(self) -> None:
        if self.spoiled:
            raise refusal(self.spoiled)

    def _check_open(self) -> None:
        if not self.scope.is_open:
            raise refuse(
                "a traced value is used outside the scan, the arm or the call that made it",
                "return it from there",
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
