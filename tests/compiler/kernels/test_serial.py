"""Steps above the crossover, on every layout that they are given."""

import itertools

import numpy as np
import pytest
import scipy.linalg

import tenure as tn
from tenure import linalg
from tenure.compiler.host import lapack
from tenure.compiler.ir.layout import Layout


@pytest.fixture(params=[np.float32, np.float64])
def dtype(request):
    return request.param


@pytest.fixture
def random(dtype):
    rng = np.random.default_rng(0)
    return lambda *shape: rng.standard_normal(shape).astype(dtype)


def layouts(a):
    """The same matrix row-major, column-major, and inside a larger one of each kind."""
    yield a.copy()
    yield a.copy("F")
    for order in "CF":
        inside = np.full(np.add(a.shape, 3), np.nan, a.dtype, order)[1:-2, 2:-1]
        inside[...] = a
        yield inside


def assert_close(got, expected):
    tolerance = 300 * np.finfo(got.dtype).eps
    np.testing.assert_allclose(got, expected, rtol=tolerance, atol=tolerance)


@pytest.mark.parametrize(("m", "k", "n"), [(34, 35, 36), (1, 70, 71), (71, 70, 1), (1, 5000, 1), (70, 1, 71)])
def test_products(random, m, k, n):
    a, b, c = random(m, k), random(k, n), random(m, n)
    for x, y, out in itertools.product(layouts(a), layouts(b), layouts(c)):
        out[...] = np.nan
        assert_close(linalg.matmul(x, y, out=out), a.astype(float) @ b)
    for old, out in itertools.product(layouts(c), layouts(c)):
        assert_close(linalg.gemm(a, b, old, alpha=2, beta=-3, out=out), 2 * a.astype(float) @ b - 3 * c)
    for old in layouts(c):
        assert_close(linalg.gemm(a, b, old, alpha=2, beta=-3, out=old), 2 * a.astype(float) @ b - 3 * c)
        old[...] = np.nan
        assert_close(linalg.gemm(a, b, old, beta=0, out=old), a.astype(float) @ b)


def test_one_large_product_is_one_step():
    a = np.ones((50, 50))
    program = tn.compile("(m,k),(k,n)")(lambda a, b: a @ b.T).explain(a, a)
    assert program.scratch_bytes == 0


def test_a_product_with_its_own_transpose_is_symmetric(random):
    for a in layouts(random(45, 37)):
        for got, expected in zip(
            tn.compile("(m,n)")(lambda a: (a @ a.T, a.T @ a))(a), (a @ a.T, a.T @ a), strict=True
        ):
            assert_close(got, expected)
            assert np.array_equal(got, got.T)


@pytest.mark.parametrize("n", [5, 40])
def test_a_zero_alpha_does_not_hide_nan(random, n):
    a, b, c = random(3, n, n)
    a[1, 2], b[3, 4] = np.nan, np.inf
    with np.errstate(invalid="ignore"):
        assert_close(linalg.gemm(a, b, c, alpha=0), 0 * (a @ b) + c)


@pytest.mark.parametrize("columns", [1, 5])
@pytest.mark.parametrize("lower", [False, True])
@pytest.mark.parametrize("unit", [False, True])
def test_triangular_solutions(dtype, random, columns, lower, unit):
    a, b = random(40, 40) / 20 + 2 * np.eye(40, dtype=dtype), random(40, columns)
    a[np.triu_indices(40, 1) if lower else np.tril_indices(40, -1)] = np.nan
    options = {"lower": lower, "unit_diagonal": unit}
    expected = scipy.linalg.solve_triangular(a, b, check_finite=False, **options)
    for x, out in itertools.product(layouts(a), layouts(b)):
        assert_close(linalg.solve_triangular(x, b, out=out, **options), expected)


def test_factors_go_to_any_layout(dtype, random):
    a, b = random(40, 40), random(40, 6)
    a = a @ a.T / 40 + np.eye(40, dtype=dtype)
    for out in layouts(a):
        assert_close(linalg.cholesky(np.tril(a), out=out), np.linalg.cholesky(a))
    for out in layouts(b):
        assert_close(linalg.solve(a[::-1], b, out=out), np.linalg.solve(a[::-1], b))


