"""How each library function is traced. A rule takes the function's arguments, of which some are traced."""

from tenure.compiler.tracing.rules import (  # noqa: F401
    arrangement,
    elementwise,
    indices,
    numpy_linalg,
    ordering,
    products,
    reductions,
    scipy_linalg,
    searching,
    selected,
)
