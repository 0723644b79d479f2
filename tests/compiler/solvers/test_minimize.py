"""`minimize` finds SciPy's minima, and does not claim one where there is none."""

import numpy as np
import pytest
from scipy.optimize import Bounds, lsq_linear, minimize

import tenure as tn
from tests.compiler.solvers.problems import assert_close, both_types, interpreted, looped

FEATURES = np.random.default_rng(0).normal(size=(30, 4)) * [1, 3, 0.3, 1]


def logistic(w, labels):
    return np.logaddexp(0, -labels * (FEATURES @ w)).sum() + 0.1 * w @ w


def logistic_slope(w, labels):
    return 0.2 * w - (labels / (1 + np.exp(labels * (FEATURES @ w)))) @ FEATURES


def valley(x, a=1.0):
    return np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (a - x[:-1]) ** 2)


OPTIONS = {
    "plain": {},
    "jac": {"jac": logistic_slope, "method": "CG"},
    "pairs": {"bounds": [(0, None), (None, 0.05), (-0.2, 0.2), (0.5, 0.5)]},
    "bounds": {"bounds": Bounds(0.1, 0.5), "method": "SLSQP"},
}


@both_types
@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
def test_options(options, dtype):
    def fit(labels, *, tol=None):
        found = minimize(logistic, np.zeros(4), (labels,), tol=tol, **options)
        return found.x, found.fun, found.success

    labels = np.random.default_rng(1).choice([-1.0, 1], (30, len(FEATURES))).astype(dtype)
    *actual, success = interpreted(fit)(labels)
    assert success.all()
    assert_close(actual, looped(lambda x: fit(x, tol=1e-13), labels)[:2], 5e-4)


@both_types
def test_a_valley_from_many_starts(dtype):
    starts = np.random.default_rng(2).uniform(-3, 3, (300, 2)).astype(dtype)
    found = tn.compile("(n)")(lambda x: minimize(valley, x))(starts)
    assert found.success.all()
    np.testing.assert_allclose(found.x, 1, atol=1e-3)
    np.testing.assert_allclose(found.hess_inv[0], np.linalg.inv([[802, -400], [-400, 200]]), rtol=1e-2)
    assert found.nfev.mean() < 1.2 * np.mean([minimize(valley, x).njev for x in starts[:30].astype(float)])


@both_types
def test_quadratics_in_a_box_of_their_own(dtype):
    rng = np.random.default_rng(3)
    a, b = rng.normal(size=(200, 9, 6)) + rng.normal(size=(200, 9, 1)), rng.normal(size=(200, 9))
    a, b, upper = (x.astype(dtype) for x in (a, b, rng.uniform(0.1, 1, (200, 6))))

    @tn.compile("(m,n),(m),(n)")
    def solve(a, b, upper):
        return minimize(lambda x: np.sum((a @ x - b) ** 2), np.ones(6), bounds=[(0, u) for u in upper])

    def exact(a, b, upper):
        return lsq_linear(a, b, (0, upper), method="bvls").x

    found = solve(a, b, upper)
    assert found.success.all()
    np.testing.assert_allclose(found.x, looped(exact, a, b, upper), atol=5e-4)


@both_types
def test_failures_are_in_the_result(dtype):
    def solve(curvature, *, maxiter=None):
        return minimize(lambda x: curvature * valley(x) - x[0], [-1.2, 1], options={"maxiter": maxiter})

    compiled, curvatures = interpreted(solve, "()"), np.array([1, np.nan, 0, -1], dtype)
    assert compiled(curvatures).status.tolist() == [0, 3, 2, 2]
    limited = compiled(curvatures[0], maxiter=3)
    assert (limited.success, limited.status, limited.nit) == (False, 1, 3)


@both_types
def test_a_start_at_the_minimum_is_a_success(dtype):
    def twice(labels):
        def scaled(w):
            return 1e4 * logistic(w, labels)

        first = minimize(scaled, np.zeros(4))
        return first.success, minimize(scaled, first.x).success

    labels = np.random.default_rng(4).choice([-1.0, 1], (50, len(FEATURES))).astype(dtype)
    assert np.all(interpreted(twice)(labels))


def test_a_wrong_gradient_is_no_success():
    assert not interpreted(lambda x: minimize(lambda x: x @ x, x, jac=lambda x: -x).success)(np.ones(2))


def test_a_function_that_gives_its_gradient_or_is_undefined_nearby():
    def solve(c):
        both = minimize(lambda x: (x - c * np.log(x), 1 - c / x), 5.0, jac=True)
        return both.x[0], both.success

    c = np.array([0.01, 1, 30])
    x, success = interpreted(solve, "()")(c)
    assert success.all()
    np.testing.assert_allclose(x, c, rtol=1e-4)
