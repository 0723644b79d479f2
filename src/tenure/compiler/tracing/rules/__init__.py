"""How each library function is traced. A rule takes the function's arguments, of which some are traced."""

from tenure.compiler.tracing.rules import (  # noqa: F401
    arrangement,
    densities,
    distances,
    elementwise,
    error_functions,
    indices,
    masked,
    numpy_linalg,
    ordering,
    products,
    reductions,
    rotations,
    scipy_linalg,
    searching,
    selected,
    signals,
    special,
)
