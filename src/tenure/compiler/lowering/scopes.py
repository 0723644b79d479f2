"""How often each node must run: once for a call, once for each system, or at each turn of a loop."""

from collections.abc import Collection, Iterator
from enum import Enum, auto
from typing import NamedTuple

from tenure.compiler.ir.graph import Graph, Node
from tenure.compiler.lowering.kernels import KERNELS


class Level(Enum):
    CALL = auto()
    SYSTEM = auto()


Scope = Level | Node  # The node is a `loop`.


class Turns(NamedTuple):
    """The detail of a `loop`. A masked one turns only for the systems in which its first carry is set."""

    limit: int
    reverse: bool = False
    masked: bool = False

    @property
    def is_arm(self) -> bool:
        return self.masked and self.limit == 1


def loop_of(node: Node) -> Node:
    """The `loop` that a `slice` or an `end` belongs to."""
    return node.inputs[-1].value.node


def scopes_of(flat: Graph, shared: Collection[Node]) -> dict[Node, Scope]:
    """The outermost scope that each node may run in. `shared` inputs are the same for every system."""
    scopes: dict[Node, Scope] = {}
    loops: dict[Node, frozenset[Node]] = {}
    varying = {node for node in flat.inputs if node not in shared}
    # What leaves one of these would run when it should not, or ahead of a `fail` that guards it.
    guarded = {
        loop
        for loop, end in ends_of(flat.nodes).items()
        if loop.detail.masked or not loop.detail.limit or end.has_effect
    }
    depths: dict[Node, int] = {}  # Of the loops that the current node was written in, from the outermost.
    for node in (*flat.inputs, *flat.nodes):
        sources = [view.value.node for view in node.inputs]
        around = frozenset[Node]().union(*(loops[source] for source in sources))
        if node.operation == "loop":
            around, depths[node] = around | {node}, len(depths)
        elif node.operation == "end":
            around -= {depths.popitem()[0]}
        # A scan's ys may be streamed to an output, which is each system's own.
        is_scan = node.operation == "end" and not around and not loop_of(node).detail.masked
        if is_scan or node.has_effect or not varying.isdisjoint(sources):
            varying.add(node)
        loops[node] = around = around.union(_binding(node, depths, guarded, bool(around) or node in varying))
        if around:
            scopes[node] = max(around, key=depths.__getitem__)
        else:
            scopes[node] = Level.SYSTEM if node in varying else Level.CALL
    return scopes


def _binding(
    node: Node, written_in: Collection[Node], guarded: Collection[Node], repeats: bool
) -> Iterator[Node]:
    """The loops that a node may not leave, even if it reads nothing of theirs."""
    kernel, has_effect = KERNELS.get(node.operation), node.has_effect
    is_while = node.operation == "end" and loop_of(node).detail.masked and not loop_of(node).detail.is_arm
    is_unsafe = is_while or (kernel is not None and kernel.failure is not None)
    for loop in written_in:
        if has_effect or (is_unsafe and loop in guarded) or (repeats and loop.detail.is_arm):
            yield loop


def ends_of(nodes: Collection[Node]) -> dict[Node, Node]:
    """The `end` of each `loop`."""
    return {loop_of(node): node for node in nodes if node.operation == "end"}
