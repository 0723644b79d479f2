"""`root`, `fsolve`, `newton` and `brentq` find SciPy's roots, and say so where there is none."""

import numpy as np
import pytest
from scipy.optimize import brentq, fsolve, newton, root

import tenure as tn
from tests.compiler.solvers.problems import assert_close, both_types, interpreted, looped, statuses


def arm(angles, target):
    total = np.cumsum(angles)
    return [np.cos(total).sum() - target[0], np.sin(total).sum() - target[1]]


def arm_slopes(angles, target):
    sines, cosines = np.sin(np.cumsum(angles)), np.cos(np.cumsum(angles))
    return [[-sines.sum(), -sines[1]], [cosines.sum(), cosines[1]]]


SYSTEMS = {
    "root": lambda p: root(arm, [0, 1.5], args=(p,)).x,
    "lm": lambda p: root(arm, [0, 1.5], args=p, method="lm").x,
    "jac": lambda p: root(lambda x: (arm(x, p), arm_slopes(x, p)), [0, 1.5], jac=True, tol=1e-12).x,
    "fsolve": lambda p: fsolve(arm, [[0], [1.5]], p),
    "fprime": lambda p: fsolve(arm, [0, 1.5], (p,), lambda *a: np.transpose(arm_slopes(*a)), col_deriv=1),
}


@both_types
@pytest.mark.parametrize("solve", SYSTEMS.values(), ids=SYSTEMS)
def test_systems(solve, dtype):
    targets = np.random.default_rng(0).uniform(0.6, 1.3, (40, 2)).astype(dtype)
    assert_close(
        [interpreted(solve, "(2)")(targets)], [looped(solve, targets)], max(1e-8, 50 * np.finfo(dtype).eps)
    )


@both_types
def test_a_system_with_no_root_fails_alone(dtype):
    targets = np.array([[1, 1], [2, 2], [np.nan, 1], [1, 0.5]], dtype)
    for solve in (
        lambda p: root(arm, [0, 1.5], p).success,
        lambda p: fsolve(arm, [0, 1.5], p, full_output=True)[2] == 1,
    ):
        assert interpreted(solve, "(2)")(targets).tolist() == [True, False, False, True]
    solve = tn.compile("(2)")(SYSTEMS["fsolve"])
    assert statuses(solve, targets)[1] == [0, 3, 3, 0]
    with pytest.raises(RuntimeWarning, match="no root"):
        solve(targets)


@both_types
def test_a_large_equation_does_not_hide_one_with_no_root(dtype):
    solve = interpreted(lambda c: root(lambda x: [1e12 * (x[0] - 1), x[1] ** 2 - c], [3, 3]).success, "()")
    assert solve(np.array([2, -2], dtype)).tolist() == [True, False]


def powell(x):
    return [x[0] + 10 * x[1], 5**0.5 * (x[2] - x[3]), (x[1] - 2 * x[2]) ** 2, 10**0.5 * (x[0] - x[3]) ** 2]


@both_types
@pytest.mark.parametrize(
    ("equations", "start", "solution"),
    [
        (powell, [3, -1, 0, 1], 0),
        (lambda x: np.exp(x) - 1, [2, 30], 0),
        (lambda x: [10 * (x[1] - x[0] ** 2), 1 - x[0]], [-1.2, 1], 1),
        (lambda x: np.arctan(x - 5), [0, 20], 5),
    ],
    ids=["singular", "at the origin", "valley", "where Newton diverges"],
)
def test_hard_systems(equations, start, solution, dtype):
    found = interpreted(lambda x: root(equations, x), "(n)")(np.array(start, dtype))
    assert found.success
    np.testing.assert_allclose(found.x, solution, atol=10 * np.finfo(dtype).eps ** 0.5)


def kepler(anomaly, mean, e):
    return anomaly - e * np.sin(anomaly) - mean


def kepler_slope(anomaly, mean, e):
    return 1 - e * np.cos(anomaly)


