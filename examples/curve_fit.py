"""Fit a Gaussian peak on a flat background to each of many spectra, with SciPy's own `curve_fit`."""

import numpy as np
from scipy.optimize import curve_fit

import tenure as tn


def peak(t, height, centre, width, background):
    return height * np.exp(-(((t - centre) / width) ** 2) / 2) + background


@tn.compile("(k),(k)")
def fit(t, y):
    """The parameters, and their standard errors."""
    guess = [np.ptp(y), np.average(t, weights=(y - y.min()) ** 4), np.ptp(t) / 10, y.min()]
    parameters, covariance = curve_fit(peak, t, y, p0=guess)
    return parameters, np.sqrt(np.diag(covariance))


def simulate(count, rng):
    t = np.linspace(-3, 3, 40)
    truth = rng.uniform([1, -1, 0.3, 0], [3, 1, 0.9, 1], (count, 4))
    return truth, t, rng.normal(peak(t, *truth.T[..., None]), 0.05)


def main():
    truth, t, y = simulate(5000, np.random.default_rng(0))
    y[7, 20] = np.nan  # SciPy would raise for this spectrum. Its fit gives NaN, and harms no other.
    status = np.zeros(len(y), np.int32)
    parameters, errors = fit(t, y, info=status)
    covered = (abs(parameters - truth) < 2 * errors)[status == 0]
    print(f"fits that failed: {np.count_nonzero(status)}")
    print(f"parameters within two standard errors: {covered.mean():.3f}")


if __name__ == "__main__":
    main()
