"""Finds the values that need a derivative: those that depend on a chosen input, and move an output."""

import linecache
from collections.abc import Iterator, Sequence

from tenure.compiler.ir.graph import Graph, Node, Value, View
from tenure.compiler.passes.derivatives.elementwise import PARTIALS
from tenure.errors import TraceError


def name_of(node: Node) -> str:
    """The name under which the tables hold the node's rule."""
    return str(node.detail) if node.operation == "composite" else node.operation


def active_values(graph: Graph, chosen: Sequence[bool]) -> set[Value]:
    varied = {Value(node, 0) for node, is_chosen in zip(graph.inputs, chosen, strict=True) if is_chosen}
    for node in graph.nodes:
        if any(view.value in varied for view in _smooth_inputs(node)):
            varied.update(value for value in node.values() if value.type.dtype == graph.dtype)
    reads = [view for view in graph.outputs if view.value in varied]
    active = {view.value for view in reads}
    for node in reversed(graph.nodes):
        if not active.isdisjoint(node.values()):
            inputs = [view for view in _smooth_inputs(node) if view.value in varied]
            active.update(view.value for view in inputs)
            reads += inputs
    for view in reads:
        _check_determined(view)
    return active


def no_derivative(node: Node, problem: str, remedy: str) -> TraceError:
    message = f"{problem}; {remedy}"
    if node.source:
        file, line, _ = node.source
        message += f"\n  {file}:{line}\n    {linecache.getline(file, line).strip()}".rstrip()
    return TraceError(message)


def _smooth_inputs(node: Node) -> Iterator[View]:
    """The inputs that a derivative flows through."""
    name = name_of(node)
    if name in PARTIALS:
        return (view for view, partial in zip(node.inputs, PARTIALS[name], strict=False) if partial)
    return iter(node.inputs[name == "implicit" :])


def _check_determined(view: View) -> None:
    """Two or more columns that complete a basis can turn among themselves, as the algorithm happens to."""
    node = view.value.node
    if node.operation in ("svd_full", "qr_complete") and view.value.result == 0:
        m, n = node.inputs[0].shape
        if m > n + 1 and (view.layout.positions() % m >= n).any():
            problem = f"the last {m - n} columns of a complete basis are arbitrary, and have no derivative"
            raise no_derivative(node, problem, 'pass full_matrices=False or mode="reduced"')
