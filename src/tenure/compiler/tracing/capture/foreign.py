"""Turns the error of code that cannot take a traced form into a refusal."""

from __future__ import annotations

import opcode
import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from types import TracebackType

import numpy as np

from tenure.compiler.tracing.array import is_traced
from tenure.compiler.tracing.capture import libraries, standins, twins
from tenure.compiler.tracing.capture.unwatched import Copied
from tenure.compiler.tracing.counterparts import Counterpart
from tenure.compiler.tracing.session import at_line, current
from tenure.errors import TenureError, TraceError

_KINDS = (TypeError, ValueError, AttributeError, NotImplementedError, pickle.PicklingError)
_REMEDY = "if the plain function runs, compute this outside the compiled function and pass it in"


@contextmanager
def foreign_errors_refused() -> Iterator[None]:
    try:
        yield
    except _KINDS as error:
        steps = list(_steps(error.__traceback__))
        copies = [index for index, step in enumerate(steps) if isinstance(step.tb_frame.f_globals, Copied)]
        if not copies or current().refusal is not None or not _is_foreign(error, steps[copies[-1] :]):
            raise
        last = steps[copies[-1]]
        problem = f"this cannot be traced ({type(error).__name__}: {error}); {_REMEDY}"
        raise TraceError(at_line(problem, last.tb_frame.f_code, last.tb_lineno)) from error


def _steps(step: TracebackType | None) -> Iterator[TracebackType]:
    while step is not None:
        yield step
        step = step.tb_next


def _is_foreign(error: Exception, steps: list[TracebackType]) -> bool:
    """The function's own errors keep their types: what it raises, a wrong attribute, a bad value.

    The steps lead from the last line of the function that ran to the error.
    """
    if isinstance(error, TenureError | np.linalg.LinAlgError):
        return False
    for frame in (step.tb_frame for step in steps[1:]):
        is_ours = str(frame.f_globals.get("__name__")).startswith("tenure.")
        if not is_ours and any(map(_is_form, frame.f_locals.values())):
            return True
    is_raised = steps[-1].tb_frame.f_code.co_code[steps[-1].tb_lasti] == opcode.opmap["RAISE_VARARGS"]
    return type(error) in (TypeError, pickle.PicklingError) and not is_raised


def _is_form(value: object) -> bool:
    kind = type(value)
    return (
        is_traced(value)
        or standins.is_standin(value)
        or issubclass(kind, Counterpart)
        or kind in libraries.PROXIES
        or twins.original(kind) is not kind
    )
