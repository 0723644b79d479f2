"""Infinite elements, subnormal pivots, and the triangle that is not read, on each side of the crossover."""

import numpy as np
import pytest

from tenure import linalg
from tests.compiler.kernels.matrices import definite_matrices

pytestmark = [
    pytest.mark.parametrize("dtype", [np.float32, np.float64]),
    pytest.mark.parametrize("n", [3, 6, 33]),
]


def assert_close(got, expected):
    tolerance = np.finfo(got.dtype).eps ** 0.5
    np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance, equal_nan=False)


def test_an_infinite_variance_drops_its_row_and_column(compiled, dtype, n):
    def solutions(a, b):
        by_cholesky = linalg.cholesky_solve(np.linalg.cholesky(a), b)
        return np.linalg.solve(a, b), by_cholesky, np.linalg.det(a), np.linalg.slogdet(a).logabsdet

    places, b = [0, n // 2, n - 1], np.arange(n, dtype=dtype)
    a = np.stack([definite_matrices(n, dtype)["random"] + np.eye(n, dtype=dtype)] * 3)
    a[range(3), places, places] = np.inf
    by_lu, by_cholesky, det, logdet = compiled("(n,n),(n)", solutions)(a, b)
    for system, place in enumerate(places):
        rest = np.delete(range(n), place)
        expected = np.insert(np.linalg.solve(a[system][np.ix_(rest, rest)], b[rest]), place, 0)
        assert_close(by_lu[system], expected)
        assert_close(by_cholesky[system], expected)
    assert (det == np.inf).all() and (logdet == np.inf).all()


def test_the_other_triangle_is_never_read(compiled, dtype, n):
    def factors(a):
        lower = np.linalg.cholesky(a), np.linalg.eigvalsh(a), abs(np.linalg.eigh(a).eigenvectors)
        return *lower, np.linalg.cholesky(a.T, upper=True), np.linalg.eigvalsh(a.T, "U")

    clean = np.stack([definite_matrices(n, dtype)["random"]] * 3)
    dirty = np.where(np.tri(n, dtype=bool), clean, np.array([np.nan, np.inf, -1], dtype)[:, None, None])
    function = compiled("(n,n)", factors)
    for got, expected in zip(function(dirty), function(clean), strict=True):
        assert np.isfinite(got).all() and np.array_equal(got, expected)

    dirty[:, -1, -1], info = -1, np.zeros(3, np.int32)
    function(dirty, info=info)
    assert info.tolist() == [2, 2, 2]


def test_a_subnormal_pivot_is_divided_by(compiled, dtype, n):
    def solutions(a, b):
        lower, upper = (linalg.solve_triangular(a, b, lower=side) for side in (True, False))
        return np.linalg.solve(a, b), lower, upper

    tiny = np.finfo(dtype).smallest_normal / 64
    a = np.stack([np.eye(n, dtype=dtype)] * 5)
    a[range(3), [0, n // 2, n - 1], [0, n // 2, n - 1]] = tiny
    a[3] *= tiny
    x = np.arange(1, 2 * n + 1, dtype=dtype).reshape(n, 2)
    for got in compiled("(n,n),(n,2)", solutions)(a, a @ x):
        assert np.array_equal(got, np.broadcast_to(x, got.shape))


def test_elimination_goes_on_below_a_subnormal_pivot(compiled, dtype, n):
    tiny = np.finfo(dtype).smallest_normal / 64
    a = (np.eye(n, dtype=dtype) + np.eye(n, k=-1, dtype=dtype) / 2) * tiny
    assert_close(compiled("(n,n),(n)", lambda a, b: np.linalg.solve(a, b))(a, a.sum(1)), np.ones(n))
