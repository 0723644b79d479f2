"""What the float type of the function that is being traced can resolve."""

import numpy as np

from tenure.compiler.tracing.session import current


def epsilon() -> float:
    return float(np.finfo(current().dtype).eps)


def smallest() -> float:
    """The least number that can be multiplied by `epsilon` and stay normal."""
    return float(np.finfo(current().dtype).tiny) / epsilon()


def by_type(double: float, single: float) -> float:
    return double if current().dtype == np.float64 else single
