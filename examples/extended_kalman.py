"""An extended Kalman filter for a fleet of vehicles that a radar sees. Both Jacobians are derived."""

import numpy as np

import tenure as tn

DT = 0.1
Q = np.diag([1e-4, 1e-4, 1e-2, 1e-4, 1e-4])
R = np.diag([0.5, 0.01]) ** 2


def move(state):
    """The state is the position, the speed, the heading and the rate of turn."""
    x, y, speed, heading, turn = state
    chord, mean = speed * DT * np.sinc(turn * DT / (2 * np.pi)), heading + turn * DT / 2
    return np.array([x + chord * np.cos(mean), y + chord * np.sin(mean), speed, heading + turn * DT, turn])


def sense(state):
    """The range and the bearing."""
    return np.array([np.hypot(state[0], state[1]), np.arctan2(state[1], state[0])])


@tn.compile("(5),(5,5),(t,2)")
def track(start, covariance, measurements):
    """The estimate after each measurement, and the last covariance."""

    def step(belief, z):
        x, P = belief
        F = tn.jacobian(move)(x)
        x, P = move(x), F @ P @ F.T + Q
        H = tn.jacobian(sense)(x)
        K = np.linalg.solve(H @ P @ H.T + R, H @ P).T
        x, P = x + K @ (z - sense(x)), P - K @ H @ P
        return (x, (P + P.T) / 2), x

    (_, covariance), estimates = tn.scan(step, (start, covariance), measurements)
    return estimates, covariance


def simulate(vehicles, steps, rng):
    """A first guess, its covariance, the measurements, and the true states."""
    state = rng.uniform([80, -20, 2, -3, -0.3], [120, 20, 5, 3, 0.3], (vehicles, 5))
    spread = np.array([1, 1, 0.5, 0.2, 0.1])
    guess, states = state + spread * rng.normal(size=state.shape), []
    for _ in range(steps):
        state = move(state.T).T + np.sqrt(Q.diagonal()) * rng.normal(size=state.shape)
        states.append(state)
    truth = np.stack(states, axis=1)
    noise = np.sqrt(R.diagonal()) * rng.normal(size=(vehicles, steps, 2))
    return guess, np.diag(spread**2), sense(truth.T).T + noise, truth


def main():
    guess, covariance, measurements, truth = simulate(2000, 100, np.random.default_rng(0))
    estimates, _ = track(guess, covariance, measurements)
    ranges, bearings = measurements.T
    seen = (ranges * np.array([np.cos(bearings), np.sin(bearings)])).T
    for name, positions in (("measured", seen), ("filtered", estimates[..., :2])):
        print(f"error of the {name} positions: {np.sqrt(np.mean((positions - truth[..., :2]) ** 2)):.3f}")


if __name__ == "__main__":
    main()
