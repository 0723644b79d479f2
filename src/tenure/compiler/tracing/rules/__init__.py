"""How each library function is traced. A rule takes the function's arguments, of which some are traced."""

from tenure.compiler.tracing.rules import (  # noqa: F401
    arrangement,
    bits,
    densities,
    distances,
    elementwise,
    error_functions,
    indices,
    masked,
    numpy_linalg,
    ordering,
    polynomials,
    products,
    reductions,
    rotations,
    scalars,
    scipy_linalg,
    searching,
    selected,
    signals,
    special,
)
