"""Plans a network's memory, then compiles and runs a Kalman filter's step and an extended one's."""

import timeit
from pathlib import Path

import numpy as np
import onnx

import tenure as tn


def plan_densenet() -> None:
    blocks = tn.read_blocks(Path(onnx.__file__).parent / "backend/test/data/light/light_densenet121.onnx")
    plan = tn.plan(blocks)
    print(f"DenseNet-121, {len(blocks)} activations")
    print(f"  arena        {plan.size:>10} bytes{' (proved optimal)' if plan.optimal else ''}")
    print(f"  lower bound  {plan.lower_bound:>10} bytes")
    print(f"  no reuse     {sum(block.size for block in blocks):>10} bytes")


@tn.compile("(n),(n,n),(m),(n,n),(n,n),(m,n),(m,m)")
def kalman_step(x, P, z, F, Q, H, R):
    """Predict and update one filter."""
    x = F @ x
    P = F @ P @ F.T + Q
    HP = H @ P
    K = tn.linalg.cholesky_solve(np.linalg.cholesky(HP @ H.T + R), HP).T
    return x + K @ (z - H @ x), P - K @ HP


def kalman_step_numpy(x, P, z, F, Q, H, R):
    """The same for a whole batch. NumPy has no batched triangular solve, so its general one is fastest."""
    x = np.einsum("bij,bj->bi", F, x)
    P = F @ P @ F.mT + Q
    HP = H @ P
    K = np.linalg.solve(HP @ H.mT + R, HP).mT
    return x + np.einsum("bij,bj->bi", K, z - np.einsum("bij,bj->bi", H, x)), P - K @ HP


def random_filters(systems, n=8, m=4, dtype=np.float64):
    """The inputs of the step, all different for each system."""
    normal = np.random.default_rng(0).standard_normal

    def covariance(size):
        root = normal((systems, size, size))
        return root @ root.mT / size + np.eye(size)

    F = np.eye(n) + 0.1 * normal((systems, n, n))
    x, z, H = normal((systems, n)), normal((systems, m)), normal((systems, m, n))
    return [a.astype(dtype) for a in (x, covariance(n), z, F, 0.1 * covariance(n), H, covariance(m))]


DT = 0.1
MOTION_NOISE, SENSOR_NOISE = np.diag([0.01, 0.01, 0.1, 0.001, 0.01]), np.diag([0.25, 0.01])


@tn.compile("(5),(5,5),(2)")
def ekf_step(x, P, z):
    """Track one vehicle's position, speed, heading and turn rate, from a range and a bearing."""
    px, py, speed, heading, turn = x
    s, c = DT * np.sin(heading), DT * np.cos(heading)
    F = np.array(
        [
            [1, 0, c, -speed * s, 0],
            [0, 1, s, speed * c, 0],
            [0, 0, 1, 0, 0],
            [0, 0, 0, 1, DT],
            [0, 0, 0, 0, 1],
        ]
    )
    px, py = px + speed * c, py + speed * s
    x = np.array([px, py, speed, heading + DT * turn, turn])
    P = F @ P @ F.T + MOTION_NOISE
    r = np.sqrt(px**2 + py**2)
    H = np.array([[px / r, py / r, 0, 0, 0], [-py / r**2, px / r**2, 0, 0, 0]])
    residual = np.array([z[0] - r, wrapped(z[1] - np.arctan2(py, px))])
    HP = H @ P
    K = tn.linalg.cholesky_solve(np.linalg.cholesky(HP @ H.T + SENSOR_NOISE), HP).T
    return x + K @ residual, P - K @ HP


def wrapped(angle):
    return angle - 2 * np.pi * np.rint(angle / (2 * np.pi))


def ekf_step_numpy(x, P, z):
    """The same for a whole batch."""
    px, py, speed, heading, turn = x.T
    s, c = DT * np.sin(heading), DT * np.cos(heading)
    F = np.tile(np.eye(5), (len(x), 1, 1))
    F[:, 0, 2], F[:, 0, 3], F[:, 1, 2], F[:, 1, 3], F[:, 3, 4] = c, -speed * s, s, speed * c, DT
    px, py = px + speed * c, py + speed * s
    x = np.c_[px, py, speed, heading + DT * turn, turn]
    P = F @ P @ F.mT + MOTION_NOISE
    r = np.sqrt(px**2 + py**2)
    H = np.zeros((len(x), 2, 5))
    H[:, 0, 0], H[:, 0, 1], H[:, 1, 0], H[:, 1, 1] = px / r, py / r, -py / r**2, px / r**2
    residual = np.c_[z[:, 0] - r, wrapped(z[:, 1] - np.arctan2(py, px))]
    HP = H @ P
    K = np.linalg.solve(HP @ H.mT + SENSOR_NOISE, HP).mT
    return x + np.einsum("bij,bj->bi", K, residual), P - K @ HP


def random_vehicles(systems):
    """The inputs of the extended step: states round the sensor, and a noisy measurement of each."""
    rng = np.random.default_rng(0)
    r, bearing = rng.uniform([10, -np.pi], [50, np.pi], (systems, 2)).T
    x = np.c_[r * np.cos(bearing), r * np.sin(bearing), rng.uniform([0, -3, -1], [5, 3, 1], (systems, 3))]
    root = rng.standard_normal((systems, 5, 5))
    return x, root @ root.mT / 5 + np.eye(5), np.c_[r, bearing] + rng.normal(0, [0.5, 0.1], (systems, 2))


def compare(title, step, step_numpy, inputs) -> None:
    start = timeit.default_timer()
    out = step(*inputs)
    first_time = timeit.default_timer() - start
    numpy_time = min(timeit.repeat(lambda: step_numpy(*inputs), number=1, repeat=5))
    tenure_time = min(timeit.repeat(lambda: step(*inputs, out=out), number=1, repeat=20))

    error = np.max([np.abs(a - b).max() for a, b in zip(out, step_numpy(*inputs), strict=True)])
    if not error < 1e-10:
        raise SystemExit(f"{title}: the result differs from NumPy's by {error:.1e}")
    program = step.explain(*inputs, out=out)
    print(f"\n{title}, {len(inputs[0])} systems, {inputs[0].dtype}")
    print(f"  matches NumPy to {error:.1e}")
    print(f"  engine       {program.engine:>10}, on {program.instruction_set}")
    print(f"  first call   {first_time * 1e3:10.2f} ms")
    print(f"  Tenure       {tenure_time * 1e3:10.2f} ms, on up to {tn.get_num_threads()} threads")
    print(f"  NumPy        {numpy_time * 1e3:10.2f} ms")


def run_filters(systems=10_000) -> None:
    compare("Kalman step of 8 states", kalman_step, kalman_step_numpy, random_filters(systems))
    compare("EKF step of 5 states", ekf_step, ekf_step_numpy, random_vehicles(systems))


if __name__ == "__main__":
    plan_densenet()
    run_filters()
