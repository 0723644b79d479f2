"""Roots of an elementwise function from a guess, by Newton's, Halley's or the secant method."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tenure.compiler.solvers.precision import epsilon
from tenure.compiler.tracing.control.primitives import bounded_loop


class Iterate(NamedTuple):
    """Each field has the shape of x, since each element stops by itself."""

    x: Any
    last_x: Any
    last_f: Any
    is_converged: Any
    is_level: Any  # The slope was zero.
    iterations: Any

    @property
    def is_live(self) -> Any:
        return ~self.is_converged & ~self.is_level & np.isfinite(self.x)


Slope = Callable[[Iterate, Any], Any]  # Given the state and the function's value at its x.


def secant(state: Iterate, f: Any) -> Any:
    return (f - state.last_f) / (state.x - state.last_x)


def halley(first: Any, second: Any, f: Any) -> Any:
    """The slope that turns Newton's step into Halley's, where that is a mild correction."""
    correction = 0.5 * (f / first) * (second / first)
    return np.where(abs(correction) < 1, first * (1 - correction), first)


def newton(
    function: Callable[[Any], Any],
    slope: Slope,
    x: Any,
    before: tuple[Any, Any],
    tol: Any,
    rtol: Any,
    limit: int,
) -> Iterate:
    """`before` is a point and its value, which only the secant method needs."""
    eps = epsilon()

    def iterate(old: Iterate) -> Iterate:
        f = function(old.x)
        rate = slope(old, f)
        is_level = (rate == 0) & (f != 0)
        # An infinite slope gives a step of zero, which would pass for convergence.
        step = np.where((f == 0) | is_level, 0.0, np.where(np.isinf(rate), np.nan, -f / rate))
        x, last_step = old.x + step, abs(old.x - old.last_x)
        is_close = ~is_level & (abs(step) <= tol + np.maximum(rtol, 2 * eps) * abs(x)) & np.isfinite(x)
        # Where rounding is all that is left of f, short steps straddle the root and shrink no further.
        straddles = (np.sign(f) == -np.sign(old.last_f)) & (last_step <= eps**0.5 * np.maximum(abs(x), 1))
        is_noise = straddles & (abs(step) >= 0.5 * last_step) & (abs(step) <= 2 * last_step)
        new = Iterate(x, old.x, f, is_close | is_noise, is_level, old.iterations + 1)
        return (
            new
            if not x.shape
            else Iterate(*(np.where(old.is_live, *pair) for pair in zip(new, old, strict=True)))
        )

    never = np.zeros(x.shape, bool)
    start = Iterate(x, *before, never, never, np.zeros(x.shape, int))
    last: Iterate = bounded_loop(lambda state: state.is_live.any(), iterate, start, limit)[1]
    return last
