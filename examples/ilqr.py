"""Swings up a fleet of pendulums, each with its own length, by iterative LQR. All derivatives are derived."""

import numpy as np

import tenure as tn

GRAVITY, DT = 9.81, 0.05
STEP_SIZES = 0.5 ** np.arange(6)


def advance(x, u, length):
    """One time step. The angle is measured from upright."""
    speed = x[1] + DT * (GRAVITY / length * np.sin(x[0]) + u[0] / length**2)
    return np.array([x[0] + DT * speed, speed])


def running_cost(x, u):
    return DT * (np.hypot(x[0], 1) + 0.1 * x[1] ** 2 + 0.05 * u @ u)


def final_cost(x):
    return 100 * x[0] ** 2 + 10 * x[1] ** 2


def roll_out(start, length, xs, us, feedforward, feedback):
    """The cost, the states, the controls and the last state of a policy about a trajectory."""

    def step(x, row):
        x_old, u_old, k, K = row
        u = u_old + k + K @ (x - x_old)
        return advance(x, u, length), (x, u, running_cost(x, u))

    last, (xs, us, costs) = tn.scan(step, start, (xs, us, feedforward, feedback))
    return costs.sum() + final_cost(last), xs, us, last


def policy(length, xs, us, last):
    """The best changes to the controls, if the dynamics were linear and the costs quadratic."""

    def step(value, row):
        v, V = value
        A, B = tn.jacobian(advance, (0, 1))(*row, length)
        lx, lu = tn.grad(running_cost, (0, 1))(*row)
        (lxx, _), (lux, luu) = tn.hessian(running_cost, (0, 1))(*row)
        qu, Quu, Qux = lu + B.T @ v, luu + B.T @ V @ B, lux + B.T @ V @ A
        k, K = -np.linalg.solve(Quu, qu), -np.linalg.solve(Quu, Qux)
        V = lxx + A.T @ V @ A + Qux.T @ K
        return (lx + A.T @ v + Qux.T @ k, (V + V.T) / 2), (k, K)

    return tn.scan(step, (tn.grad(final_cost)(last), tn.hessian(final_cost)(last)), (xs, us), reverse=True)[1]


@tn.compile("(2),()")
def plan(start, length, *, horizon=50, iterations=30):
    """The cost, the states, the controls and the last state of the best trajectory that was found."""

    def improve(old, _):
        k, K = policy(length, *old[1:])

        def search(best, size):
            new = roll_out(start, length, old[1], old[2], size * k, K)
            return tuple(np.where(new[0] < best[0], a, b) for a, b in zip(new, best, strict=True)), None

        return tn.scan(search, old, STEP_SIZES)

    idle = [np.zeros((horizon, *shape)) for shape in ((2,), (1,), (1,), (1, 2))]
    return tn.scan(improve, roll_out(start, length, *idle), length=iterations)[0]


def simulate(pendulums, rng):
    """They hang nearly straight down."""
    return np.c_[rng.uniform(2.8, 3.1, pendulums), np.zeros(pendulums)], rng.uniform(0.5, 1.0, pendulums)


def main():
    starts, lengths = simulate(1000, np.random.default_rng(0))
    _, _, _, last = plan(starts, lengths)
    print(f"least angle at the start: {abs(starts[:, 0]).min():.4f}")
    print(f"largest angle after 2.5 s: {abs(last[:, 0]).max():.4f}")


if __name__ == "__main__":
    main()
