"""NumPy's ufuncs on the host's tensors, with results from the device's pool."""

from functools import lru_cache
from typing import Any

import numpy as np

from tenure.errors import InputError, TenureError
from tenure.memory import _native
from tenure.memory.backend import Device
from tenure.memory.dtypes import is_supported

# These adopt the other operand's dtype.
_WEAK = (int, float, complex)


def compute(
    device: Device, ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], options: dict[str, Any]
) -> Any:
    name = ufunc.__name__
    operands = [x._array(name) if isinstance(x, _native.Tensor) else x for x in inputs]
    # NumPy's `at` is the one method that would write to a read-only array.
    if method == "at" and isinstance(operands[0], np.ndarray) and not operands[0].flags.writeable:
        raise InputError(f"{name}.at: the target is read-only; clone() it first")
    try:
        if method == "__call__" and not options and (form := _predict(ufunc, operands)):
            tensor = _native.empty(*form, device, name)
            ufunc(*operands, tensor._array(name))
            return tensor
        results = getattr(ufunc, method)(*operands, **{key: _unwrap(x, name) for key, x in options.items()})
    except ValueError as error:
        if isinstance(error, TenureError):
            raise
        raise InputError(f"{name}: {str(error).removeprefix(f'{name}: ').strip()}") from None

    out = options.get("out", (None,) * ufunc.nout)
    adopted = [
        _adopt(device, result, name) if target is None else target
        for result, target in zip(results if ufunc.nout > 1 else [results], out, strict=True)
    ]
    return tuple(adopted) if ufunc.nout > 1 else adopted[0]


def _unwrap(option: object, name: str) -> Any:
    if isinstance(option, tuple):
        return tuple([_unwrap(item, name) for item in option])
    return option._array(name) if isinstance(option, _native.Tensor) else option


def _predict(ufunc: np.ufunc, operands: list[Any]) -> tuple[tuple[int, ...], np.dtype[Any]] | None:
    """The one result's shape and dtype. None where only NumPy can tell what they are, or what is wrong."""
    shapes, dtypes = [], []
    for operand in operands:
        if type(operand) is np.ndarray or isinstance(operand, np.generic):
            shapes.append(operand.shape)
            dtypes.append(operand.dtype)
        elif type(operand) in _WEAK:
            shapes.append(())
            dtypes.append(type(operand))
        else:
            return None
    return _result_form(ufunc, tuple(shapes), *dtypes)


@lru_cache(maxsize=256, typed=True)  # Typed, since a dtype equals the Python type that it stands for.
def _result_form(
    ufunc: np.ufunc, shapes: tuple[tuple[int, ...], ...], *dtypes: Any
) -> tuple[tuple[int, ...], np.dtype[Any]] | None:
    try:
        shape = _result_shape(ufunc, shapes)
        dtype = ufunc.resolve_dtypes((*dtypes, None))[-1]
    except (TypeError, ValueError, RuntimeError):
        return None
    return (shape, dtype) if shape is not None and is_supported(dtype) else None


def _result_shape(ufunc: np.ufunc, shapes: tuple[tuple[int, ...], ...]) -> tuple[int, ...] | None:
    if ufunc.signature is None:
        return np.broadcast_shapes(*shapes)
    if ufunc is not np.matmul or () in shapes:
        return None
    left, right = shapes
    columns = right[-1:] if len(right) > 1 else ()
    return (*np.broadcast_shapes(left[:-2], right[:-2]), *left[-2:-1], *columns)


def _adopt(device: Device, result: Any, name: str) -> Any:
    """Move an array that NumPy made to the device. A scalar, or another library's array, stays as it is."""
    if type(result) is not np.ndarray or not is_supported(result.dtype):
        return result
    tensor = _native.empty(result.shape, result.dtype, device, name)
    tensor._array(name)[...] = result
    return tensor
