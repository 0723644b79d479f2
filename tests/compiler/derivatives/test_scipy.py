"""Derivatives of SciPy's functions, also where their branches meet."""

import numpy as np
import pytest
from scipy import linalg, special, stats
from scipy.spatial.transform import Rotation

from tests.compiler.derivatives.differences import check, normal

POINTS = [-3.3, -0.5, 0, 0.5, 1, 2, 9, 20]


@pytest.mark.parametrize(
    ("names", "points", "order"),
    [
        ("erf erfc ndtr log_ndtr log_expit", POINTS, 1),
        ("erf erfcx", [0, 1], 2),
        ("gammaln", [-3.3, -0.5, 0.5, 1, 1.5, 2, 9, 20], 1),
        ("gamma", [-3.3, -0.5, 0.5, 1, 1.5, 2, 3], 1),
        ("erfinv erfcinv ndtri logit entr", [0.01, 0.25, 0.5, 0.9], 1),
        ("softmax log_softmax logsumexp", [0, 0, -1], 2),
    ],
)
def test_special_functions(names, points, order):
    functions = [getattr(special, name) for name in names.split()]
    check(lambda x: tuple(function(x) for function in functions), points, order=order)


def test_gamma_where_stirlings_series_takes_over():
    check(lambda x: special.gamma(x), 9.0, order=1)


def test_xlogy():
    check(lambda x, y: special.xlogy(x, y), [0, 2], [3, 4])


@pytest.mark.parametrize("scale", [0, 0.3, 6])
def test_expm(scale):
    check(lambda a: linalg.expm(a), scale * np.array([[0.1, 1], [-1, -0.3]]), order=1)


def test_sqrtm_where_eigenvalues_tie():
    check(lambda a: linalg.sqrtm(a @ a.T), np.eye(3))


@pytest.mark.parametrize("solve", [linalg.solve_discrete_are, linalg.solve_continuous_are])
def test_riccati(solve):
    check(lambda a, b, r: solve(a, b, np.eye(2), r), *normal((2, 2), (2, 1)), 2.0, order=1)


@pytest.mark.parametrize("vector", [[0, 0, 0], [0.3, -1, 0.2]])
def test_rotations(vector):
    def function(v):
        turned = Rotation.from_matrix(Rotation.from_rotvec(v).as_matrix())
        return turned.as_rotvec(), turned.as_euler("zyx"), turned.apply([1, 2, 3])

    check(function, vector, order=1)


def test_densities():
    def function(x, scale):
        return stats.norm.pdf(x, 0, scale), stats.multivariate_normal.logpdf(x, cov=scale)

    check(function, [0, 1.5], 2.0)
