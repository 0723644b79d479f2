"""Removes what no output needs, including a scan's unread ys, and the xs and captures that only they read."""

from dataclasses import replace

from tenure.compiler.ir import building
from tenure.compiler.ir.graph import Graph, Node, Value, View
from tenure.compiler.ir.rewriting import Copy, arguments_of


def remove_dead_code(graph: Graph) -> Graph:
    live = {view.value for view in graph.outputs}
    kept: list[tuple[Node, list[Value]]] = []
    for node in reversed(graph.nodes):
        if node.has_effect or any(value in live for value in node.values()):
            if node.operation == "scan":
                slim, values = _slim_scan(node, live)
            else:
                slim, values = (
                    replace(node, regions=tuple(map(remove_dead_code, node.regions))),
                    node.values(),
                )
            kept.append((slim, values))
            live.update(view.value for view in slim.inputs)

    with building.Builder(graph.dtype).active() as builder:
        copy = Copy(graph, arguments_of(graph))
        for slim, values in reversed(kept):
            copy.node(slim)
            copy.images.update(zip(values, [copy.images[value] for value in slim.values()], strict=True))
        return builder.finish([copy.view(view) for view in graph.outputs])


def _slim_scan(scan: Node, live: set[Value]) -> tuple[Node, list[Value]]:
    """The scan without what is dead, and the old values that its results stand for."""
    (step,), detail = scan.regions, scan.detail
    values = [value for value in scan.values() if value.result < detail.carries or value in live]
    step = remove_dead_code(replace(step, outputs=tuple(step.outputs[value.result] for value in values)))
    reads: list[View] = [*(view for node in step.nodes for view in node.inputs), *step.outputs]
    read = {view.value.node for view in reads}
    used = [index for index, node in enumerate(step.inputs) if index < detail.carries or node in read]
    slim = replace(
        scan,
        inputs=tuple(scan.inputs[index] for index in used),
        results=tuple(value.type for value in values),
        detail=detail._replace(xs=sum(0 <= index - detail.carries < detail.xs for index in used)),
        regions=(replace(step, inputs=tuple(step.inputs[index] for index in used)),),
    )
    return slim, values
