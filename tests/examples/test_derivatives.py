"""The examples that take derivatives run, and agree with answers found by differences."""

import numpy as np
from scipy.optimize import approx_fprime

from tests.examples.test_batched import figures, load


def test_the_extended_filter_is_one_with_numerical_jacobians(capsys):
    example = load("extended_kalman")
    guesses, covariance, series, _ = example.simulate(3, 20, np.random.default_rng(1))
    for x, zs, estimates, last in zip(
        guesses, series, *example.track(guesses, covariance, series), strict=True
    ):
        P = covariance
        for z, estimate in zip(zs, estimates, strict=True):
            F, x = approx_fprime(x, example.move, 1e-6), example.move(x)
            H, P = approx_fprime(x, example.sense, 1e-6), F @ P @ F.T + example.Q
            P = np.linalg.inv(np.linalg.inv(P) + H.T @ np.linalg.inv(example.R) @ H)
            x = x + P @ H.T @ np.linalg.solve(example.R, z - example.sense(x))
            np.testing.assert_allclose(estimate, x, atol=1e-5)
        np.testing.assert_allclose(last, P, atol=1e-5)

    measured, filtered = figures(example, capsys)
    assert filtered < measured / 2


def test_the_planned_controls_are_a_stationary_point_of_the_cost(capsys):
    example = load("ilqr")

    def cost(us, x, length):
        total = 0
        for u in us[:, None]:
            total, x = total + example.running_cost(x, u), example.advance(x, u, length)
        return total + example.final_cost(x)

    starts, lengths = example.simulate(3, np.random.default_rng(2))
    costs, _, controls, _ = example.plan(starts, lengths)
    for found, us, *pendulum in zip(costs, controls[..., 0], starts, lengths, strict=True):
        np.testing.assert_allclose(found, cost(us, *pendulum))
        slopes = [cost(us + h, *pendulum) - cost(us - h, *pendulum) for h in 1e-6 * np.eye(len(us))]
        assert np.abs(slopes).max() / 2e-6 < 1e-3

    before, after = figures(example, capsys)
    assert after < 0.05 < 2.5 < before
