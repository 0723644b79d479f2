"""Each expression means in a compiled function what it means to NumPy and SciPy."""
# ruff: noqa: E501

import math

import numpy as np
import pytest
import scipy.linalg
import scipy.special

import tenure as tn
from tests.compiler.tracing.oracle import assert_agrees, draw

# s and t are scalars, x and y vectors, A is square, P is positive definite, B is tall and C has three axes.
ARITHMETIC = """
x + y, x - y, x * y, x / y, -x, +x, abs(x), 2 + x, 2 - x, 2 * x, 2 / x, s * A, A + x, A - x[:, None]
np.float64(2) * x, np.float32(2) - s, np.int64(3) / x, [1, 2, 3] * x, x + (1, 2, 3), np.ones(3) * x
x**2, x**3, x**-1, x**-2, x**0, x**1, x**7, x**11, abs(x) ** 0.5, x**0.5, abs(x) ** y, 2**x, x ** [1, 2, 3]
x // y, x % y, divmod(x, 0.3), np.fmod(x, y), x % -0.5, x // 0, pow(s, 2), np.float_power(x > 0, 2)
x < y, x <= y, x > y, x >= y, x == x, x != y, 0 < x, x == None, np.equal([s, t], [t, t])
(x > 0) & (y > 0), (x > 0) | (y > 0), (x > 0) ^ (y > 0), ~(x > 0), (x > 0) + (y > 0), (x > 0) * (y > 0)
np.logical_and(x, y > 0), np.logical_or(x > 0, 0), np.logical_not(x), np.logical_xor(x > 0, y)
(x > 0) * 2, (x > 0) + 0.5, 1 - (x > 0), (x > 0) / 2, (x > 0).sum() // 2, (x > 0).sum() % 2, (x > 0).sum() ** 2
np.where(x > 0, x, y), np.where(s > 0, A, 0), np.where(x, 1, 2), np.where([True, False, True], x, np.nan)
np.select([x > 1, x > 0], [x, y], -1), np.heaviside(x, 0.5), np.heaviside(0 * x, s)
np.clip(x, -0.5, 0.5), x.clip(0), x.clip(max=y), np.clip(x, None, s), np.clip(1, x, y), np.clip(x, min=0)
np.minimum(x, y), np.maximum(x, 0), np.fmin(x, np.sqrt(y)), np.fmax(np.sqrt(x), y), np.maximum(x, np.nan)
max(s, t), min(s, t, 0.1), max(x), max(v * v for v in x), max(1, 2), sum(x), sum([x, y]), round(s, 1)
np.sign(x), np.square(x), np.sqrt(x), np.cbrt(x), np.reciprocal(x), np.fabs(x), np.copysign(x, y), np.signbit(x)
np.floor(3 * x), np.ceil(3 * x), np.trunc(3 * x), np.rint(3 * x), x.round(2), np.round(99 * x, -1)
np.exp(x), np.expm1(x), np.exp2(x), np.log(x), np.log1p(x), np.log2(x), np.log10(x), np.logaddexp(x, 900 * y)
np.sin(x), np.cos(x), np.tan(x), np.arcsin(x), np.arccos(x), np.arctan(x), np.arctan2(x, y), np.hypot(x, y)
np.sinh(x), np.cosh(x), np.tanh(x), np.arcsinh(x), np.arccosh(x + 1), np.arctanh(x), np.sinc(x), np.sinc(0 * x)
np.sinh(300 * x), np.cosh(300 * x), np.arcsinh(1e200 * x), np.arccosh(1e200 * x), np.radians(x), np.degrees(x)
np.isnan(np.sqrt(x)), np.isinf(x / 0), np.isfinite(np.log(x)), np.isnan([s, t]), np.isposinf(x / 0)
np.nan_to_num(np.sqrt(x)), np.nan_to_num(x / 0, posinf=1), np.isclose(x, x + 1e-7 * y), np.allclose(x, y)
math.sin(s), math.sqrt(s * s), math.atan2(s, t), math.hypot(s, t, 1), math.log(t * t, 3), math.pi * s
math.floor(s), math.ceil(s), math.trunc(s), math.pow(s, 2), math.isnan(s), math.exp(1) * s, math.acos(s / 9)
float(s), float(x @ y) + 1, np.float64(s), x[:1].item(), A.item(4), A.item(1, 2), A.tolist(), x.real, x.imag
x.astype(int), x.astype(bool), (x > 0).astype(float), x.astype(x.dtype), x.conj(), np.add(x, y, dtype=float)
np.polyval(x, s), np.polyval([1, 2, 3], x), scipy.special.expit(x), scipy.special.logit(abs(x) / 9)
np.fix(3 * x), np.modf(3 * x), np.ldexp(x, [1, -3, 9]), np.logaddexp2(x, y), np.angle(x, True), np.isreal(x)
np.isin(x.round(), [0, 1]), np.piecewise(x, [x < 0, x > 1], [lambda v: -v, 7, np.sqrt]), np.logspace(s, t, 3)
[(n & 5, 12 | n, n ^ -7, ~n, n & -4, n >> 2, n << 3, 1 << abs(n) // 8) for n in [(40 * x).astype(int)]]
math.isclose(s, t, rel_tol=0.5), math.dist(x, y), math.modf(s), math.remainder(9 * s, t), math.ldexp(s, 3)
math.fsum(v for v in (1e30, s, -1e30)), math.prod(x), np.fromiter((v * v for v in x), float), math.fsum([0.1] * 9)
np.vectorize(lambda a, b, c: (a * b, a > c[0]), excluded={'c'})(x, b=A, c=y), np.vectorize(abs)([-1, 2]) * s
np.polyder(x), np.polyint(x, 2), np.polyadd(x, [1, s]), np.polysub(s, x), np.polyfit(B[:, 0], B, 1, w=B[:, 1])
np.polynomial.polynomial.polyval(x, B), np.polynomial.chebyshev.chebval(A, x), np.polyfit([0, 1, 2], x, 2)
np.divide(x, y, out=np.zeros(3), where=y > 0), np.multiply(x, y, np.empty(3)), np.add(1, 2, out=np.zeros(2))
"""
REDUCTIONS = """
A.sum(), A.sum(0), A.sum(axis=-1, keepdims=True), C.sum((0, 2)), np.sum([s, t]), np.sum([x, y], axis=0), s.sum()
A.prod(1), A.max(), A.min(0), np.amax(C, (1, 2), keepdims=True), A.T[::-1, ::2].sum(), np.ptp(A, 0), A.sum(())
A.sum(where=A > 0), A.max(initial=1), A.min(1, where=A > 0, initial=9), x[:0].sum() + s, A.sum(keepdims=True)
A.mean(), B.mean(0), np.mean(C, (0, 1), keepdims=True), A.var(), B.std(0, ddof=1), np.cov(B.T), (x > 0).mean()
np.average(B, 1, weights=x * x), np.average(x), np.average(x, weights=[1, 2, 3]), np.cov(x)
(A > 0).any(), (A > -1).all(1), np.any(x), (A > 0).sum(0), np.count_nonzero(x > 0), np.array_equal(x, y)
A.argmax(), A.argmin(0), np.argmax(C, 1, keepdims=True), np.argmax(np.sqrt(x)), (A > 0).argmax(1)
A.cumsum(), B.cumsum(0), np.cumprod(C, -1), C.cumsum(), (x > 0).cumsum(), np.maximum.accumulate(A, axis=1)
np.nansum(np.sqrt(A)), np.nanmean(np.sqrt(C)), np.nanmax(np.sqrt(C)), np.nanmin(np.sqrt(C))
np.cov(x, y), np.cov(B, B[:, 0], False), np.corrcoef(x, y), np.corrcoef(A), np.ediff1d(A), A.std(where=A > -1)
[(np.nanstd(N, 0), np.nanvar(N, ddof=1), np.nanprod(N), np.nancumsum(N), np.nanargmax(N)) for N in [np.sqrt(C)]]
np.any(A > 0, 1, where=A < 1), np.all(x > 0, where=y > 0), np.nanargmin(np.sqrt(C))
np.trace(A), B.trace(-1), np.trace(C, 0, 1, 2), np.diff(x), np.diff(B, 2, axis=0), np.add.reduce(A)
scipy.special.softmax(A, 1), scipy.special.logsumexp(900 * x), np.maximum.reduce([x, y])
"""
ARRANGEMENT = """
x[0], x[-1], x[::-1], x[1:], x[:0], A[1], A[:, 1], A[1, 2], A[::2, ::-1], A[..., None], C[1, :, -1], s[...]
x[[2, 0, 0]], A[[0, 2], [1, 1]], A[:, [2, 0]], A[np.ix_([0, 2], [1, 2])], x[np.array([True, False, True])]
A[np.triu_indices(3)], A[np.diag_indices_from(A)], C[[0, 1], :, [1, 3]], A[np.eye(3) > 0], x[np.int64(1)]
A.T, C.T, C.mT, C.transpose(1, 0, 2), np.swapaxes(C, 0, 2), np.moveaxis(C, 0, -1), np.transpose([x, y]), x.T
B.reshape(3, 4), B.T.reshape(-1), B.reshape((2, 6), order="F"), B.ravel(), B.T.flatten(), np.ravel(s)
x[:, np.newaxis].squeeze(), np.expand_dims(x, 0), np.atleast_2d(x), np.atleast_1d(s, x), np.broadcast_to(x, (2, 3))
np.flip(C), np.fliplr(B), np.rot90(B), np.roll(B, 1), np.roll(x, -1), np.tile(x, (2, 2)), np.repeat(A, 2, 0)
np.diag(x), np.diag(x, 1), np.diag(A), np.diag([s, 1, t]), A.diagonal(-1), np.tril(A), np.triu(B, 1), np.tril(C)
np.take(A, [0, 4]), np.delete(A, 1, 0), np.insert(x, 1, s), np.append(x, 1), np.append(A, [x], 0)
np.pad(x, 1), np.pad(A, (1, 2), constant_values=s), np.pad(x, 2, "edge"), np.pad(x, 1, constant_values=0.5)
np.stack([x, y]), np.stack([x, y], -1), np.hstack([A, x[:, None]]), np.vstack([B, x]), np.column_stack([x, A])
np.concatenate([x, [1], y]), np.concatenate([A, B], axis=None), np.concatenate(A), np.hstack([s, x, 2])
np.r_[x, 0, s], np.r_[1:4, t], np.c_[x, y], np.r_["0,2", x, y], np.r_[A, B], np.r_[1, 2] * s, np.c_[A, np.ones(3)]
np.block([[A, np.zeros((3, 1))], [x, s]]), np.block([x, 1]), scipy.linalg.block_diag(A, s, np.eye(2))
np.array([[s, 1], [0, t]]), np.array([x, y]), np.asarray([s, True]), np.array(s), np.array([s > 0, t > 0])
np.array([[1, 2], x[:2]], dtype=float), np.array(x, ndmin=3), np.array([s, 7], dtype=int), np.array([s > 0, 2])
np.split(B, 2), np.hsplit(A, [1]), np.unstack(A), list(A), [*x], np.meshgrid(x, y[:2]), np.broadcast_arrays(x, A)
np.zeros_like(x), np.ones_like(A) * s, np.full(2, s), np.full_like(A, t), np.full((2, 3), x), np.zeros_like(x > 0)
np.eye(len(x)) * s, np.zeros(A.shape, x.dtype), np.identity(2), np.arange(x.size), 1.5, 2, True, x.copy()
np.linspace(s, t, 4), np.vander(x, 4), np.copy(A), np.ascontiguousarray(A.T), A.flat[::4], np.array(A.flat)
np.shape([x, y]), np.ndim(s), np.size(B, 0), np.isscalar(s), np.isscalar(x), np.finfo(x.dtype).eps * 1e15
isinstance(x, np.ndarray), isinstance(s, float), isinstance(s, np.ndarray), type(x) is np.ndarray
np.apply_along_axis(np.diag, 1, C), np.apply_along_axis(lambda v: v @ v, 0, B), np.iterable(s), hasattr(s, "__len__")
type(1.0) is float, x.dtype == np.float64, np.issubdtype(x.dtype, np.floating), np.finfo(float).bits
"""
PRODUCTS = """
A @ A, B @ A, B @ x, x @ B.T, x @ y, A.T @ A @ x, np.eye(3) @ x, [[1, 2, 3]] @ A, (A > 0) @ (A > 0), A[:, :0] @ B[:0]
C @ B, A @ C, x @ C, C @ B[:, 0], C @ C.mT, C.reshape(6, 2, 2) @ A[:2, :2], C.reshape(6, 1, 2, 2) @ C[:, :2, :2]
A.dot(x), np.dot(x, y), np.dot(s, A), np.dot(A, C), np.dot(C, B), np.inner(A, B), np.vdot(A, P), np.vecdot(B, x)
np.outer(x, B), np.outer([s, t], [1, 2]), np.subtract.outer(x, A), np.kron(A, B), np.kron(np.eye(2), x)
np.cross(x, y), np.cross(B, x), np.cross(A, P, axis=0), np.cross([0, 0, 1], x), np.linalg.cross(x, y)
np.tensordot(A, P), np.tensordot(C, B, ([2, 1], [0, 1])), np.tensordot(x, y, 0), np.tensordot(C, B, 1)
np.einsum("ij,jk->ik", B, A), np.einsum("ij,kj", B, A), np.einsum("i,ij,j", x, A, y), np.einsum("i,j->ji", x, y)
np.einsum("ii", A), np.einsum("ii->i", A), np.einsum("ij->", B), np.einsum("ji", B), np.einsum("ijk->kj", C)
np.einsum("bij,bkj->bik", C, C), np.einsum("...j,j...->...", A, P), np.einsum("...ij,jk", C, B), np.einsum(",i", s, x)
np.einsum("ij,ij->i", B, x[None]), np.einsum("ij,jk,kl,ml->im", B, A, P, B, optimize=True), np.einsum("ii,j", A, x)
np.einsum(B, [0, 1], x, [1]), np.einsum(C, [..., 1], B, [1, 2], [2, ...]), np.einsum(A, [30, 2])
np.linalg.multi_dot([x, A, B.T, B, y]), np.linalg.multi_dot([B, A]), np.linalg.multi_dot([B, A, P, x])
np.linalg.matrix_power(A, 5), np.linalg.matrix_power(P, -2), np.linalg.matrix_power(A, 0)
"""
LINALG = """
la.cholesky(P), la.cholesky(P, upper=True), la.solve(A, x), la.solve(A, B.T), la.inv(A), la.det(A), la.slogdet(A)
la.solve([[s, 1], [2, t]], [1, 2]), la.inv(np.stack([A, P])), la.solve(np.stack([A, P] * 3), x), la.det(A[:2, :2])
la.det(A[[0, 0, 1]] * 0), la.slogdet(A * [1, 0, 1]), la.solve(np.eye(3) * 2, x), la.det(A[:0, :0]) * s
la.norm(x), la.norm(A), la.norm(C), la.norm(B, axis=1, keepdims=True), la.norm([s, t]), la.norm(0 * x), la.norm(s)
[la.norm(x, p) for p in (0, 1, 2, 3, -1, 0.5, np.inf, -np.inf)], la.vector_norm(C, axis=(0, 2), ord=1)
[la.norm(B, p) for p in ("fro", 1, -1, np.inf, -np.inf)], la.norm(C, 1, (2, 0), True), la.matrix_norm(C)
[la.norm(B, p) for p in ("nuc", 2, -2)], la.cond(A), la.cond(A, 1), la.matrix_norm(C, ord=2, keepdims=True)
la.eigvalsh(A), la.eigvalsh(A, "U"), la.eigh(P).eigenvalues, abs(la.eigh(A)[1]), la.svdvals(B.T), la.svd(C)[1]
abs(la.svd(B, False).U), abs(la.svd(B.T, full_matrices=False).Vh), la.svd(B)[0].shape, la.svd(A, compute_uv=False)
abs(la.qr(B).Q), abs(la.qr(B.T)[1]), abs(la.qr(B, "r")), abs(la.qr(B, "complete").R)
la.pinv(B), la.pinv(B.T), la.pinv(np.outer(x, y), 1e-9), la.pinv(A, hermitian=True), la.pinv(0 * A)
la.lstsq(B, B[:, 0] ** 2), la.lstsq(B, B * B, rcond=None), la.lstsq(B.T, x), la.lstsq(np.outer(x, y), x, 1e-9)[0]
la.matrix_rank(B), la.matrix_rank(np.outer(x, y)), la.matrix_rank(A, tol=1), la.matrix_rank(0 * x)
la.diagonal(C), la.trace(C), la.matrix_transpose(C), la.outer(x, y), la.vecdot(A, P, axis=0), la.matmul(A, x)
"""
SCIPY = """
sl.cholesky(P), sl.cholesky(P, lower=True), sl.cholesky(np.triu(P), check_finite=False)
np.triu(sl.cho_factor(P)[0]), np.tril(sl.cho_factor(P, lower=True)[0]), sl.cho_solve(sl.cho_factor(P), x)
sl.cho_solve(sl.cho_factor(P, lower=True, check_finite=False), B.T, check_finite=False), sl.cho_solve((A, True), x)
sl.solve(A, x), sl.solve(P, B.T, assume_a="pos"), sl.solve(A, x, assume_a="sym"), sl.solve(A, x, transposed=True)
sl.solve(A, x, lower=True, assume_a="sym"), sl.solve(np.tril(P), x, lower=True, assume_a="pos"), sl.inv(A), sl.det(A)
[sl.solve_triangular(A, x, trans, lower, unit) for trans in "NT" for lower in (0, 1) for unit in (False, True)]
sl.lu_factor(A), sl.lu_factor(B), sl.lu_solve(sl.lu_factor(A), x), sl.lu_solve(sl.lu_factor(A), B.T, trans=1)
sl.pinv(B), sl.pinv(np.outer(x, y), return_rank=True), sl.pinv(A, atol=1.0), sl.lstsq(B, B[:, 0] ** 2)[:2]
abs(sl.qr(B)[1]), abs(sl.qr(B, mode="economic")[0]), sl.eigh(P)[0], sl.eigvalsh(A, lower=False), sl.svd(B)[1]
sl.pinvh(A), sl.norm(x), sl.svdvals(B), sl.expm(np.eye(3)) @ x, sl.solve_discrete_are(np.eye(3), np.eye(3), np.eye(3), np.eye(3)) @ x
"""
NAMES = {"np": np, "la": np.linalg, "sl": scipy.linalg, "scipy": scipy, "math": math, "tn": tn}


