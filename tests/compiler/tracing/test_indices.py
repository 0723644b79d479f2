"""Indices, slices and masks that differ by system, against NumPy on one system at a time."""

import math
import warnings

import numpy as np
import pytest

import tenure as tn
from tenure.compiler.ir.evaluator import evaluate
from tenure.compiler.ir.verifier import verify
from tenure.compiler.tracing import trace
from tenure.compiler.tracing.rules.ordering import stages
from tests.compiler.tracing.oracle import leaves, module

SYSTEMS = 24
CAPTURED = {
    "TABLE": np.arange(15.0).reshape(5, 3) ** 2,
    "GAINS": [0.5, 1.5, 2.5, 3.5, 4.5],
    "MODES": [np.eye(2) * k for k in range(5)],
    "PAIRS": [(k, 2.0 * k) for k in range(5)],
    "RATES": {0: 0.1, 1: 0.2, 3: 0.4},
    "KNOTS": np.linspace(-1, 1, 41) ** 3,
    "math": math,
}

READS = """
x[i], x[-i], x[i - 5], x[i + 1]
A[i], A[i, j], A[:, j], A[i][j], A[..., j], A[i, 1:3], A[None, i, ::-1], A[2, j], A.T[j, i]
C[j % 2, i % 3], C[:, i % 3], C[j % 2, :, j], C[..., j, None], C[1, :, j]
x[k], A[k], A[k, j], A[:, k % 4], A[k, k % 4], A[k[:, None], [0, 2]], x[[i, j]], A[[i, 0], [1, j]]
C[k % 2, :, k % 4], C[:, k % 3, k % 4], C[0, :, k % 4], C[:, k % 3, ..., 1], C[k % 2, None, 1]
x[x.argmax()], A[x.argmin(), y.argmax() % 4], A[np.arange(5), A.argmax(1)], A.flat[i * j], x.item(i)
x[int(abs(y[0]))], x[math.floor(y[0])], x[round(y[0])], x[y.astype(int)], x[min(i + 3, 4)], x[max(i - 3, 0)]
x[int(y[0] > 0)], x[(y > 0).astype(np.uint8)], x[(y > 0).sum() - 1]
x[np.asarray(i)], x[np.array([]).astype(int)]
TABLE[i], TABLE[i, j - 1], TABLE[k], TABLE[:, j % 3], GAINS[i], MODES[i] @ x[:2], PAIRS[i][1], RATES[j]
np.take(x, k), np.take(A, k, 0), A.take(i * j), np.take(x, k * 3, mode="wrap"), np.take(x, k - 2, mode="clip")
np.take_along_axis(A, A.argsort(1), 1), np.take_along_axis(A, k[None] % 4, 1), np.take_along_axis(A, k, None)
np.choose(k % 3, [x[:3], y[:3], 7.0]), np.choose(i, x), np.choose(k, [1, 2], mode="clip")
np.choose(j, [x, y])
np.roll(x, i), np.roll(A, -j, 1), np.roll(A, (i, 1), (0, 1)), np.roll(A, 3), np.roll(A, -1, 0)
A[np.unravel_index(A.argmax(), A.shape)], np.ravel_multi_index((i, j), (5, 4)), np.bincount(k, y[:3], 5)
x[j : j + 2], A[j : j + 2, 1], A[j : j + 2, i % 3 : i % 3 + 2]
x[2 * (j % 2) : 2 * (j % 2 + 1)], y[j % 2 - 5 : j % 2 - 2 : 2]
np.delete(x, i), np.delete(A, -j, 1), np.insert(x, i + 1, 9), np.insert(A, -j, y, 1), np.insert(x, j, y[:2])
x[np.int64(i)], x[np.intp(y[0] > 0)], np.uint8(abs(y[0]) * 60) * np.uint8(9), np.isin(k, [1, 2])
x[:i].sum(), x[i:].mean(), x[j:i].prod(), A[:i].sum(0)
x[:-j].sum(), x[i::2].sum(), x[i::-1][0], x[i:j:-2].sum()
A[i, :j] @ x[:j], A[:i, j].sum(), len(x[j:i]), x[i:][-1], np.diff(x[j:]).max()
min(x, key=abs), max(range(5), key=lambda n: x[n]), sorted(x), sorted(x, key=abs, reverse=True)
"""
WRITES = """
x[i] = 7; x[-j] += y[0]; r = x
A[i] = y[:4]; A[:, j] *= 2; A[i, j] = -1; r = A
A[i][j] = 3; A[j] += 1; A[i][1:] *= 2; r = A
row = A[i]; row += 1; column = A[:, j]; A[0] = 5; column[i] = 9; r = A, row, column
row = A[i]; twin = A[j]; row[:] = 0; r = twin, A
row = A[i].copy(); row += 1; rows = A[k]; rows += 1; element = x[i]; element += 1; r = A, x
x[k] = y[:3]; y[k] += 1; A[k, k % 4] = 0; C[k % 2, :, j] = x[:3]; r = x, y, A, C
r = np.zeros(5); r[i] = 1
r = np.zeros((5, 4), int); r[i] = y[:4] * 3; r[k, j] += 1
r = np.zeros(5, bool); r[k] = True
r = np.zeros(5); np.add.at(r, k, y[:3]); np.subtract.at(r, [0, 0, 1], x[0]); np.add.at(r, i, 1)
np.add.at(A, (k, j), 1.5); np.add.at(A, k, y[:4]); np.add.at(x, y > 0, 1); r = A, x
np.put(A, k, [1, 2]); np.put_along_axis(C, C.argmax(2, keepdims=True), 0, 2); A.flat[i] = 4; r = A, C
x[j : j + 2] = y[:2]; A[j : j + 2] += 1; part = y[j : j + 2]; part *= 0; r = x, y, A
x[i:] = 0; y[:i] += x[:i]; A[:i, j] = y[:i]; part = C[:, :j]; part *= 2; r = x, y, A, C
A[i] = A[j]; C[:, i % 3] = C[:, i % 3][::-1]; A[i, :2] = A[i, 2:]; r = A, C
A[j : j + 2, j % 3 : j % 3 + 2] *= 2; C[j % 2, ::-1, i % 3 : i % 3 + 2] = y[:2]; r = A, C
index = k.copy(); picked = x[index]; index[:] = 0; r = picked
"""
MASKS = """
y[m] = np.sqrt(x[m]); r = y
y[x > 0] = np.log(x[x > 0]) * y[x > 0]; y[~m] = -x[~m]; r = y
x[m] += 1; A[m] *= y[:4]; A[:, m[:4]] -= 2; A[A > 0] **= 2; A[m, 1] = y[m]; A[m, j] += 1; r = x, A
A[m] = A[m] / x[m][:, None]; C[C[..., 0] > 0] = -C[C[..., 0] > 0]; r = A, C
r = np.piecewise(y, [m, y > 1], [np.exp, lambda v: np.log(v - 1), 3]), np.piecewise(x[0], x[0] > 0, [np.sqrt])
import scipy.special as s; r = s.logsumexp(np.append(y[m], 0)), s.erf(y[m]).sum()
y[m[::-1]] = x[m]; r = y
y[y > 0] = x[m]; r = y
y[m] = [1, 2]; r = y
r = np.zeros(5); r[: m.sum()] = x[m]
r = np.zeros(2); r[:] = x[m]
r = x[m].sum(), x[m].prod(), x[m].mean(), x[m].var(), x[m].std(ddof=1), (y[m] > 0).any(), (y[m] > 0).all()
r = x[m].max(), y[m].min(), y[m].argmax(), y[m].argmin()
r = np.ptp(y[m]), k[m[:3]].max(), A[m].argmax(), A[m].argmin(0)
r = len(x[m]), x[m].size, A[m].size, A[m].shape[0], A[m].ndim, len(A[:, m[:4]]), np.count_nonzero(k[m[:3]])
r = y[m].max(initial=-9), sum(y[m]), np.linalg.norm(y[m])
r = np.linalg.norm(A[m], axis=1).sum(), np.nanmean(y[m])
r = A[m].sum(0), A[m].mean(0), A[m].sum(1).sum(), A[m].max(1).sum(), A[m].var(), A[A > 0].mean()
r = np.average(y[m], weights=x[m]), np.average(A[m], 0, x[m]), max(y[m]), min(y[m])
r = x[m] @ y[m], A[m].T @ A[m], A[m].T @ y[m]
r = (A[m] @ y[:4]).sum(), np.dot(y[m], A[m]), (y[:4] @ A[m].T).sum()
r = np.median(y[m]), np.median(A[m], 0), np.median(A[m], 1).sum(), np.median(A[m])
r = y[m][0], y[m][-1], np.sort(y[m])[0], np.argsort(y[m])[-1]
r = np.percentile(y[m], 30), A[m][0, j], np.cumsum(y[m])[-1]
r = y[m][y[m] > 0].sum(), y[m][1:].sum(), y[m][::-1][:2].sum(), np.diff(y[m]).sum(), A[m][:, 1].sum()
r = y[m][np.argsort(x[m])][:2].sum(), A[m][:, [0, 2]].sum(0), np.concatenate([x[m], y[~m], [1.0]]).mean()
r = np.where(y[m] > 0, x[m], 2).sum(), np.clip(y[m], 0, x[m]).sum(), np.interp(y[m], KNOTS, KNOTS**2).sum()
part = y[m]; part += 1; part[part > 1] = 0; x[m] = part; r = x, y
index = np.where(m); y[index] = x[index] ** 2; r = y, len(index[0]), index[0].sum()
rows, columns = np.nonzero(A > 0); A[rows, columns] = x[rows]; r = A, np.argwhere(C > 0).sum(0)
r = np.flatnonzero(m)[0], np.nonzero(m)[0][-1], np.extract(m, y).sum(), np.compress(m, A, 0).sum(0)
r = y[np.where(m)[0] + 1].sum()
r = TABLE[(k + 2)[k < 3]].sum(0); y[k[k > 1]] = x[k[k > 1]]; r = r, y
r = np.linalg.lstsq(A[m][:, :2], y[m])[0], np.hstack([x[m], 1.0]).sum(), np.vstack([x[m], y[m]]).sum(1)
r = np.zeros(5); np.add.at(r, k[m[:3]], y[:3][m[:3]])
s = np.array(x[0]); t = np.zeros_like(s); t[s > 0] = np.log(s[s > 0]); r = t
M = C[:, :, :3] * m[:2, None, None]; M[m[:2]] = np.linalg.inv(M[m[:2]]); r = M
r = (np.column_stack([x[m], np.ones_like(x[m])]).T @ y[m]), np.stack([x[m], y[m]]).sum(1)
"""
ORDER = """
np.sort(x), np.sort(A), np.sort(A, 0), np.sort(A, None), np.sort(k), np.sort(m), np.sort(z), np.sort(x[:1])
np.argsort(x), np.argsort(A, 0), A.argsort(None), *(np.argsort(v, kind="stable") for v in (k, m, z))
np.median(x), np.median(A), np.median(A, 1), np.median(C, (0, 2), keepdims=True), np.median(z), np.median(k)
np.nanmedian(z), np.nanpercentile(z[np.isfinite(z) | np.isnan(z)], 40)
np.percentile(x, 30), np.percentile(A, [0, 25, 100], 0)
np.quantile(A, 0.9, 1, keepdims=True), np.quantile(x, i / 4)
[np.quantile(A, [0.1, 0.5], 1, method=method) for method in ("lower", "higher", "nearest", "midpoint")]
np.quantile(x, y[0])
np.partition(x, 2)[2], x[np.argpartition(x, j)[j]]
np.searchsorted(np.sort(x), y), np.searchsorted(KNOTS, A)
np.searchsorted(KNOTS, z, "right"), np.searchsorted([], x)
np.searchsorted(np.sort(z), z), np.searchsorted(np.sort(z), z, "right")
np.searchsorted(x, 0.1, sorter=x.argsort())
[np.searchsorted(np.sort(np.tile(z, 3)), z, side) for side in ("left", "right")]
np.digitize(z, [-1, 0, 1]), np.digitize(z, [1, 0, -1], True)
np.digitize(y, np.sort(x)[::-1]), np.digitize(z, KNOTS)
np.digitize(y, x[:3])
np.histogram(z, [-1, 0, 1]), np.histogram(A, 4, (-1, 1), True), np.histogram(x, np.sort(y), weights=y)
np.interp(z, KNOTS, KNOTS**2), np.interp(A, np.sort(x), y)
np.interp(y[0], [0, 1], x[:2], -1, 2), np.interp(z, [0], [3])
np.interp(x * 4, [3, 1, 2], y[:3], period=5), np.interp(z, [-1, 0, 0, 1], x[:4])
np.interp(z, np.arange(7) - 3, z)
"""
INTEGERS = """
(x * 90).astype(int).astype(np.uint8), (x * 200).astype(int).astype(np.int8)
abs(x * 40).astype(np.uint8) + np.uint8(200)
u + 200, u - 100, -u, u * u, u**2
u // 3, u + u.astype(np.int8), u + np.int16(32700), np.square(u), abs(u.astype(np.int8))
u.sum(), u.sum(dtype=np.uint8), np.cumsum(u), np.diff(u), u @ u, u.mean(), u.var(), np.ptp(u.astype(np.int8))
u[::-1] + u, np.where(m, u, 1) * 7, np.concatenate([u, u]) * 3
np.sort(u) * 5, u[i] * np.uint8(9), np.isclose(u, u[0], atol=50)
u.astype(np.int32) * 100_000_000, u.astype(np.uint32) - 70, np.arange(300.0)[u], np.clip(u, 3, 99) * 4
tn.scan(lambda total, v: (total + v, total), np.uint8(0), u)
"""


