"""A GPU's primary context, which PyTorch, CuPy and JAX use too."""

import weakref
from collections.abc import Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any, SupportsInt

from tenure.cuda import driver
from tenure.errors import FreedError, OutOfMemoryError

# For these the driver takes memory of its own: for a kernel's code, and for the stacks of its threads.
_ALLOCATING = ("cuModuleLoadData", "cuModuleGetFunction", "cuCtxSetLimit", "cuLaunchKernel")


class Context:
    """Retained on first use, and current only during a call, so that the caller's own is left as it was.

    There is no lock, because destructors call the driver from within other calls. Each change of state is
    one list operation instead.
    """

    def __init__(self, gpu: driver.Gpu, make_room: Callable[[], None]) -> None:
        """`make_room` is a method of the device that owns this object."""
        self.gpu = gpu
        self._make_room = weakref.WeakMethod(make_room)
        # The context may outlive this object, so `release` destroys what is still here.
        self._owned: dict[int, Callable[[int], object]] = {}
        self._retained: list[Any] = []  # Threads that race for the first use retain it once each.
        self._callers: list[None] = []
        self._released = False

    def __str__(self) -> str:
        return f"cuda:{self.gpu.index}"

    @property
    def is_used(self) -> bool:
        return bool(self._retained)

    @property
    def handle(self) -> Any:
        """Valid only while the caller holds a block of the device."""
        if not self._retained:
            self._retained.append(driver.call(self, "cuDevicePrimaryCtxRetain", self.gpu.handle))
        return self._retained[0]

    def call(self, function: str, *arguments: object) -> Any:
        """As `driver.call`, in this context."""
        return self.run(self.call_within, function, *arguments)

    def call_within(self, function: str, *arguments: object) -> Any:
        """As `call`, for work that `run` is running."""
        try:
            return driver.call(self, function, *arguments)
        except OutOfMemoryError:
            if function not in _ALLOCATING or (make_room := self._make_room()) is None:
                raise
            make_room()
            return driver.call(self, function, *arguments)

    def run(self, work: Callable[..., Any], *arguments: object) -> Any:
        """Call a function while this context is current."""
        self._callers.append(None)
        try:
            if self._released:
                raise FreedError(f"{self}: the device was closed; tenure.device('{self}') opens it afresh")
            return self._within(self.handle, work, *arguments)
        finally:
            self._callers.pop()
            if self._released:
                self.release()

    def own(self, handle: SupportsInt, destructor: str | Callable[[int], object]) -> int:
        """Keep a handle until `destroy` or `release`. A string names a function of the driver."""
        self._owned[int(handle)] = (
            partial(driver.call, str(self), destructor) if isinstance(destructor, str) else destructor
        )
        return int(handle)

    def destroy(self, handle: int) -> None:
        if destructor := self._owned.pop(handle, None):
            self.run(destructor, handle)

    def release(self) -> None:
        """Let go of the context, or leave that to the last of the calls that are running in it."""
        self._released = True
        if self._callers:
            return
        with ExitStack() as steps, suppress(IndexError, KeyError):  # Each step runs even if another fails.
            while True:
                context = self._retained.pop()
                steps.callback(driver.call, self, "cuDevicePrimaryCtxRelease", self.gpu.handle)
                while self._owned:
                    handle, destructor = self._owned.popitem()
                    steps.callback(self._within, context, destructor, handle)

    def _within(self, handle: Any, work: Callable[..., Any], *arguments: object) -> Any:
        driver.call(self, "cuCtxPushCurrent", handle)
        try:
            return work(*arguments)
        finally:
            driver.call(self, "cuCtxPopCurrent")
