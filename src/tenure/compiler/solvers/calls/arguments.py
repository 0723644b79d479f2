"""Checks what the solvers' arguments have in common."""

from __future__ import annotations

from collections.abc import Collection
from typing import Any

import numpy as np

from tenure.compiler.ir.operations import Failure
from tenure.compiler.solvers.box import Box
from tenure.compiler.solvers.recording import floats
from tenure.compiler.tracing.array import varies
from tenure.compiler.tracing.control.failures import fail_where
from tenure.compiler.tracing.session import current, located, refuse
from tenure.errors import InputError

DIFFERENCES = ("2-point", "3-point", "cs")  # Each approximates the exact derivative, which is used instead.


def invalid(name: str, problem: str) -> InputError:
    return InputError(located(f"{name}: {problem}"))


def reject_where(name: str, mask: Any, problem: str) -> None:
    """Raise `ValueError` for the systems with an element of the mask set, and at once if all have one."""
    if varies(mask):
        fail_where(mask, Failure.RAISED, f"{name}: {problem}", ValueError)
    elif np.any(mask):
        raise invalid(name, problem)


def fail_unconverged(name: str, mask: Any, problem: str, kind: type[Exception] = RuntimeError) -> None:
    fail_where(mask, Failure.UNCONVERGED, f"{name}: {problem}", np.linalg.LinAlgError, kind)


def refuse_given(name: str, **options: Any) -> None:
    """Refuse each of these options that is neither None, False, 0 nor an empty container."""
    for key, value in options.items():
        if value is not None and not (isinstance(value, int | tuple | list | dict) and not value):
            raise refuse(f"{name} cannot be traced with {key}", "leave it out")


def choice(name: str, key: str, value: Any, known: Collection[str]) -> str:
    if isinstance(value, str) and value.lower() in known:
        return value.lower()
    raise refuse(f"{name} cannot be traced with {key}={value!r}", f"use one of {', '.join(known)}")


def limit(name: str, key: str, count: Any, default: int, least: int = 1) -> int:
    """How often a solver's loop may run, which the compiled function's `max_iterations` also bounds."""
    if varies(count):
        raise refuse(f"{name}: {key} is traced", "make it a keyword-only argument, which is static")
    if count is not None and not count >= least:
        raise invalid(name, f"{key} is {count}, but must be at least {least}")
    return int(min(default if count is None else count, current().max_iterations))


def vector(name: str, key: str, value: Any) -> Any:
    array = np.atleast_1d(floats(value))
    if array.ndim != 1 or not array.size:
        raise invalid(name, f"{key} has shape {array.shape}, but must have one axis that is not empty")
    return array


def extra(args: Any) -> tuple[Any, ...]:
    return args if isinstance(args, tuple) else (args,)


def box_of(name: str, lower: Any, upper: Any, n: int) -> Box | None:
    """None if every side is known to be open."""
    sides = [floats(lower), floats(upper)]
    if any(side.shape not in ((), (1,), (n,)) for side in sides):
        raise invalid(name, f"the bounds have shapes {sides[0].shape} and {sides[1].shape}, for {n} unknowns")
    if not varies(sides) and np.all(sides[0] == -np.inf) and np.all(sides[1] == np.inf):
        return None
    return Box(*(np.broadcast_to(side, (n,)) for side in sides))
