"""A sum of squared residuals: its minimum, and the covariance of that."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenure.compiler.solvers.box import Box, stationary
from tenure.compiler.solvers.losses import Loss
from tenure.compiler.solvers.marquardt import Criteria, Fit, marquardt
from tenure.compiler.solvers.precision import epsilon
from tenure.compiler.solvers.recording import Recording, floats
from tenure.compiler.solvers.trust_region import triangular
from tenure.compiler.tracing.control.primitives import cond
from tenure.compiler.tracing.derivatives import implicit, stop_gradient, value_and_jacobian
from tenure.compiler.tracing.matrices import solve_triangular
from tenure.compiler.tracing.session import located
from tenure.errors import InputError

# An outlier's true curvature is zero or negative. The iteration gives it this much of its gradient's weight.
_LEAST_CURVATURE = 0.1


@dataclass(frozen=True)
class Squares:
    residuals: Recording
    linear: Recording  # The Jacobian and the residuals, which share most of their work.
    loss: Loss | None = None

    @classmethod
    def of(
        cls,
        name: str,
        function: Callable[[Any], Any],
        slopes: Callable[[Any], Any] | None,
        n: int,
        loss: Loss | None = None,
    ) -> Squares:
        """The residuals of `n` unknowns, with the Jacobian that `slopes` gives, or else the exact one."""
        residuals = Recording(function, (n,))
        if len(residuals.shape) != 1:
            raise InputError(located(f"{name}: the residuals have shape {residuals.shape}; flatten them"))

        def both(x: Any) -> Any:
            values, matrix = (residuals(x), slopes(x)) if slopes else value_and_jacobian(residuals, x)
            if matrix.shape != (shape := (len(values), n)):
                raise InputError(located(f"{name}: the Jacobian has shape {matrix.shape}, and not {shape}"))
            return matrix, values

        return cls(residuals, Recording(both, (n,)), loss)

    def iterate(self, start: Any, criteria: Criteria, box: Box | None = None, scale: Any = None) -> Fit:
        """The last state of the iteration, which has no derivatives."""
        return Fit(*map(stop_gradient, marquardt(self._linearize, start, criteria, box, scale)))

    def minimum(self, fit: Fit, box: Box | None) -> Any:
        return stationary(self.gradient, fit.x, box, fit.pinned)

    def cost(self, x: Any) -> Any:
        residuals = self.residuals(x)
        return 0.5 * (residuals @ residuals if self.loss is None else self.loss.terms(residuals)[0])

    def gradient(self, x: Any) -> Any:
        matrix, residuals = self.linear(x)
        return (residuals if self.loss is None else residuals * self.loss.terms(residuals)[1]) @ matrix

    def weighted_jacobian(self, x: Any) -> Any:
        """The matrix whose product with its transpose is the Gauss-Newton Hessian of the cost."""
        matrix, residuals = self.linear(x)
        if self.loss is None:
            return matrix
        return matrix * np.sqrt(np.maximum(self.loss.terms(residuals)[2], np.finfo(float).eps))[:, None]

    def factor(self, minimum: Any, fit: Fit) -> tuple[Any, Any]:
        """The triangular factor of the weighted Jacobian at the minimum, and the root of twice the cost."""
        n = len(minimum)

        def afresh() -> tuple[Any, Any]:
            return triangular(self.weighted_jacobian(minimum)), np.sqrt(2 * self.cost(minimum))

        if self.loss is not None:
            return afresh()
        # The iteration has both already, so only their derivatives need the model again.
        upper = np.triu_indices(n)

        def packed(r: Any, size: Any) -> Any:
            return np.append(r[upper], size)

        known = implicit(lambda known: known - packed(*afresh()), packed(fit.triangle, fit.size))
        r = floats(np.zeros((n, n)))
        r[upper] = known[:-1]
        return r, known[-1]

    def _linearize(self, x: Any) -> tuple[Any, Any]:
        matrix, residuals = self.linear(x)
        if self.loss is None:
            triangle = triangular(np.column_stack([matrix, residuals]))
            return triangle, np.linalg.norm(triangle[:, -1])
        total, slope, curvature = self.loss.terms(residuals)
        weights = np.sqrt(np.maximum(curvature, _LEAST_CURVATURE * slope))
        weighted = np.where(weights > 0, residuals * slope / weights, 0.0)
        return triangular(np.column_stack([matrix * weights[:, None], weighted])), np.sqrt(total)


def covariance(r: Any, deviation: Any, rows: int, *, is_pseudo: bool) -> Any:
    """`deviation**2` times the inverse of rᵀr, for the triangular factor of a Jacobian with so many rows.

    If the Jacobian's columns are dependent, it is infinite, or with `is_pseudo` the pseudo-inverse.
    """
    n, cutoff = len(r), epsilon() * max(rows, len(r)) ** 0.5
    is_singular = (abs(r.diagonal()) <= cutoff * np.linalg.norm(r, axis=0)).any()
    root = solve_triangular(np.where(is_singular, np.eye(n), r), deviation * np.eye(n), lower=False)
    if not is_pseudo:
        return np.where(is_singular, np.inf, root @ root.T)
    root = cond(
        is_singular, lambda: deviation * np.linalg.pinv(r, rtol=epsilon() * max(rows, n)), lambda: root
    )
    return root @ root.T
