"""The graphs that a function has had, so that tracing it again need not compile it again."""

from __future__ import annotations

import sys
import warnings
from collections.abc import Hashable
from types import FrameType

from tenure.compiler.caches.memory import Cache
from tenure.compiler.calling.call import Optimized
from tenure.compiler.ir.fingerprint import fingerprint
from tenure.compiler.lowering.backend import Code, Engine
from tenure.compiler.passes import optimize
from tenure.compiler.tracing import Trace

_PATIENCE = 16  # How many traces in a row may repeat an earlier graph without a warning.


class History:
    def __init__(self, function: str, engine: Engine) -> None:
        self._function, self._engine = function, engine
        self._codes: Cache[bytes, Cache[Hashable, Code]] = Cache(64)
        self._graphs: Cache[bytes, None] = Cache(1 << 14)
        self._repeats = 0
        self._has_warned = False

    def add(self, trace: Trace) -> Optimized:
        """The trace, with whatever code an equal graph has. Warns once if traces are not being reused."""
        digest = fingerprint(trace.graph)
        self._repeats = self._repeats + 1 if digest in self._graphs else 0
        self._graphs.put(digest, None)
        if trace.unwatched is not None:
            self._warn(f"is traced again on every call, since {trace.unwatched}")
        elif self._repeats >= _PATIENCE:
            self._warn(
                "is traced again and again: it changes a value that it reads, such as a counter, or its "
                "calls alternate among more objects, values or shapes than it keeps programs for"
            )
        optimized = Optimized(
            trace, optimize(trace.graph), self._engine, self._codes.get(digest) or Cache(16)
        )
        self._codes.put(digest, optimized.codes)
        return optimized

    def _warn(self, problem: str) -> None:
        if self._has_warned:
            return
        self._has_warned = True
        frame: FrameType | None = sys._getframe()
        level = 1
        while frame is not None and str(frame.f_globals.get("__name__")).startswith("tenure."):
            frame, level = frame.f_back, level + 1
        advice = "The results are right, but slow. Pass what varies as an input, or freeze it with bind()"
        warnings.warn(f"{self._function} {problem}\n{advice}", RuntimeWarning, stacklevel=level)
