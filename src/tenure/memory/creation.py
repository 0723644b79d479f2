"""The functions that make tensors."""

import reprlib
from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import DTypeLike

from tenure.errors import InputError
from tenure.memory import _native, dlpack, registry
from tenure.memory.backend import Device
from tenure.memory.copying import duplicate, fill
from tenure.memory.sharing import convert, share
from tenure.memory.tensor import Shape, Tensor, assign


def empty(shape: Shape, dtype: DTypeLike = "float64", device: str | Device = "cpu") -> Tensor:
    """A tensor whose elements are whatever its memory last held."""
    return _native.empty(shape, dtype, device, "empty")


def zeros(shape: Shape, dtype: DTypeLike = "float64", device: str | Device = "cpu") -> Tensor:
    """A tensor of zeros."""
    tensor = _native.empty(shape, dtype, device, "zeros")
    fill(tensor, np.zeros((), tensor.dtype), "zeros")
    return tensor


def full(shape: Shape, value: object, dtype: DTypeLike = "float64", device: str | Device = "cpu") -> Tensor:
    """A tensor filled with a number, or with an array that broadcasts to the shape."""
    tensor = _native.empty(shape, dtype, device, "full")
    try:
        assign(tensor, value, "full")
    except BaseException:
        tensor.close()  # Or the traceback would hold it.
        raise
    return tensor


def asarray(
    obj: object, dtype: DTypeLike | None = None, device: str | Device | None = None, copy: bool | None = None
) -> Tensor:
    """A tensor with the elements of an array, or of nested lists.

    Anything with DLPack, `__cuda_array_interface__` or the buffer protocol is shared where it lies, unless
    another dtype or device is asked for. A tensor is returned as it is.

    Args:
        copy: True always copies. False never does, and raises `InputError` if it would have to.
    """
    shared = cast("Tensor | None", share(obj, "asarray"))
    if shared is not None and dtype is None and device is None and not copy:
        return shared

    wanted = None if dtype is None else _native.parse_dtype(dtype, "asarray")
    source = convert(obj, wanted, "asarray") if shared is None else shared
    wanted = source.dtype if wanted is None else wanted
    target = source.device if device is None else registry.resolve(device)
    if shared is not None and wanted == source.dtype and target is source.device and not copy:
        return shared
    if copy is not None and not copy:
        raise InputError(
            f"asarray: this {type(obj).__name__} cannot be shared as {wanted} on {target}; "
            "leave out copy=False"
        )
    return cast(Tensor, duplicate(source, target, "asarray", wanted))


def from_dlpack(obj: Any) -> Tensor:
    """A tensor that shares the memory of an array with `__dlpack__`, or of a DLPack capsule."""
    if isinstance(obj, _native.Buffer):
        obj = obj._tensor("from_dlpack")
    if isinstance(obj, Tensor):  # A capsule could not say which of the host's pools it came from.
        obj._check("from_dlpack")
        pin = obj._pin()
        elements = _native.Elements(
            pin.address, obj.shape, obj.dtype, obj.strides, obj._readonly, "from_dlpack"
        )
        return cast(Tensor, obj.device._borrow(elements, pin, None, "from_dlpack"))
    return cast(Tensor, dlpack.borrow(obj, "from_dlpack"))


def from_address(
    address: int,
    shape: Shape,
    dtype: DTypeLike,
    *,
    owner: object = None,
    deleter: Callable[[int], object] | None = None,
    device: str | Device = "cpu",
) -> Tensor:
    """A tensor that borrows row-major elements at an address. Tenure cannot check that they are there.

    Args:
        owner: Is kept alive for as long as the tensor, a view of it or an export is.
        deleter: Is called once, with the address, after the last of those has gone, and before the owner is
            let go. It is not called if this function raises.
    """
    elements = _native.Elements(address, shape, dtype, None, False, "from_address")
    if deleter is not None and not callable(deleter):
        raise InputError(
            f"from_address: deleter must be a function of the address, not {reprlib.repr(deleter)}"
        )
    return cast(Tensor, registry.resolve(device)._borrow(elements, owner, deleter, "from_address"))
