"""`curve_fit` gives what SciPy gives, and fails where SciPy raises."""

import contextlib
import warnings

import numpy as np
import pytest
from scipy.optimize import Bounds, curve_fit

import tenure as tn
from tests.compiler.solvers import nist
from tests.compiler.solvers.problems import (
    TIGHT,
    T,
    assert_close,
    both_types,
    decay,
    decays,
    interpreted,
    looped,
    slopes,
    statuses,
)

SIGMA = np.linspace(0.02, 0.06, len(T))
CORRELATED = np.outer(SIGMA, SIGMA) * 0.5 ** abs(np.subtract.outer(range(len(T)), range(len(T))))


OPTIONS = {
    "no guess": {},
    "sigma": {"sigma": SIGMA},
    "absolute sigma": {"sigma": 0.1, "absolute_sigma": True},
    "sigma matrix": {"sigma": CORRELATED, "absolute_sigma": True},
    "bounds": {"bounds": ([0, 0.9, 0.3], [2, np.inf, 0.7])},
    "start on a bound": {"p0": [0, 1, 0], "bounds": Bounds([0] * 3, [2.5] * 3)},
    "jac": {"jac": slopes, "sigma": CORRELATED},
    "jac by rows": {"jac": lambda *args: slopes(*args).T, "col_deriv": True},
    "loss": {"method": "trf", "loss": "soft_l1", "f_scale": 0.03},
}


@both_types
@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
def test_options(options, dtype):
    ys = decays(20, dtype)
    actual = interpreted(lambda y: curve_fit(decay, T, y, **options))(ys)
    expected = looped(lambda y: curve_fit(decay, T, y, **options, **TIGHT), ys)
    assert_close(actual, expected, 2e-5 if dtype == np.float64 else 5e-3)


@both_types
def test_each_system_stops_by_itself(dtype):
    @tn.compile("(m)")
    def fit(y):
        popt, pcov, found, _, ier = curve_fit(decay, T, y, p0=[y.max(), 1, 0], full_output=True)
        return popt, pcov, found["fvec"], found["nfev"], ier

    ys = decays(200, dtype)
    *results, evaluations, ier = fit(ys)
    assert_close(results, looped(fit.__wrapped__, ys)[:3], 1e-3 if dtype == np.float64 else 2e-2)
    assert evaluations.min() < evaluations.max() < 15
    assert set(ier) <= {1, 2, 3, 4}
    np.testing.assert_array_equal(fit(ys[17])[0], results[0][17])


@pytest.mark.parametrize(("dtype", "units"), [(np.float64, [1e-100, 1e100]), (np.float32, [1e-20, 1e20])])
def test_the_units_of_the_data_do_not_matter(dtype, units):
    fit = interpreted(lambda y: curve_fit(decay, T, y, p0=[y.max(), 1, 0])[0])
    ys = decays(20, dtype)
    for unit in map(dtype, units):
        assert_close([fit(ys * unit) / [unit, 1, unit]], [fit(ys)], 2e-3)


@both_types
def test_exact_data_give_the_parameters_to_rounding(dtype):
    truth = np.random.default_rng(1).uniform([1, 0.5, 0], [3, 2, 1], (50, 3)) * [1, 1, 0]
    popt, _ = interpreted(lambda y: curve_fit(decay, T, y))(decay(T, *truth.T[..., None]).astype(dtype))
    assert_close([popt], [truth], 100 * np.finfo(dtype).eps)


@pytest.mark.parametrize("sigma", [None, SIGMA, CORRELATED], ids=["none", "vector", "matrix"])
def test_points_with_nan_can_be_omitted(sigma):
    def fit(t, y):
        return curve_fit(decay, t, y, sigma=sigma, nan_policy="omit")

    rng, ys = np.random.default_rng(2), decays(10)
    ts, ys = (np.where(rng.random(ys.shape) < 0.1, np.nan, x) for x in (T, ys))
    assert_close(interpreted(fit, "(m),(m)")(ts, ys), looped(fit, ts, ys), 1e-3)


@pytest.mark.parametrize("sigma", [None, CORRELATED], ids=["none", "matrix"])
def test_a_point_at_which_the_chain_rule_gives_nan(sigma):
    def stretched(t, height, time, power):
        return height * np.exp(-((t / time) ** power))

    def fit(y):
        return curve_fit(stretched, T, y, p0=[2, 1, 0.7], sigma=sigma, bounds=(0, 9))

    ys = np.random.default_rng(3).normal(stretched(T, 2, 1.3, 0.6), 0.03, (10, len(T)))
    assert_close(interpreted(fit)(ys), looped(fit, ys), 1e-4)


def test_a_covariance_that_cannot_be_estimated():
    def unused(t, a, b):
        return a * t

    def fits(y):
        with warnings.catch_warnings(action="ignore"):
            exact = curve_fit(decay, T[::8], y[::8])
            return exact[1], curve_fit(unused, T, y)[1], curve_fit(unused, T, y, method="trf")[1]

    for ours, theirs in zip(interpreted(fits)(decays(3)), looped(fits, decays(3)), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-6, atol=1e-15)


def test_a_bad_system_fails_alone():
    @tn.compile("(m),(3),(m)")
    def fit(y, p0, sigma):
        return curve_fit(decay, T, y, p0, sigma, bounds=(-50, 50), maxfev=12)

    good = decays(6), np.ones((6, 3)), np.ones((6, len(T)))
    ys, starts, sigmas = (x.copy() for x in good)
    ys[1, 3], starts[2, 0], sigmas[3, 0], starts[4, 1] = np.nan, 60, 0, -20
    (popt, pcov), info = statuses(fit, ys, starts, sigmas)
    assert info == [0, 4, 4, 4, 3, 0]
    assert np.isnan(popt[1:5]).all() and np.isnan(pcov[1:5]).all()
    np.testing.assert_array_equal(popt[[0, 5]], fit(*good)[0][[0, 5]])

    words = {1: "infs or NaNs", 2: "outside", 3: "not finite", 4: "Optimal parameters not found"}
    for index, kind in {1: ValueError, 2: ValueError, 3: ValueError, 4: RuntimeError}.items():
        with pytest.raises(kind, match=words[index]), np.errstate(all="ignore"):
            fit.__wrapped__(ys[index], starts[index], sigmas[index])
        with pytest.raises(kind, match=words[index]) as caught:
            fit(ys[[0, index]], starts[[0, index]], sigmas[[0, index]])
        assert caught.value.indices == [1]
    assert isinstance(caught.value, tn.LinAlgError)


def test_nist_problems_get_four_digits_as_often_as_in_scipy(data):
    ours = theirs = 0
    for name, model in nist.MODELS.items():
        x, y, starts, certified, deviations = nist.read(data / "nist", name)

        def fit(start, model=model, x=x, y=y):
            return curve_fit(model, x, y, start)

        for popt, pcov in zip(*statuses(interpreted(fit, "(n)"), starts)[0], strict=True):
            if np.allclose(popt, certified, rtol=1e-4, atol=0):
                ours += 1
                # Lanczos1's residuals are rounding errors, and so are its deviations.
                np.testing.assert_allclose(
                    np.sqrt(np.diag(pcov)), deviations, rtol=1e-2 if name == "Lanczos1" else 1e-4
                )
        for start in starts:
            with warnings.catch_warnings(action="ignore"), contextlib.suppress(RuntimeError):
                theirs += np.allclose(fit(start)[0], certified, rtol=1e-4, atol=0)
    assert ours >= max(theirs, 47)
