"""What else of `scipy.optimize` a solver's call may need, and substitutes for the solvers without a rule."""

from __future__ import annotations

from typing import Any, NoReturn

import numpy as np

from tenure.compiler.solvers.calls.routing import route
from tenure.compiler.solvers.recording import floats
from tenure.compiler.tracing.counterparts import CLASSES, Counterpart
from tenure.compiler.tracing.derivatives import value_and_jacobian
from tenure.compiler.tracing.dispatch import Rule, rule
from tenure.compiler.tracing.session import refuse

_SUBSTITUTES = {
    "leastsq": "least_squares",
    "root_scalar": "brentq or newton",
    "fixed_point": "root",
    **dict.fromkeys(("bisect", "brenth", "ridder", "toms748"), "brentq"),
    **dict.fromkeys(("minimize_scalar", "fminbound", "fmin", "fmin_bfgs", "fmin_l_bfgs_b"), "minimize"),
}


class Bounds(Counterpart):
    public_name = "scipy.optimize.Bounds"

    def __init__(self, lb: Any = -np.inf, ub: Any = np.inf, keep_feasible: Any = False) -> None:
        """Every point that a solver tries is feasible anyway."""
        self.lb, self.ub = np.broadcast_arrays(np.atleast_1d(floats(lb)), floats(ub))


@rule("scipy.optimize.rosen")
def _rosen(x: Any) -> Any:
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2, axis=0)


@rule("scipy.optimize.rosen_der")
def _rosen_der(x: Any) -> Any:
    return value_and_jacobian(lambda x: np.sum(_rosen(x)), x)[1]


def _refusal(name: str) -> Rule:
    def raising(*args: Any, **options: Any) -> NoReturn:
        raise refuse(f"scipy.optimize.{name} cannot be traced", f"use {_SUBSTITUTES[name]}")

    return raising


CLASSES["Bounds"] = Bounds
for _name in _SUBSTITUTES:
    route(_name, _refusal(_name))
