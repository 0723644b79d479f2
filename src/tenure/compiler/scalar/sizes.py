"""Which matrix kernels are small enough to write out, and how large a graph's scalar form is.

The choice depends on sizes alone wherever a kernel and its written form round differently.
"""

from collections.abc import Sequence

from tenure.compiler.ir.graph import Graph, Node
from tenure.compiler.ir.layout import Shape
from tenure.compiler.ir.operations import OPERATIONS, Kind

_LARGEST_SPARSE_PRODUCT = 32**3
_LARGEST_FACTORIZATION = 1200
_LARGEST_SELECTED_TABLE = 64
_INDEXING = ("take", "put", "put_add")
_LONGEST_GAINING = 256  # On more elements, a kernel's own loop is as fast as written code.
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
    if kernel in _INDEXING:  # Each index selects among all rows.
        size = 2 * m * n * k
        return size if m * n <= _LARGEST_SELECTED_TABLE and size <= _LARGEST_FACTORIZATION else None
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
    gaining = others = 0
    for node in graph.walk():
        sizes = [view.layout.size for view in (*node.inputs, *node.views())]
        if node.operation in ("cond", "while"):  # Each element of their results is selected.
            selected = sizes[len(node.inputs) :]
            size, gains = sum(selected), max(selected, default=0) <= _LONGEST_GAINING
        elif (operation := OPERATIONS.get(node.operation)) is None:
            continue
        elif operation.kind is not Kind.MATRIX:
            size = sizes[0] * (25 if node.operation.startswith(_ELEMENTARY) else 1)
            gains = sizes[0] <= _LONGEST_GAINING
        elif node.operation in _INDEXING:  # The rest of a large table is never touched.
            size = written_size(node.operation, [view.shape for view in node.inputs]) or 8 * sizes[2]
            gains = sizes[2] <= _LONGEST_GAINING
        else:
            written = written_size(node.operation, [view.shape for view in node.inputs]) or 0
            size, gains = written + sum(sizes), bool(written) and not _is_dense_product(node, graph)
        gaining, others = (gaining + size, others) if gains else (gaining, others + size)
    moved = sum(view.layout.size for view in graph.outputs if view.value.node.operation != "scan")
    return gaining + others, 4 * gaining >= others and (gaining > 0 or moved <= _LONGEST_GAINING)


def _is_dense_product(node: Node, graph: Graph) -> bool:
    """A product of two inputs has no zeros to fold, and from 8 by 8 it is faster with no transposition."""
    is_of_inputs = all(view.value.node in graph.inputs for view in node.inputs)
    return node.operation == "matmul" and is_of_inputs and min(node.results[0].shape) >= 8
