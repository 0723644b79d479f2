"""Loads the driver, calls it, and turns its statuses into errors."""

import functools
import os
from importlib import import_module
from typing import Any, NamedTuple

from tenure.errors import DeviceError, OutOfMemoryError

_OLDEST_DRIVER = 13000  # As cuDriverGetVersion counts. It runs the cubins of every NVRTC 13.

# From CUresult.
_OUT_OF_MEMORY = 2
_NOT_INITIALIZED = 3
_NO_DEVICE = 100
_NOT_READY = 600

_FORKED = (
    "CUDA was started before this process forked, and only the parent may use it; "
    "start workers with the 'spawn' or 'forkserver' method"
)

_started = False
_inherited = False


class Gpu(NamedTuple):
    index: int  # type: ignore[assignment]
    handle: Any
    name: str
    capability: int  # 90 for sm_90.
    multiprocessors: int
    shared_bytes: int  # The most shared memory that a block can ask for.


def library(name: str) -> Any:
    """A module of cuda-bindings."""
    try:
        return import_module(f"cuda.bindings.{name}")
    except ImportError as error:
        raise DeviceError(
            f"device: cuda-bindings cannot be imported ({error}); pip install 'tenure[cuda]'"
        ) from error


@functools.cache
def bindings() -> Any:
    return library("driver")


def call(caller: object, function: str, *arguments: object) -> Any:
    """The function's result, if it has one. A query gives whether the work is done."""
    if _inherited:
        raise DeviceError(f"{caller}: {_FORKED}")
    status, *results = getattr(bindings(), function)(*arguments)
    if status and status != _NOT_READY:
        raise _failure(caller, function, status)
    return results[0] if results else not status


def gpus() -> tuple[Gpu, ...]:
    """Every GPU that the driver shows. There is at least one."""
    if _inherited:
        raise DeviceError(f"device: {_FORKED}")
    return _survey()


@functools.cache
def _survey() -> tuple[Gpu, ...]:
    global _started
    api = bindings()
    try:
        (status,) = api.cuInit(0)
    except RuntimeError as error:  # The library itself is missing, and so cannot return a status.
        raise DeviceError(
            f"device: the NVIDIA driver cannot be loaded; install one for CUDA 13 or later ({error})"
        ) from error
    if status == _NOT_INITIALIZED:  # Another library started it.
        raise DeviceError(f"device: cuInit failed, most likely because {_FORKED}")
    if status and status != _NO_DEVICE:
        raise _failure("device", "cuInit", status)
    count = 0
    if not status:
        _started = True
        count = call("device", "cuDeviceGetCount")
    if not count:
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        way_out = "check nvidia-smi" if visible is None else f"CUDA_VISIBLE_DEVICES is {visible!r}"
        raise DeviceError(f"device: the NVIDIA driver finds no GPU; {way_out}")
    if (version := call("device", "cuDriverGetVersion")) < _OLDEST_DRIVER:
        raise DeviceError(
            f"device: the NVIDIA driver is for CUDA {version // 1000}.{version % 1000 // 10}; "
            "install one for CUDA 13 or later"
        )
    return tuple(map(_describe, range(count)))


def _describe(index: int) -> Gpu:
    handle = call("device", "cuDeviceGet", index)

    def attribute(name: str) -> int:
        which = getattr(bindings().CUdevice_attribute, f"CU_DEVICE_ATTRIBUTE_{name}")
        return int(call("device", "cuDeviceGetAttribute", which, handle))

    name = call("device", "cuDeviceGetName", 256, handle).partition(b"\0")[0].decode(errors="replace")
    capability = 10 * attribute("COMPUTE_CAPABILITY_MAJOR") + attribute("COMPUTE_CAPABILITY_MINOR")
    sizes = attribute("MULTIPROCESSOR_COUNT"), attribute("MAX_SHARED_MEMORY_PER_BLOCK_OPTIN")
    return Gpu(index, handle, name, capability, *sizes)


def _failure(caller: object, function: str, status: Any) -> Exception:
    unknown, text = bindings().cuGetErrorString(status)
    problem = f"{caller}: {function} failed with {status.name}" + ("" if unknown else f" ({text.decode()})")
    if status == _OUT_OF_MEMORY:
        return OutOfMemoryError(f"{problem}; free some tensors, and trim() the device")
    return DeviceError(problem)


def _disown_after_fork() -> None:
    global _inherited
    _inherited = _started


os.register_at_fork(after_in_child=_disown_after_fork)
