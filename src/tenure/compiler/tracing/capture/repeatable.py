"""Refuses a function whose graph depends on random numbers that it draws."""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import TYPE_CHECKING

from tenure.compiler.ir.fingerprint import fingerprint
from tenure.compiler.tracing.capture import randomness
from tenure.compiler.tracing.capture.captures import Captures
from tenure.errors import TraceError

if TYPE_CHECKING:
    from tenure.compiler.tracing.traces import Trace

_TRIALS = 16  # A fair coin falls alike in all of them once in 65,536 times.
_TRIALS_FOR_ENTROPY = 2  # Fewer, since even `RandomState(0)` takes entropy, which its seed then replaces.


def without_draws(attempt: Callable[[Captures], Trace]) -> Trace:
    """Trace a function. While numbers are being drawn, trace it again to learn whether they matter."""
    digests = set()
    for trial in itertools.count():
        captures = Captures()
        trace, draws = attempt(captures), captures.draws
        has_advanced = draws.has_advanced()
        if not has_advanced and not draws.has_used_entropy:
            break
        # In the first trial, a generator may only have been imported.
        if trial and has_advanced and draws.sampler is not None:
            raise TraceError(draws.sampler)
        digests.add(fingerprint(trace.graph))
        if len(digests) > 1:
            raise randomness.refusal(f"{trace._name} calls a library that draws random numbers, which")
        if trial >= (_TRIALS if has_advanced else _TRIALS_FOR_ENTROPY):
            break
    return trace
