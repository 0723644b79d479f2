"""Splits off the work that is the same for every system of a batch."""

from collections.abc import Sequence

from tenure.compiler.ir import building
from tenure.compiler.ir.building import Builder
from tenure.compiler.ir.graph import Graph, Node, View
from tenure.compiler.ir.operations import OPERATIONS
from tenure.compiler.ir.rewriting import Copy, Rule, arguments_of, inline


def split_shared(graph: Graph, shared: Sequence[bool]) -> tuple[Graph, Graph]:
    """Two graphs. The first takes the shared inputs. The second takes all inputs, and the first's outputs."""
    graph = _hoisted(graph, shared) if any(node.regions for node in graph.nodes) else graph
    inputs = tuple(node for node, is_shared in zip(graph.inputs, shared, strict=True) if is_shared)
    once = set(inputs)
    for node in graph.nodes:
        if not node.has_effect and all(view.value.node in once for view in node.inputs):
            once.add(node)
    each = [node for node in graph.nodes if node not in once or node.operation == "constant"]
    computed = once.difference(inputs, each)
    reads = (*(view for node in each for view in node.inputs), *graph.outputs)
    tables = {_unrepeated(node.inputs[0]) for node in each if node.operation == "take"}
    # Only what is read crosses over, so a corner of a large matrix stays small. A table is not copied.
    crossing = [
        view
        for view in dict.fromkeys(map(_unrepeated, reads))
        if view.value.node in computed
        or (view.value.node in inputs and view not in tables and view.layout.size < view.value.layout.size)
    ]

    first = Builder(graph.dtype)
    first.inputs, first.nodes = list(inputs), [node for node in graph.nodes if node in once]
    with Builder(graph.dtype).active() as second:
        copy = _Reading(graph, arguments_of(graph))
        copy.crossing = {view: second.argument(view.type) for view in crossing}
        for node in each:
            copy.node(node)
        return first.finish(crossing), second.finish([copy.view(view) for view in graph.outputs])


def _hoisted(graph: Graph, shared: Sequence[bool]) -> Graph:
    """Moves shared work that cannot fail out of all regions."""
    outermost, once = Builder(graph.dtype), set[Node]()

    def rule(node: Node, inputs: Sequence[View]) -> Sequence[View] | None:
        if node.regions:
            return _reopened(node, inputs, rule)
        can_fail = node.operation == "fail" or (
            node.operation in OPERATIONS and OPERATIONS[node.operation].failure
        )
        if (can_fail and building.current() is not outermost) or any(
            x.value.node not in once for x in inputs
        ):
            return None
        with outermost.active():
            results = building.add(node.operation, inputs, node.results, node.detail)
        once.add(outermost.nodes[-1])
        return results

    with outermost.active():
        inputs = arguments_of(graph)
        once.update(view.value.node for view, is_shared in zip(inputs, shared, strict=True) if is_shared)
        return outermost.finish(inline(graph, inputs, rule))


def _reopened(node: Node, inputs: Sequence[View], rule: Rule) -> Sequence[View]:
    """The node again, where the rule sees the outer values that its regions capture."""
    own = 0 if node.operation == "cond" else node.detail.carries + getattr(node.detail, "xs", 0)
    captures, regions = inputs[1 if node.operation == "cond" else own :], []
    for region in node.regions:
        with building.inner().active() as builder:
            arguments = [builder.argument(x.results[0]) for x in region.inputs[:own]]
            regions.append(builder.finish(inline(region, [*arguments, *captures], rule)))
    if node.operation == "cond":
        return building.cond(inputs[0], *regions)
    if node.operation == "while":
        return building.while_loop(inputs[:own], regions[0], node.detail.limit)
    length, reverse, carries, _ = node.detail
    return building.scan(inputs[:carries], inputs[carries:own], regions[0], length, reverse)


def _unrepeated(view: View) -> View:
    """The view, with length 1 along the axes that it broadcasts."""
    shape, strides, _ = view.layout
    once = tuple(n if stride else min(n, 1) for n, stride in zip(shape, strides, strict=True))
    return View(view.value, view.layout._replace(shape=once))


class _Reading(Copy):
    crossing: dict[View, View]

    def view(self, old: View) -> View:
        argument = self.crossing.get(_unrepeated(old))
        return argument.broadcast_to(old.shape) if argument else super().view(old)
