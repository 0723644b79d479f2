"""Nonlinear least squares by Levenberg-Marquardt, as a scaled trust-region method."""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from tenure.compiler.solvers.box import Box
from tenure.compiler.solvers.precision import by_type, epsilon, smallest
from tenure.compiler.solvers.triangles import Reduced
from tenure.compiler.solvers.trust_region import trust_step
from tenure.compiler.tracing.control.primitives import bounded_loop

# A first step to a bound stops short of it, since many models are degenerate there, as at a height of 0.
_FIRST_REACH = 0.9


class Stop(IntEnum):
    """Why the iteration ended. The values from 0 to 3 are those of SciPy's `least_squares`."""

    NOT_FINITE = -1
    LIMIT = 0
    GRADIENT = 1
    COST = 2
    STEP = 3
    VANISHED = 4  # The residuals are zero, as far as can be told.


class Criteria(NamedTuple):
    """When to stop. None asks for what suits the float type, and for no test of the gradient."""

    evaluations: int
    ftol: Any = None
    xtol: Any = None
    gtol: Any = None
    is_gtol_cosine: bool = False


class Fit(NamedTuple):
    """The best point so far, and the step that is to be tried next."""

    x: Any
    model: Reduced  # Its `size` is the root of twice the cost.
    first_size: Any
    scale: Any
    radius: Any
    trial: Any
    predicted: Any  # The fraction of the cost that the model expects the trial to remove.
    is_damped: Any
    pinned: Any
    evaluations: Any
    stop: Any


def marquardt(
    linearize: Callable[[Any], Reduced],
    start: Any,
    criteria: Criteria,
    box: Box | None = None,
    scale: Any = None,
) -> Fit:
    """`linearize` gives the model of the cost around a point.

    The first iteration evaluates the start, so that the graph holds the model only once. Unless a `scale` is
    given, each unknown is measured by the greatest length that its column of the Jacobian has had.
    """
    n, eps = len(start), epsilon()
    # The gain that is tested is that of the step to come, which is far below that of the last one.
    ftol = by_type(1e-12, 1e-6) if criteria.ftol is None else np.maximum(1e-4 * criteria.ftol, eps)
    xtol = by_type(1e-8, 1e-5) if criteria.xtol is None else np.maximum(criteria.xtol, 2 * eps)

    def iterate(old: Fit) -> Fit:
        new = linearize(old.trial)
        is_first, is_finite = old.evaluations == 0, np.isfinite(np.sum(new.r) + np.sum(new.q) + new.size)
        gain = np.where(is_finite, 1 - (new.size / old.model.size) ** 2, -np.inf)
        is_better = is_first | (gain > 1e-4 * np.maximum(old.predicted, 0) - 4 * eps)
        is_poor = ~is_first & ~((old.predicted > 0) & (gain > 0.25 * old.predicted))
        if box is not None:
            # The last hop onto a bound gains too little to measure, and says nothing about the radius.
            lands = ((old.pinned != 0) & (old.trial != old.x)).any()
            lands &= (abs(old.predicted) <= ftol) & (gain > -(eps**0.5))
            is_better, is_poor = is_better | lands, is_poor & ~lands
        x = np.where(is_better, old.trial, old.x)
        r, q, size = model = Reduced(
            *(np.where(is_better, *pair) for pair in zip(new, old.model, strict=True))
        )
        taken = old.trial - old.x

        lengths = np.linalg.norm(r, axis=0)
        weights = np.maximum(old.scale, lengths) if scale is None else scale
        metric = np.where(weights > 0, weights, 1.0)
        radius = np.where(
            is_first,
            _first_radius(metric * x, size if scale is None else 1.0),
            _next_radius(old.radius, np.linalg.norm(metric * taken), gain, old.predicted, is_poor),
        )
        step = trust_step(r, q, x, metric, radius, box, np.where(old.pinned == 0, _FIRST_REACH, 1.0))
        change = r @ (step.target - x) / size
        predicted = -change @ (2 * q / size + change)

        # A step that is short only because the region is still growing, or a bound is near, proves nothing.
        is_flat = (abs(predicted) <= ftol) & (~step.is_damped | is_poor)
        # An unknown near zero is settled once its steps are lost in the rounding of the others' terms.
        noise = np.fmin(4 * eps * np.max(lengths * abs(x)) / lengths, xtol * np.max(abs(x)))
        is_still = (np.maximum(abs(taken), abs(step.target - x)) <= xtol * abs(x) + noise).all() & ~is_first
        is_still &= ~old.is_damped | is_poor
        if box is not None:
            is_settled = ((step.pinned == 0) | (step.target == x)).all()
            is_flat, is_still = is_flat & is_settled, is_still & (is_settled | is_poor)
        # No relative test can pass at a multiple root at the origin, to which convergence is linear.
        first_size = np.where(is_first, size, old.first_size)
        is_creeping = (
            (size > 1e-3 * old.model.size) & (abs(taken) <= xtol * np.max(abs(start))).all() & ~is_poor
        )
        stop = np.select(
            [
                is_first & ~is_finite,
                (size <= smallest()) | (is_creeping & (size <= eps * first_size)),
                _is_level(criteria, r, q, lengths, size, step.pinned * (step.target == x)),
                is_flat,
                is_still,
            ],
            list(map(float, [Stop.NOT_FINITE, Stop.VANISHED, Stop.GRADIENT, Stop.COST, Stop.STEP])),
            float(Stop.LIMIT),
        )
        following = step.target, predicted, step.is_damped, step.pinned
        return Fit(x, model, first_size, weights, radius, *following, old.evaluations + 1, stop)

    zeros = np.zeros(n)
    first = Fit(start, Reduced(np.eye(n), zeros, np.inf), 0.0, zeros, 0.0, start, 0.0, False, zeros, 0, 0.0)
    fit: Fit = bounded_loop(lambda fit: fit.stop == float(Stop.LIMIT), iterate, first, criteria.evaluations)[
        1
    ]
    return fit


def _first_radius(scaled: Any, fallback: Any) -> Any:
    length = np.linalg.norm(scaled)
    return np.where(length > 1e-4 * fallback, length, fallback)


def _next_radius(radius: Any, length: Any, gain: Any, predicted: Any, is_poor: Any) -> Any:
    shrunk = np.where(gain > -1, 0.5, 0.25) * np.fmin(radius, length)
    return np.where(
        is_poor, shrunk, np.where(gain > 0.75 * predicted, np.maximum(radius, 2 * length), radius)
    )


def _is_level(criteria: Criteria, r: Any, q: Any, lengths: Any, size: Any, blocked: Any) -> Any:
    if criteria.gtol is None:
        return np.False_
    unit = lengths * size if criteria.is_gtol_cosine else 1.0
    return ((abs(q @ r) <= criteria.gtol * unit) | (blocked != 0)).all()