def lines(text, returned=""):
    return [returned + line for line in text.strip().splitlines()]


def inputs(dtype):
    rng = np.random.default_rng(0)
    x, y, A, C = (rng.normal(size=(SYSTEMS, *shape)) for shape in [(5,), (5,), (5, 4), (2, 3, 4)])
    x[0], x[1] = -abs(x[0]), abs(x[1])
    z = rng.choice([np.nan, np.inf, -np.inf, -1, 0, 0, 1, 0.5, -0.25], (SYSTEMS, 7))
    integers = [rng.integers(n, size=(SYSTEMS, *shape)) for n, shape in [(5, ()), (4, ()), (5, (3,))]]
    return [array.astype(dtype) for array in (x, y, A, C, z)] + integers


def function_of(statement):
    source = "def f(x, y, A, C, z, i, j, k):\n    m = x > 0\n"
    source += "    u = np.floor(abs(y) * 70).astype(int).astype(np.uint8)\n"
    return module("user", f"{source}    {statement}\n    return r\n", **CAPTURED).f


def expected_of(function, arguments):
    """The results, or the exception."""
    with warnings.catch_warnings(action="ignore"):
        try:
            return leaves(function(*(x.copy() for x in arguments)))
        except (IndexError, KeyError, ValueError, ZeroDivisionError) as error:
            return error


