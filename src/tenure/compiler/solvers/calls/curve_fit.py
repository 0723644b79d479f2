"""`scipy.optimize.curve_fit`."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import numpy as np

from tenure.compiler.solvers.box import Box
from tenure.compiler.solvers.calls import arguments, least_squares
from tenure.compiler.solvers.calls.arguments import invalid, reject_where
from tenure.compiler.solvers.calls.results import MESSAGE, integer, minpack_status
from tenure.compiler.solvers.calls.routing import solver
from tenure.compiler.solvers.marquardt import Stop
from tenure.compiler.solvers.recording import floats
from tenure.compiler.solvers.squares import Squares
from tenure.compiler.solvers.triangles import covariance
from tenure.compiler.tracing.array import is_traced, varies
from tenure.compiler.tracing.matrices import cholesky, solve_triangular
from tenure.compiler.tracing.session import located, refuse

_NAME = "curve_fit"
_TOLERANCES = ("ftol", "xtol", "gtol")
_OPTIONS = {"lm": ("maxfev", "col_deriv"), "trf": ("maxfev", "max_nfev", "loss", "f_scale", "x_scale")}


@solver
def curve_fit(
    f: Any,
    xdata: Any,
    ydata: Any,
    p0: Any = None,
    sigma: Any = None,
    absolute_sigma: Any = False,
    check_finite: Any = None,
    bounds: Any = (-np.inf, np.inf),
    method: Any = None,
    jac: Any = None,
    *,
    full_output: Any = False,
    nan_policy: Any = None,
    **options: Any,
) -> Any:
    p0 = None if p0 is None else arguments.vector(_NAME, "p0", p0)
    n = _count_parameters(f) if p0 is None else len(p0)
    box = least_squares.box_of(_NAME, bounds, n)
    method = arguments.choice(_NAME, "method", method or ("trf" if box else "lm"), least_squares.METHODS)
    is_lm = method == "lm"
    for key in options:
        if key not in (*_TOLERANCES, *_OPTIONS["lm" if is_lm else "trf"]):
            raise refuse(f"curve_fit with method {method!r} cannot be traced with {key}", "leave it out")
    if jac is not None and not callable(jac):
        arguments.choice(_NAME, "jac", jac, arguments.DIFFERENCES)

    x, y, kept = _data(xdata, ydata, check_finite, nan_policy)
    whiten = _whitening(sigma, len(y), kept)

    def residuals(p: Any) -> Any:
        difference = floats(f(x, *p)) - y
        if difference.ndim != 1:
            raise invalid(_NAME, f"the model and ydata differ by shape {difference.shape}; flatten both")
        return difference

    def slopes(p: Any) -> Any:
        matrix = floats(jac(x, *p))
        return matrix.T if options.get("col_deriv") else matrix

    loss = least_squares.loss_of(_NAME, options.get("loss", "linear"), options.get("f_scale", 1.0))
    squares = Squares.of(_NAME, residuals, slopes if callable(jac) else None, n, loss, whiten)
    (rows,) = squares.residuals.shape
    if is_lm and rows < n:
        raise TypeError(located(f"curve_fit: {n} parameters cannot be fitted to {rows} points"))
    count = rows if kept is None else np.sum(kept)
    reject_where(_NAME, count < (n if is_lm else 1), "too few points are left without NaN")

    most = options.get("max_nfev", options.get("maxfev") or None)
    tolerances = {key: options[key] for key in _TOLERANCES if key in options}
    start = _feasible(box, n) if p0 is None else p0
    fit = least_squares.solve(_NAME, squares, start, box, method, options.get("x_scale"), most, tolerances)
    problem = "Optimal parameters not found: the limit on evaluations was reached"
    arguments.fail_unconverged(_NAME, fit.stop == Stop.LIMIT, problem)

    popt = squares.minimum(fit, box)
    r, size = squares.factor(popt, fit)
    deviation = 1.0 if absolute_sigma else size / np.sqrt(np.maximum(count - n, 1))
    pcov = covariance(r, deviation, rows, is_pseudo=not is_lm)
    pcov = pcov if absolute_sigma else np.where(count > n, pcov, np.inf)
    if not full_output:
        return popt, pcov
    ier = minpack_status(fit) if is_lm else least_squares.status(fit)
    return popt, pcov, {"nfev": integer(fit.evaluations), "fvec": squares.residuals(popt)}, MESSAGE, ier


def _count_parameters(model: Any) -> int:
    parameters = inspect.signature(model).parameters.values()
    count = sum(p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD) for p in parameters) - 1
    if count < 1:
        raise invalid(_NAME, "the model's signature does not tell the number of parameters; pass p0")
    return count


def _feasible(box: Box | None, n: int) -> Any:
    """Ones, or the middle of an interval, or 1 inside a single bound."""
    if box is None:
        return floats(np.ones(n))
    has_lower, has_upper = np.isfinite(box.lower), np.isfinite(box.upper)
    lower, upper = np.where(has_lower, box.lower, 0.0), np.where(has_upper, box.upper, 0.0)
    return np.where(has_upper, np.where(has_lower, (lower + upper) / 2, upper - 1), lower + 1)


def _data(xdata: Any, ydata: Any, check_finite: Any, nan_policy: Any) -> tuple[Any, Any, Any]:
    """x, y, and the mask of the points that count, or None if all do. x may be any object."""
    is_array = is_traced(xdata) or isinstance(xdata, list | tuple | np.ndarray)
    x, y = floats(xdata) if is_array else xdata, arguments.vector(_NAME, "ydata", ydata)
    arrays = {"ydata": y, "xdata": x} if is_array else {"ydata": y}
    if nan_policy not in (None, "raise", "omit"):
        raise invalid(_NAME, f"nan_policy is {nan_policy!r}, but must be None, 'raise' or 'omit'")
    if nan_policy is None if check_finite is None else check_finite:
        for key, array in arrays.items():
            reject_where(_NAME, ~np.isfinite(array), f"{key} must not contain infs or NaNs")
    elif nan_policy == "raise":
        for key, array in arrays.items():
            reject_where(_NAME, np.isnan(array), f"{key} contains NaN")
    elif nan_policy == "omit":
        if not is_array or x.shape[-1:] != y.shape:
            raise invalid(
                _NAME, "nan_policy='omit' needs xdata to be an array whose last axis is that of ydata"
            )
        gaps = np.isnan(x)
        kept = ~np.isnan(y) & ~gaps.reshape(-1, len(y)).any(axis=0)
        # The model still sees the point, so it gets a value that is known to be usable.
        usable = np.max(np.where(kept, x, -np.inf), axis=-1, keepdims=True)
        return np.where(gaps, usable, x) if varies(gaps) or gaps.any() else x, np.where(kept, y, 0.0), kept
    return x, y, None


def _whitening(sigma: Any, m: int, kept: Any) -> Callable[[Any], Any]:
    """The map that gives residuals, or their Jacobian's rows, unit variance. It zeroes omitted points."""

    def masked(rows: Any) -> Any:
        return rows if kept is None else np.where(kept, rows.T, 0.0).T

    if sigma is None:
        return masked
    sigma = floats(sigma)
    if sigma.size == 1 or sigma.shape == (m,):
        weights = 1 / (sigma.ravel() if kept is None else np.where(kept, sigma.ravel(), 1.0))
        return lambda rows: (masked(rows).T * weights).T
    if sigma.shape != (m, m):
        raise invalid(_NAME, f"sigma has shape {sigma.shape}, for {m} points")
    lower = cholesky(sigma if kept is None else floats(np.where(kept[:, None] & kept, sigma, np.eye(m))))
    return lambda rows: solve_triangular(lower, masked(rows), lower=True)
