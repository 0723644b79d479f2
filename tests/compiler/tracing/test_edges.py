"""Arguments at the edges of what a rule accepts, against NumPy and SciPy."""

import numpy as np
import pytest
import scipy.special

import tenure as tn
from tests.compiler.tracing.oracle import assert_agrees, check, compiled


@pytest.mark.parametrize("axis", [(0, 1), (2, 0), -1])
def test_weights_lie_along_any_axes(axis):
    shape = np.take((2, 3, 4), np.atleast_1d(axis))
    weights = 1.0 + np.arange(shape.prod()).reshape(shape)
    check(lambda a: np.average(a, axis, weights), (2, 3, 4))


@pytest.mark.parametrize("p", [1, -1, np.inf, "fro"])
def test_the_condition_of_a_singular_matrix_is_infinite(p):
    a = np.array([np.ones((2, 2)), np.zeros((2, 2)), [[1, np.nan], [0, 1]], [[2, 1], [1, 3]]])
    assert_agrees(lambda a: np.linalg.cond(a, p), a)


def test_a_floored_quotient_has_the_sign_of_the_true_one():
    a, b = (x.ravel() for x in np.meshgrid([-0.0, 0.0, 1, -1, 7, -7], [3.0, -3, np.inf, -np.inf]))
    got = tn.compile("(),()")(lambda a, b: a // b)(a, b)
    assert got.tobytes() == (a // b).tobytes()


def test_a_negative_cutoff_means_the_precision_of_the_type():
    a, b = np.array([[0.0, 1], [0, 2], [0, 3]]), np.array([2.0, 4, 6])
    np.testing.assert_allclose(tn.linalg.least_squares(a, b, rcond=-1), [0, 2], atol=1e-14)


def test_logsumexp_keeps_a_small_term():
    inf = np.inf
    a = np.array([[0, -40], [3, 3], [-inf, -inf], [inf, 1], [inf, inf], [-inf, 2], [np.nan, 1]])
    got = tn.compile("(n)")(lambda a: scipy.special.logsumexp(a))(a)
    np.testing.assert_allclose(got, scipy.special.logsumexp(a, axis=1), rtol=1e-14)


@pytest.mark.parametrize("function", [np.linalg.matrix_power, np.round])
def test_a_fraction_is_not_taken_for_a_count(function):
    with pytest.raises(TypeError, match="integer"):
        compiled(lambda a: function(a, 0.5), (2, 2))(np.eye(2))


def test_skipping_nan_keeps_integers():
    check(lambda a: (np.nanmax(a.argmax(axis=0)), np.nanmin(a > 0)), (3, 3))


@pytest.mark.parametrize("engine", ["generated", "interpreted"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_exact_powers_have_whole_logarithms_and_roots(engine, dtype):
    info = np.finfo(dtype)
    twos, tens, roots = np.arange(info.minexp - info.nmant, info.maxexp), np.arange(11), np.arange(-255, 256)
    for function, x, expected in (
        (np.log2, 2.0**twos, twos),
        (np.exp2, twos, 2.0**twos),
        (np.log10, 10.0**tens, tens),
        (np.cbrt, roots**3, roots),
    ):
        np.testing.assert_array_equal(tn.compile("()", engine=engine)(function)(x.astype(dtype)), expected)


@pytest.mark.parametrize("engine", ["generated", "interpreted"])
@pytest.mark.parametrize("exponents", [(600, 600, -900), (-600, -600, 900), (1000, -1060, 40), (900, 900, 0)])
def test_a_determinant_leaves_the_range_only_if_it_must(engine, exponents):
    got = tn.compile("(n,n)", engine=engine)(np.linalg.det)(np.diag(np.ldexp(1.5, exponents)))
    with np.errstate(over="ignore"):
        assert got == np.ldexp(1.5**3, sum(exponents))
