"""Compiles NumPy functions: trace -> graph -> passes -> program -> scalar graph -> machine code."""

import tenure.cpu  # noqa: F401  (the native module would import it too, but hide the cause of an error)
from tenure.compiler import solvers  # noqa: F401  (importing them registers their rules)
from tenure.compiler.derivatives import grad, hessian, jacobian, value_and_grad
from tenure.compiler.function import compile
from tenure.compiler.tracing import cond, scan, while_loop

__all__ = ["compile", "cond", "grad", "hessian", "jacobian", "scan", "value_and_grad", "while_loop"]
