"""The host's back end. Its memory comes from the native code, and NumPy does its work."""

import platform
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenure.errors import DeviceError
from tenure.memory import _native, ufuncs
from tenure.memory._native import Tensor
from tenure.memory.backend import Device

# NumPy does not look for Ctrl-C while it copies, so it gets this many elements at a time.
_PIECE = 1 << 22


class HostDevice(Device):
    """Main memory. Each index is a pool of its own."""

    kind = "cpu"
    _alignment = _native.HOST_ALIGNMENT
    _host = True
    _stream = None

    def _fill(self, target: Tensor, value: NDArray[Any]) -> None:
        copy_array(target._array("fill"), value)

    def _compute(self, ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
        return ufuncs.compute(self, ufunc, method, inputs, options)


def device_count() -> int:
    return 1


def choose_device(index: int | None, name: str | None) -> int:
    if name is not None:
        raise DeviceError(f"device: name={name!r} chooses among GPUs; write device('cuda', name={name!r})")
    return index or 0


def open_device(index: int) -> Device:
    return HostDevice(index, platform.machine())


def copy_array(target: NDArray[Any], source: NDArray[Any]) -> None:
    """`target[...] = source`, which Ctrl-C can stop unless the two overlap."""
    if target.size <= _PIECE or np.may_share_memory(target, source):
        target[...] = source
        return
    for target_piece, source_piece in _pieces(target, np.broadcast_to(source, target.shape)):
        target_piece[...] = source_piece


def _pieces(target: NDArray[Any], source: NDArray[Any]) -> Iterator[tuple[NDArray[Any], NDArray[Any]]]:
    if target.size <= _PIECE:
        yield target, source
        return
    # Halving the axis with the longest step keeps each piece of the target together in memory.
    axis = max(range(target.ndim), key=lambda axis: (target.shape[axis] > 1, abs(target.strides[axis])))
    for halves in zip(np.array_split(target, 2, axis), np.array_split(source, 2, axis), strict=True):
        yield from _pieces(*halves)
