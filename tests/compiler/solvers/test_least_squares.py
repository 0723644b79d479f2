"""`least_squares` finds SciPy's minima, with its losses and bounds."""

import numpy as np
import pytest
from scipy.optimize import least_squares, lsq_linear

import tenure as tn
from tests.compiler.solvers.problems import (
    TIGHT,
    T,
    assert_close,
    both_types,
    decay,
    decays,
    interpreted,
    looped,
    statuses,
)


def residuals(p, y, *, weight=1):
    return weight * (decay(T, *p) - y)


OPTIONS = {
    "plain": {},
    "lm": {"method": "lm", "kwargs": {"weight": 3}},
    "bounds": {"bounds": ([0, 0.9, 0.3], [2, np.inf, 0.7])},
    "scale": {"x_scale": [2, 1, 0.1]},
    **{loss: {"loss": loss, "f_scale": 0.2} for loss in ("soft_l1", "huber", "cauchy", "arctan")},
    "own loss": {"loss": lambda z: np.stack([2 * np.log1p(z / 2), 2 / (2 + z), -2 / (2 + z) ** 2])},
}


@both_types
@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
def test_options(options, dtype):
    def fit(y, **tolerances):
        found = least_squares(residuals, [y[0] / 2, 1, 0.5], args=(y,), **options, **tolerances)
        return found.x, found.cost, found.fun, found.jac, found.success

    ys = decays(20, dtype)
    ys[:, 9] += 1
    expected = looped(lambda y: fit(y, **TIGHT), ys)
    assert_close(interpreted(lambda y: fit(y))(ys), expected, 1e-4 if dtype == np.float64 else 3e-2)


@both_types
def test_linear_problems_in_a_box_of_their_own(dtype):
    rng = np.random.default_rng(3)
    a, b = rng.normal(size=(200, 7, 5)) + rng.normal(size=(200, 7, 1)), rng.normal(size=(200, 7))
    a, b, upper = (x.astype(dtype) for x in (a, b, rng.uniform(0.1, 1, (200, 5))))

    @tn.compile("(m,n),(m),(n)")
    def solve(a, b, upper):
        return least_squares(lambda x: a @ x - b, np.zeros(5), bounds=(0, upper))

    def exact(a, b, upper):
        return lsq_linear(a, b, (0, upper), method="bvls").x

    found = solve(a, b, upper)
    np.testing.assert_allclose(
        found.x, looped(exact, a, b, upper), atol=1e-7 if dtype == np.float64 else 5e-3
    )
    assert found.success.all() and found.optimality.max() < 1e-2
    np.testing.assert_array_equal(found.active_mask, (found.x == upper).astype(int) - (found.x == 0))


def test_fewer_residuals_than_unknowns():
    found = interpreted(lambda r: least_squares(lambda x: x @ x - r**2, [1.0, 2, 3]), "()")(np.arange(1.0, 6))
    np.testing.assert_allclose(np.linalg.norm(found.x, axis=1), np.arange(1.0, 6), rtol=1e-10)


def test_a_step_out_of_the_domain_is_taken_back():
    solve = interpreted(lambda c: least_squares(lambda x: np.log(x - 10) - c, 50.0).x[0], "()")
    np.testing.assert_allclose(solve(np.array([-3.0, 0, 5])), 10 + np.exp([-3, 0, 5]), rtol=1e-10)


def test_the_limit_is_reported_and_nan_is_raised():
    fit = interpreted(lambda y, p0: least_squares(residuals, p0, args=(y,), max_nfev=10), "(m),(n)")
    ys, starts = decays(3), np.array([[1.0, 1, 1], [1, -20, 1], [1, 1, 1]])
    ys[2, 0] = np.nan
    found, info = statuses(fit, ys, starts)
    assert info == [0, 0, 4]
    assert found.success[:2].tolist() == [True, False]
    assert (found.status[1], found.nfev[1]) == (0, 10)
    assert found.cost[1] < 0.5 * np.sum(residuals(starts[1], ys[1]) ** 2)


@pytest.mark.parametrize("tolerance", ["ftol", "xtol", "gtol"])
def test_a_loose_tolerance_stops_sooner(tolerance):
    def counts(y):
        loose = least_squares(residuals, [1, 1, 1], args=(y,), **{tolerance: 0.1})
        return loose.nfev, loose.status, least_squares(residuals, [1, 1, 1], args=(y,)).nfev

    few, status, many = interpreted(counts)(decays(30))
    assert (few <= many).all() and few.mean() < many.mean() - 1
    assert np.median(status) == {"gtol": 1, "ftol": 2, "xtol": 3}[tolerance]
