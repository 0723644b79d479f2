"""Loads kernels into a context, and launches them."""

import ctypes
import weakref
from contextlib import suppress
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenure.compiler.caches.memory import Cache
from tenure.cuda import cubins, nvrtc
from tenure.cuda.context import Context
from tenure.cuda.streams import Streams
from tenure.memory import Tensor

# A tensor stands for the address of its first element. Anything else is passed by value, as its bytes.
Parameter = Tensor | np.generic | NDArray[Any] | bytes


class Module:
    """Stays loaded for as long as this object lives."""

    def __init__(self, handle: int) -> None:
        self.handle = handle


class Kernel:
    def __init__(self, module: Module, function: Any, streams: Streams) -> None:
        self._module, self._function, self._streams = module, function, streams

    def launch(self, blocks: int, threads: int, *parameters: Parameter, stream: int | None = None) -> None:
        """Submit a grid of `blocks` blocks of `threads` threads each, without waiting for it."""
        self.submit(Grid(blocks, threads, *parameters), stream)

    def submit(self, grid: "Grid", stream: int | None) -> None:
        # Once the work is submitted, the pool waits for it before it reuses a block.
        _pins = [tensor._pin() for tensor in grid.tensors]
        shape = (grid.blocks, 1, 1, grid.threads, 1, 1, 0)
        self._streams.submit(stream, "cuLaunchKernel", self._function, *shape, last=(grid.parameters, 0))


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

    def kernel(self, source: str, name: str) -> Kernel:
        """The `extern "C" __global__` function of that name."""
        module = self._recent.get(source) or self._recent.put(source, self._load(source))
        function = self._context.call("cuModuleGetFunction", module.handle, name.encode())
        return Kernel(module, function, self._streams)

    def _load(self, source: str) -> Module:
        image = cubins.cubin(source, nvrtc.architecture(self._context.gpu.capability))
        self._unload_unused()
        module = Module(int(self._context.call("cuModuleLoadData", image)))
        self._context.modules.add(module.handle)
        # The last reference can go on any thread, or at exit, where a call to the driver may crash.
        weakref.finalize(module, self._unused.append, module.handle).atexit = False
        return module

    def _unload_unused(self) -> None:
        with suppress(IndexError, KeyError):  # Another thread has taken it.
            while self._unused:
                handle = self._unused.pop()
                self._streams.synchronize()  # Its last launch may be running.
                self._context.modules.remove(handle)
                self._context.call("cuModuleUnload", handle)
