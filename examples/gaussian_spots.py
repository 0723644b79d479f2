"""Locate single molecules to a fraction of a pixel, by fitting a 2-D Gaussian to each of many camera spots.

python examples/gaussian_spots.py [PLOT.png]
"""

import sys

import numpy as np
from scipy.optimize import curve_fit

import tenure as tn

SIDE = 7
PIXELS = np.mgrid[:SIDE, :SIDE].reshape(2, -1).astype(float)
BOUNDS = [0, 0, 0, 0.5, 0], [np.inf, SIDE - 1, SIDE - 1, 3, np.inf]


def spot(pixels, photons, row, column, width, background):
    squared = (pixels[0] - row) ** 2 + (pixels[1] - column) ** 2
    return photons / (2 * np.pi * width**2) * np.exp(-squared / (2 * width**2)) + background


@tn.compile("(h,w)")
def locate(image):
    """The parameters of `spot`, and their standard errors."""
    counts = image.ravel()
    excess = counts - counts.min()
    guess = [excess.sum(), *(PIXELS @ excess / excess.sum()), 1.2, counts.min()]
    noise = np.sqrt(counts + 1)  # Photon counts are Poisson.
    parameters, covariance = curve_fit(spot, PIXELS, counts, guess, noise, absolute_sigma=True, bounds=BOUNDS)
    return parameters, np.sqrt(np.diag(covariance))


def simulate(count, rng):
    truth = rng.uniform([300, 2.5, 2.5, 1.0, 10], [5000, 3.5, 3.5, 1.4, 30], (count, 5))
    return truth, rng.poisson(spot(PIXELS, *truth.T[..., None])).reshape(count, SIDE, SIDE).astype(float)


def plot(path, truth, images, parameters, errors):
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 4), layout="constrained")
    left, right = figure.subfigures(1, 2)
    left.suptitle("spots, with the fitted centre")
    for axes, image, found in zip(left.subplots(3, 3).flat, images, parameters, strict=False):
        axes.imshow(image, cmap="gray")
        axes.plot(found[2], found[1], "r+")
        axes.set_axis_off()

    groups = np.array_split(np.argsort(truth[:, 0]), 15)
    photons = [truth[group, 0].mean() for group in groups]
    misses = parameters[:, 1:3] - truth[:, 1:3]
    axes = right.subplots()
    axes.plot(photons, [misses[group].std() for group in groups], "o", label="actual")
    axes.plot(photons, [errors[group, 1:3].mean() for group in groups], label="from the covariance")
    axes.set(xlabel="photons", ylabel="error of the centre, in pixels", ylim=0)
    axes.legend()
    figure.savefig(path)


def main(path=None):
    truth, images = simulate(20_000, np.random.default_rng(0))
    parameters, errors = locate(images)
    misses = parameters[:, 1:3] - truth[:, 1:3]
    print(f"error of the centre, in pixels: {misses.std():.3f}")
    print(f"centres within two standard errors: {np.mean(abs(misses) < 2 * errors[:, 1:3]):.3f}")
    if path:
        plot(path, truth, images, parameters, errors)


if __name__ == "__main__":
    main(*sys.argv[1:])
