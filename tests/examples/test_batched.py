"""The examples of compiled functions run, and agree with answers found another way."""

import runpy
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import scipy.linalg
import scipy.optimize

from tests.compiler.tracing.oracle import assert_agrees


def load(name):
    return SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "examples" / f"{name}.py"))


def figures(example, capsys):
    example.main()
    return [float(line.rpartition(":")[2]) for line in capsys.readouterr().out.splitlines()]


def test_the_smoother_conditions_the_joint_gaussian(capsys):
    example, steps = load("kalman_smoother"), 12
    x0, P0, F, Q, H, R = example.model()
    _, series = example.simulate(3, steps, np.random.default_rng(1))
    _, means, covariances = example.smooth(series, x0, P0, F, Q, H, R)

    mixing = np.linalg.inv(np.eye(4 * steps) - np.kron(np.eye(steps, k=-1), F))
    prior = mixing @ scipy.linalg.block_diag(P0, *[Q] * (steps - 1)) @ mixing.T
    for zs, mean, covariance in zip(series, means, covariances, strict=True):
        seen = ~np.isnan(zs.ravel())
        assert not seen.all()
        observe, noise = np.kron(np.eye(steps), H)[seen], np.kron(np.eye(steps), R)[np.ix_(seen, seen)]
        gain = prior @ observe.T @ np.linalg.inv(observe @ prior @ observe.T + noise)
        blocks = (prior - gain @ observe @ prior).reshape(steps, 4, steps, 4)
        np.testing.assert_allclose(mean.ravel(), gain @ zs.ravel()[seen], atol=1e-10)
        np.testing.assert_allclose(covariance, np.einsum("titj->tij", blocks), atol=1e-10)

    measured, filtered, smoothed = figures(example, capsys)
    assert smoothed < filtered < measured


def test_the_tracker_does_what_its_plain_methods_do(capsys):
    example, rng = load("box_tracker"), np.random.default_rng(2)
    tracker, boxes = example.BoxFilter(), rng.uniform(20, 80, (3, 4))

    def agrees(method, *batches):
        assert_agrees(lambda *args: method.__wrapped__(tracker, *args), *batches, fast=method, tolerance=1e-9)
        return method(*batches)

    state = agrees(tracker.initiate, boxes)
    for tracker.position_noise in (0.05, 0.2):
        state = agrees(tracker.predict, *state, rng.uniform(1, 3, 3))
        agrees(tracker.distances, *state, rng.uniform(20, 80, (3, 5, 4)))
        state = agrees(tracker.update, *state, boxes + 1)

    matched, error = figures(example, capsys)
    assert matched > 0.99
    assert error < 1.5


def test_the_riccati_recursion_converges_to_the_algebraic_solution(capsys):
    example, rng = load("riccati_mpc"), np.random.default_rng(3)
    As, Bs, Q, R = rng.normal(size=(5, 4, 4)) / 2, rng.normal(size=(5, 4, 2)), np.eye(4), np.eye(2)
    for A, B, K, P in zip(As, Bs, *example.gains(As, Bs, Q, R, horizon=300), strict=True):
        expected = scipy.linalg.solve_discrete_are(A, B, Q, R)
        np.testing.assert_allclose(P, expected, atol=1e-9)
        np.testing.assert_allclose(K[0], np.linalg.solve(R + B.T @ P @ B, B.T @ P @ A), atol=1e-9)

    before, after = figures(example, capsys)
    assert after < 1e-3 < 0.4 < before


def test_the_demo_runs_both_filters_on_generated_code(capsys):
    pytest.importorskip("llvmlite")
    load("demo").run_filters(systems=100)
    report = capsys.readouterr().out
    assert report.count("matches NumPy") == report.count("generated") == 2


def test_the_scenario_tree_reaches_the_constrained_optimum(capsys):
    example = load("scenario_tree")
    tree, start = example.grow(horizon=3), np.array([3.0, -2.0, 1.0, 0.0, 0.0, -1.0])
    assert set(tree.children) == {0, 1, 2, 3}

    def cost(thrusts):
        states, thrusts = [start], thrusts.reshape(-1, 3)
        for mode, parent in zip(tree.mode[1:], tree.parent[1:], strict=True):
            states.append(example.A @ states[parent] + example.B[mode] @ thrusts[parent] + example.FALL)
        return example.cost(tree, np.array(states), thrusts)

    # A convex cost is least on a cone where its gradient lies in the dual cone, and is normal to the point.
    thrusts = example.solve(tree, start)
    steps = np.eye(thrusts.size).reshape(-1, *thrusts.shape)
    gradient = np.reshape([cost(thrusts + step) - cost(thrusts - step) for step in steps], (-1, 3)) / 2
    slack = example.SLOPE * thrusts[:, 2] - np.hypot(*thrusts[:, :2].T)
    assert slack.min() > -1e-12 and slack[0] < 1e-12 < thrusts[0, 2]
    assert (gradient[:, 2] > example.SLOPE * np.hypot(*gradient[:, :2].T) - 1e-9).all()
    np.testing.assert_allclose(np.vecdot(gradient, thrusts), 0, atol=1e-9)

    _, idle, best = figures(example, capsys)
    assert best < idle
