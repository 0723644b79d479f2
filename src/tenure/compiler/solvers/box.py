"""Bounds on each unknown."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from tenure.compiler.tracing.derivatives import implicit


class Box(NamedTuple):
    """A side that is open is infinite."""

    lower: Any
    upper: Any

    def clip(self, x: Any) -> Any:
        return np.minimum(np.maximum(x, self.lower), self.upper)

    def facing(self, gradient: Any) -> Any:
        """The bound that descent moves each unknown towards."""
        return np.where(gradient > 0, self.lower, self.upper)

    def blocks(self, x: Any, gradient: Any) -> Any:
        """Which unknowns lie on a bound that descent would cross."""
        return (x == self.facing(gradient)) | (self.lower == self.upper)


def stationary(gradient: Callable[[Any], Any], x: Any, box: Box | None, active: Any) -> Any:
    """The minimum `x`, with its derivatives. `active` is -1 or 1 where the lower or upper bound holds it.

    Such an unknown moves with its bound, and the others move so that their gradient stays zero.
    """
    if box is None:
        return implicit(gradient, x)
    bound = np.where(active < 0, box.lower, np.where(active > 0, box.upper, 0.0))
    return implicit(lambda x: np.where(active == 0, gradient(x), x - bound), x)
