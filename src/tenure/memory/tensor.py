"""The tensor: a shape and a dtype over memory that cannot be freed under it."""

from __future__ import annotations

import operator
import pickle
from collections.abc import Iterator, Sequence
from typing import Any, Self, SupportsIndex, cast

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tenure.errors import InputError
from tenure.memory import _native, cuda_array, dlpack, operators, registry
from tenure.memory.backend import Device, open_devices
from tenure.memory.copying import copy, download, duplicate, fill
from tenure.memory.dtypes import to_array
from tenure.memory.sharing import convert, share

Shape = SupportsIndex | Sequence[SupportsIndex]


class Tensor(_native.Tensor):
    """An array on a device. Make one with `empty`, `zeros`, `full`, `asarray` or `Arena.tensor`.

    Indexing, `reshape` and `mT` give views, which keep their owner's memory alive until the owner is closed.
    After that they raise `FreedError`, while arrays that were exported stay valid.
    """

    # Native code makes every tensor with this class. The modules below this one know only its native half.
    # There is no buffer protocol here: some of its consumers release the export at once, and keep only a
    # reference to the object, which close() would then free under them. Use `numpy().data`.
    __slots__ = ("__weakref__", "_exported")

    def __init__(self, *arguments: object, **options: object) -> None:
        raise InputError("Tensor: this class is not called; use tenure.asarray, empty, zeros or full")

    def numpy(self) -> NDArray[Any]:
        """An array over the same memory, which stays valid whatever is closed.

        The host cannot read a GPU's memory, so from there it is a copy, and read-only.
        """
        if self.device._host:
            return self._array("Tensor.numpy")
        array = download(self, "Tensor.numpy")
        array.flags.writeable = False
        return array

    def tolist(self) -> Any:
        """The elements as nested lists of Python numbers."""
        return download(self, "Tensor.tolist").tolist()

    def item(self) -> Any:
        """The only element, as a Python number."""
        if self.size != 1:
            self._check("Tensor.item")
            raise InputError(
                f"Tensor.item: the shape {self.shape} has {self.size} elements, so no single value; "
                "index it, or reduce it as with np.all"
            )
        return download(self, "Tensor.item").item()

    def to(self, device: str | Device) -> Tensor:
        """This tensor if it lies on the device already, and otherwise a contiguous copy there."""
        self._check("Tensor.to")
        target = registry.resolve(device)
        return self if target is self.device else cast(Tensor, duplicate(self, target, "Tensor.to"))

    def clone(self) -> Tensor:
        """A contiguous, writable copy on the same device."""
        return cast(Tensor, duplicate(self, self.device, "Tensor.clone"))

    def copy_from(self, source: object) -> None:
        """Overwrite the elements with those of an array of the same shape, from any device.

        Unlike assignment, this neither broadcasts nor casts an array to a lower kind, as float to int.
        """
        operation = "Tensor.copy_from"
        self._check(operation)
        if (values := share(source, operation)) is None:
            values = convert(source, self.dtype, operation)
        if values.shape != self.shape:
            raise InputError(
                f"{operation}: the source has the shape {values.shape}, but the tensor {self.shape}; "
                "reshape it, or broadcast with tensor[...] = source"
            )
        if not (values.dtype.kind in "iu" and self.dtype.kind in "iu") and not np.can_cast(
            values.dtype, self.dtype, "same_kind"
        ):
            raise InputError(
                f"{operation}: {values.dtype} values do not fit in {self.dtype}; "
                "convert them, or cast with tensor[...] = source"
            )
        copy(self, values, operation)

    def __setitem__(self, key: object, value: object) -> None:
        assign(self[key], value, "Tensor[...] = value")

    def __delitem__(self, key: object) -> None:
        raise TypeError("del Tensor[...]: elements cannot be removed; take a slice, or resize()")

    def __len__(self) -> int:
        if not self.ndim:
            raise TypeError("len: a tensor with no axes has no length; use item()")
        return self.shape[0]

    def __iter__(self) -> Iterator[Tensor]:
        self._check("iter")
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, value: object) -> bool:
        return value in download(self, "in")

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __complex__(self) -> complex:
        return complex(self.item())

    def __index__(self) -> int:
        if self.ndim or self.dtype.kind not in "iu":
            raise TypeError(f"a tensor of {self.dtype} with the shape {self.shape} is not an index")
        return int(self)

    def __enter__(self) -> Self:
        self._check("Tensor.__enter__")
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        details = f"dtype={self.dtype}, device='{self.device}'"
        if self._freed or self.device._inherited:
            return f"<{'freed' if self._freed else 'inherited'} Tensor, shape={self.shape}, {details}>"
        if not 0 < self.size <= np.get_printoptions()["threshold"]:
            details = f"shape={self.shape}, {details}"
        return f"Tensor({np.array2string(self.numpy(), separator=', ', prefix='Tensor(')}, {details})"

    def __format__(self, specification: str) -> str:
        return format(self.item(), specification) if specification else str(self)

    def __copy__(self) -> Tensor:
        return self.clone()

    def __deepcopy__(self, memo: object) -> Tensor:
        return self.clone()

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        data = download(self, "pickle").ravel().view(np.uint8)
        payload = pickle.PickleBuffer(data.data) if operator.index(protocol) >= 5 else data.tobytes()
        return _unpickle, (payload, self.shape, self.dtype.str, str(self.device))

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self._array("np.asarray"), dtype, copy=copy)

    def __dlpack__(
        self,
        *,
        stream: int | None = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        return dlpack.export(self, stream, max_version, dl_device, copy)

    def __dlpack_device__(self) -> tuple[int, int]:
        return dlpack.place(self.device)

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        if self.device.kind != "cuda":
            raise AttributeError(f"a tensor on {self.device} has no __cuda_array_interface__")
        # A consumer never says when it is done, and keeps only this object: so this object keeps the block.
        pin, interface = self._pin(), cuda_array.describe(self)
        self._exported = pin
        return interface

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        return operators.dispatch(ufunc, method, inputs, options)

    __add__, __radd__, __iadd__ = operators.arithmetic(np.add)
    __sub__, __rsub__, __isub__ = operators.arithmetic(np.subtract)
    __mul__, __rmul__, __imul__ = operators.arithmetic(np.multiply)
    __matmul__, __rmatmul__, __imatmul__ = operators.arithmetic(np.matmul)
    __truediv__, __rtruediv__, __itruediv__ = operators.arithmetic(np.divide)
    __floordiv__, __rfloordiv__, __ifloordiv__ = operators.arithmetic(np.floor_divide)
    __mod__, __rmod__, __imod__ = operators.arithmetic(np.remainder)
    __pow__, __rpow__, __ipow__ = operators.arithmetic(np.power)
    __lshift__, __rlshift__, __ilshift__ = operators.arithmetic(np.left_shift)
    __rshift__, __rrshift__, __irshift__ = operators.arithmetic(np.right_shift)
    __and__, __rand__, __iand__ = operators.arithmetic(np.bitwise_and)
    __or__, __ror__, __ior__ = operators.arithmetic(np.bitwise_or)
    __xor__, __rxor__, __ixor__ = operators.arithmetic(np.bitwise_xor)
    __divmod__ = operators.forward(np.divmod)
    __rdivmod__ = operators.reflected(np.divmod)
    __eq__ = operators.forward(np.equal)
    __ne__ = operators.forward(np.not_equal)
    __lt__ = operators.forward(np.less)
    __le__ = operators.forward(np.less_equal)
    __gt__ = operators.forward(np.greater)
    __ge__ = operators.forward(np.greater_equal)
    __neg__ = operators.unary(np.negative)
    __pos__ = operators.unary(np.positive)
    __abs__ = operators.unary(np.absolute)
    __invert__ = operators.unary(np.invert)


def assign(target: Tensor, value: object, operation: str) -> None:
    """Cast and broadcast any array or number into the target, as NumPy's assignment does."""
    if (source := share(value, operation)) is None:
        array = to_array(value, target.dtype, operation)
        if array.ndim == 0:
            fill(target, array, operation)
            return
        source = _native.borrow_array(array, "cpu", operation)
    copy(target, source, operation)


def _unpickle(payload: Any, shape: tuple[int, ...], dtype: str, device: str) -> Tensor:
    # Pickles name this function, so it must keep its name and its arguments.
    array = np.frombuffer(memoryview(payload), dtype).reshape(shape)
    target = registry.device(device)
    # A buffer that came out of band is shared. One that came in band is a bytearray, and may be misaligned.
    if target._host and array.flags.writeable and array.dtype.isnative and type(payload) is not bytearray:
        return _native.borrow_array(array, target, "pickle")
    return cast(Tensor, duplicate(convert(array, None, "pickle"), target, "pickle"))


_native.connect(Tensor, open_devices, registry.resolve)