def inputs():
    s, t, x, y, A, P, B, C = draw((), (), (3,), (3,), (3, 3), (3, 3), (4, 3), (2, 3, 4))
    return s, t, x, y, A, P @ P.mT + np.eye(3), B, C


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "expressions",
    [
        line
        for text in (ARITHMETIC, REDUCTIONS, ARRANGEMENT, PRODUCTS, LINALG, SCIPY)
        for line in text.split("\n")
        if line
    ],
)
def test_expression_agrees_with_numpy(expressions):
    assert_agrees(eval(f"lambda s, t, x, y, A, P, B, C: ({expressions},)", dict(NAMES)), *inputs())


@pytest.mark.parametrize(
    "statements",
    [
        "F = np.eye(4); F[0, 2] = F[1, 3] = s; r = F",
        "F = np.zeros((3, 3)); row = F[1]; F[1] = x; row *= 2; F.T[0] += y; r = F, row",
        "F = np.eye(3); before = F * 1; F[0] = x; r = before, F, F[2, 2], F[1:]",
        "r = x; x += y; x[1:] = x[:-1]; x[0] -= 1",
        "r = x.copy(); x *= 2; r = r, x",
        "r = s; s += 1; r = r, s",
        "r = x[0]; x[0] = 7; r += 1; r = r, x",
        "r = np.atleast_1d(s); r[0] = 1; r = r, s",
        "r = x @ y; u = r; u *= 2; v = la.norm(x); w = v; w += 1; r = r, v",
        "r = np.zeros(()); alias = r; alias += s",
        "A[[0, 2]] = A[[2, 0]]; A[:, [0, 0]] += 1; r = A",
        "A += A.T; A @= P; A /= 2; A **= 2; r = A",
        "v = B.reshape(6, 2); v[1] = 0; B.T.reshape(-1)[0] = 9; B.ravel()[-1] = s; r = B",
        "c = A[[0, 1]]; c[0] = 0; f = A.flatten(); f[0] = 0; np.array(A)[1] = 0; np.asarray(A)[2] = 1; r = A",
        "np.fill_diagonal(A, x); F = np.ones((4, 3)); np.fill_diagonal(F, s); P.flat[::4] += t; r = A, F, P",
        "np.einsum('ii->i', A)[:] += s; A[np.diag_indices(3)] *= 2; r = A",
        "x[x < 0] = 0; A[y > 0] = s; F = np.ones(3); F[y > 0] = 5; r = x, A, F",
        "A[x > 0, :] = 0; P[:, y > 0] = s; B[..., x > 0] = t; F = np.eye(3); F[y < 0] = x; r = A, P, B, F",
        "r = np.diff(x, prepend=0), np.diff(B, axis=0, append=A[:2]), round(3 * s), round(s, 1)",
        "import scipy.linalg as sl; r = sl.cho_solve(sl.cho_factor(P, True, False, False), x, False, False)",
        "r = np.zeros(3, int); r[:] = 3 * x; m = np.zeros(3, bool); m[0] = s; m |= y > 0; r = r, m",
        "r = np.empty((2, 3)); r.fill(s); np.copyto(r[0], y, where=x > 0); np.matmul(A, x, out=r[1])",
        "(a, b, c), (d, *rest) = x, A; top, bottom = np.split(B, 2); top += 1; r = a * b + c, d, rest, B",
        "r = np.zeros(3)\n    for i in range(int(np.ones(2).sum())): r[i] = x[i] if np.eye(2)[i, 0] else y[i]",
        "r = np.zeros((3, 3))\n    for row, v in zip(r, x): row[:] = v",
        "import copy; r = copy.deepcopy(x); r[0] = 1; r = r, x",
        "with np.errstate(all='ignore'): r = x / 0",
    ],
)
def test_assignment_has_numpys_meaning(statements):
    names = dict(NAMES)
    exec(f"def f(s, t, x, y, A, P, B, C):\n    {statements}\n    return r", names)
    assert_agrees(names["f"], *inputs())


def test_out_inside_a_compiled_function_is_an_assignment():
    def f(a, c):
        factors = np.empty((2, 3, 3))
        assert tn.linalg.gemm(a, a.T, c, alpha=2, out=c) is c
        tn.linalg.qr(c, out=(factors[0], factors[1]))
        return c, factors

    assert_agrees(f, *draw((3, 3), (3, 3)))


def test_constants_adopt_the_float_type():
    f = tn.compile("(n)")(lambda x: (np.eye(2) @ x + np.float64(1), np.ones(2), x.astype(np.float64)))
    assert [result.dtype for result in f(np.ones((4, 2), np.float32))] == [np.float32] * 3


def test_boolean_inputs_are_masks():
    mask = np.array([[True, False], [False, False], [True, True]])
    assert_agrees(lambda x, m: (np.where(m, x, 0), ~m, m.sum(), m * x, m & (x > 0)), *draw((2,)), mask)


def test_the_function_works_on_copies_of_its_inputs():
    @tn.compile("(n)")
    def double(x):
        x *= 2
        return x

    x = np.ones((2, 3))
    assert (double(x) == 2).all()
    assert (x == 1).all()
