"""Special functions against mpmath, in ulps of each float type, and against SciPy at their edges."""

import math

import mpmath
import numpy as np
import pytest
from scipy import special

import tenure as tn

rng = np.random.default_rng(0)


def between(low, high):
    return rng.uniform(low, high, 60)


def decades(low, high):
    return 10 ** between(low, high)


def solved(function, guess):
    """The inverse of a positive function, from its logarithm so that the tail is scaled well."""
    return lambda y: mpmath.findroot(lambda x: mpmath.log(function(x) / y), float(guess(float(y))))


LINE = [between(-1, 1), between(-5, 5), between(5, 27), decades(-30, 0), -decades(-30, 0)]
GAMMA = [between(-0.5, 3), between(3, 34), decades(-30, 0), 1 + decades(-7, -1), 2 - decades(-7, -1)]
CASES = {
    "erf": (mpmath.erf, LINE, 3),
    "erfc": (mpmath.erfc, LINE, 6),
    "erfcx": (lambda x: mpmath.exp(x * x) * mpmath.erfc(x), [*LINE, between(-26, 0), decades(0, 6)], 6),
    "ndtr": (mpmath.ncdf, [*LINE, between(-37, 0)], 6),
    "log_ndtr": (
        lambda x: mpmath.log(mpmath.ncdf(x)) if x < 0 else mpmath.log1p(-mpmath.ncdf(-x)),
        [*LINE, -decades(0, 6)],
        8,
    ),
    "erfinv": (mpmath.erfinv, [between(-1, 1), decades(-30, 0), 1 - decades(-7, 0)], 6),
    "erfcinv": (solved(mpmath.erfc, special.erfcinv), [between(0, 2), decades(-37, 0), decades(-300, 0)], 6),
    "ndtri": (solved(mpmath.ncdf, special.ndtri), [between(0, 1), decades(-37, 0), decades(-300, 0)], 6),
    "gammaln": (lambda x: mpmath.log(abs(mpmath.gamma(x))), [*GAMMA, decades(1, 30), between(-90, -12)], 8),
    "gamma": (mpmath.gamma, [*GAMMA, between(34, 171), between(-30, 0), between(-160, -30)], 8),
    "logit": (lambda x: mpmath.log(x / (1 - x)), [between(0, 1), 0.5 + decades(-7, -1)], 4),
    "log_expit": (lambda x: -mpmath.log1p(mpmath.exp(-x)), [*LINE, between(-900, 0)], 4),
}
EDGES = np.array([0.0, -0.0, 0.5, 1, -1, 2, -2, 3, 9, 1e300, -1e300, 1e-300, np.inf, -np.inf, np.nan])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("name", CASES)
def test_accuracy(name, dtype):
    exact, ranges, ulps = CASES[name]
    x, limits = np.concatenate(ranges).astype(dtype), np.finfo(dtype)
    x = x[abs(x) > limits.tiny]
    with mpmath.workdps(40):
        expected = np.array([float(exact(mpmath.mpf(float(value)))) for value in x])
    is_normal = (abs(expected) > limits.tiny) & (abs(expected) < limits.max)
    actual = tn.compile("()")(getattr(special, name))(x)
    np.testing.assert_allclose(actual[is_normal], expected[is_normal], rtol=ulps * limits.eps)


@pytest.mark.parametrize("name", [*CASES, "entr", "expit"])
def test_edges(name):
    function = getattr(special, name)
    np.testing.assert_allclose(tn.compile("()")(function)(EDGES), function(EDGES), rtol=1e-13)


@pytest.mark.parametrize("name", ["xlogy", "xlog1py", "rel_entr"])
def test_pairs(name):
    function, x, y = getattr(special, name), EDGES[:, None], np.append(EDGES, [1 + 1e-9, 0.3])
    np.testing.assert_allclose(tn.compile("(),()")(function)(x, y), function(x, y), rtol=1e-14)


@pytest.mark.parametrize("function", [math.erf, math.erfc, math.lgamma, math.gamma])
def test_math(function):
    x = np.random.default_rng(0).uniform(-3, 6, 60)
    np.testing.assert_allclose(tn.compile("()")(function)(x), list(map(function, x)), rtol=1e-12)
