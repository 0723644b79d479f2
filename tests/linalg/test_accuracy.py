"""Residuals on hard matrices, beside those that LAPACK leaves in the same precision."""

import numpy as np
import pytest
import scipy.linalg

from tenure import linalg
from tests.compiler.kernels.instruction_sets import compiled, engines_fuse_alike  # noqa: F401
from tests.compiler.kernels.matrices import definite_matrices, hard_matrices, symmetric_matrices

# ruff: noqa: F811

MULTIPLE = 4
# Sides over 32 lie above the crossover.
SQUARE = [1, 2, 3, 4, 14, 32, 41]
RECTANGULAR = [(9, 1), (2, 2), (11, 6), (3, 8), (32, 32), (37, 33), (33, 62)]

pytestmark = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def wide(*arrays):
    return [np.asarray(array, np.longdouble) for array in arrays]


def size(x):
    return np.sqrt((np.asarray(x, np.longdouble) ** 2).sum())


def relative(error, scale):
    return size(error) / scale if scale else size(error)


def orthogonality(q):
    (q,) = wide(q)
    return size(q.T @ q - np.eye(q.shape[1])) / np.sqrt(q.shape[1])


def compare(cases, ours, lapack, residuals):
    """Each residual is within a small multiple of LAPACK's, or of a few roundings if that is more."""
    inputs = [np.stack(arrays) for arrays in zip(*cases.values(), strict=True)]
    results = ours(*inputs)
    results = results if isinstance(results, tuple) else (results,)
    rounding = np.finfo(inputs[0].dtype).eps * np.sqrt(max(inputs[0].shape[1:]))
    for index, (name, case) in enumerate(cases.items()):
        assert {result.dtype for result in results} == {case[0].dtype}
        theirs = lapack(*case)
        expected = residuals(*wide(*case, *(theirs if isinstance(theirs, tuple) else (theirs,))))
        got = residuals(*wide(*case, *(result[index] for result in results)))
        assert np.all(got <= MULTIPLE * np.maximum(expected, rounding)), (name, got, expected)
    return results


def alone(matrices):
    return {name: (a,) for name, a in matrices.items()}


def with_right_hand_sides(matrices, columns):
    rng = np.random.default_rng(1)
    return {name: (a, rng.standard_normal((len(a), columns)).astype(a.dtype)) for name, a in matrices.items()}


def backward_error(a, b, x):
    return [relative(a @ x - b, size(a) * size(x) + size(b))]


@pytest.mark.parametrize("n", SQUARE)
def test_cholesky(compiled, dtype, n):
    (l,) = compare(
        alone(definite_matrices(n, dtype)),
        compiled("(n,n)", lambda a: linalg.cholesky(a)),
        lambda a: scipy.linalg.cholesky(a, lower=True),
        lambda a, l: [relative(l @ l.T - a, size(a))],
    )
    assert np.array_equal(l, np.tril(l))


@pytest.mark.parametrize("n", SQUARE)
def test_cholesky_solve(compiled, dtype, n):
    compare(
        with_right_hand_sides(definite_matrices(n, dtype), 3),
        compiled("(n,n),(n,k)", lambda a, b: linalg.cholesky_solve(linalg.cholesky(a), b)),
        lambda a, b: scipy.linalg.cho_solve(scipy.linalg.cho_factor(a), b),
        backward_error,
    )


@pytest.mark.parametrize("n", SQUARE)
def test_solve(compiled, dtype, n):
    compare(
        with_right_hand_sides(hard_matrices(n, n, dtype, full_rank=True), 1 + n % 5),
        compiled("(n,n),(n,k)", lambda a, b: linalg.solve(a, b)),
        lambda a, b: scipy.linalg.lu_solve(scipy.linalg.lu_factor(a), b),
        backward_error,
    )


