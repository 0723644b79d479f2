"""The array that a traced function computes with, and the conversions to and from it."""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from tenure.compiler.ir.graph import View
from tenure.compiler.ir.layout import Shape
from tenure.compiler.tracing import dispatch, indexing
from tenure.compiler.tracing.elements import LARGE, Ids, decode
from tenure.compiler.tracing.session import current, is_library, library_call, refuse
from tenure.compiler.tracing.storage import Storage, Window, traced_dtype
from tenure.compiler.tracing.subclasses import class_with_units

BOOL, INT = np.dtype(np.bool_), np.dtype(np.int64)
_KEEP_TRACED = "keep it an array, and call NumPy's functions on it by their usual names"


class Traced:
    """Behaves as an `ndarray` of one system. If all its elements are known, it is a constant."""

    __slots__ = ("_window", "storage")
    __array_priority__ = 100

    def __init__(self, storage: Storage, window: Window | None = None) -> None:
        self.storage = storage
        self._window = storage.root if window is None else window

    @property
    def window(self) -> Window:
        if self.storage.spoiled:
            self.storage.check_spoiled()
        if self.storage.on_read is not None:
            self.storage.on_read()
            self.storage.on_read = None
        return self._window

    @property  # type: ignore[misc]
    def __class__(self) -> Any:
        """`match` asks this of an object whose type does not fit. Only the user's code sees NumPy's."""
        if is_library(sys._getframe(1).f_globals.get("__name__")):
            return Traced
        if self.storage.is_builtin:
            return type(self.dtype.type(0).item())
        return self.dtype.type if self.storage.is_scalar else np.ndarray

    @property
    def shape(self) -> Shape:
        return self._window.shape

    @property
    def ndim(self) -> int:
        return self._window.ndim

    @property
    def size(self) -> int:
        return self._window.size

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.storage.dtype

    @property
    def T(self) -> Traced:
        return Traced(self.storage, self.window.T)

    @property
    def mT(self) -> Traced:
        return Traced(self.storage, self.window.mT)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or not hasattr(np.ndarray, name):
            raise AttributeError(f"'numpy.ndarray' object has no attribute {name!r}")
        member = getattr(np.ndarray, name)
        if callable(member):
            return partial(dispatch.call_named, f"numpy.ndarray.{name}", member, self)
        if name == "flat":
            return _Flat(self)
        return dispatch.call_named(f"numpy.ndarray.{name}", member.__get__, self)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return dispatch.call(ufunc if method == "__call__" else getattr(ufunc, method), *inputs, **options)

    def __array_function__(self, function: Any, types: Any, args: Any, options: Any) -> Any:
        return dispatch.call(function, *args, **options)

    def __len__(self) -> int:
        return len(self._window)

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(len(self)))

    def __contains__(self, value: Any) -> bool:
        return bool((self == value).any())

    def __getitem__(self, key: Any) -> Any:
        return indexing.read(self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        indexing.write(self, key, value)

    def __copy__(self) -> Traced:
        return copy(self)

    def __deepcopy__(self, memo: Any) -> Traced:
        return copy(self)

    def __reduce__(self) -> NoReturn:
        raise refuse("a traced array cannot be saved", "return it, and save the result")

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        known = _known(self, "a traced value is passed to code that needs its numbers", _KEEP_TRACED)
        return np.array(known, dtype, copy=copy)

    def __bool__(self) -> bool:
        if not is_constant(self):
            bool(np.empty(self.shape))  # NumPy refuses any array but one of a single element.
            current().require_rewriting()
        problem = (
            "a traced value is tested where paths cannot be merged, as in a library, a generator, the "
            "filter of a comprehension, or a function whose source is missing or has been edited"
        )
        remedy = "use an `if` statement in a function that has a file, or np.where, tn.cond or tn.while_loop"
        return bool(_known(self, problem, remedy))

    def __float__(self) -> float:
        return float(_known(self, "a traced value is passed to code that needs a Python float", _KEEP_TRACED))

    def __int__(self) -> int:
        return int(_known(self, "a traced value is passed to code that needs a Python int", _KEEP_TRACED))

    def __index__(self) -> int:
        if not is_constant(self):
            current().require_rewriting()  # It may be the end of a loop's range, or the index of a list.
        problem = "a traced value cannot be a size or a count, or index this object"
        remedy = "make it a keyword-only argument, which is static, or index np.array(items)"
        return _known(self, problem, remedy).__index__()

    def __round__(self, ndigits: int | None = None) -> Any:
        rounded = dispatch.call(np.round, self, ndigits or 0)
        return rounded.astype(INT) if ndigits is None else rounded

    def __repr__(self) -> str:
        return repr(self.window) if self.storage.is_constant else f"<traced {self.dtype} {self.shape}>"

    def __format__(self, spec: str) -> str:
        return format(self.window, spec) if self.storage.is_constant else repr(self)

    if TYPE_CHECKING:  # `operators` installs these.

        def _operator(self, other: Any) -> Traced: ...
        def __neg__(self) -> Traced: ...
        def __abs__(self) -> Traced: ...
        def __invert__(self) -> Traced: ...
        def __eq__(self, other: object) -> Any: ...
        def __ne__(self, other: object) -> Any: ...

        __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __truediv__ = __rtruediv__ = _operator
        __matmul__ = __pow__ = __and__ = __or__ = __lt__ = __le__ = __gt__ = __ge__ = _operator


class Ragged:
    """An array whose length differs by system. It has rules of its own."""

    __slots__ = ()
    _is_record = True  # A join of two paths merges its attributes, as it does those of the user's objects.

    def call(self, name: str, function: Any, args: Sequence[Any], options: dict[str, Any]) -> Any:
        raise NotImplementedError


class _Flat:
    """What `ndarray.flat` is."""

    def __init__(self, array: Traced) -> None:
        self._array = array

    def __iter__(self) -> Iterator[Any]:
        yield from self._array.ravel()

    def __len__(self) -> int:
        return self._array.size

    def __getitem__(self, key: Any) -> Any:
        return self._array.flatten()[key]

    def __setitem__(self, key: Any, value: Any) -> None:
        if varies(key):
            elements = self._array.flatten()
            elements[key] = value
            self._array[...] = elements.reshape(self._array.shape)
            return
        places = np.ravel(np.arange(self._array.size)[numbers(key, [])])
        self._array[np.unravel_index(places, self._array.shape)] = np.resize(asarray(value), places.size)


def is_traced(obj: object) -> bool:
    return type(obj) is Traced


def is_constant(array: Traced) -> bool:
    return array.storage.is_constant or not array.size


def view_of(obj: Any) -> View:
    array = asarray(obj)
    return array.storage.view(array.window)


def ids_of(obj: Any) -> Ids:
    array = asarray(obj)
    return array.storage.ids(array.window)


def from_view(view: View, dtype: np.dtype[Any] | None = None) -> Traced:
    """An array of floats, unless another type is given."""
    dtype = current().dtype if dtype is None else dtype
    return Traced(Storage(np.empty(view.shape, dtype)) if 0 in view.shape else Storage(view, dtype))


def from_ids(ids: Any, dtype: np.dtype[Any]) -> Traced:
    ids = np.asarray(ids)
    data = decode(ids)
    return Traced(Storage(ids, dtype) if data is None else Storage(data.astype(dtype, order="C")))


def asarray(obj: Any) -> Traced:
    """A traced array as it is; anything else, such as nested lists of traced scalars, as a new one."""
    if type(obj) is Traced:
        return obj
    if isinstance(obj, np.ndarray) and (
        isinstance(obj, np.matrix) or hasattr(obj, "mask") or class_with_units(obj)
    ):
        raise refuse(
            f"a {type(obj).__name__} cannot be traced", "convert it to a plain array with np.asarray"
        )
    if isinstance(obj, _Flat):
        obj = list(obj)
    if not varies(obj):
        return Traced(Storage(np.array(numbers(obj, []), order="C")))
    items = [asarray(item) for item in obj]
    return from_ids(np.array([ids_of(item) for item in items]), common_dtype(items))


def common_dtype(arrays: Sequence[Traced]) -> np.dtype[Any]:
    dtypes = {traced_dtype(array.dtype) for array in arrays}
    if len(dtypes) == 1:
        return dtypes.pop()
    return current().dtype if current().dtype in dtypes else INT


def copy(array: Traced, dtype: np.dtype[Any] | None = None) -> Traced:
    """The same elements in a storage of their own. A `dtype` only relabels them."""
    dtype = array.dtype if dtype is None else dtype
    if is_constant(array):
        return Traced(Storage(array.window.astype(dtype, order="C")))
    return from_ids(ids_of(array), dtype) if array.storage.has_ids else from_view(view_of(array), dtype)


def rearranged(array: Traced, function: Callable[[Any], Any]) -> Any:
    """Apply a NumPy function that only moves elements. The result is a view wherever NumPy's is."""
    if array.storage.is_scalar:  # A NumPy scalar has no views.
        array = copy(array)
        array.storage.is_scalar = False
    window = function(array.window)
    if array.storage.is_constant:
        return adopt(window, [array])
    if np.may_share_memory(window, array.window):
        return Traced(array.storage, window)
    if array.size >= LARGE and not array.window.flags.c_contiguous:
        return rearranged(copy(array), function)
    return from_ids(function(ids_of(array)), array.dtype)


def varies(obj: Any) -> bool:
    """Whether anything in these nested containers is traced, and not constant."""
    if type(obj) is Traced:
        return not is_constant(obj)
    if isinstance(obj, tuple | list | _Flat):
        return any(map(varies, obj))
    if issubclass(type(obj), Ragged):
        return True
    if type(obj) is slice:
        return varies((obj.start, obj.stop, obj.step))
    return isinstance(obj, dict) and any(map(varies, obj.values()))


def numbers(obj: Any, seen: list[Traced]) -> Any:
    """Nested containers with each constant replaced by its NumPy array, and added to `seen`."""
    if type(obj) is Traced:
        seen.append(obj)
        if obj.storage.is_constant:
            obj.storage.remember()  # NumPy may change it in place.
        return obj.window if obj.storage.is_constant else np.empty(obj.shape, obj.dtype)
    if isinstance(obj, tuple | list | _Flat):
        items = [numbers(item, seen) for item in obj]
        return tuple(items) if isinstance(obj, tuple) else items
    return {key: numbers(item, seen) for key, item in obj.items()} if isinstance(obj, dict) else obj


def adopt(result: Any, sources: Sequence[Traced]) -> Any:
    """What NumPy made of constants, with its arrays ready to have traced values written into them."""
    if type(result) is np.ndarray and not result.dtype.hasobject:
        for source in sources:
            if result.dtype == source.window.dtype and np.may_share_memory(result, source.window):
                return Traced(source.storage, result)
        return Traced(Storage(np.asarray(result, order="C")))
    if isinstance(result, tuple | list):
        items = [adopt(item, sources) for item in result]
        if type(result) in (tuple, list):
            return type(result)(items)
        if hasattr(result, "_fields"):  # SciPy's results have attributes beyond their fields.
            record = tuple.__new__(type(result), items)  # type: ignore[type-var]
            getattr(record, "__dict__", {}).update(getattr(result, "__dict__", {}))
            return record
    return result


def _known(array: Traced, problem: str, remedy: str) -> NDArray[Any]:
    if not is_constant(array):
        if (name := library_call()) is not None:
            problem, remedy = f"{name} needs the numbers of a traced value", dispatch.remedy_for(name)
        raise refuse(problem, remedy)
    return array.window
