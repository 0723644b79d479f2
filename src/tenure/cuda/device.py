"""A GPU as a `Device`: the hooks of `tenure.memory.backend`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenure.cuda import strided, ufuncs
from tenure.cuda.context import Context
from tenure.cuda.driver import Gpu
from tenure.cuda.libraries import Libraries
from tenure.cuda.modules import Kernel, Modules
from tenure.cuda.streams import LEGACY, Streams, handle_of
from tenure.cuda.workspace import Workspace
from tenure.errors import OutOfMemoryError
from tenure.memory import Device
from tenure.memory._native import Tensor

# A copy that leaves the GPU goes in pieces, between which Ctrl-C is heard.
_PIECE = 256 << 20

# The driver synchronises the whole GPU to free a block, so a miss costs far more here than on the host.
_CACHE_LIMIT = 2 << 30


class CudaDevice(Device):
    kind = "cuda"

    def __init__(self, gpu: Gpu) -> None:
        super().__init__(gpu.index, gpu.name)
        self.cache_limit = _CACHE_LIMIT
        self._context = Context(gpu, self.trim)
        self._streams = Streams(self._context)
        self._modules = Modules(self._context, self._streams)
        self._libraries = Libraries(self._context)
        self._workspaces: list[Workspace] = []
        """Idle ones, whose last work was on Tenure's own stream."""
        self._operators = ufuncs.Operators()

    def trim(self) -> None:
        """Give all cached memory back to the driver, and with it the arena that programs share."""
        self._workspaces.clear()
        super().trim()

    def synchronize(self) -> None:
        """Wait until all the work on this device is done."""
        self._check("Device.synchronize")
        if self._context.is_used:
            self._streams.wait()
        super().synchronize()

    def _kernel(self, source: str, name: str, shared_bytes: int = 0) -> Kernel:
        self._check("compile")
        return self._modules.kernel(source, name, shared_bytes)

    def _allocate(self, size: int) -> int | None:
        try:
            return int(self._context.call("cuMemAlloc", size))
        except OutOfMemoryError:
            self._workspaces.clear()  # For the pool's next try.
            return None

    def _free(self, address: int, size: int) -> None:
        self._context.call("cuMemFree", address)

    def _synchronize(self) -> None:
        # Not `wait`: this runs in destructors, which would swallow Ctrl-C and then free busy memory.
        if self._context.is_used:
            self._streams.synchronize()

    def _finish(self) -> None:
        self._streams.finish()

    def _borrow(
        self, elements: Any, owner: object, deleter: Callable[[int], object] | None, operation: str
    ) -> Tensor:
        # Others may now work on memory that came through this device, and `_synchronize` must wait for them.
        self._check(operation)
        _ = self._context.handle
        self._streams.note_work()  # The producer may have put work, or a wait for it, on the legacy stream.
        return super()._borrow(elements, owner, deleter, operation)

    def _release(self) -> None:
        self._context.release()

    def _copy_bytes(self, target: Tensor, source: Tensor) -> None:
        to, origin = target._pin().address, source._pin().address
        if target.device is source.device:
            self._streams.submit(None, "cuMemcpyDtoDAsync", to, origin, target.nbytes)
            return
        # The other end's pool knows nothing of this stream, so the copy must be over on return.
        gpus = [device for device in (target.device, source.device) if isinstance(device, CudaDevice)]
        for gpu in gpus:
            gpu._streams.wait()
        for start in range(0, target.nbytes, _PIECE):
            if len(gpus) == 2:
                ends = to + start, gpus[0]._context.handle, origin + start, gpus[1]._context.handle
                copy: tuple[Any, ...] = ("cuMemcpyPeerAsync", *ends)
            else:
                function = "cuMemcpyHtoDAsync" if target.device is self else "cuMemcpyDtoHAsync"
                copy = (function, to + start, origin + start)
            try:
                self._context.call(*copy, min(_PIECE, target.nbytes - start), LEGACY)
            finally:
                self._context.call("cuStreamSynchronize", LEGACY)

    def _copy_strided(self, target: Tensor, source: Tensor) -> None:
        self._kernel(strided.SOURCE, strided.NAME).submit(strided.copying(target, source), None)

    def _fill(self, target: Tensor, value: NDArray[Any]) -> None:
        pattern = value.tobytes()
        if target._contiguous and len(set(pattern)) == 1:  # As for zeros, which then need no compiler.
            self._streams.submit(None, "cuMemsetD8Async", target._pin().address, pattern[0], target.nbytes)
        else:
            self._kernel(strided.SOURCE, strided.NAME).submit(strided.filling(target, pattern), None)

    def _order(self, first: int, then: int) -> None:
        self._streams.order(first, then)

    def _join(self) -> None:
        self._streams.join()

    def _refuse_capture(self, stream: object, reason: str) -> None:
        self._streams.refuse_capture(handle_of(stream), reason)

    def _compute(self, ufunc: np.ufunc, method: str, inputs: tuple[Any, ...], options: dict[str, Any]) -> Any:
        return self._operators.compute(self, ufunc, method, inputs, options)
