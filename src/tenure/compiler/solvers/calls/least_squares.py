"""`scipy.optimize.least_squares`, and the options that `curve_fit` shares with it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from tenure.compiler.solvers.box import Box
from tenure.compiler.solvers.calls import arguments
from tenure.compiler.solvers.calls.arguments import invalid, reject_where
from tenure.compiler.solvers.calls.results import MESSAGE, integer, result
from tenure.compiler.solvers.calls.routing import solver
from tenure.compiler.solvers.losses import LOSSES, Loss
from tenure.compiler.solvers.marquardt import Criteria, Fit, Stop
from tenure.compiler.solvers.precision import by_type
from tenure.compiler.solvers.recording import floats
from tenure.compiler.solvers.squares import Squares

METHODS = ("trf", "dogbox", "lm")
_DEFAULT: Any = object()  # None is a tolerance too, which turns its test off.


@solver
def least_squares(
    fun: Any,
    x0: Any,
    jac: Any = "2-point",
    bounds: Any = (-np.inf, np.inf),
    method: Any = "trf",
    ftol: Any = _DEFAULT,
    xtol: Any = _DEFAULT,
    gtol: Any = _DEFAULT,
    x_scale: Any = None,
    loss: Any = "linear",
    f_scale: Any = 1.0,
    diff_step: Any = None,
    tr_solver: Any = None,
    tr_options: Any = None,
    jac_sparsity: Any = None,
    max_nfev: Any = None,
    verbose: Any = 0,
    args: Any = (),
    kwargs: Any = None,
    callback: Any = None,
    workers: Any = None,
) -> Any:
    name, x0 = "least_squares", arguments.vector("least_squares", "x0", x0)
    arguments.refuse_given(name, tr_options=tr_options, verbose=verbose, callback=callback, workers=workers)
    arguments.refuse_given(name, diff_step=diff_step, jac_sparsity=jac_sparsity)
    arguments.choice(name, "tr_solver", tr_solver or "exact", ["exact"])
    method, box = arguments.choice(name, "method", method, METHODS), box_of(name, bounds, len(x0))
    if not callable(jac):
        arguments.choice(name, "jac", jac, arguments.DIFFERENCES)

    def applied(function: Any, shaped: Callable[[Any], Any]) -> Callable[[Any], Any]:
        return lambda x: shaped(floats(function(x, *args, **(kwargs or {}))))

    slopes = applied(jac, np.atleast_2d) if callable(jac) else None
    squares = Squares.of(name, applied(fun, np.atleast_1d), slopes, len(x0), loss_of(name, loss, f_scale))
    if method == "lm" and squares.residuals.shape[0] < len(x0):
        raise invalid(name, "method 'lm' needs at least as many residuals as unknowns")
    tolerances = {"ftol": ftol, "xtol": xtol, "gtol": gtol}
    given = {key: value for key, value in tolerances.items() if value is not _DEFAULT}
    fit = solve(name, squares, x0, box, method, x_scale, max_nfev, given)

    x = squares.minimum(fit, box)
    gradient, count = squares.gradient(x), integer(fit.evaluations)
    active = fit.step.pinned
    if box is not None:
        active = np.where(x == box.lower, -1.0, np.where(x == box.upper, 1.0, active))
    arrays = {
        "x": x,
        "cost": squares.cost(x),
        "fun": squares.residuals(x),
        "jac": squares.weighted_jacobian(x),
        "grad": gradient,
        "optimality": np.max(abs(np.where(fit.step.pinned == 0, gradient, 0.0))),
        "active_mask": integer(active),
        "nfev": count,
        "njev": count.copy(),
        "status": status(fit),
        "success": fit.stop > 0,
    }
    return result(arrays, message=MESSAGE)


def solve(
    name: str,
    squares: Squares,
    x0: Any,
    box: Box | None,
    method: str,
    x_scale: Any,
    max_nfev: Any,
    tolerances: dict[str, Any],
) -> Fit:
    """Iterate, with the checks that SciPy makes first."""
    if method == "lm" and (box is not None or squares.loss is not None):
        raise invalid(name, "method 'lm' takes neither bounds nor a loss; use 'trf'")
    if box is not None:
        reject_where(name, ~(box.lower < box.upper), "each lower bound must be less than its upper bound")
        reject_where(
            name, ~((box.lower <= x0) & (x0 <= box.upper)), "the initial guess is outside the bounds"
        )
        x0 = _inside(x0, box)
    evaluations = arguments.limit(name, "the limit on evaluations", max_nfev, 200 * (len(x0) + 1))
    given = {key: 0.0 if value is None else value for key, value in tolerances.items()}
    criteria = Criteria(evaluations, **given, is_gtol_cosine=method == "lm")
    fit = squares.iterate(x0, criteria, box, _scale_of(name, x_scale, len(x0)))
    problem = "the residuals or their derivatives are not finite at the initial guess"
    reject_where(name, fit.stop == Stop.NOT_FINITE, problem)
    return fit


def status(fit: Fit) -> Any:
    return integer(np.where(fit.stop == Stop.VANISHED, Stop.GRADIENT, fit.stop))


def sides_of(name: str, bounds: Any) -> tuple[Any, Any]:
    if hasattr(bounds, "lb"):
        return bounds.lb, bounds.ub
    if len(bounds) != 2:
        raise invalid(name, f"bounds has {len(bounds)} items, but must be (lower, upper)")
    return bounds[0], bounds[1]


def box_of(name: str, bounds: Any, n: int) -> Box | None:
    return arguments.box_of(name, *sides_of(name, bounds), n)


def loss_of(name: str, loss: Any, width: Any) -> Loss | None:
    rho = loss if callable(loss) else LOSSES.get(arguments.choice(name, "loss", loss, ["linear", *LOSSES]))
    return None if rho is None else Loss(rho, width)


def _scale_of(name: str, x_scale: Any, n: int) -> Any:
    if x_scale is None or (isinstance(x_scale, str) and arguments.choice(name, "x_scale", x_scale, ["jac"])):
        return None
    sizes = floats(x_scale)
    if sizes.shape not in ((), (n,)):
        raise invalid(name, f"x_scale has shape {sizes.shape}, for {n} unknowns")
    reject_where(name, ~(np.isfinite(sizes) & (sizes > 0)), "x_scale must be positive and finite")
    return np.broadcast_to(1 / sizes, (n,))


def _inside(x: Any, box: Box) -> Any:
    """SciPy never evaluates a start on its bound, so a model may well be undefined there."""
    margin = np.minimum(by_type(1e-10, 1e-6) * np.maximum(abs(x), 1), 1e-3 * (box.upper - box.lower))
    return np.where(x == box.lower, x + margin, np.where(x == box.upper, x - margin, x))
