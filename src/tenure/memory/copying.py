"""Copies with any strides, dtypes and devices, reduced to the two that a back end provides."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenure.errors import InputError
from tenure.memory import _native
from tenure.memory._native import Tensor
from tenure.memory.backend import Device
from tenure.memory.dtypes import check_cast
from tenure.memory.host import copy_array


def check_writable(target: Tensor, operation: str) -> None:
    target._check(operation)
    if target._readonly:
        raise InputError(f"{operation}: the target is read-only; write to a copy of it")


def fill(target: Tensor, value: NDArray[Any], operation: str) -> None:
    """Set every element to `value`, which has the target's dtype and no axes."""
    check_writable(target, operation)
    if target.size:
        _pin = target._pin()
        target.device._fill(target, value)


def copy(target: Tensor, source: Tensor, operation: str) -> None:
    """Assign as NumPy does: the source is cast and broadcast, and may overlap the target."""
    check_writable(target, operation)
    check_cast(source.dtype, target.dtype, operation)
    spread = source._broadcast(target, operation)
    if target.device._host and source.device._host:
        copy_array(target._array(operation), source._array(operation))
    elif target.size:
        _pins = target._pin(), source._pin()
        if source.dtype != target.dtype:
            cast = download(source, operation).astype(target.dtype)
            copy(target, _native.borrow_array(cast, "cpu", operation), operation)
        elif source.device is target.device:
            _copy_within(target, source, spread, operation)
        else:
            _copy_across(target, source, operation)


def duplicate(
    source: Tensor, device: str | Device, operation: str, dtype: np.dtype[Any] | None = None
) -> Tensor:
    """A contiguous copy, from the device's pool."""
    source._check(operation)
    target = _native.empty(source.shape, source.dtype if dtype is None else dtype, device, operation)
    copy(target, source, operation)
    return target


def download(source: Tensor, operation: str) -> NDArray[Any]:
    """The elements where the host can read them: shared if they lie there already, and otherwise copied."""
    if source.device._host:
        return source._array(operation)
    staged = _staging(source, None, operation)
    copy(staged, source, operation)
    return staged._array(operation)


def _copy_within(target: Tensor, source: Tensor, spread: Tensor, operation: str) -> None:
    (target_start, target_end), (source_start, source_end) = _span(target), _span(source)
    if target_start < source_end and source_start < target_end:
        # `t[key] += x` ends by assigning a view to itself.
        if target_start != source_start or target._broadcast(target, operation).strides != spread.strides:
            copy(target, duplicate(source, source.device, operation), operation)
    elif target._contiguous and spread._contiguous:
        target.device._copy_bytes(target, spread)
    else:
        target.device._copy_strided(target, spread)


def _copy_across(target: Tensor, source: Tensor, operation: str) -> None:
    """Only contiguous bytes travel. Gathering, scattering and broadcasting are done at either end."""
    if not source._contiguous:
        gathered = _staging(source, source.device, operation)
        copy(gathered, source, operation)
        source = gathered
    direct = target._contiguous and target.size == source.size
    landing = target if direct else _staging(source, target.device, operation)
    _pins = landing._pin(), source._pin()
    (source.device if target.device._host else target.device)._copy_bytes(landing, source)
    if not direct:
        copy(target, landing, operation)


def _staging(like: Tensor, device: Device | None, operation: str) -> Tensor:
    # On the host it is NumPy's memory, so that reading a GPU neither counts against a pool nor fails with it.
    if device is None or device._host:
        return _native.borrow_array(np.empty(like.shape, like.dtype), "cpu", operation)
    return _native.empty(like.shape, like.dtype, device, operation)


def _span(tensor: Tensor) -> tuple[int, int]:
    """The first address that the elements cover, and the one after the last."""
    reaches = [(extent - 1) * stride for extent, stride in zip(tensor.shape, tensor.strides, strict=True)]
    address = tensor._pin().address
    start = address + sum(reach for reach in reaches if reach < 0)
    return start, start + sum(map(abs, reaches)) + tensor.dtype.itemsize
