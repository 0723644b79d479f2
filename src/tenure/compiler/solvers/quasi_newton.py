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
    length: Any = 1.0
    short: Any = 0.0
    long: Any = np.inf
    depth: Any = np.nan  # Twice what the line can gain, by the slopes of the trials that passed its minimum.
    trials: Any = 0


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


class _Trial(NamedTuple):
    """What a step s has shown. `slope` is the change that the gradient predicted, and `rise` the true one."""

    s: Any
    y: Any  # The change of the gradient.
    slope: Any
    rise: Any
    is_finite: Any


def bfgs(evaluate: Callable[[Any], tuple[Any, Any]], start: Any, goal: Goal, box: Box | None) -> Descent:
    """`evaluate` gives the value and the gradient. The first iteration evaluates the start."""
    n = len(start)

    def iterate(old: Descent) -> Descent:
        is_first, ahead = old.evaluations == 0, old.x + old.search.length * old.search.direction
        point = ahead if box is None else box.clip(ahead)
        value, gradient = evaluate(point)
        s, is_finite = point - old.x, np.isfinite(value) & np.isfinite(gradient).all()
        trial = _Trial(s, gradient - old.gradient, old.gradient @ s, value - old.value, is_finite)
        is_bent = np.False_ if box is None else ((point != ahead) & (s != 0)).any()
        moves, is_stuck, continued = _judge(old, trial, is_bent)

        x, value = np.where(moves, point, old.x), np.where(moves, value, old.value)
        gradient = np.where(moves, gradient, old.gradient)
        projected = gradient if box is None else np.where(box.blocks(x, gradient), 0.0, gradient)
        learns = moves & ~is_first & (s @ trial.y > epsilon() * abs(trial.slope))
        inverse = np.where(learns, _updated(old.inverse, s, trial.y), old.inverse)
        # A search that is stuck starts again as the first did, with a step downhill that is at most 1 long.
        downhill = np.eye(n) / np.maximum(np.linalg.norm(projected), 1)
        inverse = np.where(is_stuck | is_first, downhill, inverse)
        is_fresh = (old.is_fresh & ~learns) | is_stuck
        begun = Search(_direction(x, gradient, inverse, box))
        search = Search(*(np.where(moves | is_stuck, *pair) for pair in zip(begun, continued, strict=True)))

        expected = np.maximum(-trial.rise, -(projected @ begun.direction))
        is_flat = learns & (expected <= goal.ftol * np.maximum(abs(value), 1))
        is_level = np.max(abs(projected)) <= goal.gtol
        iterations, evaluations = old.iterations + (moves & ~is_first), old.evaluations + 1
        reasons = {
            Outcome.NOT_FINITE: is_first & ~is_finite,
            Outcome.CONVERGED: is_level
            | is_flat
            | (is_stuck & _is_within_rounding(old, projected, continued)),
            Outcome.STALLED: is_stuck & (old.is_fresh | np.isinf(continued.long)),
            Outcome.LIMIT: (iterations >= goal.iterations) | (evaluations >= goal.evaluations),
        }
        outcome = np.select(list(reasons.values()), list(reasons), Outcome.RUNNING)
        return Descent(x, value, gradient, inverse, is_fresh, search, iterations, evaluations, outcome)

    zeros, running = np.zeros(n), Outcome.RUNNING
    first = Descent(start, 0.0, zeros, np.eye(n), True, Search(zeros), 0, 0, running)
    last: Descent = bounded_loop(lambda state: state.outcome == running, iterate, first, goal.evaluations)[1]
    return last


def _noise(value: Any) -> Any:
    return 16 * epsilon() * abs(value)


def _judge(old: Descent, trial: _Trial, is_bent: Any) -> tuple[Any, Any, Search]:
    """Whether to move to the trial, whether the search is stuck, and how it would otherwise go on."""
    search, slope, curvature = old.search, trial.slope, trial.s @ trial.y
    # Near a minimum the values differ by rounding alone, and the slopes still tell a decrease.
    seems_lower = (trial.rise <= _noise(old.value)) & (curvature <= -1.8 * slope)
    is_lower = ((trial.rise <= _DECREASE * slope) | seems_lower) & trial.is_finite & (slope < 0)
    # Once a length has proved too long, or has met a bound, any decrease will do.
    is_open = np.isinf(search.long)
    is_steep = (slope + curvature < _CURVATURE * slope) & is_open & ~is_bent
    moves = (old.evaluations == 0) | (is_lower & ~is_steep)

    is_tiny = (abs(trial.s) <= epsilon() * abs(old.x)).all()
    grows = is_open & np.where(is_tiny, old.is_fresh, is_lower)
    is_stuck = ~moves & ((is_tiny & ~grows) | (search.trials >= _MOST_TRIALS))
    short, long = np.where(grows, search.length, search.short), np.where(grows, search.long, search.length)
    # A shorter step aims for the minimum of the parabola through both values and the first slope.
    fraction = np.fmin(np.fmax(0.5 * slope / (slope - trial.rise), 0.1), 0.5)
    shorter = np.maximum(fraction * long, np.where(short < long, short, 0.0))
    length = np.where(grows, 4 * search.length, shorter)
    depth = np.fmax(search.depth, np.where(slope + curvature > 0, slope * (slope / curvature), np.nan))
    return moves, is_stuck, Search(search.direction, length, short, long, depth, search.trials + 1)


def _is_within_rounding(old: Descent, gradient: Any, search: Search) -> Any:
    """Whether a search is stuck because the minimum is closer than the float type can tell."""
    eps, size, least = epsilon(), abs(old.x), 4 * _noise(old.value)
    is_short = (abs(search.direction) <= eps**0.5 * size + eps * np.max(size)).all()
    is_near = is_short | (-(gradient @ search.direction) <= least)
    # An estimate that has had no update knows nothing of the distance, so the line's own slopes must tell.
    return np.where(old.is_fresh, search.depth <= least, is_near) & np.isfinite(search.long)


def _updated(inverse: Any, s: Any, y: Any) -> Any:
    """The BFGS update for a step s that changed the gradient by y."""
    curvature = s @ y
    hy = inverse @ y
    half = np.outer(s / curvature, 0.5 * (1 + y @ hy / curvature) * s - hy)
    return inverse + (half + half.T)


def _direction(x: Any, gradient: Any, inverse: Any, box: Box | None) -> Any:
    """The quasi-Newton step of the free unknowns, and a step downhill for each that is held.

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
