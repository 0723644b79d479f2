"""Keeps a function such as `solve` whole in the graph, so that passes can tell what it is."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from tenure.compiler.ir import building
from tenure.compiler.tracing.array import asarray, from_view, is_constant, view_of
from tenure.compiler.tracing.session import current
from tenure.compiler.tracing.trees import split


def composite(function: Callable[..., Any]) -> Callable[..., Any]:
    """The function is the decomposition. It takes arrays alone, and its name becomes the composite's."""

    @functools.wraps(function)
    def trace(*args: Any) -> Any:
        arrays = list(map(asarray, args))
        if all(map(is_constant, arrays)) or not all(array.size for array in arrays):
            return function(*arrays)
        operands = list(map(view_of, arrays))
        with current().inner_scope() as builder:
            tree, results = split(function(*(from_view(builder.argument(x.type), x.dtype) for x in operands)))
            decomposition = builder.finish(list(map(view_of, results)))
        views = building.composite(function.__name__.lstrip("_"), operands, decomposition)
        return tree.pack([from_view(view, view.dtype) for view in views])

    return trace
