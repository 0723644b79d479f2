"""Each rule, in both modes and to the second order, against central differences."""

import numpy as np
import pytest
import scipy.linalg
import scipy.special

import tenure as tn
from tenure.compiler.ir import building
from tenure.compiler.ir.operations import OPERATIONS
from tenure.compiler.passes.derivatives.elementwise import PARTIALS
from tenure.compiler.passes.derivatives.forward import RULES
from tenure.compiler.tracing.array import from_view, view_of
from tests.compiler.derivatives.differences import check, normal

UNARY = """negative positive absolute sqrt cbrt exp exp2 expm1 log log2 log10 log1p sin cos tan tanh arcsin
arccos arctan sinh cosh arcsinh arctanh sinc square reciprocal sign floor ceil rint trunc"""
BINARY = (
    "add subtract multiply divide minimum maximum copysign power arctan2 hypot fmod remainder logaddexp fmax"
)


def test_every_operation_that_gives_floats_has_a_rule():
    smooth = {name for name, operation in OPERATIONS.items() if not operation.signature.endswith(">b")}
    assert smooth <= {*PARTIALS, *RULES}


@pytest.mark.parametrize("name", UNARY.split())
def test_functions_of_one_number(name):
    signs = 1 if name in ("sqrt", "log", "log2", "log10") else np.array([1, -1, 1])
    check(lambda x: getattr(np, name)(x), signs * np.array([0.3, 0.7, 0.05]))


@pytest.mark.parametrize("name", BINARY.split())
def test_functions_of_two_numbers_broadcast(name):
    first = [[0.7], [2.3]] if name == "power" else [[0.7], [-2.3]]
    check(lambda a, b: getattr(np, name)(a, b), first, [0.4, -1.3])


@pytest.mark.parametrize(
    "function",
    [np.sinh, np.cosh, np.arcsinh, np.arctanh, np.sinc, scipy.special.expit, lambda x: np.logaddexp(x, 0)],
)
def test_smooth_functions_at_zero_where_their_formulas_have_kinks(function):
    check(lambda x: function(x), [0.0])


def write_parts(x):
    y = np.zeros((3, 3))
    y[0], y[:, 1] = x[0], x[1] ** 2
    y[1:, ::-1] *= x
    x[0, 0] = y.sum()
    return y, x


ARRAYS = {
    "arccosh": lambda x: np.arccosh(2 + x * x),
    "whole powers": lambda x: x**3 + x**-2 + x**11,
    "where": lambda x: np.where(x > 0, x * x, np.sin(x[0])),
    "clip": lambda x: np.clip(x, -0.3, x[1, 0] ** 2),
    "sums": lambda x: (x.sum(), x.sum(0), x.mean(1), x.std(), np.cumsum(x, 1)),
    "products": lambda x: (x.prod(), x.prod(1), np.cumprod(x, 1), x.ravel()[:5].prod()),
    "extremes": lambda x: (x.max(), x.min(0), x.max(1)),
    "norms": lambda x: (np.linalg.norm(x), np.linalg.norm(x, axis=0), np.linalg.norm(x[0], 3)),
    "views": lambda x: (x.T[::-1] * x[0, 1], x[::-1, ::-1].ravel(), x[:, 1:] * x[:, :-1], x.T.reshape(2, 3)),
    "repeats": lambda x: (x[[0, 0, 1], [2, 2, 0]], np.tile(x, (2, 2)), np.broadcast_to(x[0], (2, 2, 3))),
    "windows": lambda x: x.ravel()[np.arange(4)[:, None] + np.arange(3)] ** 2,
    "joins": lambda x: (np.block([[x, np.ones((2, 1))], [x[:1] ** 2, x[1:, :1]]]), np.diag(x[0]), np.tril(x)),
    "writes": write_parts,
    "matmul": lambda x: (x @ x.T, x.T @ x[:, 0], np.einsum("ij,kj,k->i", x, x, x[:, 0]), np.cross(*x)),
    "integers": lambda x: (x * x.astype(int), (x > 0).sum() * x, x > 0),
    "nothing": lambda x: (x[:0] * 2, np.ones(2), x[:, :0].sum() + x[0, 0]),
}


@pytest.mark.parametrize("name", ARRAYS)
def test_arrays(name):
    check(ARRAYS[name], *normal((2, 3)))


def test_product_with_zeros():
    check(lambda x: x.prod(1), [[0, 2, 3], [0, 0, 3]])


def definite(a):
    return a + 5 * np.eye(len(a))


def signed(values, vectors):
    return values, vectors * np.sign(vectors[0])


