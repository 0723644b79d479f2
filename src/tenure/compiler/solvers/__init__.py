"""Fits, roots and minima of one system, written in NumPy and traced like any other code.

The algorithms lie in this folder. `calls/` gives them the signatures and results of `scipy.optimize`.
"""

from tenure.compiler.solvers import calls  # noqa: F401  (importing them registers them)