def assert_matches(expected, actual, status, tolerance):
    if isinstance(expected, Exception):
        assert status in ((5,) if isinstance(expected, LookupError) else (4, 5)), expected
        return
    assert status == 0
    assert [x.shape for x in actual] == [x.shape for x in expected]
    for place, (ours, theirs) in enumerate(zip(actual, expected, strict=True)):
        np.testing.assert_allclose(ours, theirs, rtol=tolerance, atol=tolerance, err_msg=f"result {place}")


STATEMENTS = [
    *lines(READS, "r = "),
    *lines(WRITES),
    *lines(MASKS),
    *lines(ORDER, "r = "),
    *lines(INTEGERS, "r = "),
]


@pytest.mark.parametrize("statement", STATEMENTS)
def test_the_graph_means_what_numpy_does(statement):
    function, batches = function_of(statement), inputs(np.float64)
    graph = trace(function, [x.shape[1:] for x in batches], [False] * 8, np.dtype(float), {}, ()).graph
    verify(graph)
    succeeded = 0
    for system in zip(*batches, strict=True):
        expected = expected_of(function, system)
        assert_matches(expected, *evaluate(graph, system), 1e-12)
        succeeded += not isinstance(expected, Exception)
    assert succeeded


def compiled(function, batches, **options):
    signature = ",".join(f"({','.join(map(str, batch.shape[1:]))})" for batch in batches)
    return tn.compile(signature, **options)(function)


