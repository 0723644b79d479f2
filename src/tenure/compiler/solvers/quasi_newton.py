"""The minimum of a smooth function by BFGS, projected onto bounds, with a Wolfe line search.

One loop serves both the search and the updates: each iteration evaluates one trial point, and then either
moves there or shortens or lengthens the step. So the graph holds the function once, and the systems of a
tile never wait for each other's searches.
"""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from tenure.compiler.solvers.box import Box
from tenure.compiler.solvers.precision import epsilon
from tenure.compiler.tracing.control.loops import scan
from tenure.compiler.tracing.control.primitives import bounded_loop

_DECREASE, _CURVATURE = 1e-4, 0.9  # The constants of Wolfe's two conditions.
_MOST_TRIALS = 40
_NEAR = 1e-3  # A bound within this fraction of a step would bend the line at once, and so jam the search.


class Outcome(IntEnum):
    """The values from 0 are those of SciPy's BFGS."""

    RUNNING = -1
    CONVERGED = 0
    LIMIT = 1
    STALLED = 2
    NOT_FINITE = 3


class Goal(NamedTuple):
    gtol: Any
    ftol: Any
    iterations: int
    evaluations: int


class Search(NamedTuple):
    """The next trial is `x + length * direction`. A good length lies between `short` and `long`."""

    direction: Any
    length: Any
    short: Any
    long: Any
    trials: Any


class Descent(NamedTuple):
    x: Any
    value: Any
    gradient: Any
    inverse: Any  # The estimate of the inverse Hessian.
    is_fresh: Any  # Whether that has had no update yet.
    search: Search
    iterations: Any
    evaluations: Any
    outcome: Any


def bfgs(evaluate: Callable[[Any], tuple[Any, Any]], start: Any, goal: Goal, box: Box | None) -> Descent:
    """`evaluate` gives the value and the gradient. The first iteration evaluates the start."""
    n, eps = len(start), epsilon()

    def iterate(old: Descent) -> Descent:
        search, is_first = old.search, old.evaluations == 0
        ahead = old.x + search.length * search.direction
        trial = ahead if box is None else box.clip(ahead)
        value, gradient = evaluate(trial)
        s, y = trial - old.x, gradient - old.gradient
        before, after, rise = old.gradient @ s, gradient @ s, value - old.value
        is_finite = np.isfinite(value) & np.isfinite(gradient).all()

        # Near a minimum the values differ by rounding alone, and the slopes still tell a decrease.
        noise = 16 * eps * abs(old.value)
        is_lower = (rise <= _DECREASE * before) | ((rise <= noise) & (after <= -0.8 * before))
        is_lower &= is_finite & (before < 0)
        is_steep = after < _CURVATURE * before
        if box is not None:
            is_steep &= ((trial == ahead) | (s == 0)).all()
        # Once a length has proved too long, any decrease will do.
        moves = is_first | (is_lower & ~(is_steep & np.isinf(search.long)))
        is_tiny = (abs(s) <= eps * abs(old.x)).all()
        must_grow = (is_lower | is_tiny) & np.isinf(search.long) & (old.is_fresh | ~is_tiny)
        is_stuck = ~moves & ((is_tiny & ~must_grow) | (search.trials >= _MOST_TRIALS))

        x, value = np.where(moves, trial, old.x), np.where(moves, value, old.value)
        gradient = np.where(moves, gradient, old.gradient)
        learns = moves & ~is_first & (s @ y > eps * abs(before))
        inverse = np.where(learns, _updated(old.inverse, s, y), old.inverse)
        # A search that is stuck starts again downhill, unless it has just done so.
        is_fresh = (old.is_fresh & ~learns) | is_stuck
        inverse = np.where(is_stuck | is_first, np.eye(n) / _first_curvature(x, gradient, box), inverse)
        begun = Search(_direction(x, gradient, inverse, box), 1.0, 0.0, np.inf, 0)
        continued = _continued(search, must_grow, before, rise)
        following = Search(
            *(np.where(moves | is_stuck, *pair) for pair in zip(begun, continued, strict=True))
        )

        projected = gradient if box is None else np.where(box.blocks(x, gradient), 0.0, gradient)
        is_level = np.max(abs(projected)) <= goal.gtol
        expected = np.maximum(-rise, -(projected @ begun.direction))
        is_flat = learns & (expected <= goal.ftol * np.maximum(abs(value), 1))
        # The estimate may put the minimum closer than rounding lets a search come.
        is_near = (abs(search.direction) <= eps**0.5 * abs(x) + eps * np.max(abs(x))).all()
        is_near |= -(projected @ search.direction) <= 4 * noise
        iterations = old.iterations + (moves & ~is_first)
        outcome = np.select(
            [
                is_first & ~is_finite,
                is_level | is_flat | (is_stuck & is_near & ~old.is_fresh & ~must_grow),
                is_stuck & (old.is_fresh | must_grow),
                (iterations >= goal.iterations) | (old.evaluations + 1 >= goal.evaluations),
            ],
            [Outcome.NOT_FINITE, Outcome.CONVERGED, Outcome.STALLED, Outcome.LIMIT],
            Outcome.RUNNING,
        )
        return Descent(
            x, value, gradient, inverse, is_fresh, following, iterations, old.evaluations + 1, outcome
        )

    zeros, running = np.zeros(n), Outcome.RUNNING
    first = Descent(start, 0.0, zeros, np.eye(n), True, Search(zeros, 0.0, 0.0, np.inf, 0), 0, 0, running)
    last: Descent = bounded_loop(lambda state: state.outcome == running, iterate, first, goal.evaluations)[1]
    return last


