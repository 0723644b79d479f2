"""Splits off the work that is the same for every system of a batch."""

from collections.abc import Sequence

from tenure.compiler.ir.building import Builder
from tenure.compiler.ir.graph import Graph, View
from tenure.compiler.ir.rewriting import Copy, arguments_of


def split_shared(graph: Graph, shared: Sequence[bool]) -> tuple[Graph, Graph]:
    """Two graphs. The first takes the shared inputs. The second takes all inputs, and the first's outputs."""
    inputs = tuple(node for node, is_shared in zip(graph.inputs, shared, strict=True) if is_shared)
    once = set(inputs)
    for node in graph.nodes:
        if not node.has_effect and all(view.value.node in once for view in node.inputs):
            once.add(node)
    each = [node for node in graph.nodes if node not in once or node.operation == "constant"]
    computed = once.difference(inputs, each)
    reads = (*(view for node in each for view in node.inputs), *graph.outputs)
    # Only what is read crosses over, so a corner of a large matrix stays small.
    crossing = [
        view
        for view in dict.fromkeys(map(_unrepeated, reads))
        if view.value.node in computed
        or (view.value.node in inputs and view.layout.size < view.value.layout.size)
    ]

    first = Builder(graph.dtype)
    first.inputs, first.nodes = list(inputs), [node for node in graph.nodes if node in once]
    with Builder(graph.dtype).active() as second:
        copy = _Reading(graph, arguments_of(graph))
        copy.crossing = {view: second.argument(view.type) for view in crossing}
        for node in each:
            copy.node(node)
        return first.finish(crossing), second.finish([copy.view(view) for view in graph.outputs])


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