def assert_engine_matches(statement, engine, dtype):
    function, batches, info = function_of(statement), inputs(dtype), np.zeros(SYSTEMS, np.int32)
    results = leaves(compiled(function, batches, engine=engine, dtype=dtype)(*batches, info=info))
    for system, arguments in enumerate(zip(*batches, strict=True)):
        expected, actual = expected_of(function, arguments), [result[system] for result in results]
        assert_matches(expected, actual, info[system], np.finfo(dtype).eps ** 0.6)


@pytest.mark.parametrize("engine", ["interpreted", "auto"])
@pytest.mark.parametrize("statement", STATEMENTS[::9])
def test_the_engines_do_what_numpy_does(statement, engine):
    assert_engine_matches(statement, engine, np.float64)


@pytest.mark.fuzz
@pytest.mark.parametrize(("engine", "dtype"), [("interpreted", np.float32), ("auto", np.float64)])
@pytest.mark.parametrize("statement", [line for line in STATEMENTS if "int32" not in line])
def test_the_engines_do_so_for_every_statement(statement, engine, dtype):
    assert_engine_matches(statement, engine, dtype)


def test_a_bad_index_fails_its_own_system_alone():
    pick, table = tn.compile("(n),()")(lambda x, i: x[i]), np.arange(100_000.0)
    indices, info = np.array([99_999, 100_000, -100_000, -100_001, 0.5, np.nan, np.inf, 7]), np.zeros(8, "i4")
    np.testing.assert_array_equal(pick(table, indices, info=info), [99_999, np.nan, 0, *[np.nan] * 4, 7])
    assert info.tolist() == [0, 5, 0, 5, 5, 5, 5, 0]
    with pytest.raises(IndexError, match=r"out of bounds for an axis of size 100000\n.*test_indices.py"):
        pick(table, np.array([0, 100_000]))


