"""Derivatives give the CPU's numbers."""

from functools import partial

import numpy as np

import tenure as tn
from benchmarks.derivatives import by_library, likelihood
from tests.cuda.marks import needs_driver
from tests.cuda.test_programs import check
from tests.examples.test_batched import load

pytestmark = needs_driver


def test_the_extended_kalman_filter(gpu):
    example = load("extended_kalman")
    check(example.track, gpu, *example.simulate(5, 10, np.random.default_rng(0))[:3], tolerance=1e5)


def test_iterative_lqr(gpu):
    example = load("ilqr")
    plan = partial(example.plan, horizon=20, iterations=2)
    check(plan, gpu, *example.simulate(5, np.random.default_rng(0)), tolerance=1e6)


def test_reverse_mode_through_checkpoints(gpu):
    gradient = tn.compile("(6),(t,2)")(tn.value_and_grad(partial(likelihood, np, tn.scan, by_library)))
    rng = np.random.default_rng(0)
    check(gradient, gpu, rng.normal(size=(5, 6)), rng.normal(size=(5, 36, 2)), tolerance=1e4)