@pytest.mark.parametrize("shape", RECTANGULAR)
@pytest.mark.parametrize(("mode", "scipy_mode"), [("reduced", "economic"), ("complete", "full")])
def test_qr(compiled, dtype, shape, mode, scipy_mode):
    matrices = hard_matrices(*shape, dtype)
    q, r = compare(
        alone(matrices),
        compiled("(m,n)", lambda a: linalg.qr(a, mode)),
        lambda a: scipy.linalg.qr(a, mode=scipy_mode),
        lambda a, q, r: [relative(q @ r - a, size(a)), orthogonality(q)],
    )
    assert np.array_equal(r, np.triu(r))
    stack, only_r = np.stack([*matrices.values()]), compiled("(m,n)", lambda a: linalg.qr(a, "r"))
    if only_r.explain(stack).engine == "interpreted" or engines_fuse_alike():  # One mode may call a kernel.
        assert np.array_equal(only_r(stack), r[:, : min(shape)])
    for name in ("random", "identity", "zero", "bidiagonal"):  # The signs are LAPACK's too.
        expected = scipy.linalg.qr(matrices[name], mode=scipy_mode)[0]
        np.testing.assert_allclose(q[list(matrices).index(name)], expected, atol=np.finfo(dtype).eps ** 0.5)


@pytest.mark.parametrize("n", SQUARE)
def test_eigh(compiled, dtype, n):
    cases = alone(symmetric_matrices(n, dtype))
    w, _ = compare(
        cases,
        compiled("(n,n)", lambda a: linalg.eigh(np.tril(a) + np.triu(np.full_like(a, 1e30), 1))),
        lambda a: scipy.linalg.eigh(a, driver="evd"),
        lambda a, w, v: [relative(a @ v - v * w, size(a)), orthogonality(v)],
    )
    assert np.all(np.diff(w) >= 0)
    compare(
        cases,
        compiled("(n,n)", lambda a: linalg.eigvalsh(a)),
        lambda a: scipy.linalg.eigvalsh(a, driver="evd"),
        lambda a, w: [relative(w - np.linalg.eigh(a.astype(float))[0], size(a))],
    )


@pytest.mark.parametrize("shape", RECTANGULAR)
@pytest.mark.parametrize("full", [False, True])
def test_svd(compiled, dtype, shape, full):
    k = min(shape)
    _, s, _ = compare(
        alone(hard_matrices(*shape, dtype)),
        compiled("(m,n)", lambda a: linalg.svd(a, full)),
        lambda a: scipy.linalg.svd(a, full),
        lambda a, u, s, vh: [
            relative(u[:, :k] * s @ vh[:k] - a, size(a)),
            orthogonality(u),
            orthogonality(vh.T),
        ],
    )
    assert np.all(np.diff(s) <= 0)
    assert not np.signbit(s).any()


@pytest.mark.parametrize("shape", RECTANGULAR)
def test_svdvals(compiled, dtype, shape):
    compare(
        alone(hard_matrices(*shape, dtype)),
        compiled("(m,n)", lambda a: linalg.svdvals(a)),
        scipy.linalg.svdvals,
        lambda a, s: [relative(s - np.linalg.svd(a.astype(float))[1], size(a))],
    )


@pytest.mark.parametrize("shape", RECTANGULAR)
def test_least_squares(compiled, dtype, shape):
    cutoff = max(shape) * np.finfo(dtype).eps
    compare(
        with_right_hand_sides(hard_matrices(*shape, dtype), 2),
        compiled("(m,n),(m,k)", lambda a, b: linalg.least_squares(a, b)),
        lambda a, b: scipy.linalg.lstsq(a, b, cutoff)[0],
        lambda a, b, x: [relative(a.T @ (a @ x - b), size(a) * (size(a) * size(x) + size(b)))],
    )


@pytest.mark.parametrize("shape", [(6, 4), (4, 6), (50, 40), (40, 50)])
def test_least_squares_gives_the_shortest_solution(compiled, dtype, shape):
    a, b = with_right_hand_sides(hard_matrices(*shape, dtype), 3)["half rank"]
    got = compiled("(m,n),(m,k)", lambda a, b: linalg.least_squares(a, b, 1e-4))(a, b)
    expected = np.linalg.lstsq(a, b, 1e-4)[0]
    assert size(got - expected) <= 200 * np.finfo(dtype).eps * size(expected)


def test_small_values_of_separate_blocks_keep_their_digits(compiled, dtype):
    block = definite_matrices(3, dtype)["random"]
    a = scipy.linalg.block_diag(block * dtype(1e-6), block * dtype(1e6))
    expected = np.outer([1e-6, 1e6], np.linalg.eigvalsh(block.astype(float))).ravel()
    w, s = compiled("(n,n)", lambda a: (linalg.eigvalsh(a), linalg.svdvals(a)))(a)
    np.testing.assert_allclose([w, s[::-1]], [expected] * 2, rtol=50 * np.finfo(dtype).eps)
