"""Every operation of the compiler's table, in as few programs as will each still fit the registers."""

import numpy as np
import scipy.linalg

import tenure as tn
from tenure.compiler.ir import building
from tenure.compiler.ir.operations import OPERATIONS, Kind
from tenure.compiler.tracing.array import from_view, view_of
from tenure.compiler.tracing.rules.elementwise import apply

ELEMENTWISE = {
    name: operation.arity
    for name, operation in OPERATIONS.items()
    if operation.kind is Kind.ELEMENTWISE and not operation.failure
}
SIGNATURE = "(n,n),(n,k)"


def elementwise(a, b):
    # The first operand is within every domain, and the others have both signs.
    operands = abs(b[0, 0]) / (1 + abs(b[0, 0])), b[0, 1], b[1, 0]
    return np.stack([apply(name, *operands[:arity]) for name, arity in ELEMENTWISE.items()])


def solvers(a, b):
    solve = scipy.linalg.solve_triangular
    return (
        np.stack([b.sum(), b.prod(), b.max(), b.min(), np.linalg.norm(b), np.linalg.det(a)]),
        np.linalg.solve(a, b) + a @ (a.T @ b),
        b - a @ tn.linalg.cholesky_solve(np.linalg.cholesky(a), 2 * b),
        tn.linalg.gemm(a, b, b, alpha=a[0, 0], beta=a[0, 1]) * solve(a, b, unit_diagonal=True),
        tn.linalg.lu_factor(a)[0],
    )


def factorizations(a, b):
    """Without the signs, which rounding may choose."""
    qr, svd = np.linalg.qr, np.linalg.svd
    results = (
        *qr(b),
        qr(b, mode="complete")[0],
        qr(2 * b, mode="r"),
        *np.linalg.eigh(a),
        np.linalg.eigvalsh(2 * a),
        *svd(b, full_matrices=False),
        svd(2 * b)[0][:, :2],
        np.linalg.svdvals(3 * b),
        tn.linalg.least_squares(b, a[0]),
    )
    return np.concatenate([abs(result).ravel() for result in results])


def control(a, b):
    rows = view_of(np.floor(3 * abs(b[:, 0])))
    (table,) = building.apply("put", view_of(2 * b), rows, view_of(b))
    (table,) = building.apply("put_add", table, rows, view_of(b))
    x = from_view(building.apply("take", table, rows)[0], b.dtype)
    x = tn.while_loop(lambda x: abs(x).max() > 0.3, lambda x: x / 2, x)
    return tn.cond(b[0, 0] > 0, lambda: np.linalg.cholesky(b[0, 0] * a) @ x, lambda: -x)


GROUPS = (elementwise, solvers, factorizations, control)


def inputs(systems, n, dtype):
    """A positive definite matrix with eigenvalues far apart, and a tall one of two columns."""
    rng = np.random.default_rng(n)
    q = np.linalg.qr(rng.standard_normal((systems, n, n)))[0]
    b = np.linalg.qr(rng.standard_normal((systems, n, 2)))[0] @ [[2.0, 0.3], [-0.4, 1.0]]
    return ((q * np.arange(1, n + 1)) @ q.mT).astype(dtype), b.astype(dtype)


def kalman(x, P, z, F, Q, H, R):
    x, P = F @ x, F @ P @ F.T + Q
    K = tn.linalg.cholesky_solve(np.linalg.cholesky(H @ P @ H.T + R), H @ P).T
    return x + K @ (z - H @ x), P - K @ (H @ P)
