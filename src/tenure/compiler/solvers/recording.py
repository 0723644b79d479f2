"""Traces the user's function once, however often a solver needs it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tenure.compiler.ir import building
from tenure.compiler.ir.graph import Type
from tenure.compiler.ir.layout import Shape
from tenure.compiler.ir.rewriting import Copy
from tenure.compiler.tracing.array import asarray, from_view, view_of
from tenure.compiler.tracing.session import current
from tenure.compiler.tracing.trees import split


class Recording:
    """A function from an array of floats to another, or to a tuple of them.

    Each call copies its nodes into the current graph.
    """

    def __init__(self, function: Callable[[Any], Any], shape: Shape) -> None:
        session = current()
        with session.inner_scope() as builder:
            result = function(from_view(builder.argument(Type(shape, session.dtype))))
            self._tree, leaves = split(result)
            self._graph = builder.finish([view_of(floats(leaf)) for leaf in leaves])
        self.shape = self._graph.outputs[0].shape

    def __call__(self, x: Any) -> Any:
        graph, builder = self._graph, building.current()
        copy, locate = Copy(graph, [view_of(floats(x))]), builder.locate
        # What the function reads from the scopes around it stands for itself.
        for view in (*(view for node in graph.nodes for view in node.inputs), *graph.outputs):
            copy.images.setdefault(view.value, view.value.node.views()[view.value.result])
        for node in graph.nodes:
            copy.node(node)
        builder.locate = locate
        return self._tree.pack([from_view(copy.view(view)) for view in graph.outputs])


def floats(value: Any) -> Any:
    """A new traced array of the function's float type."""
    return asarray(asarray(value).astype(current().dtype))
