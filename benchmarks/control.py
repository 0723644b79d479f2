"""A Kalman step and a Riccati step, each written once for Tenure and for every stock way in JAX."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import tenure as tn

N, M, STEPS = 8, 4, 100


def kalman(solve, x, P, z, F, Q, H, R, dot=lambda a, b: a @ b):
    x = dot(F, x)
    P = dot(dot(F, P), F.T) + Q
    HP = dot(H, P)
    K = solve(dot(HP, H.T) + R, HP).T
    return x + dot(K, z - dot(H, x)), P - dot(K, HP)


def riccati(solve, P, A, B, Q, R, dot=lambda a, b: a @ b):
    PA = dot(P, A)
    G = dot(B.T, PA)
    K = solve(R + dot(B.T, dot(P, B)), G)
    return Q + dot(A.T, PA) - dot(G.T, K), K


def kalman_filter(scan, step, x, P, zs, *model):
    def body(state, z):
        x, P = step(*state, z, *model)
        return (x, (P + P.T) / 2), x

    (_, P), xs = scan(body, (x, P), zs)
    return xs, P


def riccati_recursion(scan, step, P, *model):
    def body(P, _):
        P, K = step(P, *model)
        return (P + P.T) / 2, K

    return scan(body, P, None, length=STEPS, reverse=True)


def by_cholesky(a, b):
    return tn.linalg.cholesky_solve(np.linalg.cholesky(a), b)


def jax_variants():
    """The stock ways to solve and to multiply, and those with the Cholesky solve unrolled by hand."""
    import jax
    import jax.numpy as jnp
    from jax.scipy.linalg import cho_factor, cho_solve

    jax.config.update("jax_enable_x64", True)

    def summed(a, b):
        return (a * b).sum(1) if b.ndim == 1 else (a[:, :, None] * b).sum(1)

    def unrolled(a, b):
        l, y, x = {}, [], {}
        for i in range(M):
            for j in range(i + 1):
                rest = a[i, j] - sum(l[i, k] * l[j, k] for k in range(j))
                l[i, j] = jnp.sqrt(rest) if i == j else rest / l[j, j]
            y.append((b[i] - sum(l[i, k] * y[k] for k in range(i))) / l[i, i])
        for i in reversed(range(M)):
            x[i] = (y[i] - sum(l[k, i] * x[k] for k in range(i + 1, M))) / l[i, i]
        return jnp.stack([x[i] for i in range(M)])

    solvers = {
        "cholesky": lambda a, b: cho_solve(cho_factor(a, lower=True), b),
        "solve": jnp.linalg.solve,
        "inv": lambda a, b: jnp.linalg.inv(a) @ b,
    }
    variants = {name: (solver, jnp.matmul) for name, solver in solvers.items()}
    variants["cholesky, sums"] = solvers["cholesky"], summed
    return variants | {"unrolled": (unrolled, jnp.matmul), "unrolled, sums": (unrolled, summed)}


def covariances(rng, systems, n):
    root = rng.standard_normal((systems, n, n))
    return root @ root.mT / n + np.eye(n)


def transitions(rng, systems):
    return 0.8 * np.eye(N) + 0.05 * rng.standard_normal((systems, N, N))


def kalman_inputs(systems, dtype, time=()):
    rng = np.random.default_rng(0)
    x, z, H = (rng.standard_normal((systems, *shape)) for shape in ((N,), (*time, M), (M, N)))
    P, Q, R = (covariances(rng, systems, n) for n in (N, N, M))
    return [array.astype(dtype) for array in (x, P, z, transitions(rng, systems), Q, H, R)]


def riccati_inputs(systems, dtype):
    rng = np.random.default_rng(0)
    P, Q, R = (covariances(rng, systems, n) for n in (N, N, M))
    B = rng.standard_normal((systems, N, M))
    return [array.astype(dtype) for array in (P, transitions(rng, systems), B, Q, R)]


@dataclass
class Job:
    name: str
    formula: Callable
    loop: Callable
    signature: str
    scan_signature: str
    inputs: Callable
    scan_inputs: Callable

    def __post_init__(self):
        formula, loop = self.formula, self.loop
        self.step = step = tn.compile(self.signature)(lambda *inputs: formula(by_cholesky, *inputs))
        self.scan = tn.compile(self.scan_signature)(lambda *inputs: loop(tn.scan, step, *inputs))

    def jax_steps(self):
        import jax

        return {name: jax.jit(jax.vmap(step)) for name, step in self._jax_formulas().items()}

    def jax_scans(self):
        import jax

        return {
            name: jax.jit(jax.vmap(functools.partial(self.loop, jax.lax.scan, step)))
            for name, step in self._jax_formulas().items()
        }

    def _jax_formulas(self):
        return {
            name: functools.partial(self.formula, solve, dot=dot)
            for name, (solve, dot) in jax_variants().items()
        }


JOBS = (
    Job(
        "Kalman",
        kalman,
        kalman_filter,
        "(n),(n,n),(m),(n,n),(n,n),(m,n),(m,m)",
        "(n),(n,n),(t,m),(n,n),(n,n),(m,n),(m,m)",
        kalman_inputs,
        functools.partial(kalman_inputs, time=(STEPS,)),
    ),
    Job(
        "Riccati",
        riccati,
        riccati_recursion,
        "(n,n),(n,n),(n,m),(n,n),(m,m)",
        "(n,n),(n,n),(n,m),(n,n),(m,m)",
        riccati_inputs,
        riccati_inputs,
    ),
)
