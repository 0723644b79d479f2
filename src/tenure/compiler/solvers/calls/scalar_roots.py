"""`scipy.optimize.newton` and `brentq`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tenure.compiler.ir.layout import Shape
from tenure.compiler.solvers import newton as iteration
from tenure.compiler.solvers.bracketing import Point, brent
from tenure.compiler.solvers.calls import arguments
from tenure.compiler.solvers.calls.arguments import invalid, reject_where
from tenure.compiler.solvers.calls.results import MESSAGE, integer, result
from tenure.compiler.solvers.calls.routing import solver
from tenure.compiler.solvers.precision import by_type, epsilon
from tenure.compiler.solvers.recording import Recording, floats
from tenure.compiler.tracing.derivatives import implicit, stop_gradient, value_and_jacobian

_LEAST_RTOL = 4 * np.finfo(np.float64).eps


class Roots(NamedTuple):
    root: Any
    converged: Any
    zero_der: Any


@solver
def newton(
    func: Any,
    x0: Any,
    fprime: Any = None,
    args: Any = (),
    tol: Any = 1.48e-8,
    maxiter: Any = 50,
    fprime2: Any = None,
    x1: Any = None,
    rtol: Any = 0.0,
    full_output: Any = False,
    disp: Any = True,
) -> Any:
    name, x0 = "newton", floats(x0)
    reject_where(name, tol <= 0, "tol must be positive")
    most, is_array = arguments.limit(name, "maxiter", maxiter, 50), x0.size > 1
    function, before = _elementwise(name, func, args, x0.shape), (x0, np.full(x0.shape, np.nan))
    slope: iteration.Slope
    if fprime is not None:
        first = _elementwise(name, fprime, args, x0.shape)
        second = None if fprime2 is None else _elementwise(name, fprime2, args, x0.shape)
        method, slope = "halley" if second else "newton", _given_slope(first, second)
    elif x1 is not None and not is_array:
        reject_where(name, x1 == x0, "x1 and x0 must differ")
        method, slope, before = "secant", iteration.secant, (x0, function(x0))
        x0 = floats(x1).reshape(x0.shape)
    else:
        method, slope = "newton", _exact_slope(function)

    last = iteration.Iterate(
        *map(stop_gradient, iteration.newton(function, slope, x0, before, tol, rtol, most))
    )
    if is_array and full_output:
        arguments.fail_unconverged(name, ~(last.is_converged | last.is_level).any(), "all failed to converge")
    elif is_array or disp:
        arguments.fail_unconverged(name, last.is_level, "the derivative was zero")
        arguments.fail_unconverged(name, ~last.is_converged, f"failed to converge after {most} iterations")
    x = implicit(function, last.x)
    if not full_output:
        return x
    if is_array:
        return Roots(x, last.is_converged, last.is_level)
    steps = last.iterations.reshape(())
    calls = {"secant": steps + 1, "newton": 2 * steps, "halley": 3 * steps}[method]
    return x, _report(x, last.is_converged.reshape(()), steps, calls, method)


@solver
def brentq(
    f: Any,
    a: Any,
    b: Any,
    args: Any = (),
    xtol: Any = 2e-12,
    rtol: Any = _LEAST_RTOL,
    maxiter: Any = 100,
    full_output: Any = False,
    disp: Any = True,
) -> Any:
    name, ends = "brentq", [floats(a), floats(b)]
    if any(end.size != 1 for end in ends):
        raise invalid(name, f"a and b have shapes {ends[0].shape} and {ends[1].shape}, but must be numbers")
    reject_where(name, xtol <= 0, "xtol must be positive")
    reject_where(name, rtol < _LEAST_RTOL, "rtol must be at least 4 times the epsilon of float64")
    most = arguments.limit(name, "maxiter", maxiter, 100, least=0)
    function = _elementwise(name, f, arguments.extra(args), ())
    low, high = (Point(end.reshape(()), function(end.reshape(()))) for end in ends)
    not_a_number = "the function's value is NaN"
    reject_where(name, np.isnan(low.f) | np.isnan(high.f), not_a_number)
    reject_where(name, np.sign(low.f) * np.sign(high.f) > 0, "f(a) and f(b) must have different signs")

    is_wide, bracket = brent(function, low, high, xtol, np.maximum(rtol, 4 * epsilon()), most)
    reject_where(name, np.isnan(bracket.best.f), not_a_number)
    if disp:
        arguments.fail_unconverged(name, is_wide, f"failed to converge after {most} iterations")
    x = implicit(function, stop_gradient(bracket.best.x))
    return (x, _report(x, ~is_wide, bracket.iterations, bracket.iterations + 2, name)) if full_output else x


def _elementwise(name: str, function: Any, args: Any, shape: Shape) -> Recording:
    def call(x: Any) -> Any:
        value = floats(function(x, *args))
        if value.size not in (1, x.size):
            raise invalid(name, f"the function gives shape {value.shape} for an unknown of shape {shape}")
        return np.broadcast_to(value.reshape(()), shape) if value.size == 1 else value.reshape(shape)

    return Recording(call, shape)


def _given_slope(first: Recording, second: Recording | None) -> iteration.Slope:
    if second is None:
        return lambda state, _: first(state.x)
    return lambda state, f: iteration.halley(first(state.x), second(state.x), f)


def _exact_slope(function: Callable[[Any], Any]) -> iteration.Slope:
    def slope(state: iteration.Iterate, f: Any) -> Any:
        # The function is elementwise, so one shift of all elements gives each one's derivative.
        rate = value_and_jacobian(lambda shift: function(state.x + shift), 0.0)[1]
        # SciPy's secant method gets away from a start that is level or vertical, so this takes a small step.
        is_stuck = (state.iterations == 0) & ((rate == 0) | ~np.isfinite(rate))
        return np.where(is_stuck, -f / (by_type(1e-4, 1e-2) * (abs(state.x) + 1)), rate)

    return slope


def _report(x: Any, converged: Any, iterations: Any, calls: Any, method: str) -> Any:
    counts = {"iterations": integer(iterations), "function_calls": integer(calls)}
    return result({"root": x.copy(), "converged": converged, **counts}, flag=MESSAGE, method=method)
