"""The functions of `scipy.optimize`: their arguments, their results, and the ways in which they fail."""

from tenure.compiler.solvers.calls import (  # noqa: F401
    accessories,
    curve_fit,
    least_squares,
    minimize,
    scalar_roots,
    systems,
)
