"""Seeded problems for the solvers, and the plain loop over SciPy that they are held to."""

import numpy as np
import pytest

import tenure as tn

T = np.linspace(0, 4, 20)
TIGHT = {"ftol": 1e-15, "xtol": 1e-15, "gtol": 1e-15}
both_types = pytest.mark.parametrize("dtype", [np.float64, np.float32])


def decay(t, height, rate, floor):
    return height * np.exp(-rate * t) + floor


def slopes(t, height, rate, floor):
    return np.column_stack([np.exp(-rate * t), -height * t * np.exp(-rate * t), np.ones_like(t)])


def decays(count, dtype=np.float64, noise=0.03, seed=0):
    rng = np.random.default_rng(seed)
    truth = rng.uniform([1, 0.5, 0], [3, 2, 1], (count, 3))
    return rng.normal(decay(T, *truth.T[..., None]), noise).astype(dtype)


def interpreted(function, signature="(m)"):
    """The options change the graph alone, and this engine has the shortest first call."""
    return tn.compile(signature, engine="interpreted")(function)


def looped(function, *batches):
    """Each result of the plain function, stacked over the systems. It runs in float64."""
    results = [function(*(x.astype(float) for x in system)) for system in zip(*batches, strict=True)]
    return (
        list(map(np.array, zip(*results, strict=True)))
        if isinstance(results[0], tuple)
        else np.array(results)
    )


def assert_close(actual, expected, tolerance):
    """Shapes and kinds are the same. The tolerance is relative to each system's largest value."""
    for ours, theirs in zip(actual, expected, strict=True):
        assert (ours.shape, ours.dtype.kind) == (theirs.shape, theirs.dtype.kind)
        size = abs(theirs.astype(float)).max(axis=tuple(range(1, theirs.ndim)), keepdims=True)
        np.testing.assert_array_less(abs(ours.astype(float) - theirs) / np.where(size, size, 1), tolerance)


def statuses(function, *batches):
    info = np.full(len(batches[0]), -1, np.int32)
    return function(*batches, info=info), info.tolist()
