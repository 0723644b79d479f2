"""Which matrix kernels are small enough to write out, and how large a graph's scalar form is.

The choice depends on sizes alone wherever a kernel and its written form round differently.
"""

from collections.abc import Sequence

from tenure.compiler.ir.graph import Graph
from tenure.compiler.ir.layout import Shape
from tenure.compiler.ir.operations import OPERATIONS, Kind

_LARGEST_SPARSE_PRODUCT = 32**3
_LARGEST_FACTORIZATION = 1200
# The functions that take about 25 scalar operations. The other elementwise operations take one or two.
_ELEMENTARY = ("exp", "log", "sin", "cos", "tan", "arc", "cbrt", "power")


def most_terms(m: int, n: int, k: int) -> int:
    """The most multiply-adds of an m by n by k product that is written out. Above, its kernel is as fast.

    A call costs a store or a load of each element, which a product that uses each a few times cannot repay.
    """
    return max(600, 3 * (m * n + n * k + m * k))


def written_size(kernel: str, shapes: Sequence[Shape]) -> int | None:
    """Roughly how many scalar operations a matrix kernel becomes, or None if it stays a call.

    `shapes` are those of the operation's inputs. A product may still stay a call if it proves to be dense.
    """
    m, n = (1, *shapes[0])[-2:]
    k = shapes[1][-1] if len(shapes) > 1 else n
    if kernel.startswith("matmul"):
        return min(m * n * k, most_terms(m, n, k)) if m * n * k <= _LARGEST_SPARSE_PRODUCT else None
    if kernel.startswith(("eig", "svd")):
        return 30 * m * n * n if m <= 6 and n <= 4 else None
    size = {
        "gemm": m * n * k,
        "cholesky": n**3 // 6 + 2 * n * n,
        "lu": m * n * min(m, n) + 4 * n,
        "swap_rows": n * n * k,
        "qr": 3 * m * n * min(m, n),
        "qr_complete": 3 * m * max(m, n) * min(m, n),
        "qr_r": 2 * m * n * min(m, n),
    }.get(kernel, n * (n + 1) * k // 2)
    return size if kernel != "least_squares" and size <= _LARGEST_FACTORIZATION else None


def estimate(graph: Graph) -> tuple[int, bool]:
    """Roughly how many scalar operations the graph becomes, and whether writing them out gains anything."""
    size, gains = 0, False
    for node in graph.walk():
        if (operation := OPERATIONS.get(node.operation)) is None:
            continue
        shapes, elements = [view.shape for view in node.inputs], node.inputs[0].layout.size
        if operation.kind is not Kind.MATRIX:
            size, gains = size + elements * (25 if node.operation.startswith(_ELEMENTARY) else 1), True
            continue
        written = written_size(node.operation, shapes) or 0
        size += written + sum(view.layout.size for view in (*node.inputs, *node.views()))
        # A product of two inputs has no zeros to fold, and from 8 by 8 it is faster with no transposition.
        is_dense = node.operation == "matmul" and all(view.value.node in graph.inputs for view in node.inputs)
        gains |= bool(written) and not (is_dense and min(node.results[0].shape) >= 8)
    return size, gains or not size
