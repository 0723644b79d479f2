"""Adds orthogonal factorisations to a graph, and hides the workspace that their kernels return first.

The input is m by n and not empty, and k is the lesser of the two.
"""

from collections.abc import Callable

from tenure.compiler.ir.graph import View
from tenure.compiler.ir.operations import apply


def _factors(operation: str) -> Callable[[View], tuple[View, ...]]:
    return lambda a: apply(operation, a)[2:]


qr = _factors("qr")  # q (m, k) and r (k, n), with LAPACK's signs
qr_complete = _factors("qr_complete")  # q (m, m) and r (m, n)
qr_r = _factors("qr_r")  # r (k, n)
eigh = _factors("eigh")  # w, ascending, and v, from the lower triangle
eigvalsh = _factors("eigvalsh")  # w
svd = _factors("svd")  # u (m, n), s, descending, and v (n, n), if m >= n
svd_full = _factors("svd_full")  # u (m, m), s and v (n, n)
svdvals = _factors("svdvals")  # s


def least_squares(a: View, b: View, cutoff: View) -> tuple[View, View]:
    """The shortest x that minimises |a x - b| for a matrix b, and the singular values of a.

    Those up to the scalar `cutoff` times the largest count as zero.
    """
    if a.shape[0] < a.shape[1]:
        q, r = qr(a.transposed())
        y, s = least_squares(r.transposed(), b, cutoff)
        return apply("matmul", q, y)[0], s
    *_, x, s = apply("least_squares", a, b, cutoff)
    return x, s
