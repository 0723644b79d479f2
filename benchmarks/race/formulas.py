"""The ten jobs' functions, in plain NumPy and for one system."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from tenure import scan


def kalman(x, P, F, Q, H, R, z):
    """A dense Kalman step, with every matrix given for each system."""
    x = F @ x
    P = F @ P @ F.T + Q
    HP = H @ P
    K = cho_solve(cho_factor(HP @ H.T + R, lower=True), HP).T
    return x + K @ (z - H @ x), P - K @ HP


def tracker(x, P, z):
    """A box tracker's step: constant velocity, and diagonal noise that grows with the box's height."""
    dt = 0.7
    F, H = np.eye(8) + dt * np.eye(8, k=4), np.eye(4, 8)
    p, v = x[3] * 0.05, x[3] * 0.00625
    Q = np.diag(np.array([p, p, 1e-2, p, v, v, 1e-5, v]) ** 2)
    R = np.diag(np.array([p, p, 1e-1, p]) ** 2)
    return kalman(x, P, F, Q, H, R, z)


def cartpole_rates(state, force):
    _, velocity, angle, spin = state
    s, c = np.sin(angle), np.cos(angle)
    push = (force + 0.05 * spin * spin * s) * (1 / 1.1)
    turn = (9.8 * s - c * push) / (2 / 3 - 0.05 / 1.1 * c * c)
    return np.array([velocity, push - 0.05 / 1.1 * turn * c, spin, turn])


def cartpole(state, force):
    """100 RK4 steps of a cart-pole under a constant force."""
    h = 0.01

    def step(s, _):
        k1 = cartpole_rates(s, force)
        k2 = cartpole_rates(s + h / 2 * k1, force)
        k3 = cartpole_rates(s + h / 2 * k2, force)
        k4 = cartpole_rates(s + h * k3, force)
        return s + h / 6 * (k1 + 2 * (k2 + k3) + k4), None

    return scan(step, state, length=100)[0]


def inverse(A):
    return np.linalg.inv(A)


def kabsch(a, b):
    """The rotation that best takes the points a to the points b."""
    U, _, Vt = np.linalg.svd((b - b.mean(axis=0)).T @ (a - a.mean(axis=0)))
    return (U * np.array([1, 1, np.sign(np.linalg.det(U @ Vt))])) @ Vt


def quaternion(p, q, v):
    """The product of two unit quaternions (w, x, y, z), and v rotated by it."""
    a, b, c, d = p
    e, f, g, h = q
    r = np.array(
        [
            a * e - b * f - c * g - d * h,
            a * f + b * e + c * h - d * g,
            a * g - b * h + c * e + d * f,
            a * h + b * g - c * f + d * e,
        ]
    )
    t = 2 * np.cross(r[1:], v)
    return r, v + r[0] * t + np.cross(r[1:], t)


def cholesky_solve(A, b):
    return cho_solve(cho_factor(A, lower=True), b)


def ekf(x, P, z):
    """An EKF step for position, speed, heading and turn rate, from a range and a bearing."""
    dt = 0.1
    px, py, v, heading, turn = x
    s, c = np.sin(heading) * dt, np.cos(heading) * dt
    F = np.array(
        [[1, 0, c, -v * s, 0], [0, 1, s, v * c, 0], [0, 0, 1, 0, 0], [0, 0, 0, 1, dt], [0, 0, 0, 0, 1]]
    )
    px, py = px + v * c, py + v * s
    x = np.array([px, py, v, heading + turn * dt, turn])
    P = F @ P @ F.T + np.diag(np.array([0.01, 0.01, 0.1, 0.001, 0.01]))
    r2 = px * px + py * py
    r = np.sqrt(r2)
    H = np.array([[px / r, py / r, 0, 0, 0], [-py / r2, px / r2, 0, 0, 0]])
    bearing = z[1] - np.arctan2(py, px)
    residual = np.array([z[0] - r, bearing - 2 * np.pi * np.rint(bearing * (0.5 / np.pi))])
    HP = H @ P
    K = cho_solve(cho_factor(HP @ H.T + np.diag(np.array([0.25, 0.01])), lower=True), HP).T
    return x + K @ residual, P - K @ HP


TIMES = np.linspace(-3, 3, 50)


def gauss_newton(guess, y):
    """Ten iterations that fit a Gaussian peak's height, centre, width and background to 50 points."""

    def step(p, _):
        height, centre, width, background = p
        scale = 1 / width
        u = (TIMES - centre) * scale
        bell = np.exp(-0.5 * u * u)
        slope = height * scale * bell * u
        J = np.stack([bell, slope, slope * u, np.ones(50)])
        return p + cholesky_solve(J @ J.T, J @ (y - (height * bell + background))), None

    return scan(step, guess, length=10)[0]
