"""From whatever a caller passes to the arrays that a back end takes."""

import math
import sys
from collections.abc import Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tenure.compiler import _native
from tenure.compiler.calling.overlap import Strided, extent
from tenure.compiler.tracing.subclasses import class_with_units, has_own_operators
from tenure.errors import DeviceError, InputError
from tenure.memory import Device, Tensor, asarray
from tenure.memory.dtypes import has_mask


class Operands(NamedTuple):
    arrays: tuple[Any, ...]  # NumPy arrays on the host, and elsewhere Tensors for all but numbers.
    key: Hashable  # Equal only for operands that one launch can serve.
    device: Device | None = None  # Where results go as Tensors. None makes them NumPy arrays.
    weak: tuple[int, ...] = ()  # The inputs that were Python numbers, and so have no say in the float type.
    copied: tuple[int, ...] = ()  # The inputs whose memory could not be used as it is.
    subclassed: tuple[int, ...] = ()  # The inputs whose class gives operators a meaning of its own.

    @property
    def accelerator(self) -> Device | None:
        return self.device if self.device and self.device.kind != "cpu" else None


def gather(function: str, names: Sequence[str], objects: Sequence[Any], inputs: int) -> Operands:
    """The first `inputs` of the objects are read, and the rest are written. `names` are for messages."""
    arrays, weak = list(objects), []
    subclassed: tuple[int, ...] = ()
    device, owner = None, ""
    for index, obj in enumerate(objects):
        if (kind := type(obj)) is np.ndarray:
            continue
        if kind in (float, int) and index < inputs:
            arrays[index] = np.array(_to_float(obj))
            weak.append(index)
            continue
        array = obj if kind is Tensor else _as_array(f"{function}: {names[index]}", obj, index < inputs)
        if kind is not Tensor and index < inputs and has_own_operators(obj):
            subclassed += (index,)
        if isinstance(array, Tensor):
            here = array.device
            if array is obj or here.kind != "cpu":
                if device is not None and device is not here:
                    raise _apart(function, owner, device, names[index], here)
                device, owner = here, names[index]
            if here.kind == "cpu":
                array = array.numpy()
        arrays[index] = array

    if device is not None and device.kind != "cpu":
        for index, (name, array) in enumerate(zip(names, arrays, strict=True)):
            if type(objects[index]) in (float, int, bool) or isinstance(objects[index], np.generic):
                continue  # A number travels with the launch.
            if not isinstance(array, Tensor):
                raise _apart(function, owner, device, name, "the host")
            if any(n % array.dtype.itemsize for n in (array._pin().address, *array.strides)):
                raise InputError(f"{function}: {name} is misaligned for {array.dtype}; pass a clone of it")
        geometry = _geometry([describe(array) for array in arrays], inputs)
        return Operands(tuple(arrays), (device, geometry, *weak), device, tuple(weak))

    copied: tuple[int, ...] = ()
    if (key := _host_key(arrays, weak, inputs)) is None:
        check_dtypes(function, names, arrays)
        copied = tuple(
            i for i, array in enumerate(arrays) if not (array.flags.aligned and array.dtype.isnative)
        )
        for index in copied:
            if index >= inputs:
                raise InputError(
                    f"{function}: {names[index]} is misaligned or byte-swapped; pass a plain array"
                )
            arrays[index] = arrays[index].astype(arrays[index].dtype.newbyteorder("="))
        key = _host_key(arrays, weak, inputs)
    return Operands(tuple(arrays), key, device, tuple(weak), copied, subclassed)


def _host_key(arrays: Sequence[Any], weak: Sequence[int], inputs: int) -> bytes | None:
    """A Python number is told from an array of no axes, which has a say in the float type."""
    plain = list(arrays)
    for index in weak:
        plain[index] = 0.0
    return _native.geometry(tuple(plain), inputs)


def check_dtypes(function: str, names: Sequence[str], arrays: Sequence[Any]) -> None:
    for name, array in zip(names, arrays, strict=True):
        if (dtype := array.dtype).kind not in "biuf" or dtype.itemsize > 8:
            advice = "pass its real and imaginary parts" if dtype.kind == "c" else "convert it to float64"
            raise InputError(f"{function}: {name} has dtype {dtype}, which is not supported; {advice}")


def requires_gradient(obj: Any) -> bool:
    """Whether this is a PyTorch tensor that does. There can be none unless the user has imported PyTorch."""
    kind: Any = getattr(sys.modules.get("torch"), "Tensor", ())
    return isinstance(obj, kind) and bool(obj.requires_grad)


def describe(array: Any) -> Strided:
    if isinstance(array, Tensor):
        return Strided(array._pin().address, array.shape, array.strides, array.dtype, not array._readonly)
    return Strided(array.ctypes.data, array.shape, array.strides, array.dtype, array.flags.writeable)


def float_type(dtypes: Sequence[np.dtype[Any]]) -> np.dtype[Any]:
    """NumPy's promotion, made float32 if it is float16, and float64 if it is no float."""
    promoted = np.result_type(np.bool_, *dtypes)
    return np.dtype(np.float32 if promoted.kind == "f" and promoted.itemsize <= 4 else np.float64)


def _to_float(number: float) -> float:
    try:
        return float(number)
    except OverflowError:
        return math.inf if number > 0 else -math.inf


def _as_array(what: str, obj: Any, is_input: bool) -> Any:
    if isinstance(obj, Tensor):
        return obj
    if has_mask(obj):
        raise InputError(f"{what} is a masked array, whose mask would be lost; pass .filled(np.nan)")
    if is_input and (kind := class_with_units(obj)):
        raise InputError(f"{what} is a {kind.__name__}, whose units would be lost; pass plain numbers")
    if isinstance(obj, np.ndarray):
        return np.asarray(obj)
    by_value = isinstance(obj, np.generic | int | float | complex | list | tuple | range | str | bytes)
    shares = not by_value and (
        hasattr(obj, "__dlpack__") or hasattr(obj, "__cuda_array_interface__") or _has_buffer(obj)
    )
    if not shares and not is_input:
        raise InputError(f"{what} must be an array that can be written, not {type(obj).__name__}")
    try:
        if shares:
            return asarray(obj)
        if not by_value and not hasattr(obj, "__array__"):
            raise TypeError("expected an array or a number")
        return np.asarray(obj)
    except (TypeError, ValueError, OverflowError, BufferError) as error:
        raise InputError(f"{what} is a {type(obj).__name__} that cannot be used: {error}") from error


def _has_buffer(obj: Any) -> bool:
    try:
        memoryview(obj).release()
    except TypeError:
        return False
    return True


def _apart(function: str, first: str, here: object, second: str, there: object) -> DeviceError:
    return DeviceError(
        f"{function}: {first} is on {here}, but {second} is on {there}; "
        "move one with tenure.asarray(array, device=...)"
    )


def _geometry(arrays: Sequence[Strided], inputs: int) -> Hashable:
    """What `_native.geometry` is to NumPy arrays."""
    extents = [extent(array) for array in arrays]
    overlaps = tuple(
        (i, j, arrays[i].address - arrays[j].address)
        for i in range(inputs, len(arrays))
        for j in range(i)
        if extents[i].start < extents[j].stop and extents[j].start < extents[i].stop
    )
    return inputs, tuple(array[1:] for array in arrays), overlaps
