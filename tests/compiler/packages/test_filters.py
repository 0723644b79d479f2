"""The filters of filterpy and pykalman, as they are installed, against a plain loop."""

import copy

import numpy as np
import pytest

import tenure as tn
from tests.compiler.tracing.oracle import assert_agrees, draw

kalman = pytest.importorskip("filterpy.kalman")
common = pytest.importorskip("filterpy.common")
gh = pytest.importorskip("filterpy.gh")
stats = pytest.importorskip("filterpy.stats")
pykalman = pytest.importorskip("pykalman")

H = np.eye(2, 4)


def agrees(function):
    """The function takes a state, its covariance, three measurements and a time step."""
    x, root, zs, dt = draw((4,), (4, 4), (3, 2), ())
    assert_agrees(function, x + 3, root @ root.mT + np.eye(4), zs + 3, 0.1 + abs(dt), tolerance=1e-8)


def motion(dt):
    return np.eye(4) + dt * np.eye(4, k=2)


def radar(x):
    return np.array([np.hypot(x[0], x[1]), np.arctan2(x[1], x[0])])


def radar_jacobian(x):
    square = x[0] ** 2 + x[1] ** 2
    return np.array([[x[0], x[1], 0, 0] / np.sqrt(square), [-x[1] / square, x[0] / square, 0, 0]])


def linear(x, P, dt, noise=1.0):
    kf = kalman.KalmanFilter(4, 2)
    kf.x, kf.P, kf.F, kf.H = x.copy(), P.copy(), motion(dt), H
    kf.Q = common.Q_discrete_white_noise(2, dt, noise, block_size=2, order_by_dim=False)
    return kf


def test_filterpy_kalman_filter():
    def run(x, P, zs, dt):
        kf = linear(x, P, dt)
        for z in zs:
            kf.predict()
            if z[0] > 2.5:
                kf.update(z)
        return kf.x, kf.P, kf.K

    agrees(run)


def test_an_attribute_whose_shape_differs_by_path_cannot_be_read():
    def run(x, P, zs, dt):
        kf = linear(x, P, dt)
        if dt > 0.5:
            kf.update(zs[0])
        return kf.y

    with pytest.raises(tn.TraceError, match=r"KalmanFilter\.y is an array of shape \(2,\) on one path"):
        agrees(run)


def test_filterpy_filter_from_outside():
    template = linear(np.zeros(4), np.eye(4), 0.1)

    def run(x, P, zs, dt):
        kf = copy.deepcopy(template)
        kf.x = x
        kf.predict()
        kf.update(zs[0])
        return kf.x, kf.P

    agrees(run)


def test_filterpy_smoother_and_likelihood():
    def run(x, P, zs, dt):
        kf = linear(x, P, dt)
        means, covariances, _, _ = kf.batch_filter(zs)
        return kf.rts_smoother(means, covariances), kf.log_likelihood, kf.likelihood, kf.mahalanobis

    agrees(run)


def test_filterpy_extended_filter():
    def run(x, P, zs, dt):
        ekf = kalman.ExtendedKalmanFilter(4, 2)
        ekf.x, ekf.P, ekf.F = x, P, motion(dt)
        for z in zs:
            ekf.predict()
            ekf.update(z, radar_jacobian, radar)
        return ekf.x, ekf.P, ekf.log_likelihood

    agrees(run)


def test_filterpy_unscented_filter():
    def run(x, P, zs, dt):
        points = kalman.MerweScaledSigmaPoints(4, alpha=0.5, beta=2.0, kappa=0.0)
        ukf = kalman.UnscentedKalmanFilter(4, 2, dt, radar, lambda x, dt: motion(dt) @ x, points)
        ukf.x, ukf.P = x, P
        for z in zs[:2]:
            ukf.predict()
            ukf.update(z)
        return ukf.x, ukf.P, ukf.log_likelihood

    agrees(run)


def test_filterpy_interacting_multiple_models():
    def run(x, P, zs, dt):
        filters = [linear(x, P, dt, noise) for noise in (0.01, 10.0)]
        imm = kalman.IMMEstimator(filters, [0.7, 0.3], np.array([[0.95, 0.05], [0.1, 0.9]]))
        for z in zs[:2]:
            imm.predict()
            imm.update(z)
        return imm.x, imm.P, imm.mu

    agrees(run)


@pytest.mark.parametrize(
    "function",
    [
        lambda x, P, zs, dt: kalman.update(*kalman.predict(x, P, motion(dt), 0.1), zs[0], 2.0, H, True),
        lambda x, P, zs, dt: common.van_loan_discretization(np.eye(4, k=2) - P / 9, H.T, dt),
        lambda x, P, zs, dt: gh.GHFilter(x[0], x[1], dt, 0.6, 0.2).batch_filter(zs[:, 0]),
        lambda x, P, zs, dt: (stats.mahalanobis(x, 0 * x, P), stats.gaussian(zs[0], x[0], dt)),
        lambda x, P, zs, dt: stats.multivariate_gaussian(x, x / 2, P),
    ],
)
def test_filterpy_functions(function):
    agrees(function)


def test_pykalman_filter_and_smoother():
    def run(x, P, zs, dt):
        kf = pykalman.KalmanFilter(motion(dt), H, initial_state_mean=x, initial_state_covariance=P)
        return kf.filter(zs), kf.smooth(zs), kf.filter_update(x, P, zs[0]), kf.loglikelihood(zs)

    agrees(run)


def test_pykalman_unscented_filter():
    def run(x, P, zs, dt):
        ukf = pykalman.AdditiveUnscentedKalmanFilter(
            lambda x: motion(dt) @ x, radar, np.eye(4), np.eye(2), x, P
        )
        return ukf.filter_update(x, P, zs[0]), ukf.filter(zs[:2])

    agrees(run)
