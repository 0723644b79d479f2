"""The compiler's front end, which turns a NumPy function for one system into a graph.

The function runs once on `array.Traced` arrays, and `rules` turn its NumPy calls into nodes. What runs is a
copy, whose globals, closure and `self` pass through `capture`. That rebinds the names which NumPy's own
dispatch would miss, and collects the `guards` that notice when a captured value changes.
"""

from tenure.compiler.tracing import operators, rules  # noqa: F401  (importing them registers them)
from tenure.compiler.tracing.array import is_traced
from tenure.compiler.tracing.control.loops import scan
from tenure.compiler.tracing.control.primitives import cond, while_loop
from tenure.compiler.tracing.traces import Trace, trace

__all__ = ["Trace", "cond", "is_traced", "scan", "trace", "while_loop"]
