"""`scipy.optimize.root` and `fsolve`, which minimise the squares of a system of equations."""

from __future__ import annotations

from typing import Any

import numpy as np

from tenure.compiler.solvers.calls import arguments
from tenure.compiler.solvers.calls.results import MESSAGE, integer, minpack_status, result
from tenure.compiler.solvers.calls.routing import solver
from tenure.compiler.solvers.marquardt import Criteria, Fit, Stop
from tenure.compiler.solvers.precision import epsilon
from tenure.compiler.solvers.recording import floats
from tenure.compiler.solvers.squares import Squares
from tenure.compiler.tracing.derivatives import implicit
from tenure.compiler.tracing.session import located, refuse

_OPTIONS = {"hybr": ("xtol", "maxfev", "col_deriv"), "lm": ("xtol", "ftol", "gtol", "maxiter", "col_deriv")}
_SOLVED, _AT_LIMIT, _NO_PROGRESS = 1, 2, 5  # The statuses of SciPy's `hybr`.


@solver
def root(
    fun: Any,
    x0: Any,
    args: Any = (),
    method: Any = "hybr",
    jac: Any = None,
    tol: Any = None,
    callback: Any = None,
    options: Any = None,
) -> Any:
    name, method = "root", arguments.choice("root", "method", method, _OPTIONS)
    arguments.refuse_given(name, callback=callback)
    options = {"xtol": tol, **(options or {})}
    for key in options:
        if key not in _OPTIONS[method]:
            raise refuse(
                f"root with method {method!r} cannot be traced with the option {key}", "leave it out"
            )
    x0 = arguments.vector(name, "x0", floats(x0).ravel())
    if jac and not callable(jac):
        fun, jac = _part(fun, 0), _part(fun, 1)
    squares = _equations(
        name, fun, jac or None, x0, args, options.get("col_deriv"), is_square=method == "hybr"
    )
    if method == "hybr":
        x, status, fit = _solve(name, squares, x0, options["xtol"], options.get("maxfev"))
        success = status == _SOLVED
    else:
        most = arguments.limit(name, "maxiter", options.get("maxiter") or None, 200 * (len(x0) + 1))
        criteria = Criteria(most, options.get("ftol"), options["xtol"], options.get("gtol"), True)
        fit = squares.iterate(x0, criteria)
        x, success, status = squares.minimum(fit, None), fit.stop > 0, minpack_status(fit)
    arrays = {"x": x, "fun": squares.residuals(x), "success": success, "status": status}
    return result({**arrays, "nfev": integer(fit.evaluations)}, message=MESSAGE, method=method)


@solver
def fsolve(
    func: Any,
    x0: Any,
    args: Any = (),
    fprime: Any = None,
    full_output: Any = 0,
    col_deriv: Any = 0,
    xtol: Any = None,
    maxfev: Any = 0,
    band: Any = None,
    epsfcn: Any = None,
    factor: Any = None,
    diag: Any = None,
) -> Any:
    name, x0 = "fsolve", arguments.vector("fsolve", "x0", floats(x0).ravel())
    arguments.refuse_given(name, band=band, epsfcn=epsfcn, factor=factor, diag=diag)
    squares = _equations(name, func, fprime, x0, args, col_deriv, is_square=True)
    x, status, fit = _solve(name, squares, x0, xtol, maxfev)
    if full_output:
        return x, {"nfev": integer(fit.evaluations), "fvec": squares.residuals(x)}, status, MESSAGE
    # SciPy warns here. One system of a batch cannot, and its last iterate must not pass for a root.
    arguments.fail_unconverged(name, status != _SOLVED, "no root was found", RuntimeWarning)
    return x


def _part(function: Any, index: int) -> Any:
    return lambda *args: function(*args)[index]


def _equations(
    name: str, fun: Any, jac: Any, x0: Any, args: Any, is_transposed: Any, *, is_square: bool
) -> Squares:
    n, args = len(x0), arguments.extra(args)

    def slopes(x: Any) -> Any:
        matrix = np.atleast_2d(floats(jac(x, *args)))
        return matrix.T if is_transposed else matrix

    squares = Squares.of(name, lambda x: floats(fun(x, *args)).ravel(), None if jac is None else slopes, n)
    (m,) = squares.residuals.shape
    if m < n or (m > n and is_square):
        raise TypeError(located(f"{name}: the function gives {m} values for {n} unknowns"))
    return squares


def _solve(name: str, squares: Squares, x0: Any, xtol: Any, maxfev: Any) -> tuple[Any, Any, Fit]:
    """The root, its status, and the last state of the iteration."""
    most = arguments.limit(name, "maxfev", maxfev or None, 200 * (len(x0) + 1))
    fit = squares.iterate(x0, Criteria(most, xtol=xtol))
    # The squares also have minima that are no roots. At a root, a change of x by the tolerance accounts for
    # what is left of each equation.
    tolerance = np.maximum(epsilon() ** 0.5, 0.0 if xtol is None else xtol)
    slack = tolerance * abs(fit.x) + 100 * epsilon() * np.max(np.maximum(abs(fit.x), abs(x0)))
    matrix, residuals = squares.linear(fit.x)
    is_root = (abs(residuals) <= abs(matrix) @ slack).all() & (fit.stop > 0)
    is_root |= fit.stop == Stop.VANISHED
    status = np.where(is_root, _SOLVED, np.where(fit.stop == Stop.LIMIT, _AT_LIMIT, _NO_PROGRESS))
    return implicit(squares.residuals, fit.x), status, fit
