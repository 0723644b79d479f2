"""How often each node must run: once for a call, once for each system, or at each turn of a loop."""

from collections.abc import Collection
from enum import Enum, auto

from tenure.compiler.ir.graph import Graph, Node


class Level(Enum):
    CALL = auto()
    SYSTEM = auto()


Scope = Level | Node  # The node is a `loop`.


def loop_of(node: Node) -> Node:
    """The `loop` that a `slice` or an `end` belongs to."""
    return node.inputs[-1].value.node


def scopes_of(flat: Graph, shared: Collection[Node]) -> dict[Node, Scope]:
    """The outermost scope that each node can run in. `shared` inputs are the same for every system."""
    scopes: dict[Node, Scope] = {}
    loops: dict[Node, frozenset[Node]] = {}
    # An inner loop ends before the one around it. It need not start after it, since it may have no carry.
    ends = {loop_of(node): position for position, node in enumerate(flat.nodes) if node.operation == "end"}
    for node in (*flat.inputs, *flat.nodes):
        sources = [view.value.node for view in node.inputs]
        around = frozenset[Node]().union(*(loops[source] for source in sources))
        if node.operation == "loop":
            around |= {node}
        elif node.operation == "end":
            around -= {loop_of(node)}
        loops[node] = around
        if around:
            scopes[node] = min(around, key=ends.__getitem__)
        elif node.operation == "argument":
            scopes[node] = Level.CALL if node in shared else Level.SYSTEM
        else:
            scopes[node] = Level.CALL if all(scopes[s] is Level.CALL for s in sources) else Level.SYSTEM
    return scopes
