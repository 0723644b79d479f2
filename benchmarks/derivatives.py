"""Derivatives against JAX, on one core: python -m benchmarks.derivatives"""

from functools import partial

import numpy as np

import tenure as tn
from benchmarks.harness import ONE_THREAD, WARM_MALLOC, best_times, machine, print_table, restart_with

DT, STEPS = 0.02, 1000
F = np.eye(4) + np.eye(4, k=2)
H = np.eye(2, 4)


def cart_pole(xp, x, u):
    """One Runge-Kutta step. The state is the position, the angle, and their rates."""

    def rates(x):
        sin, cos = xp.sin(x[1]), xp.cos(x[1])
        push = (u[0] + 0.05 * x[3] ** 2 * sin) / 1.1
        turn = (9.81 * sin - cos * push) / (0.5 * (4 / 3 - 0.1 * cos**2 / 1.1))
        return xp.array([x[2], x[3], push - 0.05 * turn * cos / 1.1, turn])

    k1 = rates(x)
    k2 = rates(x + DT / 2 * k1)
    k3 = rates(x + DT / 2 * k2)
    k4 = rates(x + DT * k3)
    return x + DT / 6 * (k1 + 2 * k2 + 2 * k3 + k4)


def likelihood(xp, scan, invert, parameters, zs):
    """The negative log-likelihood of a target's positions, by the logarithms of six variances."""
    Q, R = xp.diag(xp.exp(parameters[:4])), xp.diag(xp.exp(parameters[4:]))

    def step(state, z):
        x, P = F @ state[0], F @ state[1] @ F.T + Q
        error = z - H @ x
        precision, logdet = invert(xp, H @ P @ H.T + R)
        K = P @ H.T @ precision
        P = P - K @ H @ P
        return (x + K @ error, (P + P.T) / 2), (logdet + error @ precision @ error) / 2

    return scan(step, (xp.zeros(4, zs.dtype), xp.eye(4, dtype=zs.dtype)), zs)[1].sum()


def by_library(xp, S):
    return xp.linalg.inv(S), xp.linalg.slogdet(S)[1]


def by_hand(xp, S):
    det = S[0, 0] * S[1, 1] - S[0, 1] * S[1, 0]
    return xp.array([[S[1, 1], -S[0, 1]], [-S[1, 0], S[0, 0]]]) / det, xp.log(det)


def row(job, ours, peers, inputs):
    """`peers` are JAX's functions of one system. The fastest counts."""
    import jax

    arrays = list(map(jax.numpy.asarray, inputs))
    out = ours(*inputs)
    calls = {"tenure": partial(ours, *inputs, out=out)}
    for name, peer in peers.items():
        batched = jax.jit(jax.vmap(peer))
        tolerance = np.finfo(inputs[0].dtype).eps ** 0.5 * 10
        for found, expected in zip(jax.tree.leaves(out), jax.tree.leaves(batched(*arrays)), strict=True):
            np.testing.assert_allclose(found, expected, rtol=0, atol=tolerance * abs(expected).max())
        calls[name] = lambda batched=batched: jax.block_until_ready(batched(*arrays))
    times = best_times(calls)
    own, best = times.pop("tenure"), min(times, key=times.get)
    return (
        job,
        inputs[0].dtype,
        f"{own * 1e3:.2f}",
        f"{times[best] * 1e3:.1f}",
        best,
        f"{times[best] / own:.1f}",
    )


def rows():
    import jax
    import jax.numpy as jnp

    rng = np.random.default_rng(0)
    states = rng.normal(size=(50_000, 4)), rng.normal(size=(50_000, 1))
    series = rng.normal(size=(256, 6)) / 2, rng.normal(size=(256, STEPS, 2)).cumsum(1)
    jacobians = tn.compile("(4),(1)")(tn.jacobian(partial(cart_pole, np), (0, 1)))
    gradient = tn.compile("(6),(t,2)")(tn.grad(partial(likelihood, np, tn.scan, by_library)))
    for dtype in (np.float64, np.float32):
        jax.config.update("jax_enable_x64", dtype is np.float64)
        peers = {"jacfwd": jax.jacfwd(partial(cart_pole, jnp), (0, 1))}
        yield row("50,000 cart-pole Jacobians", jacobians, peers, [x.astype(dtype) for x in states])
        peers = {
            f"grad, {name}": jax.grad(partial(likelihood, jnp, jax.lax.scan, invert))
            for name, invert in (("linalg", by_library), ("inverse by hand", by_hand))
        }
        yield row("256 Kalman gradients, 1,000 steps", gradient, peers, [x.astype(dtype) for x in series])


def main():
    restart_with(ONE_THREAD | WARM_MALLOC)
    tn.set_num_threads(1)
    print(machine())
    print_table(("job", "dtype", "Tenure, ms", "JAX, ms", "JAX's fastest way", "ratio"), rows())


if __name__ == "__main__":
    main()
