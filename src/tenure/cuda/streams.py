"""Submits work, and keeps a user's streams in order with Tenure's own."""

import reprlib
import threading
import time
from collections.abc import Callable
from typing import Any

from tenure.compiler.caches.memory import Cache
from tenure.cuda.context import Context
from tenure.errors import DeviceError, InputError

# The driver's handles for these are also their numbers in DLPack.
LEGACY = 1
PER_THREAD = 2

_FIRST_PAGE = 4096  # Any other handle is an address, and none lies here.
_DISABLE_TIMING = 2  # From CUevent_flags.
_MOST_STREAMS = 64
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

    So a user's stream is made to wait for the legacy one whenever that has new work, and the legacy stream
    waits for an event that follows the last work on each user's stream. The host waits for neither. No stream
    is named after the call that passed it, since its owner may have destroyed it.

    A stream that is capturing a graph gets the work and nothing else: it may not wait for an event from
    outside the capture, nor be asked for its id.
    """

    def __init__(self, context: Context) -> None:
        self._context = context
        # This token stands for all of Tenure's own work so far, and is replaced when there is more.
        self._own = self._finished = object()
        self._followed: Cache[int, object] = Cache(_MOST_STREAMS)  # By the streams' ids, as are the events.
        self._events: dict[int, int] = {}
        self._lock = threading.RLock()  # Of the events.
        self._has_per_thread_work = False  # Since the last `join`.

    def submit(
        self, stream: int | None, function: str, *arguments: object, last: tuple[int, ...] = ()
    ) -> None:
        """Call a function whose arguments are `arguments`, a stream and `last`. None is Tenure's own."""
        context = self._context
        self.run(stream, lambda handle: context.call_within(function, *arguments, handle, *last))

    def run(self, stream: int | None, work: Callable[[int], object], waits: str = "") -> None:
        """Call `work` with the stream's handle, in the context. `waits` says why no graph can capture it."""
        if stream is None or stream == LEGACY:
            if self._events:
                self.join()
            try:
                self._context.run(work, LEGACY)
            finally:
                self._own = object()
        else:
            self._context.run(self._run_on_users, stream, work, waits)

    def _run_on_users(self, stream: int, work: Callable[[int], object], waits: str) -> None:
        call = self._context.call_within
        if call("cuStreamIsCapturing", stream):
            if waits:
                raise uncapturable(stream, waits)
            work(stream)
        elif stream == PER_THREAD:  # The driver orders it with the legacy stream.
            try:
                work(stream)
            finally:
                self._has_per_thread_work = True
        else:
            # The driver gives the handle of a destroyed stream to a new one, but never its id.
            id = int(call("cuStreamGetId", stream))
            if self._followed.get(id) is not self._own:
                self._follow(stream, id)
            try:
                work(stream)
            finally:
                self._record(stream, id)

    def note_work(self) -> None:
        """The legacy stream has more for users' streams to wait for."""
        self._own = object()

    def refuse_capture(self, stream: int, reason: str) -> None:
        if self._is_capturing(stream):
            raise uncapturable(stream, reason)

    def _is_capturing(self, stream: int) -> bool:
        return stream != LEGACY and bool(self._context.call("cuStreamIsCapturing", stream))

    def follow(self, stream: int) -> None:
        """Check a user's stream, and make it wait for Tenure's own work so far."""
        if stream > PER_THREAD:
            self._follow(stream, int(self._context.call("cuStreamGetId", stream)))

    def _follow(self, stream: int, id: int) -> None:
        context, own = self._context, self._own
        if int(context.call("cuStreamGetCtx", stream)) != int(context.handle):
            raise DeviceError(
                f"stream: {stream:#x} does not belong to {context}, where the operands are; make one there"
            )
        self._link(LEGACY, stream)
        self._followed.put(id, own)

    def _record(self, stream: int, id: int) -> None:
        context = self._context
        with self._lock:
            if id not in self._events:
                if len(self._events) >= _MOST_STREAMS:
                    self.join()
                self._events[id] = context.own(
                    context.call("cuEventCreate", _DISABLE_TIMING), "cuEventDestroy"
                )
            context.call_within("cuEventRecord", self._events[id], stream)

    def order(self, first: int, then: int) -> None:
        """Make later work on `then` wait for what is now pending on `first`.

        Whoever launches a graph orders it, so a stream that is capturing one is left as it is.
        """
        first, then = handle_of(first), handle_of(then)
        self.refuse_capture(first, "what it holds has not run, so Tenure cannot wait for it")
        if not self._is_capturing(then):
            self._link(first, then)

    def _link(self, first: int, then: int) -> None:
        call = self._context.call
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
        with self._lock:
            if self._has_per_thread_work:  # The legacy stream waits for that only once it is given more.
                self._has_per_thread_work = False
                self._link(LEGACY, LEGACY)
            for id, event in list(self._events.items()):
                self._context.call("cuStreamWaitEvent", LEGACY, event, 0)
                self.note_work()
                del self._events[id]
                self._context.destroy(event)

    def synchronize(self) -> None:
        """Wait for every stream of the context."""
        own = self._own
        self._context.call("cuCtxSynchronize")
        self._finished = own

    def finish(self) -> None:
        """Wait for the legacy stream. Unlike `wait`, this is for destructors, which would swallow Ctrl-C."""
        if (own := self._own) is not self._finished:
            self._context.call("cuStreamSynchronize", LEGACY)
            self._finished = own

    def wait(self) -> None:
        """Wait for all of Tenure's work. It polls, because Ctrl-C cannot end a wait inside the driver."""
        self.join()
        start, own = time.monotonic(), self._own
        while not self._context.call("cuStreamQuery", LEGACY):
            if (waited := time.monotonic() - start) > _SPIN_SECONDS:
                time.sleep(min(waited / 32, _LONGEST_NAP))
        self._finished = own


def uncapturable(stream: int, reason: str) -> DeviceError:
    return DeviceError(f"stream: {stream:#x} is capturing a graph, but {reason}")