@pytest.mark.parametrize(
    "function",
    [
        lambda x, k: x[k % 10],
        lambda x, k: x[int(k % 10)],
        lambda x, k: x[(k - 2**24) * (k > 9)],
        lambda x, k: x[k * k % 10],
        lambda x, k: x[: k % 10].sum(),
        lambda x, k: tn.scan(lambda total, n: (total + x[n % 10], None), 0.0, np.stack([k, k]))[0],
    ],
)
def test_an_integer_that_was_rounded_picks_no_row(function):
    x, ks, info = np.arange(10.0), np.array([3, 2**24 + 1]), np.zeros(2, np.int32)
    assert tn.compile("(n),()")(function)(x, ks).tolist() == [function(x, k) for k in ks]
    got = tn.compile("(n),()", dtype=np.float32)(function)(x, ks, info=info)
    assert info[1] == 5 and (info[0] == 5 or got[0] == function(x, 3))


def test_a_large_float_may_lead_to_an_index():
    function = tn.compile("(n),()")(lambda x, hertz: x[int((hertz - 1e9) / 1e9)])
    assert function(np.arange(5, dtype=np.float32), np.float32([3.5e9])).tolist() == [2]


def test_a_table_that_float32_cannot_number_is_refused():
    with pytest.raises(tn.TraceError, match="float64"):
        trace(lambda x, i: x[i], [(2**24,), ()], [False] * 2, np.dtype(np.float32), {}, ())


def test_a_window_that_numpy_would_shorten_fails():
    info = np.zeros(5, np.int32)
    got = tn.compile("(n),()")(lambda x, i: x[i : i + 2])(np.arange(4.0), [2, 3, -1, -3, -5], info=info)
    assert info.tolist() == [0, 5, 5, 0, 5] and got[[0, 3]].tolist() == [[2, 3], [1, 2]]


def test_a_selection_cannot_be_returned():
    with pytest.raises(tn.TraceError, match="length depends on the data"):
        tn.compile("(n)")(lambda x: x[x > 0])(np.ones(3))


@pytest.mark.parametrize("n", [*range(14), 16, 17])
def test_the_network_sorts_every_vector_of_zeros_and_ones(n):
    """By the zero-one principle, it then sorts everything."""
    bits = np.arange(2**n)[:, None] >> np.arange(n) & 1
    for low, high in stages(n):
        assert len({*low, *high}) == 2 * len(low)
        bits[:, low], bits[:, high] = bits[:, low] & bits[:, high], bits[:, low] | bits[:, high]
    assert (np.diff(bits) >= 0).all()


def test_what_is_not_selected_adds_nothing_to_a_derivative():
    def total(p):
        x, y = p[1:], np.zeros(3)
        y[x > 0] = p[0] * np.sqrt(x[x > 0])
        return y.sum() + (np.log(x[x > 0]) * p[0]).mean() + np.median(x) + x[x.argmax()]

    p, expected = np.array([2.0, 4, -1, 0]), [2 + np.log(4), 2, 0, 1]
    np.testing.assert_allclose(tn.compile("(4)")(lambda p: tn.grad(total)(p))(p), expected)
    np.testing.assert_allclose(tn.compile("(4)")(lambda p: tn.jacobian(total)(p))(p), expected)
