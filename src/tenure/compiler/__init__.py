"""Compiles NumPy functions: trace -> graph -> passes -> program -> scalar graph -> machine code."""

import tenure.cpu  # noqa: F401  (the native module would import it too, but hide the cause of an error)
from tenure.compiler.function import compile
from tenure.compiler.tracing import cond, scan, while_loop

__all__ = ["compile", "cond", "scan", "while_loop"]