SQUARE = {
    "solve": lambda a, b: (np.linalg.solve(a, b), np.linalg.solve(a.T, b[:, 0])),
    "inv": lambda a, b: np.linalg.inv(a),
    "det": lambda a, b: (np.linalg.det(a), np.linalg.slogdet(a)[1]),
    "cholesky": lambda a, b: (np.linalg.cholesky(definite(a)), scipy.linalg.cholesky(definite(a))),
    "cho_solve": lambda a, b: scipy.linalg.cho_solve(scipy.linalg.cho_factor(definite(a)), b),
    "lu_solve": lambda a, b: scipy.linalg.lu_solve(scipy.linalg.lu_factor(a), b, trans=1),
    "triangles": lambda a, b: tuple(
        scipy.linalg.solve_triangular(definite(a), b, lower=lower, unit_diagonal=unit)
        for lower in (False, True)
        for unit in (False, True)
    ),
    "eigh": lambda a, b: (*signed(*np.linalg.eigh(a)), np.linalg.eigvalsh(a, "U")),
    "gemm": lambda a, b: tn.linalg.gemm(a, b, b * b, alpha=a[0, 0], beta=b[0, 0]),
}


@pytest.mark.parametrize("n", [1, 3])
@pytest.mark.parametrize("name", SQUARE)
def test_square_matrices(name, n):
    check(SQUARE[name], *normal((n, n), (n, 2)))


RECTANGULAR = {
    "qr": lambda a: (*np.linalg.qr(a), np.linalg.qr(a, "r"), *np.linalg.qr(a, "complete")),
    "svd": lambda a: (*np.linalg.svd(a, full_matrices=False), np.linalg.svdvals(a), *np.linalg.svd(a)),
    "lu": lambda a: scipy.linalg.lu_factor(a)[0],
    "pinv": lambda a: np.linalg.pinv(a),
    "lstsq": lambda a: np.linalg.lstsq(a, np.sin(a[:, 0]))[::3],
}


@pytest.mark.parametrize("shape", [(3, 3), (3, 2), (2, 3)], ids=str)
@pytest.mark.parametrize("name", RECTANGULAR)
def test_rectangular_matrices(name, shape):
    check(RECTANGULAR[name], *normal(shape))


@pytest.mark.parametrize(("n", "rank"), [(2, 1), (2, 0), (3, 2), (3, 1), (4, 4), (4, 3), (4, 2)])
def test_determinant_at_any_rank(n, rank):
    rng = np.random.default_rng(n + rank)
    a = rng.integers(-2, 3, (n, rank)) @ rng.integers(-2, 3, (rank, n))
    check(lambda a: np.linalg.det(a), a, order=1 if rank == 4 else 2)


@pytest.mark.parametrize("a", [np.eye(3), 2 * np.eye(3, 2)], ids=["square", "tall"])
def test_repeated_singular_values_where_a_derivative_exists(a):
    check(lambda a: (np.linalg.pinv(a), np.linalg.lstsq(a, np.arange(3.0))[0]), a)
    check(lambda a: (np.linalg.norm(a, "nuc"), np.log(np.linalg.eigvalsh(a.T @ a)).sum()), a, order=1)


@pytest.mark.parametrize("a", [np.eye(3), np.eye(3, 2), np.eye(2, 3), *normal((3, 2))], ids=range(4))
def test_polar_factor(a):
    def polar(a):
        u, _, vh = np.linalg.svd(a, full_matrices=False)
        return u @ vh

    check(polar, a)


def test_least_squares_at_a_constant_rank_that_is_not_full():
    check(lambda u, v, b: np.linalg.lstsq(np.outer(u, v), b, rcond=1e-9)[0], *normal(3, 2, 3))


@pytest.mark.parametrize("operation", ["take", "put", "put_add"])
def test_indexed_rows_with_repeats_and_clipping(operation):
    def function(table, rows):
        indices = np.array([2.0, 0, 7]) + np.floor(table[0, 0] * 1e-3)
        operands = (table, indices) if operation == "take" else (table, indices, rows)
        return from_view(building.apply(operation, *map(view_of, operands))[0])

    check(function, *normal((3, 2), (3, 2)))


def test_order_statistics_and_tables():
    def function(x):
        y = np.zeros(4)
        np.add.at(y, (x > 0).astype(int), x * x)
        y[np.argmin(x)] = x[np.argsort(x)[1]]
        return y, np.median(x), np.percentile(x, 30), np.interp(x, np.sort(x * 2), x), x[x > 0].mean()

    check(function, *normal(4), order=1)
