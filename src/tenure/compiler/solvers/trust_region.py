"""The step that minimises a linear least-squares model within a trust region, and within bounds."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from tenure.compiler.solvers.box import Box
from tenure.compiler.solvers.precision import epsilon
from tenure.compiler.solvers.triangles import triangular
from tenure.compiler.tracing.control.primitives import bounded_loop
from tenure.compiler.tracing.matrices import solve_triangular

_SLACK = 1.1  # A step may be this much longer than the radius.
_DAMPING_ROUNDS = 12


class Step(NamedTuple):
    target: Any
    is_damped: Any
    pinned: Any  # -1 or 1 for each unknown that its lower or upper bound has stopped, and otherwise 0.


def trust_step(r: Any, q: Any, x: Any, scale: Any, radius: Any, box: Box | None, reach: Any) -> Step:
    """Minimise |r p + q| over the steps p from x for which |scale * p| is at most about the radius.

    The first round takes the Gauss-Newton step, which is the last round near a solution. While the step is
    too long, Newton's method on 1 / |p| raises the damping. That function is concave, so it cannot overshoot.
    An unknown that would then leave the box goes the fraction `reach` of the way to its bound and is
    pinned there, and the next round solves for the others.
    """
    n, a = len(x), r / scale
    lengths = np.linalg.norm(a, axis=0)
    # Damping at the level of rounding keeps the triangle regular where the model is not.
    floor = np.where(epsilon() * lengths > 0, epsilon() * lengths, 1.0)

    def damped(a: Any, q: Any, damping: Any) -> tuple[Any, Any, Any]:
        """The step, whether it is too long, and the damping to try next."""
        diagonal = np.maximum(np.sqrt(damping), floor)
        t = triangular(np.block([[a, q[:, None]], [np.diag(diagonal), np.zeros((n, 1))]]))
        # Cancellation can still leave an exact zero, which must not count as a singular matrix.
        upper: Any = np.where(np.eye(n, dtype=bool) & (t[:n, :n] == 0), 1.0, t[:n, :n])
        p = -solve_triangular(upper, t[:n, n], lower=False)
        length = np.linalg.norm(p)
        w = solve_triangular(upper, p / length, lower=False, trans=True)
        is_long = length > _SLACK * radius
        return p / scale, is_long, np.where(is_long, damping + (length / radius - 1) / (w @ w), damping)

    if box is None:

        def free_round(state: tuple[Any, Any, Any]) -> tuple[Any, Any, Any]:
            return damped(a, q, state[2])

        _, (p, _, damping) = bounded_loop(lambda s: s[1], free_round, (x, True, 0.0), _DAMPING_ROUNDS)
        return Step(x + p, damping > 0, np.zeros(n))

    gradient = (q / np.linalg.norm(q)) @ a

    def boxed_round(state: tuple[Any, Any, Any, Any]) -> tuple[Any, Any, Any, Any]:
        target, _, damping, pinned = state
        free = pinned == 0
        p, is_long, damping = damped(a * free, q + r @ np.where(free, 0.0, target - x), damping)
        target = np.where(free, x + p, target)
        inside = box.clip(target)
        crosses = ~is_long & free & ((target < box.lower) | (target > box.upper))
        # One that crosses uphill may only be following another, so those that cross downhill go first.
        downhill = crosses & (p * gradient < 0)
        crosses &= downhill | ~downhill.any()
        pinned = np.where(crosses, np.sign(target - inside), pinned)
        target = np.where(crosses, inside - (1 - reach) * (inside - x), inside)
        return target, is_long | crosses.any(), damping, pinned

    start = x, True, 0.0, np.where(box.blocks(x, gradient), np.where(gradient > 0, -1.0, 1.0), 0.0)
    _, (target, _, damping, pinned) = bounded_loop(lambda s: s[1], boxed_round, start, _DAMPING_ROUNDS + n)
    return Step(target, damping > 0, pinned)
