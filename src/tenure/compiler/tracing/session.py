"""The trace that a thread is in the middle of, and errors that point at the user's line."""

from __future__ import annotations

import functools
import linecache
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar
from types import CodeType, FrameType
from typing import TYPE_CHECKING, Any

import numpy as np

from tenure.compiler.ir.building import Builder
from tenure.compiler.ir.graph import Node, Source, View
from tenure.compiler.tracing.elements import Elements
from tenure.errors import TraceError

if TYPE_CHECKING:
    from tenure.compiler.tracing.capture.captures import Captures
    from tenure.compiler.tracing.control.relays import Relay
    from tenure.compiler.tracing.storage import Contents, Storage

# Code from these packages and the standard library runs as it is. All other code is traced as a copy.
_LIBRARIES = frozenset({"numpy", "scipy", "tenure", "jax", "jaxlib", "pandas", "torch"})
_STANDARD = linecache.__file__.rpartition("linecache")[0]  # The folder of the standard library.
MAX_ITERATIONS = 10_000
_DEEPEST_RECURSION = 16
_HEAP_TYPE = 1 << 9  # The flag of a class that was made at run time.


class Scope(Builder):
    """The body of the function or of a region. What is computed in it means nothing once it is closed.

    Attributes:
        journal: For an arm of Python's own control flow, what the older arrays that it changes held before.
            Other regions may not change those.
        is_conditional: Whether it is such an arm, or lies in one.
        openers: The code that opened each of those arms.
    """

    def __init__(self, dtype: np.dtype[Any], outer: Scope | None = None, *, is_arm: bool = False) -> None:
        super().__init__(dtype, _source)
        self.is_open, self._outer = True, outer
        self.journal: dict[Storage, Contents] | None = {} if is_arm else None
        self.is_conditional: bool = is_arm or (outer is not None and outer.is_conditional)
        self.openers: tuple[CodeType, ...] = outer.openers if outer else ()
        self.checked: set[Node] = set()  # The nodes that are known here to be exact enough for an index.

    def may_change(self, home: Scope) -> bool:
        """Whether an array that was made in that scope may be written in this one."""
        scope: Scope | None = self
        while scope is not None and scope is not home and scope.journal is not None:
            scope = scope._outer
        return scope is home


class RewritingRequired(BaseException):
    """Ends a trace whose functions run as they are, because one has asked for the truth of a traced value."""


class Session:
    """One attempt to trace a function.

    Attributes:
        takes_handlers: Whether `except` clauses are traced for the systems that raise.
        lines: For the id of each variable's cell, the line that last bound it.
        choices: For the id of each object that a join has merged, that object and its sources.
        attempts: The number of `try` statements whose bodies are running.
        relays: Those of the arms and loops that are running inside them, the innermost last.
        final_checks: These may refuse the trace once the function has returned.
    """

    captures: Captures
    needs_rewriting = takes_handlers = has_taken_handler = has_solver = _is_recursing = False

    def __init__(self, dtype: np.dtype[Any], max_iterations: int = MAX_ITERATIONS) -> None:
        self.dtype, self.max_iterations = dtype, max_iterations
        self.elements = Elements()
        self.outermost = self.scope = Scope(dtype)
        self.tables: dict[object, View] = {}  # The large constants that have been indexed.
        self.integers: set[Node] = set()  # Some nodes that hold integers in the plain function.
        self.lines: dict[int, int] = {}
        self.choices: dict[int, tuple[Any, ...]] = {}
        self.attempts = 0
        self.relays: list[Relay] = []
        self.final_checks: list[Callable[[], None]] = []
        self.refusal: TraceError | None = None
        self.on_result: Callable[[str, Any], None] | None = None  # Sees what each outermost rule gives.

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

    def require_rewriting(self) -> None:
        if self.captures.rewrite is None:
            self.needs_rewriting = True  # In case the user's code catches the exception.
            raise RewritingRequired

    def inner_scope(self) -> AbstractContextManager[Scope]:
        return self.reopened(Scope(self.dtype, self.scope))

    def conditional_scope(self) -> Scope:
        """Refuses a recursion that tests traced values, long before it has had time to branch out."""
        scope = Scope(self.dtype, self.scope, is_arm=True)
        if (frame := user_frame()) is not None:
            scope.openers += (frame.f_code,)
            if scope.openers.count(frame.f_code) > _DEEPEST_RECURSION:  # A loop in a `try` does that too.
                calls = sum(caller.f_code is frame.f_code for caller, _ in traceback.walk_stack(frame))
                self._is_recursing |= calls > _DEEPEST_RECURSION
        if self._is_recursing:
            problem = f"a recursion goes over {_DEEPEST_RECURSION} calls deep under traced conditions"
            raise refuse(problem, "write it as a loop")
        return scope

    @contextmanager
    def reopened(self, scope: Scope) -> Iterator[Scope]:
        outer, self.scope, scope.is_open = self.scope, scope, True
        try:
            with scope.active():
                yield scope
        finally:
            self.scope, scope.is_open = outer, False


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
    return refusal(located(f"{problem}; {remedy}"))


def refusal(message: str) -> TraceError:
    error = TraceError(message)
    if (session := ACTIVE.get()) is not None and session.refusal is None:
        session.refusal = error
    return error


def located(message: str) -> str:
    """The message, followed by the line of the user's code that is running."""
    frame = user_frame()
    return message if frame is None else at_line(message, frame.f_code, frame.f_lineno)


def at_line(message: str, code: CodeType, line: int) -> str:
    text = linecache.getline(code.co_filename, line).strip()
    return f"{message}\n  {code.co_filename}:{line}, in {code.co_name}\n    {text}".rstrip()


def _source() -> Source | None:
    frame = user_frame()
    return frame and Source(frame.f_code.co_filename, frame.f_lineno, frame.f_lasti)


def user_frame() -> FrameType | None:
    frame: FrameType | None = sys._getframe()
    while frame is not None and is_library(frame.f_globals.get("__name__")):
        frame = frame.f_back
    return frame


def library_call() -> str | None:
    """The name of the function of another library that the user's line has called, if it is in Python."""
    frame, user = sys._getframe(), user_frame()
    while frame.f_back is not None and frame.f_back is not user:
        frame = frame.f_back
    module = str(frame.f_globals.get("__name__"))
    if user is None or module.startswith("tenure."):
        return None
    owner, name = frame.f_locals.get("self"), frame.f_code.co_name
    name = name if owner is None else f"{type(owner).__name__}.{name}".removesuffix(".__call__")
    return ".".join([*(part for part in module.split(".") if not part.startswith("_")), name])
