"""The trace that a thread is in the middle of, and errors that point at the user's line."""

from __future__ import annotations

import functools
import linecache
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Any

import numpy as np

from tenure.compiler.ir.building import Builder
from tenure.compiler.ir.graph import Node, Source
from tenure.compiler.tracing.elements import Elements
from tenure.errors import TraceError

if TYPE_CHECKING:
    from tenure.compiler.tracing.capture.captures import Captures

# Code from these packages and the standard library runs as it is. All other code is traced as a copy.
_LIBRARIES = frozenset({"numpy", "scipy", "tenure", "jax", "jaxlib", "pandas", "torch"})
_STANDARD = linecache.__file__.rpartition("linecache")[0]  # The folder of the standard library.
MAX_ITERATIONS = 10_000
_HEAP_TYPE = 1 << 9  # The flag of a class that was made at run time.


class Scope(Builder):
    """The body of the function or of a scan. What is computed in it means nothing once it is closed."""

    is_open = True

    def __init__(self, dtype: np.dtype[Any], locate: Callable[[], Source | None]) -> None:
        super().__init__(dtype, locate)
        self.checked: set[Node] = set()  # The nodes that are known here to be exact enough for an index.


class Session:
    captures: Captures

    def __init__(self, dtype: np.dtype[Any], max_iterations: int = MAX_ITERATIONS) -> None:
        self.dtype, self.max_iterations = dtype, max_iterations
        self.elements = Elements()
        self.outermost = self.scope = Scope(dtype, _source)
        self.integers: set[Node] = set()  # Some nodes that hold integers in the plain function.
        self.refusal: TraceError | None = None

    @contextmanager
    def entered(self) -> Iterator[None]:
        token = ACTIVE.set(self)
        try:
            with self.outermost.active():
                yield
        except Exception as error:
            if self.refusal is None or error is self.refusal:
                raise
        finally:
            ACTIVE.reset(token)
            self.outermost.is_open = False
            self.captures.forget()
        # NumPy may have reworded the refusal, or an `except` may have taken a path that real arrays do not.
        if self.refusal is not None:
            raise self.refusal

    @contextmanager
    def inner_scope(self) -> Iterator[Builder]:
        outer, self.scope = self.scope, Scope(self.dtype, _source)
        try:
            with self.scope.active():
                yield self.scope
        finally:
            self.scope.is_open = False
            self.scope = outer


ACTIVE: ContextVar[Session | None] = ContextVar("session", default=None)


def current() -> Session:
    session = ACTIVE.get()
    if session is None:
        raise refuse("a traced value is used outside the call that made it", "return it from the function")
    return session


@functools.lru_cache(maxsize=1024)
def is_library(module: str | None) -> bool:
    package = (module or "").partition(".")[0]
    if package not in sys.stdlib_module_names:
        return package in _LIBRARIES
    # The user's own `trace.py` or `wave.py` hides the standard one.
    file = getattr(sys.modules.get(package), "__file__", None)
    return file is None or not file.endswith(".py") or file.startswith(_STANDARD)


def is_library_class(kind: type) -> bool:
    # A class that `exec` or `make_dataclass` made claims to come from one of these modules.
    if kind.__module__ in ("builtins", "types", "abc") and kind.__flags__ & _HEAP_TYPE:
        return getattr(sys.modules[kind.__module__], kind.__name__, None) is kind
    return is_library(kind.__module__)


def refuse(problem: str, remedy: str) -> TraceError:
    """The error to raise for something that cannot be traced. The trace fails even if it is caught."""
    error = TraceError(located(f"{problem}; {remedy}"))
    if (session := ACTIVE.get()) is not None and session.refusal is None:
        session.refusal = error
    return error


def located(message: str) -> str:
    """The message, followed by the line of the user's code that is running."""
    frame = _user_frame()
    return message if frame is None else at_line(message, frame.f_code, frame.f_lineno)


def at_line(message: str, code: CodeType, line: int) -> str:
    text = linecache.getline(code.co_filename, line).strip()
    return f"{message}\n  {code.co_filename}:{line}, in {code.co_name}\n    {text}".rstrip()


def _source() -> Source | None:
    frame = _user_frame()
    return frame and Source(frame.f_code.co_filename, frame.f_lineno, frame.f_lasti)


def _user_frame() -> FrameType | None:
    frame: FrameType | None = sys._getframe()
    while frame is not None and is_library(frame.f_globals.get("__name__")):
        frame = frame.f_back
    return frame
