"""Whether systems are too large for tiles, and run one by one with BLAS and LAPACK."""

from collections.abc import Sequence

from tenure.compiler.ir.graph import Graph, Node
from tenure.compiler.ir.operations import OPERATIONS, Kind

# Past these a tile no longer fits the cache, and one system has enough work to fill the lanes.
_LARGEST_SIDE = 32
_LARGEST_VALUE = 4096
_LONGEST_ROW = 128


def is_large(graph: Graph, shared: Sequence[bool]) -> bool:
    """Judged by core shapes, so that a system's result does not depend on the batch around it.

    A product may read a large matrix from the inputs that are `shared`, since a tile loads that only once.
    """
    nodes = [*graph.inputs, *graph.walk()]
    exempt = {node for node, is_shared in zip(graph.inputs, shared, strict=True) if is_shared}
    if any(
        len(view.shape) == 2 and min(view.shape) > _LARGEST_SIDE
        for node in nodes
        if _kind(node) is Kind.MATRIX
        for view in node.inputs + node.views()
        if node.operation != "matmul" or view.value.node not in exempt
    ):
        return True
    if len(work := [node for node in nodes if node.inputs]) == 1 and _folds_a_long_row(work[0]):
        return True
    if any(node.operation == "scan" for node in nodes):  # A scan's long arrays are streamed.
        return False
    read = {view.value.node for view in (*(x for node in nodes for x in node.inputs), *graph.outputs)}
    return any(type.layout.size > _LARGEST_VALUE for node in read for type in node.results)


def _folds_a_long_row(node: Node) -> bool:
    """SIMD along the row then does the work in less time than a tile takes to transpose."""
    is_dot = node.operation == "matmul" and node.results[0].layout.size == 1
    return (is_dot or _kind(node) is Kind.REDUCTION) and node.inputs[0].shape[-1] > _LONGEST_ROW


def _kind(node: Node) -> Kind | None:
    return OPERATIONS[node.operation].kind if node.operation in OPERATIONS else None
