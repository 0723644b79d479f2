"""One bad system harms no other, and no system's bits depend on the batch around it."""

import numpy as np
import pytest

import tenure as tn
from tenure import linalg
from tests.compiler.kernels.matrices import definite_matrices, symmetric_matrices

FACTORISATIONS = {
    "cholesky": lambda a: (linalg.cholesky(a),),
    "lu_factor": lambda a: linalg.lu_factor(a),
    "inv": lambda a: (linalg.inv(a),),
    "qr": lambda a: linalg.qr(a),
    "qr_complete": lambda a: linalg.qr(a, "complete"),
    "qr_r": lambda a: (linalg.qr(a, "r"),),
    "eigh": lambda a: linalg.eigh(a),
    "eigvalsh": lambda a: (linalg.eigvalsh(a),),
    "svd": lambda a: linalg.svd(a),
    "svdvals": lambda a: (linalg.svdvals(a),),
    "least_squares": lambda a: (linalg.least_squares(a, a[:, :2]),),
}
OTHERS = {
    "norm": lambda a: (linalg.vector_norm(a, axis=0),),
    "solve_triangular": lambda a: (linalg.solve_triangular(a, a[::-1], lower=False),),
}

pytestmark = pytest.mark.parametrize("dtype", [np.float32, np.float64])


def run(function, a):
    """The results, and last the status."""
    info = np.full(len(a), -7, np.int32)
    return (*function(a, info=info), info)


def assert_same_bits(got, expected):
    for x, y in zip(got, expected, strict=True):
        assert np.array_equal(x, y, equal_nan=True)
        assert np.array_equal(np.signbit(x)[x == 0], np.signbit(y)[y == 0])


def is_blank(result):
    return bool(np.all(np.isnan(result) if result.dtype.kind == "f" else result == -1))


@pytest.mark.parametrize("n", [3, 9])
@pytest.mark.parametrize("name", FACTORISATIONS | OTHERS)
def test_bits_do_not_depend_on_neighbours_or_position(compiled, dtype, name, n):
    function = compiled("(n,n)", (FACTORISATIONS | OTHERS)[name])
    a = np.stack([*symmetric_matrices(n, dtype).values(), *definite_matrices(n, dtype).values()])
    a = np.concatenate([a, -a, np.full((2, n, n), [[[np.nan]], [[np.inf]]], dtype)])
    # A tile of copies of one system takes no branch for the sake of another.
    expected = [x[::16] for x in run(function, a.repeat(16, axis=0))]
    for seed in range(3):
        order = np.random.default_rng(seed).permutation(len(a))[seed:]
        assert_same_bits(run(function, a[order]), [x[order] for x in expected])


def test_bits_do_not_depend_on_the_thread_count(compiled, dtype):
    function = compiled("(n,n)", lambda a: (*linalg.svd(a), *linalg.eigh(a), linalg.inv(a)))
    a = np.random.default_rng(0).standard_normal((1001, 6, 6)).astype(dtype)
    threads = tn.get_num_threads()
    try:
        results = []
        for count in (1, 3):
            tn.set_num_threads(count)
            results.append(run(function, a))
    finally:
        tn.set_num_threads(threads)
    assert_same_bits(*results)


@pytest.mark.parametrize("n", [3, 6, 33])
@pytest.mark.parametrize("name", FACTORISATIONS)
def test_input_that_is_not_finite_gives_nan_and_no_failure(compiled, dtype, name, n, capfd):
    function = compiled("(n,n)", FACTORISATIONS[name])
    a = np.stack([definite_matrices(n, dtype)["random"]] * 19)
    clean = run(function, a)
    places = [(0, 0), (1, 0) if name in ("cholesky", "eigh", "eigvalsh") else (0, -1), (-1, 0), (-1, -1)]
    blank = []
    for system, (place, value) in enumerate(((p, x) for p in places for x in (np.nan, np.inf, -np.inf)), 3):
        a[system][place] = value
        is_pivot = name == "cholesky" and value > 0 and place[0] == place[1]
        is_eliminated = name in ("lu_factor", "inv") and np.isinf(value)
        blank += [] if is_pivot or is_eliminated else [system]  # test_extremes.py checks those.
    *results, info = run(function, a)
    assert not info.any()
    assert all(is_blank(result[blank]) for result in results)
    assert_same_bits([np.delete(x, np.s_[3:15], 0) for x in results], [x[:7] for x in clean[:-1]])
    assert capfd.readouterr() == ("", "")  # LAPACK prints its complaints.


@pytest.mark.parametrize("n", [4, 7, 33])
@pytest.mark.parametrize(
    ("name", "status"), [("cholesky", 2), ("lu_factor", 1), ("inv", 1), ("solve_triangular", 1)]
)
def test_a_bad_pivot_fails_its_own_system_alone(compiled, dtype, name, status, n):
    function = compiled("(n,n)", (FACTORISATIONS | OTHERS)[name])
    a = np.stack([definite_matrices(n, dtype)["random"]] * 20)
    clean, bad = run(function, a), [0, 7, 19]
    for system, k in zip(bad, (0, n // 2, n - 1), strict=True):
        a[system, k] = a[system, :, k] = 0
    *results, info = run(function, a)
    assert info.tolist() == [status * (system in bad) for system in range(20)]
    assert all(is_blank(result[bad]) for result in results)
    assert_same_bits([np.delete(x, bad, 0) for x in results], [x[:17] for x in clean[:-1]])

    out = tuple(map(np.zeros_like, results))
    with pytest.raises(tn.LinAlgError) as error:
        function(a, out=out)
    assert np.ravel(error.value.indices).tolist() == bad
    assert_same_bits(out, results)


@pytest.mark.parametrize("n", [3, 6, 35])
def test_overflow_in_cholesky_is_a_failure(compiled, dtype, n):
    a = np.eye(n, dtype=dtype)[None]
    a[0, 0, 0], a[0, -1, 0] = np.finfo(dtype).tiny, np.finfo(dtype).max
    l, info = run(compiled("(n,n)", FACTORISATIONS["cholesky"]), a)
    assert is_blank(l)
    assert info.tolist() == [2]


@pytest.mark.parametrize("n", [5, 35])
@pytest.mark.parametrize("value", [np.nan, np.inf])
def test_a_bad_right_hand_side_spoils_only_its_own_solution(compiled, dtype, n, value, capfd):
    a, b = definite_matrices(n, dtype)["random"], np.ones((n, 3), dtype)
    b[1, 1] = value
    x = compiled("(m,n),(m,k)", lambda a, b: linalg.least_squares(a, b))(a, b)
    assert is_blank(x[:, 1])
    np.testing.assert_allclose(a @ x[:, ::2], 1, rtol=1e-4)
    assert capfd.readouterr() == ("", "")
