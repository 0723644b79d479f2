"""The ten jobs: each has a function, a signature, random inputs, and a check against NumPy."""

import types
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import tenure as tn
from benchmarks.control import covariances
from benchmarks.race import formulas

TOLERANCES = {"float32": 1e-3, "float64": 1e-9}


def as_tuple(results):
    return tuple(results) if isinstance(results, tuple | list) else (results,)


@dataclass(frozen=True)
class Job:
    name: str
    function: Callable
    signature: str
    draw: Callable

    def inputs(self, systems, dtype):
        """Row-major inputs, which are the same in every run."""
        return [np.ascontiguousarray(a, dtype) for a in self.draw(np.random.default_rng(0), systems)]

    def outputs(self, inputs):
        """Arrays for the results. They hold NaN, so that a candidate that writes nothing fails the check."""
        results = as_tuple(self.function(*(a[0] for a in inputs)))
        return tuple(np.full((len(inputs[0]), *x.shape), np.nan, inputs[0].dtype) for x in results)

    def compile(self, engine="auto"):
        return tn.compile(self.signature, engine=engine)(self.function)

    def using(self, **replacements):
        """The function, with some of its module's global names bound to another library's versions."""
        names = vars(formulas) | replacements
        for name, value in names.items():
            if isinstance(value, types.FunctionType) and value.__module__ == formulas.__name__:
                names[name] = types.FunctionType(value.__code__, names, name)
        return names[self.function.__name__]

    def check(self, candidate, inputs, results, samples=8):
        """Compare some systems, the first and last among them, with NumPy's results in float64."""
        results, dtype = [np.asarray(x) for x in as_tuple(results)], inputs[0].dtype
        for system in np.unique(np.linspace(0, len(inputs[0]) - 1, samples).astype(int)):
            expected = as_tuple(self.function(*(a[system].astype(np.float64) for a in inputs)))
            for result, wanted in zip(results, expected, strict=True):
                error = np.abs(result[system] - wanted).max() / np.abs(wanted).max()
                if result.dtype != dtype or not error < TOLERANCES[dtype.name]:
                    raise SystemExit(
                        f"{candidate} is wrong on {self.name} in {dtype}: "
                        f"system {system} has an error of {error:.1e}, in {result.dtype}"
                    )


def kalman_data(rng, count, n=8, m=4):
    x, F, H, z = (rng.normal(size=(count, *shape)) for shape in ((n,), (n, n), (m, n), (m,)))
    return x, covariances(rng, count, n), F / 3, covariances(rng, count, n), H, covariances(rng, count, m), z


def tracker_data(rng, count):
    x = np.c_[rng.uniform([0, 0, 0.4, 40], [100, 100, 0.6, 80], (count, 4)), rng.normal(size=(count, 4))]
    return x, covariances(rng, count, 8), x[:, :4] + rng.normal(size=(count, 4))


def cartpole_data(rng, count):
    return rng.normal(size=(count, 4)) * 0.3 + [0, 0, 2.5, 0], rng.normal(size=count)


def inverse_data(rng, count):
    """Well conditioned, with the rows shuffled so that pivots differ."""
    A = rng.uniform(-1, 1, (count, 3, 3)) + 4 * np.eye(3)
    return (np.take_along_axis(A, rng.random((count, 3, 1)).argsort(axis=1), axis=1),)


def kabsch_data(rng, count):
    a, rotation = rng.normal(size=(count, 8, 3)), np.linalg.qr(rng.normal(size=(count, 3, 3)))[0]
    return a, a @ rotation * np.linalg.det(rotation)[:, None, None] + rng.normal(0, 0.05, a.shape)


def quaternion_data(rng, count):
    p, q = (a / np.linalg.norm(a, axis=1, keepdims=True) for a in rng.normal(size=(2, count, 4)))
    return p, q, rng.normal(size=(count, 3))


def cholesky_data(n):
    return lambda rng, count: (covariances(rng, count, n), rng.normal(size=(count, n)))


def ekf_data(rng, count):
    r, bearing = rng.uniform(10, 50, count), rng.uniform(-np.pi, np.pi, count)
    x = np.c_[r * np.cos(bearing), r * np.sin(bearing), rng.uniform([0, -3, -1], [5, 3, 1], (count, 3))]
    return x, covariances(rng, count, 5), np.c_[r, bearing] + rng.normal(0, [0.5, 0.1], (count, 2))


def gauss_newton_data(rng, count):
    truth = rng.uniform([1, -1, 0.5, 0], [3, 1, 0.9, 1], (count, 4))
    height, centre, width, background = truth.T[..., None]
    y = height * np.exp(-0.5 * ((formulas.TIMES - centre) / width) ** 2) + background
    return truth * rng.uniform(0.9, 1.1, truth.shape), y + rng.normal(0, 0.05, y.shape)


JOBS = (
    Job("kalman", formulas.kalman, "(n),(n,n),(n,n),(n,n),(m,n),(m,m),(m)", kalman_data),
    Job("tracker", formulas.tracker, "(8),(8,8),(4)", tracker_data),
    Job("cartpole", formulas.cartpole, "(4),()", cartpole_data),
    Job("inverse3", formulas.inverse, "(3,3)", inverse_data),
    Job("kabsch", formulas.kabsch, "(k,3),(k,3)", kabsch_data),
    Job("quaternion", formulas.quaternion, "(4),(4),(3)", quaternion_data),
    Job("cholesky4", formulas.cholesky_solve, "(n,n),(n)", cholesky_data(4)),
    Job("cholesky8", formulas.cholesky_solve, "(n,n),(n)", cholesky_data(8)),
    Job("ekf", formulas.ekf, "(5),(5,5),(2)", ekf_data),
    Job("gauss_newton", formulas.gauss_newton, "(4),(50)", gauss_newton_data),
)
