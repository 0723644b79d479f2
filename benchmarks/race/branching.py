"""Branches, loops and indices that depend on the data, on one core: `python -m benchmarks.race.branching`.

Each cell has the float32 and then the float64 figure.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

from benchmarks.harness import ONE_THREAD, WARM_MALLOC, best_times, machine, restart_with

if __name__ == "__main__":
    restart_with(ONE_THREAD | WARM_MALLOC | {"NUMBA_NUM_THREADS": "1"})

import numba
import numpy as np

import tenure as tn
from benchmarks.race.report import print_pairs

SYSTEMS, CAP = 10_000, 100


class Iteration(NamedTuple):
    name: str
    draw: Callable  # (rng, count) -> the parameters of each system
    start: Callable
    step: Callable


ITERATIONS = (
    Iteration(
        "cube root",
        lambda rng, n: [rng.uniform(2, 4, n)],
        lambda a: a / 2,
        lambda x, a: (2 * x + a / (x * x)) / 3,
    ),
    Iteration(
        "Kepler's equation",
        lambda rng, n: [rng.uniform(0.5, 3, n), rng.uniform(0.4, 0.8, n)],
        lambda m, e: m,
        lambda x, m, e: x - (x - e * np.sin(x) - m) / (1 - e * np.cos(x)),
    ),
)


def tariff(x, y):
    if x < 0:
        cost = 0.1 * y if y > 0 else -y
    elif x < 1:
        cost = x * x + y
    elif y > x:
        return x / y
    else:
        cost = np.sqrt(x) - y
    if cost > 2:
        cost = 2 + (cost - 2) / 4
    return cost


def friction(x, y):
    reynolds = 2000 * np.exp(x)
    if reynolds < 2300:
        return 64 / reynolds
    if y < 0:
        return 0.316 / np.sqrt(np.sqrt(reynolds))
    root = -1.8 * np.log10(6.9 / reynolds + y * 1e-4)
    return 1 / (root * root)


def escape(x, y):
    a, b, count = 0 * x, 0 * x, 0
    while a * a + b * b < 4 and count < 50:
        a, b = a * a - b * b + x / 2, 2 * a * b + y / 2
        count += 1
    return count + 0 * x


class Branching(NamedTuple):
    name: str
    function: Callable


def _nanoseconds(calls):
    return [time * 1e9 / SYSTEMS for time in best_times(calls, rounds=12).values()]


def _converging(iteration, dtype):
    parameters = [x.astype(dtype) for x in iteration.draw(np.random.default_rng(0), SYSTEMS)]
    tolerance = 50 * float(np.finfo(dtype).eps)

    def until_converged(*given):
        def step(state):
            new = iteration.step(state[0], *given)
            return new, abs(new - state[0]), state[2] + 1

        return tn.while_loop(lambda state: state[1] > tolerance, step, (iteration.start(*given), np.inf, 0))

    def five_steps(*given):
        return tn.scan(lambda x, _: (iteration.step(x, *given), None), iteration.start(*given), length=5)[0]

    compiled = tn.compile(",".join(["()"] * len(parameters)), max_iterations=CAP)
    steps = compiled(until_converged)(*parameters)[2].mean()
    functions = {"until": lambda *given: until_converged(*given)[0], "fixed": five_steps}
    calls = {
        name: compiled(f).bind(*parameters, out=np.empty(SYSTEMS, dtype)) for name, f in functions.items()
    }
    np.testing.assert_allclose(calls["until"](), calls["fixed"](), rtol=1e-5)
    until, fixed = _nanoseconds(calls)
    return steps, until, fixed, until / fixed


def _branching(job, dtype):
    x, y, ours, theirs = np.random.default_rng(0).normal(size=(4, SYSTEMS)).astype(dtype)
    scalar = numba.njit(job.function, error_model="numpy", inline="always")

    @numba.njit(error_model="numpy")
    def loop(x, y, out):
        for i in range(len(x)):
            out[i] = scalar(x[i], y[i])

    calls = {
        "Tenure": tn.compile("(),()")(job.function).bind(x, y, out=ours),
        "Numba": functools.partial(loop, x, y, theirs),
    }
    tenure, peer = _nanoseconds(calls)
    assert np.isclose(ours, theirs, rtol=1e-4, atol=1e-6).mean() > 0.999  # Numba's literals are float64.
    return tenure, peer, peer / tenure


def main():
    tn.set_num_threads(1)
    print(machine())
    print(f"\nNanoseconds for each of {SYSTEMS:,} systems, to converge under a cap of {CAP} and for 5 steps.")
    print_pairs(
        ("iteration", "mean steps", "converging, ns", "5 steps, ns", "ratio"), ITERATIONS, _converging
    )
    print("\nThe same source in both. The ratio is Numba's time over Tenure's.")
    jobs = [Branching(function.__name__, function) for function in (tariff, friction, escape)]
    print_pairs(("job", "Tenure, ns", "Numba, ns", "ratio"), jobs, _branching)


if __name__ == "__main__":
    main()
