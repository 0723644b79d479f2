"""A solver's results have the derivatives that differences of SciPy's results give."""

import numpy as np
import pytest
from scipy.optimize import brentq, curve_fit, fsolve, least_squares, minimize, newton, root

import tenure as tn
from tests.compiler.solvers.problems import TIGHT, T, decay, decays, interpreted, slopes

Y = decays(1)[0]


def fitted(c):
    popt, pcov = curve_fit(decay, c[0] * T, Y + c[1] * np.sin(T) / 10, jac=slopes, **TIGHT)
    return np.concatenate([popt, 1e3 * pcov.ravel()])


def robust(c):
    def residuals(p):
        return decay(T, *p) - c[0] * Y

    found = least_squares(
        residuals, [1, 0.3, 1], lambda p: slopes(T, *p), (0, [9, c[1] / 2, 9]), loss="cauchy", **TIGHT
    )
    return np.append(found.x, found.cost)


def cubic(x, c):
    return x**3 + c[0] * x + x[::-1] / 4 - c[1] * np.array([1, 2])


def lowest(c, bounds=None):
    def bowl(x):
        return np.sum(x**4) / 4 + c[0] * x @ x / 2 + x[0] * x[1] / 4 - c[1] * (x[0] + 2 * x[1]), cubic(x, c)

    found = minimize(bowl, [0, 0], jac=True, bounds=bounds, tol=1e-15)
    return np.append(found.x, found.fun)


SOLVERS = {
    "curve_fit": fitted,
    "least_squares on a bound": robust,
    "root": lambda c: root(cubic, [1, 1], (c,), tol=1e-14).x,
    "fsolve": lambda c: fsolve(cubic, [1, 1], (c,), xtol=1e-12),
    "newton": lambda c: newton(lambda x: x**3 + c[0] * x - c, np.ones(2), tol=1e-13),
    "brentq": lambda c: brentq(lambda x: x**3 + c[0] * x - c[1], 0, 3 * c[0]) * np.ones(1),
    "minimize": lowest,
    "minimize on a bound": lambda c: lowest(c, [(None, None), (None, c[0] / 2)]),
}


@pytest.mark.parametrize("solve", SOLVERS.values(), ids=SOLVERS)
def test_both_modes(solve):
    def both(c):
        return tn.jacobian(solve)(c), tn.grad(lambda c: solve(c).sum())(c)

    c, h = np.array([1.1, 0.9]), 1e-3
    expected = np.column_stack([(solve(c + step) - solve(c - step)) / (2 * h) for step in h * np.eye(2)])
    jacobian, gradient = interpreted(both, "(2)")(c)
    np.testing.assert_allclose(jacobian, expected, rtol=1e-3, atol=1e-4)
    np.testing.assert_allclose(gradient, jacobian.sum(axis=0), rtol=1e-8)


def test_second_derivatives():
    curvature = tn.compile("()")(tn.hessian(lambda c: brentq(lambda x: x * x - c, 0, 10)))
    c = np.array([2.0, 9])
    np.testing.assert_allclose(curvature(c), -0.25 * c**-1.5, rtol=1e-9)


def test_a_solver_in_the_model_of_another():
    def implied(t, c):
        return newton(lambda x: x**3 + x - c * t, np.ones(len(t)))

    fit = interpreted(lambda y: curve_fit(implied, T[1:6], y)[0][0])
    np.testing.assert_allclose(fit(np.array([implied(T[1:6], c) for c in (2, 5)])), [2, 5], rtol=1e-7)
