"""Linear algebra of fixed sizes, which LLVM inlines and unrolls."""

import numpy as np

from benchmarks.race.numba_peer.primitives import inlined


def solver(T, n, columns):
    """Solve S X = B in place. S gets its Cholesky factor, with reciprocals on the diagonal."""

    @inlined
    def solve(S, B):
        for i in range(n):
            for j in range(i + 1):
                s = S[i, j]
                for k in range(j):
                    s -= S[i, k] * S[j, k]
                S[i, j] = T(1) / np.sqrt(s) if i == j else s * S[j, j]
        for i in range(n):
            for k in range(i):
                for c in range(columns):
                    B[i, c] -= S[i, k] * B[k, c]
            for c in range(columns):
                B[i, c] *= S[i, i]
        for r in range(n):
            i = n - 1 - r
            for k in range(i + 1, n):
                for c in range(columns):
                    B[i, c] -= S[k, i] * B[k, c]
            for c in range(columns):
                B[i, c] *= S[i, i]

    return solve


def product(T, rows, inner, columns):
    """C = A @ B."""

    @inlined
    def multiply(A, B, C):
        for i in range(rows):
            for j in range(columns):
                s = T(0)
                for k in range(inner):
                    s += A[i, k] * B[k, j]
                C[i, j] = s

    return multiply


def updater(T, n, m):
    """A Kalman update from S, HP and the residual y. K is scratch."""
    solve = solver(T, m, n)

    @inlined
    def update(x, P, S, HP, K, y, new_x, new_P):
        for i in range(m):
            for j in range(n):
                K[i, j] = HP[i, j]
        solve(S, K)
        for i in range(n):
            s = x[i]
            for k in range(m):
                s += K[k, i] * y[k]
            new_x[i] = s
        for i in range(n):
            for j in range(n):
                s = P[i, j]
                for k in range(m):
                    s -= K[k, i] * HP[k, j]
                new_P[i, j] = s

    return update
