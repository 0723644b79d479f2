"""Fails single systems where the plain function would raise, unless an `except` clause takes them."""

from __future__ import annotations

import dis
import functools
import sys
import traceback
from collections.abc import Callable, Iterator
from types import CodeType, FrameType
from typing import Any, Protocol

import numpy as np

from tenure.compiler.ir import building
from tenure.compiler.ir.operations import Failure, Raise
from tenure.compiler.tracing.array import Traced, asarray, is_constant, view_of
from tenure.compiler.tracing.capture.unwatched import Copied
from tenure.compiler.tracing.control.source import PREFIX
from tenure.compiler.tracing.session import at_line, current, located
from tenure.errors import TraceError

HANDLER = f"{PREFIX}handler"  # The parameter of the function that a rewritten `try` statement becomes.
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
    message = at_line(str(error), steps[-1][0].f_code, steps[-1][1]) if steps else located(str(error))
    _fail(mask, Raise(Failure.RAISED, (type(error),), message), error)


def raise_if_caught(mask: Callable[[], Any], error: Exception) -> None:
    """For what Python refuses and NumPy answers with NaN. It counts only under an `except` clause."""
    if any(handler is None or handler.catches(error) for handler in _handlers()):
        fail_where_raising(mask(), error)


def fail_if_unfinished(live: Any) -> None:
    """Stop each system whose loop has not ended by itself."""
    problem = f"a loop has not ended after max_iterations={current().max_iterations} iterations"
    _fail(live, Raise(Failure.UNCONVERGED, (np.linalg.LinAlgError,), located(problem)), None)


def _fail(mask: Any, how: Raise, error: Exception | None) -> None:
    fails = asarray(np.any(mask))
    if is_constant(fails) and not fails:
        return
    for handler in _handlers() if error else ():
        if handler is None or (error and handler.catches(error)):
            if handler and error and handler.take(fails, error):
                return
            how = Raise(how.status, (TraceError, *how.kinds), f"{how.message}\n{_UNTAKEN}")
            break
    building.fail(view_of(fails), how)


def _handlers() -> Iterator[Handler | None]:
    """The user's running `try` statements, innermost first. None stands for one that is not rewritten."""
    frame: FrameType | None = sys._getframe()
    while frame is not None:
        if isinstance(frame.f_globals, Copied):
            if frame.f_code.co_varnames[:1] == (HANDLER,):
                yield frame.f_locals[HANDLER]
            elif any(frame.f_lasti in span for span in _protected(frame.f_code)):
                current().require_rewriting()
                yield None
        frame = frame.f_back


@functools.lru_cache(maxsize=1024)
def _protected(code: CodeType) -> list[range]:
    """The instructions whose exceptions the code may catch. Of `with` blocks, only `suppress` counts."""
    entries = vars(dis.Bytecode(code))["exception_entries"] if code.co_exceptiontable else []
    names = [step.opname for step in dis.get_instructions(code)] if entries else []
    catches = names.count("PUSH_EXC_INFO") > names.count("WITH_EXCEPT_START") or "suppress" in code.co_names
    return [range(entry.start, entry.end) for entry in entries if catches]
