"""Prints a graph, one node to a line."""

from collections.abc import Iterator
from pathlib import PurePath

import numpy as np

from tenure.compiler.ir.graph import Graph, Node, Type, Value, View
from tenure.compiler.ir.layout import Layout

_LISTED = 16  # A constant with more elements is not spelt out.


def show(graph: Graph, *, sources: bool = False) -> str:
    """`v1.T` is a transpose, and `v1[2x3 by 4,1 at 1]` gives any other view's shape, strides and offset."""
    return "\n".join(_Printer(sources).graph(graph, ""))


class _Printer:
    def __init__(self, sources: bool) -> None:
        self._sources = sources
        self._names: dict[Value, str] = {}

    def graph(self, graph: Graph, indent: str) -> Iterator[str]:
        yield f"{indent}({', '.join(map(self._define, graph.inputs))}) {{"
        for node in graph.nodes:
            call = " ".join(filter(None, [node.operation, _detail(node), self._operands(node)]))
            place = (
                node.source and self._sources and f"  # {PurePath(node.source.file).name}:{node.source.line}"
            )
            yield f"{indent}  {self._define(node)}{' = ' * bool(node.results)}{call}{place or ''}"
            for region in node.regions:
                yield from self.graph(region, indent + "    ")
        yield f"{indent}  return {', '.join(map(self._view, graph.outputs))}"
        yield f"{indent}}}"

    def _define(self, node: Node) -> str:
        for value in node.values():
            self._names[value] = f"v{len(self._names)}"
        return ", ".join(f"{self._names[value]}: {_type(value.type)}" for value in node.values())

    def _operands(self, node: Node) -> str:
        views = list(map(self._view, node.inputs))
        if node.operation == "assemble":
            views = [f"{_layout(place)} <- {view}" for place, view in zip(node.detail, views, strict=True)]
        return ", ".join(views)

    def _view(self, view: View) -> str:
        name, whole = self._names.get(view.value, "undefined"), view.value.layout
        if view.layout == whole:
            return name
        return f"{name}.T" if view.layout == whole.transposed() else name + _layout(view.layout)


def _type(type: Type) -> str:
    return f"{type.dtype}[{','.join(map(str, type.shape))}]"


def _layout(layout: Layout) -> str:
    axes = f"{'x'.join(map(str, layout.shape))} by {','.join(map(str, layout.strides))} " * bool(layout.shape)
    return f"[{axes}at {layout.offset}]"


def _detail(node: Node) -> str:
    if isinstance(node.detail, np.ndarray):
        return str(node.detail.tolist()) if node.detail.size <= _LISTED else "..."
    if node.operation == "fail":
        return str(node.detail.status.name.lower())
    if hasattr(node.detail, "_asdict"):
        return " ".join(f"{name}={value}" for name, value in node.detail._asdict().items())
    return node.detail if isinstance(node.detail, str) else ""
