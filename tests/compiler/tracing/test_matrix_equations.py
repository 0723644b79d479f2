"""Matrix functions and equations against SciPy."""

import mpmath
import numpy as np
import pytest
from scipy import linalg

import tenure as tn
from tests.compiler.tracing.oracle import assert_agrees, check, compiled, draw

RICCATI = [linalg.solve_discrete_are, linalg.solve_continuous_are]
TOLERANCES = [(np.float32, 2e-4), (np.float64, 1e-11)]


def assert_near(function, batches, dtype, tolerance, oracle=None):
    """The error of each system is measured against the largest element of its result."""
    batches = [np.array(batch, dtype) for batch in batches]
    actual = compiled(function, *(batch.shape[1:] for batch in batches))(*batches)
    for ours, *args in zip(actual, *batches, strict=True):
        expected = (oracle or function)(*(arg.astype(float) for arg in args))
        np.testing.assert_allclose(ours, expected, rtol=0, atol=tolerance * abs(expected).max() + 1e-30)


def exact_expm(a):
    with mpmath.workdps(40):
        return np.array(mpmath.expm(mpmath.matrix(a.tolist())).tolist(), float)


@pytest.mark.parametrize(("dtype", "tolerance"), [(np.float32, 3e-5), (np.float64, 1e-13)])
def test_expm_scales_each_system_by_itself(dtype, tolerance):
    a = np.random.default_rng(0).normal(size=(24, 3, 3)) * np.geomspace(1e-6, 12, 24)[:, None, None]
    lopsided, stiff = [[1, 1e8, 0], [0, -1, 0], [0, 0, 0]], np.diag([-1e9, -2e9, 0])
    assert_near(
        linalg.expm, [[*a, np.zeros((3, 3)), np.eye(3, k=1), lopsided, stiff]], dtype, tolerance, exact_expm
    )


def test_expm_passes_nan_on_and_fails_where_it_cannot_scale():
    info = np.empty(4, np.int32)
    e = compiled(linalg.expm, (2, 2))(
        np.eye(2) * np.array([np.nan, np.inf, -1e30, 1])[:, None, None], info=info
    )
    assert np.isnan(e[:3]).any((1, 2)).all()
    assert info.tolist() == [0, 0, 3, 0]


@pytest.mark.parametrize(("dtype", "tolerance"), TOLERANCES)
def test_sqrtm(dtype, tolerance):
    a, noise = draw((4, 4), (4, 4))
    assert_near(linalg.sqrtm, [[*(a @ a.mT + np.eye(4) + 1e-9 * noise), np.eye(4)]], dtype, tolerance)


def test_sqrtm_fails_outside_its_domain():
    a, info = (
        [np.diag([1.0, -1]), [[1, 0.1], [0, 1]], np.ones((2, 2)), np.zeros((2, 2))],
        np.empty(4, np.int32),
    )
    roots = compiled(linalg.sqrtm, (2, 2))(np.array(a), info=info)
    assert info.tolist() == [2, 2, 0, 0]
    np.testing.assert_allclose(roots[2:] @ roots[2:], a[2:], atol=1e-15)


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (linalg.expm, [(2, 1, 1)]),
        (linalg.expm, [(5, 2, 2)]),
        (linalg.solve_continuous_lyapunov, [(3, 3), (3, 3)]),
        (linalg.solve_discrete_lyapunov, [(3, 3), (3, 3)]),
        (linalg.solve_discrete_lyapunov, [(7, 7), (7, 7)]),
        (linalg.solve_sylvester, [(3, 3), (2, 2), (3, 2)]),
        (linalg.orthogonal_procrustes, [(5, 3), (5, 3)]),
        (lambda a: (linalg.polar(a), linalg.polar(a, "left")), [(4, 3)]),
    ],
)
def test_it_matches_scipy(function, shapes):
    check(lambda *args: function(*args), *shapes)


@pytest.mark.parametrize(("dtype", "tolerance"), TOLERANCES)
@pytest.mark.parametrize("solve", RICCATI)
def test_riccati(solve, dtype, tolerance):
    a, b, c = draw((4, 4), (4, 2), (1, 4))
    r = np.tile(np.diag([1.0, 3.0]), (3, 1, 1))
    q = c.mT @ c
    # After the plain cases: a cost that misses the unstable modes, and costs of very different sizes.
    qs, rs = [*q, *(0 * q), *(1e6 * q), *(1e-3 * q)], [*r, *r, *(1e4 * r), *r]
    assert_near(solve, [[*a] * 4, [*b] * 4, qs, rs], dtype, tolerance)


@pytest.mark.parametrize("solve", RICCATI)
def test_riccati_with_a_descriptor_and_a_cross_term(solve):
    def function(a, b, e, s):
        return solve(a, b, np.eye(3), 2.0, np.eye(3) + e / 5, s / 5, balanced=False)

    assert_agrees(function, *draw((3, 3), (3, 1), (3, 3), (3, 1)), tolerance=1e-9)


def test_a_discrete_riccati_equation_needs_no_cost_of_control():
    check(lambda a, b: linalg.solve_discrete_are(a, b, np.eye(3), 0), (3, 3), (3, 1))


@pytest.mark.parametrize("solve", RICCATI)
def test_riccati_fails_one_system(solve):
    a, b = np.diag([2.0, 3.0]), np.array([[1.0, 1], [1, 0], [1, 1], [1, np.nan]])[..., None]
    q, info = np.array([np.eye(2), np.eye(2), [[1, 1], [0, 1]], np.eye(2)]), np.empty(4, np.int32)
    x = tn.compile("(2,1),(2,2)")(lambda b, q: solve(a, b, q, 1.0))(b, q, info=info)
    np.testing.assert_allclose(x[0], solve(a, b[0], q[0], 1.0))
    assert np.isnan(x[1:]).all()
    assert info.tolist() == [0, 3, 4, 0]


@pytest.mark.parametrize("solve", [linalg.sqrtm, lambda a: linalg.solve_discrete_are(a, 0 * a, a @ a, a @ a)])
def test_an_except_clause_takes_the_systems_that_fail(solve):
    def function(a):
        try:
            return solve(a)
        except np.linalg.LinAlgError:
            return -a

    good, bad = np.eye(2) / 2, np.diag([2.0, -3.0])
    np.testing.assert_allclose(compiled(function, (2, 2))(np.array([good, bad])), [solve(good), -bad])


def test_shapes_that_do_not_fit_are_named():
    with pytest.raises(tn.InputError, match=r"b is \(2, 1\)"):
        compiled(lambda a, b: linalg.solve_discrete_are(a, b, a, 1), (3, 3), (2, 1))(*draw((3, 3), (2, 1)))
