"""`curve_fit` on a batch, beside a loop over SciPy and Optimistix's Levenberg-Marquardt under `jit(vmap)`.

All three start from the same guess, and get no Jacobian. SciPy and Tenure also return the covariance.
"""

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import scipy.optimize

import tenure as tn
from benchmarks.harness import ONE_THREAD, WARM_MALLOC, best_times, machine, print_table, restart_with

SYSTEMS, LOOPED = 4096, 256


class Job(NamedTuple):
    model: Callable  # It takes NumPy or JAX, and gives the model.
    t: np.ndarray
    low: list[float]
    high: list[float]
    guess: list[float]


JOBS = {
    "decay, 3 by 30": Job(
        lambda xp: lambda t, a, k, c: a * xp.exp(-k * t) + c,
        np.linspace(0, 4, 30),
        [1, 0.5, 0],
        [3, 2, 1],
        [2, 1, 0.5],
    ),
    "peak, 4 by 40": Job(
        lambda xp: lambda t, a, m, w, c: a * xp.exp(-0.5 * ((t - m) / w) ** 2) + c,
        np.linspace(-3, 3, 40),
        [1, -0.5, 0.5, 0],
        [3, 0.5, 1, 1],
        [2, 0, 0.7, 0.5],
    ),
    "damped wave, 5 by 50": Job(
        lambda xp: lambda t, a, k, w, p, c: a * xp.exp(-k * t) * xp.sin(w * t + p) + c,
        np.linspace(0, 5, 50),
        [1, 0.2, 2.7, 0, 0],
        [3, 0.6, 3.3, 1, 1],
        [2, 0.4, 3, 0.5, 0.5],
    ),
}


def optimistix_fit(job, dtype):
    import jax
    import optimistix

    jax.config.update("jax_enable_x64", dtype == np.float64)
    model, t, guess = job.model(jax.numpy), job.t.astype(dtype), np.array(job.guess, dtype)
    tolerance = 1e-3  # This is far looser than SciPy's, in its favour.
    solver = optimistix.LevenbergMarquardt(rtol=tolerance, atol=tolerance)

    def fit(y):
        return optimistix.least_squares(lambda p, _: model(t, *p) - y, solver, guess, throw=False).value

    batched = jax.jit(jax.vmap(fit))
    return lambda ys: batched(ys).block_until_ready()


def measure(name, dtype):
    job, rng = JOBS[name], np.random.default_rng(0)
    model, truth = job.model(np), rng.uniform(job.low, job.high, (SYSTEMS, len(job.guess)))
    ys = rng.normal(model(job.t, *truth.T[..., None]), 0.05).astype(dtype)

    def fit(y):
        return scipy.optimize.curve_fit(model, job.t, y, p0=job.guess)

    ours, theirs = tn.compile("(m)")(fit), optimistix_fit(job, dtype)
    start = time.perf_counter()
    found = ours(ys)[0]
    first = time.perf_counter() - start
    expected, covariances = map(np.array, zip(*map(fit, ys[:LOOPED]), strict=True))
    errors = np.sqrt(np.diagonal(covariances, axis1=1, axis2=2))
    gaps = [np.max(abs(x[:LOOPED] - expected) / errors) for x in (found, np.asarray(theirs(ys)))]
    calls = {"ours": lambda: ours(ys), "loop": lambda: list(map(fit, ys[:LOOPED])), "jax": lambda: theirs(ys)}
    best = best_times(calls, seconds=0.6)
    each = best["ours"] / SYSTEMS
    return (
        f"{name}, {np.dtype(dtype)}",
        f"{each * 1e6:.2f}",
        f"{best['loop'] / LOOPED / each:.0f}",
        f"{best['jax'] / best['ours']:.1f}",
        f"{gaps[0]:.0e}, {gaps[1]:.0e}",
        f"{first:.2f}",
    )


def main():
    restart_with(ONE_THREAD | WARM_MALLOC)
    tn.set_num_threads(1)
    print(machine())
    header = (
        "parameters by points",
        "µs a fit",
        "times SciPy",
        "times Optimistix",
        "standard errors from SciPy's answer: Tenure, Optimistix",
        "first call, s",
    )
    print_table(header, (measure(name, dtype) for name in JOBS for dtype in (np.float64, np.float32)))


if __name__ == "__main__":
    main()
