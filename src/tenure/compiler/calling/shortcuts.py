"""What native/compiler/shortcuts.cpp needs in order to repeat a call of plain arrays without its checks."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tenure.compiler.calling.call import Call
from tenure.compiler.ir.layout import Shape
from tenure.compiler.lowering.backend import Failures, Launch
from tenure.compiler.tracing.capture.guards import Check, never_stale


class Shortcut(NamedTuple):
    """The native code reads the fields by position."""

    is_stale: Check | None  # None if the function captures nothing.
    launch: Launch
    results: tuple[tuple[Shape, np.dtype[Any]], ...]
    pack: Callable[[Sequence[Any]], Any] | None  # None if the function returns one bare array.
    error: Callable[[Failures], BaseException]


def shortcut_to(call: Call) -> Shortcut:
    trace = call.trace
    return Shortcut(
        None if trace.is_stale is never_stale else trace.is_stale,
        call.launch,
        call.results,
        None if trace.is_bare else trace.pack,
        call.error,
    )
