"""Nonlinear least squares by Levenberg-Marquardt, as a scaled trust-region method."""

from __future__ import annotations

from collections.abc import Callable
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from tenure.compiler.solvers.box import Box
from tenure.compiler.solvers.precision import by_type, epsilon, smallest
from tenure.compiler.solvers.triangles import Reduced
from tenure.compiler.solvers.trust_region import Step, trust_step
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
    step: Step
    predicted: Any  # The fraction of the cost that the model expects the step to remove.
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
    # The gain that is tested is that of the step to come, which is far below that of the last one.
    criteria = criteria._replace(
        ftol=by_type(1e-12, 1e-6) if criteria.ftol is None else np.maximum(1e-4 * criteria.ftol, epsilon()),
        xtol=by_type(1e-8, 1e-5) if criteria.xtol is None else np.maximum(criteria.xtol, 2 * epsilon()),
    )

    def iterate(old: Fit) -> Fit:
        tried, is_first = linearize(old.step.target), old.evaluations == 0
        verdict = _judge(old, tried, criteria)
        x = np.where(verdict.is_accepted, old.step.target, old.x)
        pairs = zip(tried, old.model, strict=True)
        r, q, size = model = Reduced(*(np.where(verdict.is_accepted, *pair) for pair in pairs))

        weights = np.maximum(old.scale, np.linalg.norm(r, axis=0)) if scale is None else scale
        metric = np.where(weights > 0, weights, 1.0)
        first_radius = _first_radius(metric * x, size if scale is None else 1.0)
        radius = np.where(is_first, first_radius, _next_radius(old, metric, verdict))
        step = trust_step(r, q, x, metric, radius, box, np.where(old.step.pinned == 0, _FIRST_REACH, 1.0))
        change = r @ (step.target - x) / size
        predicted = -change @ (2 * q / size + change)

        first_size = np.where(is_first, size, old.first_size)
        new = Fit(x, model, first_size, weights, radius, step, predicted, old.evaluations + 1, old.stop)
        return new._replace(stop=_stop(old, new, verdict, criteria, start))

    def is_running(fit: Fit) -> Any:
        return fit.stop == Stop.LIMIT

    zeros = np.zeros(len(start))
    unknown = Reduced(np.diag(zeros), zeros, np.inf)
    first = Fit(start, unknown, 0.0, zeros, 0.0, Step(start, False, zeros), 0.0, 0, Stop.LIMIT)
    last: Fit = bounded_loop(is_running, iterate, first, criteria.evaluations)[1]
    return last


class _Verdict(NamedTuple):
    gain: Any  # The fraction of the cost that the step removed, or -inf if its end is not finite.
    is_accepted: Any
    is_poor: Any  # Whether the model predicted the gain so badly that the region must shrink.


def _judge(old: Fit, tried: Reduced, criteria: Criteria) -> _Verdict:
    is_finite = np.isfinite(np.sum(tried.r) + np.sum(tried.q) + tried.size)
    gain = np.where(is_finite, 1 - (tried.size / old.model.size) ** 2, -np.inf)
    # The last hop onto a bound gains too little to measure, and says nothing about the radius.
    lands = _nears_bound(old) & (abs(old.predicted) <= criteria.ftol) & (gain > -(epsilon() ** 0.5))
    is_exempt = lands | (old.evaluations == 0)
    is_lower = gain > 1e-4 * np.maximum(old.predicted, 0) - 4 * epsilon()
    is_fair = (old.predicted > 0) & (gain > 0.25 * old.predicted)
    return _Verdict(gain, is_exempt | is_lower, ~(is_exempt | is_fair))


def _nears_bound(fit: Fit) -> Any:
    return ((fit.step.pinned != 0) & (fit.step.target != fit.x)).any()


def _first_radius(scaled: Any, fallback: Any) -> Any:
    length = np.linalg.norm(scaled)
    return np.where(length > 1e-4 * fallback, length, fallback)


def _next_radius(old: Fit, metric: Any, verdict: _Verdict) -> Any:
    length = np.linalg.norm(metric * (old.step.target - old.x))
    shrunk = np.where(verdict.gain > -1, 0.5, 0.25) * np.fmin(old.radius, length)
    grown = np.where(verdict.gain > 0.75 * old.predicted, np.maximum(old.radius, 2 * length), old.radius)
    return np.where(verdict.is_poor, shrunk, grown)


def _stop(old: Fit, new: Fit, verdict: _Verdict, criteria: Criteria, start: Any) -> Any:
    """A step that is short only because the region is still growing, or a bound is near, proves nothing."""
    eps, xtol, is_first, is_poor = epsilon(), criteria.xtol, old.evaluations == 0, verdict.is_poor
    (r, q, size), magnitude = new.model, abs(new.x)
    lengths = np.linalg.norm(r, axis=0)
    taken, coming = abs(old.step.target - old.x), abs(new.step.target - new.x)

    is_flat = (abs(new.predicted) <= criteria.ftol) & ~_nears_bound(new) & (is_poor | ~new.step.is_damped)

    # An unknown near zero is settled once its steps are lost in the rounding of the others' terms.
    noise = np.fmin(4 * eps * np.max(lengths * magnitude) / lengths, xtol * np.max(magnitude))
    is_still = (np.maximum(taken, coming) <= xtol * magnitude + noise).all() & ~is_first
    is_still &= is_poor | ~(old.step.is_damped | _nears_bound(new))

    # No relative test can pass at a multiple root at the origin, to which convergence is linear.
    creeps = (size > 1e-3 * old.model.size) & (taken <= xtol * np.max(abs(start))).all() & ~is_poor
    has_vanished = (size <= smallest()) | (creeps & (size <= eps * new.first_size))

    is_level = np.False_
    if criteria.gtol is not None:
        unit = lengths * size if criteria.is_gtol_cosine else 1.0
        is_level = ((abs(q @ r) <= criteria.gtol * unit) | ((new.step.pinned != 0) & (coming == 0))).all()

    reasons = {
        Stop.NOT_FINITE: is_first & (verdict.gain == -np.inf),
        Stop.VANISHED: has_vanished,
        Stop.GRADIENT: is_level,
        Stop.COST: is_flat,
        Stop.STEP: is_still,
    }
    return np.select(list(reasons.values()), list(reasons), Stop.LIMIT)