@pytest.mark.parametrize(
    "shape", [(3, 3), (3, 4), (4, 3), (9, 9), (6, 15), (15, 6), (2, 9), (40, 50), (50, 40)]
)
def test_lu_has_lapacks_pivots(compiled, random, shape):
    a = random(5, *shape)
    for system, lu, pivots in zip(a, *compiled("(m,n)", lambda a: linalg.lu_factor(a))(a), strict=True):
        expected = scipy.linalg.lu_factor(system)
        assert_close(lu, expected[0])
        assert np.array_equal(pivots, expected[1])


@pytest.mark.parametrize("shape", [(5000, 1), (5000, 3), (600, 37), (150, 150), (40, 2000)])
def test_workspace_suffices(random, shape, capfd):
    a = random(*shape)
    expected = np.linalg.svdvals(a)
    assert_close(linalg.svd(a, full_matrices=max(shape) < 1000).S, expected)
    assert_close(linalg.svdvals(a), expected)
    assert_close(np.linalg.svdvals(linalg.qr(a).R), expected)
    b = a @ random(shape[1], 70)
    assert_close(a @ linalg.least_squares(a, b) / expected[0], b / expected[0])
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("shape", "axis"), [((5, 70), 1), ((67, 83), 1), ((67, 83), None), ((2001, 3), 0), ((2001, 3), 1)]
)
def test_reductions(compiled, random, shape, axis):
    def reductions(a):
        return (
            a.sum(axis),
            (1 + a / 100).prod(axis),
            a.max(axis),
            a.min(axis),
            np.linalg.vector_norm(a, axis=axis),
        )

    a, function = random(*shape), compiled("(m,n)", reductions)
    for x in (a, a.copy("F"), a.repeat(2, axis=1)[::-1, ::2]):
        for spoil in (False, True):
            x[1, 2] = np.nan if spoil else 0
            for got, expected in zip(function(x), reductions(x.astype(float)), strict=True):
                assert_close(got, expected)


@pytest.mark.parametrize("shape", [(2, 2051), (1500, 3), (70, 67)])
def test_elementwise_steps_take_any_strides(compiled, random, shape):
    def function(a, row, column):
        return np.where(a > column, a[::-1, ::-1] - row, 2 / a)

    a, row, column = random(*shape), random(shape[1]), random(shape[0], 1)
    program = compiled("(m,n),(n),(m,1)", function)
    for x, out in zip(layouts(a), reversed([*layouts(a)]), strict=True):
        assert np.array_equal(program(x, row, column, out=out), function(a, row, column))


@pytest.mark.parametrize("n", [1, 40, 5000])
def test_norms_span_the_range(compiled, dtype, n):
    info = np.finfo(dtype)
    sizes = np.r_[0, np.geomspace(float(info.smallest_subnormal), float(info.max) / 100, 60), np.inf].astype(
        dtype
    )
    got = compiled("(n)", lambda x: linalg.vector_norm(x))(-sizes[:, None].repeat(n, axis=1))
    np.testing.assert_allclose(got, sizes * np.sqrt(n), rtol=8 * info.eps, atol=info.smallest_subnormal)


@pytest.mark.parametrize("n", [128, 129, 1003, 5000])
def test_long_dot_products(compiled, random, n):
    dot, a, b = compiled("(n),(n)", lambda a, b: a @ b), random(3, n), random(3, n) / n
    assert ("one system at a time" in str(dot.explain(a, b))) == (n > 128)
    for x, y in itertools.product(layouts(a), (b, b[:, ::-1], np.broadcast_to(b[:, :1], b.shape))):
        assert_close(dot(x, y), np.vecdot(x.astype(float), y))


def test_a_long_sum_keeps_its_digits(compiled):
    assert compiled("(n)", lambda x: x.sum())(np.full(2**22, 0.1, np.float32)) == pytest.approx(
        2**22 / 10, rel=1e-6
    )


def test_sizes_beyond_32_bits_are_refused():
    lapack.check("matmul", [Layout.row_major((2**31 - 1, 2**31 - 1))])
    with pytest.raises(tn.InputError, match=r"matmul: .* 2,147,483,648 elements"):
        lapack.check("matmul", [Layout((2, 2), (2**31, 1))])


def test_small_matrices_do_not_load_scipy(python):
    script = """
        import sys, numpy as np, tenure as tn
        for n in (32, 33):
            tn.linalg.inv(np.eye(n))
            print("scipy.linalg" in sys.modules)
    """
    assert python(script).split() == ["False", "True"]
