"""A sum of squared residuals: its minimum, and what is known there."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from tenure.compiler.solvers.box import Box, stationary
from tenure.compiler.solvers.losses import Loss
from tenure.compiler.solvers.marquardt import Criteria, Fit, marquardt
from tenure.compiler.solvers.recording import Recording, floats
from tenure.compiler.solvers.triangles import Reduced, reduced, triangular
from tenure.compiler.tracing.derivatives import implicit, stop_gradient, value_and_jacobian
from tenure.compiler.tracing.session import located
from tenure.compiler.tracing.trees import split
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
        whiten: Callable[[Any], Any] = lambda rows: rows,
    ) -> Squares:
        """The residuals of `n` unknowns, with the Jacobian that `slopes` gives, or else the exact one.

        `whiten` is a linear map that is applied to both.
        """
        residuals = Recording(function, (n,))
        if len(residuals.shape) != 1:
            raise InputError(located(f"{name}: the residuals have shape {residuals.shape}; flatten them"))

        def both(x: Any) -> Any:
            values, matrix = (residuals(x), slopes(x)) if slopes else value_and_jacobian(residuals, x)
            if matrix.shape != (shape := (len(values), n)):
                raise InputError(located(f"{name}: the Jacobian has shape {matrix.shape}, and not {shape}"))
            # The chain rule gives 0 * inf for sqrt(a * t) at t = 0, where `a` has no effect. A residual that
            # is NaN itself still spoils the point.
            return whiten(matrix if slopes else np.where(np.isnan(matrix), 0.0, matrix)), whiten(values)

        return cls(Recording(lambda x: whiten(residuals(x)), (n,)), Recording(both, (n,)), loss)

    def iterate(self, start: Any, criteria: Criteria, box: Box | None = None, scale: Any = None) -> Fit:
        """The last state of the iteration, which has no derivatives."""
        tree, leaves = split(marquardt(self._linearize, start, criteria, box, scale))
        fit: Fit = tree.pack(list(map(stop_gradient, leaves)))
        return fit

    def minimum(self, fit: Fit, box: Box | None) -> Any:
        return stationary(self.gradient, fit.x, box, fit.step.pinned)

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
        if self.loss is not None:
            return triangular(self.weighted_jacobian(minimum)), np.sqrt(2 * self.cost(minimum))
        upper = np.triu_indices(len(minimum))

        def unpacked(known: Any) -> tuple[Any, Any]:
            r = floats(np.zeros(fit.model.r.shape))
            r[upper] = known[:-1]
            return r, known[-1]

        def mismatch(known: Any) -> Any:
            (r, size), (matrix, residuals) = unpacked(known), self.linear(minimum)
            return np.append((r.T @ r - matrix.T @ matrix)[upper], size - np.linalg.norm(residuals))

        # The iteration has both already, so only their derivatives need the model again.
        return unpacked(implicit(mismatch, np.append(fit.model.r[upper], fit.model.size)))

    def _linearize(self, x: Any) -> Reduced:
        matrix, residuals = self.linear(x)
        if self.loss is None:
            return reduced(matrix, residuals)
        total, slope, curvature = self.loss.terms(residuals)
        weights = np.sqrt(np.maximum(curvature, _LEAST_CURVATURE * slope))
        weighted = np.where(weights > 0, residuals * slope / weights, 0.0)
        return reduced(matrix * weights[:, None], weighted)._replace(size=np.sqrt(total))
