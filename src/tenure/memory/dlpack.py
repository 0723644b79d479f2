"""The DLPack protocol, in and out. The capsules themselves are read and written by the native code."""

import reprlib
import sys
from types import FrameType
from typing import Any

from tenure.errors import DeviceError, ExportError, InputError, TenureError
from tenure.memory import _native, registry
from tenure.memory._native import Tensor
from tenure.memory.backend import Device
from tenure.memory.copying import duplicate
from tenure.memory.exports import check_exportable

_VERSION = (1, 0)
_HOST = (1, 0)
_LEGACY_DEFAULT_STREAM = 1
_NO_STREAM = -1
_EXPORT = "Tensor.__dlpack__"

# Their arrays must never change, but their legacy capsules have no way to say so.
_IMMUTABLE_PRODUCERS = ("jax", "jaxlib", "tensorflow")


def place(device: Device) -> tuple[int, int]:
    """The device's type and id. Other libraries know only one host."""
    return _HOST if device._host else (registry.KINDS[device.kind].dlpack_types[0], device.index)


def export(tensor: Tensor, stream: Any, max_version: Any, dl_device: Any, copy: bool | None) -> object:
    """`Tensor.__dlpack__`."""
    tensor._check(_EXPORT)
    versioned = max_version is not None and _pair(max_version, "max_version")[0] >= _VERSION[0]
    wanted = place(tensor.device) if dl_device is None else _pair(dl_device, "dl_device")
    moved = wanted != place(tensor.device)
    if moved and (wanted != _HOST or copy is False):
        raise ExportError(
            f"{_EXPORT}: the tensor lies on {tensor.device}, not on the DLPack device {wanted}; "
            "move it with to()"
        )
    device = registry.device("cpu") if moved else tensor.device
    stream = _consumer_stream(device, stream)
    if moved or copy:
        tensor = duplicate(tensor, device, _EXPORT)
    else:
        check_exportable(
            tensor, _EXPORT, marks_readonly=versioned, may_be_pytorch=_calling_package() == "torch"
        )
    if stream != _NO_STREAM:
        device._join()
    if device._stream is not None and stream not in (_NO_STREAM, device._stream):
        device._order(device._stream, stream)
    device._expose(_native.Pins((tensor,), _EXPORT))
    return tensor._capsule(*wanted, versioned, moved or bool(copy))


def borrow(producer: Any, operation: str) -> Tensor:
    """A tensor over the memory of a capsule, or of anything with `__dlpack__`."""
    capsule = _ask(producer, operation) if hasattr(producer, "__dlpack__") else producer
    elements, device_type, device_id, versioned, owner = _native.open_capsule(capsule, operation)
    if not versioned:
        elements.readonly = type(producer).__module__.partition(".")[0] in _IMMUTABLE_PRODUCERS
    return _device_at(device_type, device_id, operation)._borrow(elements, owner, None, operation)


def _ask(producer: Any, operation: str) -> object:
    try:
        # PyTorch may note a negation and leave the bytes as they were, and its capsules do not tell.
        if hasattr(producer, "is_neg") and producer.is_neg():
            raise BufferError("its negation is pending; call resolve_neg() on it")
        where = producer.__dlpack_device__() if hasattr(producer, "__dlpack_device__") else _HOST
        stream = _device_at(where[0], where[1], operation)._stream
        options = {} if stream is None else {"stream": stream}
        try:
            return producer.__dlpack__(max_version=_VERSION, **options)
        except TypeError:  # It is older than versioned capsules.
            return producer.__dlpack__(**options)
    except (BufferError, RuntimeError, TypeError, ValueError) as error:
        if isinstance(error, TenureError):
            raise
        raise ExportError(f"{operation}: this {type(producer).__name__} cannot be shared: {error}") from error


def _device_at(device_type: int, device_id: int, operation: str) -> Device:
    for kind, entry in registry.KINDS.items():
        if device_type in entry.dlpack_types:
            return registry.device(kind if kind == "cpu" else f"{kind}:{device_id}")
    raise DeviceError(
        f"{operation}: there is no back end for the DLPack device type {device_type}; "
        "move the array to the CPU"
    )


def _pair(value: Any, name: str) -> tuple[int, int]:
    match value:
        case (int(first), int(second)):
            return int(first), int(second)
    raise InputError(f"{_EXPORT}: {name} must be a pair of integers, not {reprlib.repr(value)}")


def _consumer_stream(device: Device, stream: Any) -> int:
    if stream is None:
        return _NO_STREAM if device._host else _LEGACY_DEFAULT_STREAM
    if isinstance(stream, int) and (stream == _NO_STREAM or (stream > 0 and not device._host)):
        return stream
    allowed = "None" if device._host else "None, -1, 1, 2 or a stream's handle"
    raise InputError(f"{_EXPORT}: on {device}, stream must be {allowed}, not {reprlib.repr(stream)}")


def _calling_package() -> str:
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        frame = frame.f_back
    return str(frame.f_globals.get("__name__")).partition(".")[0] if frame else ""
