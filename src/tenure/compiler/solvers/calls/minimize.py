"""`scipy.optimize.minimize`, for smooth functions."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tenure.compiler.solvers.box import Box, stationary
from tenure.compiler.solvers.calls import arguments
from tenure.compiler.solvers.calls.arguments import invalid, reject_where
from tenure.compiler.solvers.calls.results import MESSAGE, integer, result
from tenure.compiler.solvers.calls.routing import solver
from tenure.compiler.solvers.precision import by_type
from tenure.compiler.solvers.quasi_newton import Goal, Outcome, bfgs
from tenure.compiler.solvers.recording import Recording, floats
from tenure.compiler.tracing.derivatives import stop_gradient, value_and_jacobian
from tenure.compiler.tracing.matrices import inverse_or_nan
from tenure.compiler.tracing.session import refuse

_NAME = "minimize"
_BOUNDED = ("l-bfgs-b", "tnc", "slsqp", "trust-constr")
_METHODS = ("bfgs", "cg", "newton-cg", "dogleg", "trust-ncg", "trust-exact", "trust-krylov", *_BOUNDED)
_OPTIONS = ("maxiter", "maxfun", "gtol", "ftol")


class InverseHessian:
    """What SciPy's L-BFGS-B gives for `hess_inv`, which is an operator and no array."""

    def __init__(self, matrix: Any) -> None:
        self._matrix, self.shape = matrix, matrix.shape

    def todense(self) -> Any:
        return self._matrix.copy()

    def dot(self, other: Any) -> Any:
        return self._matrix @ other

    matvec = __matmul__ = dot


@solver
def minimize(
    fun: Any,
    x0: Any,
    args: Any = (),
    method: Any = None,
    jac: Any = None,
    hess: Any = None,
    hessp: Any = None,
    bounds: Any = None,
    constraints: Any = (),
    tol: Any = None,
    callback: Any = None,
    options: Any = None,
) -> Any:
    """`hess` and `hessp` could only change the way to the minimum, and BFGS has no need of them."""
    x0 = arguments.vector(_NAME, "x0", x0)
    arguments.refuse_given(_NAME, constraints=constraints, callback=callback)
    methods = _METHODS if bounds is None else _BOUNDED
    method = arguments.choice(_NAME, "method", methods[0] if method is None else method, methods)
    box, goal = _box_of(bounds, len(x0)), _goal_of(method, tol, dict(options or {}), len(x0))
    evaluate = _objective(fun, jac, arguments.extra(args), len(x0))

    def gradient(x: Any) -> Any:
        return evaluate(x)[1]

    last = bfgs(evaluate, x0 if box is None else box.clip(x0), goal, box)
    x, slope = stop_gradient(last.x), stop_gradient(last.gradient)
    active = None if box is None else np.where(box.blocks(x, slope), np.where(slope > 0, -1, 1), 0)
    x = stationary(gradient, x, box, active)
    value, slope = evaluate(x)
    count = integer(last.evaluations)
    arrays = {
        "x": x,
        "fun": value,
        "jac": slope,
        "nit": integer(last.iterations),
        "nfev": count,
        "njev": count.copy(),
        "status": integer(last.outcome),
        "success": last.outcome == Outcome.CONVERGED,
    }
    if method == "bfgs":
        arrays["hess_inv"] = inverse_or_nan(value_and_jacobian(gradient, x)[1])
    elif method == "l-bfgs-b":
        return result(
            arrays,
            message=MESSAGE,
            hess_inv=InverseHessian(inverse_or_nan(value_and_jacobian(gradient, x)[1])),
        )
    return result(arrays, message=MESSAGE)


def _objective(fun: Any, jac: Any, args: tuple[Any, ...], n: int) -> Callable[[Any], tuple[Any, Any]]:
    """The function that gives the value and the gradient."""

    def scalar(value: Any) -> Any:
        if (value := floats(value)).size != 1:
            raise invalid(_NAME, f"the function gives shape {value.shape}, but must give one number")
        return value.reshape(())

    def both(x: Any) -> Any:
        if callable(jac):
            value, gradient = fun(x.copy(), *args), jac(x, *args)
        elif jac is True:
            value, gradient = fun(x, *args)
        else:
            value, gradient = value_and_jacobian(lambda x: scalar(fun(x, *args)), x)
        if (gradient := floats(gradient)).size != n:
            raise invalid(_NAME, f"the gradient has shape {gradient.shape}, for {n} unknowns")
        return scalar(value), gradient.ravel()

    if isinstance(jac, str):
        arguments.choice(_NAME, "jac", jac, arguments.DIFFERENCES)
    return Recording(both, (n,))


def _box_of(bounds: Any, n: int) -> Box | None:
    if bounds is None:
        return None
    if hasattr(bounds, "lb"):
        lower, upper = bounds.lb, bounds.ub
    else:
        lower = [-np.inf if low is None else low for low, _ in bounds]
        upper = [np.inf if high is None else high for _, high in bounds]
    box = arguments.box_of(_NAME, lower, upper, n)
    if box is not None:
        reject_where(_NAME, ~(box.lower <= box.upper), "an upper bound is less than its lower bound")
    return box


def _goal_of(method: str, tol: Any, options: dict[str, Any], n: int) -> Goal:
    arguments.refuse_given(_NAME, disp=options.pop("disp", None))
    for key in options:
        if key not in _OPTIONS:
            raise refuse(
                f"minimize cannot be traced with the option {key}", f"use only {', '.join(_OPTIONS)}"
            )
    gtol = options.get("gtol", 1e-5 if tol is None else tol)
    ftol = options.get(
        "ftol", (by_type(2.2e-9, 0.0) if tol is None else tol) if method == "l-bfgs-b" else 0.0
    )
    iterations = arguments.limit(_NAME, "maxiter", options.get("maxiter"), max(200 * n, 1000), least=0)
    return Goal(gtol, ftol, iterations, arguments.limit(_NAME, "maxfun", options.get("maxfun"), 15_000))
