"""`__cuda_array_interface__`, version 3, in and out."""

from typing import Any

from tenure.errors import InputError
from tenure.memory import _native, registry
from tenure.memory._native import Tensor
from tenure.memory.exports import check_exportable

_EXPORT = "Tensor.__cuda_array_interface__"


def describe(tensor: Tensor) -> dict[str, Any]:
    # PyTorch reads this attribute from C++, so nothing tells it from another consumer.
    check_exportable(tensor, _EXPORT, marks_readonly=True, may_be_pytorch=True)
    device = tensor.device
    device._expose(_native.Pins((tensor,), _EXPORT))
    device._join()
    device._finish()  # PyTorch ignores the stream below.
    return {
        "version": 3,
        "shape": tensor.shape,
        "typestr": tensor.dtype.str,
        "data": (tensor._pin().address if tensor.size else 0, tensor._readonly),
        "strides": None if tensor._contiguous else tensor.strides,
        "stream": device._stream,
    }


def borrow(producer: Any, operation: str) -> Tensor:
    """A tensor over the producer's memory, which keeps the producer alive."""
    interface = producer.__cuda_array_interface__
    match interface:
        case {"shape": shape, "typestr": typestr, "data": (address, readonly)} if (
            interface.get("mask") is None
        ):
            strides = interface.get("strides")
            elements = _native.Elements(address, shape, typestr, strides, bool(readonly), operation)
        case _:
            raise InputError(
                f"{operation}: __cuda_array_interface__ needs a shape, a typestr and data, and no mask"
            )
    stream = interface.get("stream")
    if stream is not None and not (isinstance(stream, int) and stream > 0):
        raise InputError(
            f"{operation}: the stream of __cuda_array_interface__ must be positive, not {stream!r}"
        )

    # The interface names no device, and an empty array has no address to tell it by.
    device = registry.device(f"cuda:{registry.backend('cuda').locate(address)}" if address else "cuda")
    if stream is not None and device._stream is not None and stream != device._stream:
        device._order(stream, device._stream)
    return device._borrow(elements, producer, None, operation)
