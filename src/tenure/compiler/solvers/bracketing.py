"""The root of a scalar function between two points, by Brent's method."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tenure.compiler.solvers.precision import smallest
from tenure.compiler.tracing.control.primitives import bounded_loop


class Point(NamedTuple):
    x: Any
    f: Any

    def unless(self, mask: Any, other: Point) -> Point:
        return Point(np.where(mask, other.x, self.x), np.where(mask, other.f, self.f))


class Bracket(NamedTuple):
    """The root lies between `best` and `opposite`. `previous` was the best before the last step."""

    best: Point
    opposite: Point
    previous: Point
    step: Any
    earlier_step: Any
    iterations: Any


def brent(
    function: Callable[[Any], Any], a: Point, b: Point, xtol: Any, rtol: Any, limit: int
) -> tuple[Any, Bracket]:
    """Whether the bracket is still too wide after `limit` iterations, and the bracket. NaN ends it."""

    def tolerance(state: Bracket) -> Any:
        return 0.5 * (np.maximum(xtol, smallest()) + rtol * abs(state.best.x))

    def half_width(state: Bracket) -> Any:
        return 0.5 * state.opposite.x - 0.5 * state.best.x

    def is_wide(state: Bracket) -> Any:
        return (abs(half_width(state)) > tolerance(state)) & (abs(state.best.f) > 0)

    def iterate(state: Bracket) -> Bracket:
        best, opposite, previous, step, earlier_step, iterations = state
        least, half, guess = tolerance(state), half_width(state), _interpolated(best, opposite, previous)
        # Bisection takes over unless the guess lies well inside, and steps halve in every two iterations.
        is_trusted = (abs(earlier_step) > least) & (abs(best.f) < abs(previous.f)) & (guess / half >= 0)
        is_trusted &= 2 * abs(guess) < np.minimum(3 * abs(half) - least, abs(earlier_step))
        step, earlier_step = np.where(is_trusted, guess, half), np.where(is_trusted, step, half)
        x = best.x + np.where(abs(step) > least, step, np.copysign(least, half))
        new = Point(x, function(x))
        has_crossed = (new.f > 0) != (best.f > 0)
        step, earlier_step = (np.where(has_crossed, x - best.x, old) for old in (step, earlier_step))
        return Bracket(
            *_ordered(new, opposite.unless(has_crossed, best), best), step, earlier_step, iterations + 1
        )

    return bounded_loop(is_wide, iterate, Bracket(*_ordered(b, a, a), b.x - a.x, b.x - a.x, 0), limit)


def _ordered(new: Point, opposite: Point, previous: Point) -> tuple[Point, Point, Point]:
    """Make the end with the smaller value the best."""
    swaps = abs(opposite.f) < abs(new.f)
    return new.unless(swaps, opposite), opposite.unless(swaps, new), previous.unless(swaps, new)


def _interpolated(b: Point, c: Point, a: Point) -> Any:
    """The step from b to where x, as a polynomial in f through the distinct points, has f = 0."""
    secant = (a.x - b.x) * (b.f / (b.f - a.f))
    other = (c.x - b.x) * (b.f / (b.f - c.f))
    return np.where(a.x == c.x, secant, secant + (other - secant) * (a.f / (a.f - c.f)))
