"""Fails single systems where the plain function would raise, unless an `except` clause takes them."""

from __future__ import annotations

import dis
import functools
import sys
import traceback
from collections.abc import Callable
from types import CodeType, FrameType, FunctionType, NoneType
from typing import Any, Protocol, cast

import numpy as np

from tenure.compiler.ir import building
from tenure.compiler.ir.operations import Failure, Raise
from tenure.compiler.tracing.array import Traced, asarray, is_constant, view_of
from tenure.compiler.tracing.capture.unwatched import Copied
from tenure.compiler.tracing.control.source import PREFIX
from tenure.compiler.tracing.session import at_line, current, located
from tenure.errors import TraceError

HANDLER = f"{PREFIX}handler"  # The parameter of the function that a rewritten `try` statement becomes.
# From Python 3.12, each generator and comprehension has a handler that starts so, and only raises again.
_IMPLICIT_HANDLERS = ("CALL_INTRINSIC_1", "SWAP")
_UNTAKEN = "The `except` clause around this cannot be traced; test for the case with `if`, before the `try`."


class Handler(Protocol):
    def catches(self, error: Exception) -> bool: ...

    def take(self, mask: Traced, error: Exception) -> bool:
        """Send these systems to the `except` clause, if that can be traced."""


def fail_where(mask: Any, status: Failure, message: str, *kinds: type[Exception]) -> None:
    """Stop each system that has an element of the mask set. Its exception will derive from the `kinds`."""
    plain = next((kind for kind in kinds if kind is not np.linalg.LinAlgError), kinds[0])
    _fail(mask, Raise(status, kinds, located(message)), plain(message))


def fail_where_raising(mask: Any, error: Exception) -> None:
    """Stop the systems for which the function raises this."""
    steps = [step for step in traceback.walk_tb(error.__traceback__) if isinstance(step[0].f_globals, Copied)]
    method = type(error).__str__
    text = (current().captures.root(method) if type(method) is FunctionType else str)(error)
    message = at_line(text, steps[-1][0].f_code, steps[-1][1]) if steps else located(text)
    _fail(mask, Raise(Failure.RAISED, (type(error),), message), error)


def raise_if_caught(mask: Callable[[], Any], error: Exception) -> None:
    """For what Python refuses and NumPy answers with NaN. It counts only under an `except` clause."""
    if _handler_of(error) is not None:
        fail_where_raising(mask(), error)


def take_if_caught(mask: Callable[[], Any], error: Exception) -> None:
    """For what a kernel is about to fail. That failure stands if no `except` clause can be traced."""
    if (handler := _handler_of(error)) is not None:
        handler.take(asarray(mask()), error)


def is_caught(error: Exception) -> bool:
    """Whether an `except` clause that may be traced would take the error."""
    return current().takes_handlers and not isinstance(_handler_of(error), _Unreachable | NoneType)


def fail_if_unfinished(live: Any) -> None:
    """Stop each system whose loop has not ended by itself."""
    problem = f"a loop has not ended after max_iterations={current().max_iterations} iterations"
    _fail(live, Raise(Failure.UNCONVERGED, (np.linalg.LinAlgError,), located(problem)), None)


def _fail(mask: Any, how: Raise, error: Exception | None) -> None:
    fails = asarray(np.any(mask))
    if is_constant(fails) and not fails:
        return
    if error is not None and (handler := _handler_of(error)) is not None:
        if handler.take(fails, error):
            return
        how = Raise(how.status, (TraceError, *how.kinds), f"{how.message}\n{_UNTAKEN}")
    building.fail(view_of(fails), how)


class _Unreachable:
    """Stands for an `except` clause that is not rewritten, or that lies beyond a `finally` or a `with`."""

    def catches(self, error: Exception) -> bool:
        return True

    def take(self, mask: Traced, error: Exception) -> bool:
        return False


def _handler_of(error: Exception) -> Handler | None:
    """The innermost of the user's running `try` statements that would catch the error."""
    frame: FrameType | None = sys._getframe()
    must_unwind = False
    while frame is not None:
        if isinstance(frame.f_globals, Copied):
            spans, has_clause = _protection(frame.f_code)
            if frame.f_code.co_varnames[:1] == (HANDLER,):
                if (handler := frame.f_locals[HANDLER]).catches(error):
                    return _Unreachable() if must_unwind else cast(Handler, handler)
            elif any(frame.f_lasti in span for span in spans):
                if has_clause:
                    current().require_rewriting()
                    return _Unreachable()
                must_unwind = True
        frame = frame.f_back
    return None


@functools.lru_cache(maxsize=1024)
def _protection(code: CodeType) -> tuple[list[range], bool]:
    """The instructions at which an exception would run more of this code, and whether that may catch it."""
    if not code.co_exceptiontable:
        return [], False
    bytecode = dis.Bytecode(code)
    names = " ".join(step.opname for step in bytecode)
    has_clause = (
        "CHECK_EXC_MATCH" in names
        or "CHECK_EG_MATCH" in names
        or "PUSH_EXC_INFO POP_TOP" in names
        or "suppress" in code.co_names
    )
    entries = [(range(entry.start, entry.end), entry.target) for entry in vars(bytecode)["exception_entries"]]
    implicit = {step.offset for step in bytecode if step.opname in _IMPLICIT_HANDLERS}

    def is_written(target: int) -> bool:
        return target not in implicit or any(is_written(outer) for span, outer in entries if target in span)

    return [span for span, target in entries if is_written(target)], has_clause