SCALARS = {
    "newton": lambda m, e: newton(kepler, np.pi, args=(m, e)),
    "fprime": lambda m, e: newton(kepler, np.pi, kepler_slope, (m, e)),
    "halley": lambda m, e: newton(kepler, np.pi, kepler_slope, (m, e), fprime2=lambda x, m, e: e * np.sin(x)),
    "secant": lambda m, e: newton(kepler, np.pi, args=(m, e), x1=3.0),
    "array": lambda m, e: newton(
        kepler, np.full((2, 2), np.pi), args=(m * np.array([[1, 0.1], [0.5, 0.7]]), e)
    ),
    "brentq": lambda m, e: brentq(kepler, 0, 2 * np.pi, (m, e)),
    "reversed": lambda m, e: brentq(lambda x: kepler(x, m, e), m + 1, m - 1),
}


@both_types
@pytest.mark.parametrize("solve", SCALARS.values(), ids=SCALARS)
def test_scalar_roots(solve, dtype):
    orbits = np.random.default_rng(1).uniform([0.1, 0], [6.2, 0.9], (300, 2)).T.astype(dtype)
    actual = tn.compile("(),()")(solve)(*orbits)
    assert_close([actual], [looped(solve, *orbits)], max(1e-10, 50 * np.finfo(dtype).eps))


@pytest.mark.parametrize(
    "function",
    [lambda x: x**9, lambda x: np.sign(x), lambda x: np.exp(20 * x) - 1, lambda x: np.sin(9 * x) + x],
    ids=["flat", "jump", "steep", "several roots"],
)
def test_brentq_takes_about_scipys_steps(function):
    def solve(c):
        x, report = brentq(lambda x: function(x - c), -2, 2.5, maxiter=200, full_output=True)
        return x, report.function_calls

    shifts = np.random.default_rng(2).uniform(-0.5, 0.5, 100)
    (ours, calls), (theirs, their_calls) = tn.compile("()")(solve)(shifts), looped(solve, shifts)
    np.testing.assert_allclose(ours, theirs, atol=1e-11)
    assert calls.mean() < 1.2 * their_calls.mean()


def test_brentq_fails_where_scipy_raises():
    solve = tn.compile("(),()")(lambda c, b: brentq(lambda x: x**3 - c, 0, b, maxiter=20))
    cubes, ends = np.array([[8, 3], [0, 3], [27, 3], [64, 3], [np.nan, 3], [8, 1e30]]).T
    roots, info = statuses(solve, cubes, ends)
    assert info == [0, 0, 0, 4, 4, 3]
    np.testing.assert_allclose(roots, [2, 0, 3, np.nan, np.nan, np.nan])
    for index, kind, words in (
        (3, ValueError, "different signs"),
        (4, ValueError, "NaN"),
        (5, RuntimeError, "20 iter"),
    ):
        for function in (solve, solve.__wrapped__):
            with pytest.raises(kind, match=words):
                function(cubes[index], ends[index])


@both_types
def test_newton_fails_where_scipy_raises(dtype):
    def solve(c, x0, *, disp=True):
        x, report = newton(lambda x: x * x - c, x0, lambda x: 2 * x, full_output=True, disp=disp)
        return x, report.converged

    squares, starts = np.array([[4, 1], [-2, 1], [np.nan, 1], [4, 0], [0, 0]], dtype).T
    compiled = tn.compile("(),()")(solve)
    assert statuses(compiled, squares, starts)[1] == [0, 3, 3, 3, 0]
    assert compiled(squares, starts, disp=False)[1].tolist() == [True, False, False, False, True]
    with pytest.raises(RuntimeError, match="converge after 50"):
        compiled(squares[1], starts[1])


def test_newton_without_fprime_leaves_a_level_or_vertical_start():
    def solve(c):
        return newton(lambda x: x * x - c, 0.0), newton(lambda x: np.sqrt(x) - c, 0.0)

    c = np.array([2.0, 3])
    assert_close(tn.compile("()")(solve)(c), [np.sqrt(c), c * c], 1e-12)


def test_newton_reports_each_element():
    found = tn.compile("(n)")(lambda c: newton(lambda x: x * x - c, np.ones(3), full_output=True))(
        np.array([4.0, -2, 9])
    )
    assert found.converged.tolist() == [True, False, True]
    np.testing.assert_allclose(found.root[::2], [2, 3])