def _first_curvature(x: Any, gradient: Any, box: Box | None) -> Any:
    """The curvature at which the first step is at most 1 long."""
    free = gradient if box is None else np.where(box.blocks(x, gradient), 0.0, gradient)
    return np.maximum(np.linalg.norm(free), 1)


def _updated(inverse: Any, s: Any, y: Any) -> Any:
    """The BFGS update for a step s that changed the gradient by y."""
    curvature = s @ y
    hy = inverse @ y
    half = np.outer(s / curvature, 0.5 * (1 + y @ hy / curvature) * s - hy)
    return inverse + (half + half.T)


def _continued(search: Search, must_grow: Any, slope: Any, rise: Any) -> Search:
    """Lengthen the step, or shorten it towards the minimum of the parabola through what is known."""
    short = np.where(must_grow, search.length, search.short)
    long = np.where(must_grow, search.long, search.length)
    fraction = np.fmin(np.fmax(0.5 * slope / (slope - rise), 0.1), 0.5)
    length = np.where(
        must_grow,
        4 * search.length,
        np.where(short < long, np.maximum(short, fraction * long), fraction * long),
    )
    return Search(search.direction, length, short, long, search.trials + 1)


def _direction(x: Any, gradient: Any, inverse: Any, box: Box | None) -> Any:
    """The quasi-Newton step of the free unknowns, and a step to its bound for each that is held.

    An unknown is held if its own step would soon reach its bound. Eliminating those from the inverse, one
    pivot at a time, leaves the inverse of the Hessian's block for the others.
    """
    if box is None:
        return -(inverse @ gradient)
    gap = box.facing(gradient) - x
    held = (abs(gap) <= _NEAR * inverse.diagonal() * abs(gradient)) | (box.lower == box.upper)

    def eliminate(matrix: Any, unknown: tuple[Any, Any]) -> tuple[Any, None]:
        unit, is_held = unknown
        column = matrix @ unit
        return np.where(is_held, matrix - np.outer(column, column / (column @ unit)), matrix), None

    reduced, _ = scan(eliminate, inverse, (np.eye(len(x)), held))
    return np.where(held, -inverse.diagonal() * gradient, -(reduced @ np.where(held, 0.0, gradient)))
