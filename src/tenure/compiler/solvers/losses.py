"""Robust losses, which are functions of a squared residual."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np


def _soft_l1(z: Any) -> tuple[Any, Any, Any]:
    root = np.sqrt(1 + z)
    return 2 * z / (root + 1), 1 / root, -0.5 / (root * (1 + z))


def _huber(z: Any) -> tuple[Any, Any, Any]:
    root = np.sqrt(np.maximum(z, 1))
    return np.where(z <= 1, z, 2 * root - 1), 1 / root, np.where(z <= 1, 0.0, -0.5 / root**3)


def _cauchy(z: Any) -> tuple[Any, Any, Any]:
    return np.log1p(z), 1 / (1 + z), -1 / (1 + z) ** 2


def _arctan(z: Any) -> tuple[Any, Any, Any]:
    slope = 1 / (1 + z * z)
    return np.arctan(z), slope, -2 * z * slope**2


# Each gives its value, and its first and second derivatives.
LOSSES = {"soft_l1": _soft_l1, "huber": _huber, "cauchy": _cauchy, "arctan": _arctan}


class Loss(NamedTuple):
    """The cost is half the sum of `width**2 * rho((residual / width)**2)`."""

    rho: Callable[[Any], Any]
    width: Any

    def terms(self, residuals: Any) -> tuple[Any, Any, Any]:
        """Twice the cost, and each residual's weight in the gradient and in the Gauss-Newton Hessian."""
        z = (residuals / self.width) ** 2
        value, slope, curvature = self.rho(z)
        return self.width**2 * np.sum(value), slope, slope + 2 * z * curvature
