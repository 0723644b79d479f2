"""Loads kernels into a context, and launches them."""

import ctypes
import weakref
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenure.compiler.caches.memory import Cache
from tenure.cuda import cubins, driver, nvrtc
from tenure.cuda.context import Context
from tenure.cuda.streams import Streams
from tenure.memory import Tensor

# A tensor stands for the address of its first element. Anything else is passed by value, as its bytes.
Parameter = Tensor | np.generic | NDArray[Any] | bytes

_SHARED_BYTES_UNASKED = 48 << 10


class Module:
    """Stays loaded for as long as this object lives."""

    def __init__(self, handle: int) -> None:
        self.handle = handle


class Kernel:
    def __init__(
        self, module: Module, function: Any, shared_bytes: int, context: Context, streams: Streams
    ) -> None:
        self._module, self._function, self._streams = module, function, streams
        self._call, self._shared_bytes = context.call_within, shared_bytes

    def launch(self, blocks: int, threads: int, *parameters: Parameter, stream: int | None = None) -> None:
        """Submit a grid of `blocks` blocks of `threads` threads each, without waiting for it."""
        self.submit(Grid(blocks, threads, *parameters), stream)

    def submit(self, grid: "Grid", stream: int | None) -> None:
        # Once the work is submitted, it is ordered before any that reuses a block.
        _pins = [tensor._pin() for tensor in grid.tensors]
        self._streams.run(stream, partial(self.enqueue, grid.blocks, grid.threads, grid.parameters))

    def enqueue(self, blocks: int, threads: int, parameters: int, stream: int) -> None:
        """For work that `Streams.run` is running. `parameters` is the address of an array of pointers."""
        shared = self._shared_bytes
        self._call(
            "cuLaunchKernel", self._function, blocks, 1, 1, threads, 1, 1, shared, stream, parameters, 0
        )


class Grid:
    """A launch's size and parameters, packed once for any number of submissions."""

    def __init__(self, blocks: int, threads: int, *parameters: Parameter) -> None:
        self.blocks, self.threads = blocks, threads
        self.tensors = [parameter for parameter in parameters if isinstance(parameter, Tensor)]
        self._values = [ctypes.create_string_buffer(_bytes(parameter)) for parameter in parameters]
        self._addresses = (ctypes.c_void_p * len(parameters))(*map(ctypes.addressof, self._values))
        self.parameters = ctypes.addressof(self._addresses)


def _bytes(parameter: Parameter) -> bytes:
    if isinstance(parameter, Tensor):
        return np.uint64(parameter._pin().address).tobytes()
    return parameter if isinstance(parameter, bytes) else parameter.tobytes()


class Modules:
    """A context's modules. The latest few are kept even while no kernel refers to them."""

    def __init__(self, context: Context, streams: Streams) -> None:
        self._context, self._streams = context, streams
        self._recent: Cache[str, Module] = Cache(64)
        self._unused: list[int] = []

    def kernel(self, source: str, name: str, shared_bytes: int) -> Kernel:
        """The `extern "C" __global__` function of that name. Each block gets that much shared memory."""
        module = self._recent.get(source) or self._recent.put(source, self._load(source))
        function = self._context.call("cuModuleGetFunction", module.handle, name.encode())
        self._reserve_stack(function)
        if shared_bytes > _SHARED_BYTES_UNASKED:
            limit = driver.bindings().CUfunction_attribute.CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES
            self._context.call("cuFuncSetAttribute", function, limit, shared_bytes)
        return Kernel(module, function, shared_bytes, self._context, self._streams)

    def _reserve_stack(self, function: Any) -> None:
        """Grow the threads' stacks now, if the kernel needs more than they have.

        The driver would do so at the first launch, where it waits for the whole GPU and may run out of
        memory: it takes a stack for every thread that the GPU can hold.
        """
        api, call = driver.bindings(), self._context.call
        needed = call(
            "cuFuncGetAttribute", api.CUfunction_attribute.CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES, function
        )
        if needed > call("cuCtxGetLimit", api.CUlimit.CU_LIMIT_STACK_SIZE):
            call("cuCtxSetLimit", api.CUlimit.CU_LIMIT_STACK_SIZE, needed)

    def _load(self, source: str) -> Module:
        image = cubins.cubin(source, nvrtc.architecture(self._context.gpu.capability))
        self._unload_unused()
        module = Module(self._context.own(self._context.call("cuModuleLoadData", image), "cuModuleUnload"))
        # The last reference can go on any thread, or at exit, where a call to the driver may crash.
        weakref.finalize(module, self._unused.append, module.handle).atexit = False
        return module

    def _unload_unused(self) -> None:
        with suppress(IndexError):  # Another thread has taken it.
            while self._unused:
                handle = self._unused.pop()
                self._streams.synchronize()  # Its last launch may be running.
                self._context.destroy(handle)
