"""What another library would do through the driver, without Tenure's help."""

import weakref
from contextlib import contextmanager

import numpy as np

from tenure.cuda import driver

NON_BLOCKING = 1


def call(function, *arguments):
    return driver.call("test", function, *arguments)


@contextmanager
def context(index):
    handle = driver.gpus()[index].handle
    primary = call("cuDevicePrimaryCtxRetain", handle)
    call("cuCtxPushCurrent", primary)
    try:
        yield int(primary)
    finally:
        call("cuCtxPopCurrent")
        call("cuDevicePrimaryCtxRelease", handle)


@contextmanager
def stream(index=0):
    """The handle of a stream that does not wait for the legacy one."""
    with context(index):
        handle = int(call("cuStreamCreate", NON_BLOCKING))
        try:
            yield handle
        finally:
            call("cuStreamDestroy", handle)


def read(tensor, stream):
    """What a consumer sees on that stream."""
    array = np.empty(tensor.shape, tensor.dtype)
    call("cuMemcpyDtoHAsync", array.ctypes.data, tensor._pin().address, array.nbytes, stream)
    call("cuStreamSynchronize", stream)
    return array.tolist()


@contextmanager
def capture(stream):
    """Captures a graph as PyTorch does, in the strictest mode. It yields a function to launch that later."""
    graphs = []

    def launch():
        executable = call("cuGraphInstantiate", graphs[0], 0)
        call("cuGraphLaunch", executable, stream)
        call("cuStreamSynchronize", stream)
        call("cuGraphExecDestroy", executable)

    call("cuStreamBeginCapture", stream, driver.bindings().CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL)
    try:
        yield launch
    finally:
        graphs.append(call("cuStreamEndCapture", stream))
        weakref.finalize(launch, call, "cuGraphDestroy", graphs[0]).atexit = False
