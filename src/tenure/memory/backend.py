"""What every device offers, and the few hooks that a back end fills in."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from tenure.errors import DeviceError
from tenure.memory import _native
from tenure.memory._native import Tensor
from tenure.memory.trace import Trace

open_devices: dict[str, Device] = {}
"""By name. The registry adds to this, and the native code looks here first."""

# Closed devices whose exports are still alive, and so whose driver is still needed.
_lingering: dict[Device, bool] = {}


@dataclass(frozen=True)
class Stats:
    """A pool's figures. Bytes are counted as they were taken from the system, so in whole size classes.

    Attributes:
        in_use: Bytes that handles and exports hold.
        cached: Bytes that are free, and kept for reuse.
        peak: The most that `in_use` has been.
        allocations: Requests served.
        system_allocations: Requests that went to the operating system or the driver.
    """

    in_use: int
    cached: int
    peak: int
    allocations: int
    system_allocations: int


class Device(_native.Device):
    """A place where memory lies, with its pool. Get one from `tenure.device`.

    Attributes:
        kind: "cpu" or "cuda".
        index: Which device of that kind this is.
        name: What the hardware is called.
        limit: The most bytes that may be in use and cached together, or None.
        cache_limit: The most bytes that may be cached, or None. 0 turns caching off.
    """

    kind: ClassVar[str]
    _alignment: ClassVar[int] = 256
    """Of every block that `_allocate` returns. A power of two, and at least 64."""
    _host: ClassVar[bool] = False
    _stream: ClassVar[int | None] = 1
    """The stream that the hooks submit work to, by its DLPack number."""

    def __init__(self, index: int, name: str) -> None:
        label = self.kind if self._host and index == 0 else f"{self.kind}:{index}"
        super().__init__(label, self._alignment, self._host)
        self.index = index
        self.name = name
        self._exposures = object()  # A token that is replaced whenever memory is exposed.

    def stats(self) -> Stats:
        """The pool's figures. After `close()`, they count what exports still hold."""
        self._tidy()
        return Stats(*self._stats())

    def trim(self) -> None:
        """Give all cached memory back to the system."""
        self._evict_all()
        self._tidy()

    def synchronize(self) -> None:
        """Wait until all the work on this device is done."""
        self._wait()

    @contextmanager
    def record(self) -> Iterator[Trace]:
        """Record what any thread allocates on this device, for `tenure.plan`."""
        self._check("Device.record")
        trace = Trace(self)
        try:
            yield trace
        finally:
            trace._stop()

    def close(self) -> None:
        """Free every buffer, tensor and arena on this device. Exports stay valid. May be repeated."""
        if open_devices.get(str(self)) is self:
            open_devices.pop(str(self), None)
        try:
            if not self._closed and not self._inherited:
                self._wait()
        finally:
            if not self._closed and not self._host:
                _lingering[self] = True
            self._close()
            self._tidy()

    def __enter__(self) -> Self:
        self._check("Device.__enter__")
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __eq__(self, other: object) -> bool:
        """A device equals itself and its name, but not the one that is opened after it is closed."""
        return self is other or (isinstance(other, str) and other == str(self))

    def __hash__(self) -> int:
        return hash(str(self))

    def __repr__(self) -> str:
        return f"<closed device {self}>" if self._closed else f"device('{self}')"

    def _tidy(self) -> None:
        """Free what is queued, here and on this device's closed predecessors."""
        for old in [old for old in list(_lingering) if str(old) == str(self) and not old._inherited]:
            if Stats(*old._stats()).in_use > 0:
                old._settle()
            elif _lingering.pop(old, False):  # Of several threads, only one gets it.
                try:
                    old._settle()
                finally:
                    old._release()
        self._settle()

    def _borrow(
        self,
        elements: _native.Elements,
        owner: object,
        deleter: Callable[[int], object] | None,
        operation: str,
    ) -> Tensor:
        if not self._host:
            deleter = partial(self._give_back, deleter, self._exposures)
        return _native.borrow(elements, self, owner, deleter, operation)

    def _expose(self, pins: _native.Pins) -> None:
        """Work that is not on `_stream` may now use this memory, so its reuse waits for the whole device."""
        pins.expose()
        self._exposures = object()

    def _give_back(self, deleter: Callable[[int], object] | None, exposures: object, address: int) -> None:
        # The owner may reuse its memory at once. Closing has waited already, and drivers crash at exit.
        try:
            if not (self._closed or self._inherited or sys.is_finalizing()):
                (self._finish if exposures is self._exposures else self._synchronize)()
        finally:
            if deleter is not None:
                deleter(address)

    # The hooks. They are called with the GIL, on any thread, and never after a fork or `_release`.
    # Work may be left pending, in order, on `_stream`, but host memory must be finished with on return.
    # Their tensors have been checked, are not empty, and are pinned until the hook returns.

    def _allocate(self, size: int) -> int | None:
        """The address of `size` new bytes, or None if the device has too few."""
        raise NotImplementedError

    def _free(self, address: int, size: int) -> None:
        """Take back what `_allocate` gave. No work on it is pending."""
        raise NotImplementedError

    def _synchronize(self) -> None:
        """Wait for all the work on this device, on every stream, whoever submitted it."""
        raise NotImplementedError

    def _finish(self) -> None:
        """Wait at least for the work on `_stream`."""
        self._synchronize()

    def _release(self) -> None:
        """Let go of the driver. Called once, when the device is closed and its last block has been freed."""
        raise NotImplementedError

    def _copy_bytes(self, target: Tensor, source: Tensor) -> None:
        """Copy between contiguous tensors that do not overlap. One is on this device, the other anywhere."""
        raise NotImplementedError

    def _copy_strided(self, target: Tensor, source: Tensor) -> None:
        """Copy between tensors on this device that have one shape and dtype, and do not overlap.

        Strides may be negative or zero, and strides and addresses need not be multiples of the item size.
        """
        raise NotImplementedError

    def _fill(self, target: Tensor, value: NDArray[Any]) -> None:
        """Set each element of a tensor with any strides to `value`, which has its dtype and no axes."""
        raise NotImplementedError

    def _order(self, first: int, then: int) -> None:
        """Make later work on stream `then` wait for what is now pending on `first`. Both as in DLPack."""
        raise NotImplementedError

    def _join(self) -> None:
        """Make later work on `_stream` wait for any that the back end has put on other streams."""

    def _refuse_capture(self, stream: object, reason: str) -> None:
        """Raise `DeviceError` with the reason if a user's stream is recording work instead of running it."""

    def _compute(self, ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
        """`Tensor.__array_ufunc__`, and so the operators. All the tensors among the arguments lie here."""
        raise DeviceError(f"{ufunc.__name__}: {self} cannot compute this; move the operands with to('cpu')")


def _disown_after_fork() -> None:
    for device in (*open_devices.values(), *_lingering):
        if not device._host:
            device._mark_inherited()


os.register_at_fork(after_in_child=_disown_after_fork)
