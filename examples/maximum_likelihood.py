"""Estimate a state-space model for each of many time series, by maximising its Kalman filter's likelihood.

A hidden level decays by `memory` in each step and is driven by noise, and is observed through more noise.
"""

import numpy as np
from scipy.optimize import minimize

import tenure as tn

BOUNDS = [(-0.999, 0.999), (1e-3, None), (1e-3, None)]


def negative_log_likelihood(parameters, series):
    memory, drive, noise = parameters

    def step(prior, y):
        mean, variance = prior
        surprise, spread = y - mean, variance + noise**2
        gain = variance / spread
        ahead = memory * (mean + gain * surprise), memory**2 * (1 - gain) * variance + drive**2
        return ahead, 0.5 * (np.log(2 * np.pi * spread) + surprise**2 / spread)

    stationary = 0.0, drive**2 / (1 - memory**2)
    return tn.scan(step, stationary, series)[1].sum()


@tn.compile("(t)")
def estimate(series):
    """The parameters, their standard errors, and whether the search converged."""
    guess = [0.5, series.std() / 2, series.std() / 2]
    result = minimize(negative_log_likelihood, guess, args=(series,), bounds=BOUNDS)
    return result.x, np.sqrt(np.diag(result.hess_inv.todense())), result.success


def simulate(count, steps, rng):
    truth = rng.uniform([0.7, 0.5, 0.5], [0.95, 1, 1], (count, 3))
    memory, drive, noise = truth.T
    levels = np.empty((steps, count))
    levels[0] = rng.normal(0, drive / np.sqrt(1 - memory**2))
    for t in range(1, steps):
        levels[t] = rng.normal(memory * levels[t - 1], drive)
    return truth, np.ascontiguousarray(rng.normal(levels, noise).T)


def main():
    truth, series = simulate(1000, 400, np.random.default_rng(0))
    parameters, errors, converged = estimate(series)
    print(f"searches that converged: {converged.mean():.3f}")
    print(f"parameters within two standard errors: {np.mean(abs(parameters - truth) < 2 * errors):.3f}")


if __name__ == "__main__":
    main()
