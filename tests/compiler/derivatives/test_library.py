"""Functions that are traced as formulas with cases, at the points where one case meets the next."""

import numpy as np
import pytest
import scipy.linalg
import scipy.special
import scipy.stats
from scipy.spatial.transform import Rotation

from tests.compiler.derivatives.differences import check, normal

SPECIAL = {
    **dict.fromkeys(("erf", "erfc", "erfcx", "ndtr", "log_ndtr", "log_expit"), (-1, 0, 1)),
    **dict.fromkeys(("softmax", "log_softmax", "logsumexp"), (0, 0, -1)),
    **dict.fromkeys(("erfcinv", "ndtri", "logit", "entr"), (0.25, 0.5, 0.75)),
    "erfinv": (-0.5, 0, 0.9),
    "gammaln": (-0.5, 0.5, 1, 9),
}


@pytest.mark.parametrize("name", SPECIAL)
def test_special_functions(name):
    check(lambda x: getattr(scipy.special, name)(x), SPECIAL[name])


def symmetric(a):
    return a + a.T + np.eye(len(a))


AT_ZERO = {
    "gamma": lambda x: scipy.special.gamma(x[0] + np.array([9, 1])) / np.array([40320, 1]),
    "rel_entr": lambda x: scipy.special.rel_entr(1 + x[0], [1, 2] + x[1]),
    "normal": lambda x: (scipy.stats.norm.pdf(x[0], scale=1 + x[1]), scipy.stats.norm.cdf(x)),
    "multivariate": lambda x: scipy.stats.multivariate_normal.logpdf(x[0], x[1], symmetric(x)),
    "expm": lambda x: (scipy.linalg.expm(x), scipy.linalg.expm(x + np.array([[0, 9], [-9, 0]]))),
    "sqrtm": lambda x: scipy.linalg.sqrtm(symmetric(x)),
    "lyapunov": lambda x: scipy.linalg.solve_discrete_lyapunov(x, symmetric(x)),
    "rotvec": lambda x: (Rotation.from_rotvec(x.ravel()[:3]) * Rotation.from_euler("z", x[1, 1])).as_rotvec(),
    "quaternion": lambda x: Rotation.from_quat(x.ravel() + np.eye(4)[3]).as_matrix(),
    "matrix": lambda x: Rotation.from_matrix(Rotation.from_rotvec(x.ravel()[:3]).as_matrix()).as_euler("zyx"),
}


@pytest.mark.parametrize("name", AT_ZERO)
def test_at_zero(name):
    check(AT_ZERO[name], np.zeros((2, 2)))


@pytest.mark.parametrize("name", ["solve_discrete_are", "solve_continuous_are"])
@pytest.mark.parametrize("scale", [0, 1])
def test_riccati_equations(name, scale):
    def solution(a, r):
        return getattr(scipy.linalg, name)(a, np.eye(2), np.eye(2), r * np.eye(2))

    check(solution, scale * normal((2, 2))[0], 2.0, order=1)


def test_order_statistics_and_tables():
    def function(x):
        y = np.zeros(4)
        np.add.at(y, (x > 0).astype(int), x * x)
        y[np.argmin(x)] = x[np.argsort(x)[1]]
        return y, np.median(x), np.percentile(x, 30), np.interp(x, np.sort(x * 2), x), x[x > 0].mean()

    check(function, *normal(4))
