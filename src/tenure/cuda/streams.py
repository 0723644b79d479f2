"""Submits work, and keeps a user's streams in order with Tenure's own."""

import reprlib
import time
from typing import Any

from tenure.compiler.caches.memory import Cache
from tenure.cuda.context import Context
from tenure.errors import DeviceError, InputError

# The driver's handles for these are also their numbers in DLPack.
LEGACY = 1
PER_THREAD = 2

_FIRST_PAGE = 4096  # Any other handle is an address, and none lies here.
_DISABLE_TIMING = 2  # From CUevent_flags.
_SPIN_SECONDS = 2e-3
_LONGEST_NAP = 0.01


def handle_of(stream: Any) -> int:
    """The handle of a stream from cuda.core, PyTorch, CuPy or cuda-bindings, or a handle itself."""
    handle = stream
    if type(stream) is not int:
        if (described := getattr(stream, "__cuda_stream__", None)) is not None:
            match described() if callable(described) else described:
                case (0, value):
                    handle = value
        elif type(stream).__name__ in ("CUstream", "cudaStream_t"):
            handle = int(stream)
        else:
            handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", None))
    if type(handle) is not int or not (0 <= handle <= PER_THREAD or _FIRST_PAGE <= handle < 1 << 63):
        raise InputError(
            f"stream: {reprlib.repr(stream)} is not a CUDA stream; "
            "pass one from PyTorch, CuPy or cuda.core, or its handle"
        )
    return handle or LEGACY


class Streams:
    """Tenure's own work goes to the legacy stream, which a non-blocking stream ignores in both directions.

    So a user's stream is made to wait for the legacy one whenever that has new work, and Tenure's own work
    waits for the whole context if a user's stream had some. A loop on one stream pays for neither. No stream
    is named after the call that passed it, since its owner may have destroyed it.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        # Each token stands for all the work so far, and is replaced when there is more.
        self._own = object()
        self._users = self._joined = object()
        self._followed: Cache[int, object] = Cache(64)  # By the streams' ids.

    def submit(
        self, stream: int | None, function: str, *arguments: object, last: tuple[int, ...] = ()
    ) -> None:
        """Call a function whose arguments are `arguments`, a stream and `last`. None is Tenure's own."""
        if stream is None:
            self.join()
            stream = LEGACY
        elif stream > PER_THREAD and self._followed.get(self._id(stream)) is not self._own:
            self.follow(stream)
        try:
            self._context.call(function, *arguments, stream, *last)
        finally:
            if stream == LEGACY:
                self.note_work()
            else:
                self._users = object()

    def note_work(self) -> None:
        """The legacy stream has more for users' streams to wait for."""
        self._own = object()

    def follow(self, stream: int) -> None:
        """Check a user's stream, and make it wait for Tenure's own work so far."""
        if stream in (LEGACY, PER_THREAD):  # The driver orders these two with each other.
            return
        context, own = self._context, self._own
        if int(context.call("cuStreamGetCtx", stream)) != int(context.handle):
            raise DeviceError(
                f"stream: {stream:#x} does not belong to {context}, where the operands are; make one there"
            )
        self.order(LEGACY, stream)
        self._followed.put(self._id(stream), own)

    def _id(self, stream: int) -> int:
        """The driver gives the handle of a destroyed stream to a new one, but never its id."""
        return int(self._context.call("cuStreamGetId", stream))

    def order(self, first: int, then: int) -> None:
        """Make later work on `then` wait for what is now pending on `first`."""
        first, then, call = handle_of(first), handle_of(then), self._context.call
        event = call("cuEventCreate", _DISABLE_TIMING)
        try:
            call("cuEventRecord", event, first)
            call("cuStreamWaitEvent", then, event, 0)
        finally:
            call("cuEventDestroy", event)  # The driver keeps it for as long as it is waited for.
        if then == LEGACY:
            self.note_work()

    def join(self) -> None:
        """Make Tenure's own work come after all that it put on users' streams."""
        if self._users is not self._joined:
            self.synchronize()

    def synchronize(self) -> None:
        """Wait for every stream of the context."""
        users = self._users
        self._context.call("cuCtxSynchronize")
        self._joined = users

    def wait(self) -> None:
        """Wait for Tenure's own work. It polls, because Ctrl-C cannot end a wait inside the driver."""
        start = time.monotonic()
        while not self._context.call("cuStreamQuery", LEGACY):
            if (waited := time.monotonic() - start) > _SPIN_SECONDS:
                time.sleep(min(waited / 32, _LONGEST_NAP))
