"""Whether systems are too large for tiles, and run one by one with BLAS and LAPACK."""

from collections.abc import Iterator, Sequence

from tenure.compiler.ir.graph import Graph, Node, View
from tenure.compiler.ir.operations import OPERATIONS, Kind
from tenure.compiler.lowering.emitter import LARGEST_VALUE, LONGEST_EXCERPT
from tenure.compiler.lowering.kernels import KERNELS

# Past these a tile no longer fits the cache, and one system has enough work to fill the lanes.
_LARGEST_SIDE = 32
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
        if node.operation in KERNELS and KERNELS[node.operation].has_blas
        for view in node.inputs + node.views()
        if node.operation != "matmul" or view.value.node not in exempt
    ):
        return True
    if len(work := [node for node in nodes if node.inputs]) == 1 and _folds_a_long_row(work[0]):
        return True
    if any(node.operation == "scan" for node in nodes):  # A scan's long arrays are streamed.
        return False
    held = _held(graph, set(graph.inputs))
    return any(type.layout.size > LARGEST_VALUE for node in held for type in node.results)


def has_long_table(graph: Graph) -> bool:
    """Whether a `take` reads a value that is too large for a tile to hold."""
    tables = (node.inputs[0].value for node in graph.walk() if node.operation == "take")
    return any(table.layout.size > LARGEST_VALUE for table in tables)


def computes_large_value(graph: Graph) -> bool:
    computed = (view for view in graph.outputs if view.value.node.operation != "argument")
    return any(view.layout.size > LARGEST_VALUE for view in computed)


def _held(graph: Graph, outside: set[Node]) -> Iterator[Node]:
    """The nodes whose results a tile holds whole. Those `outside` lie in arguments, and need not be."""

    def whole(views: Sequence[View]) -> Iterator[Node]:
        return (x.value.node for x in views if x.value.node not in outside or x.layout.size > LONGEST_EXCERPT)

    for node in graph.nodes:
        from_outside = [view.value.node in outside for view in node.inputs]
        if node.operation == "constant" or (node.operation == "convert" and from_outside[0]):
            outside.add(node)
        elif node.operation == "take" and from_outside[0]:
            yield from whole(node.inputs[1:])
        elif node.operation in ("cond", "while"):
            own = 1 if node.operation == "cond" else node.detail.carries
            yield from whole(node.inputs[:own])
            for region in node.regions:
                captures = zip(reversed(region.inputs), reversed(from_outside[own:]), strict=False)
                yield from _held(region, {argument for argument, lies_outside in captures if lies_outside})
        else:
            yield from whole(node.inputs)
    yield from whole(graph.outputs)


def _folds_a_long_row(node: Node) -> bool:
    """SIMD along the row then does the work in less time than a tile takes to transpose."""
    is_dot = node.operation == "matmul" and node.results[0].layout.size == 1
    return (is_dot or _kind(node) is Kind.REDUCTION) and node.inputs[0].shape[-1] > _LONGEST_ROW


def _kind(node: Node) -> Kind | None:
    return OPERATIONS[node.operation].kind if node.operation in OPERATIONS else None
