"""Derivatives of functions that are being traced. Each is traced by itself, and its graph is transformed."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from tenure.compiler.ir import building
from tenure.compiler.ir.graph import Graph, Type, View
from tenure.compiler.ir.rewriting import inline
from tenure.compiler.passes import derivatives
from tenure.compiler.tracing.array import Traced, asarray, from_view, view_of
from tenure.compiler.tracing.composites import composite
from tenure.compiler.tracing.session import ACTIVE, current, refuse
from tenure.compiler.tracing.traces import results_of
from tenure.compiler.tracing.trees import Tree, split
from tenure.errors import TraceError


def value_and_jacobian(function: Callable[[Any], Any], x: Any, *, gradient: bool = False) -> tuple[Any, Any]:
    """`function(x)`, and its Jacobian, which is nested as the result outside and as `x` inside.

    The function may close over traced values. For a `gradient`, it must return one number.
    """
    inner, leaves = split(x)
    inputs = list(map(_floats, leaves))
    outer, graph, captures = _traced(lambda *arrays: function(inner.pack(arrays)), inputs, gradient=gradient)
    try:
        both = derivatives.jacobians(graph, len(inputs), reverse=gradient or None)
    except TraceError as error:  # The trace fails even if this is caught, as after any refusal.
        current().refusal = current().refusal or error
        raise
    results = _inlined(both, [*inputs, *captures])
    values, blocks, n = results[: len(graph.outputs)], results[len(graph.outputs) :], len(inputs)
    return outer.pack(values), outer.pack([inner.pack(blocks[i * n : i * n + n]) for i in range(len(values))])


def as_function(graph: Graph, name: str) -> Callable[..., list[Traced]]:
    """A function whose trace is this graph, which gives floats."""

    def function(*arrays: Traced) -> list[Traced]:
        dtypes = [node.results[0].dtype for node in graph.inputs]
        return _inlined(graph, list(map(building.convert, map(view_of, arrays), dtypes)))

    function.__name__ = name
    return function


def stop_gradient(x: Any) -> Any:
    """The same array, which derivatives treat as a constant."""
    return x if ACTIVE.get() is None else _stop_gradient(x)


@composite
def _stop_gradient(x: Traced) -> Traced:
    return x


def implicit(residual: Callable[[Any], Any], x: Any) -> Any:
    """`x`, which solves `residual(x) == 0`, with the derivatives that the implicit function theorem gives it.

    None flows through the work that found x. The residual has as many elements as x, and may close over
    traced values. It is traced once, and is dead code unless the result is differentiated.
    """
    if ACTIVE.get() is None:
        return x
    solution = _floats(x)
    _, graph, captures = _traced(lambda x: (x.copy(), residual(x)), [solution])
    types = [view.type for view in graph.outputs]
    regions = (derivatives.without_effects(graph),)
    return from_view(building.add("composite", [solution, *captures], types, "implicit", regions)[0])


def _floats(x: Any) -> View:
    return building.convert(view_of(asarray(x)), current().dtype)


def _traced(
    function: Callable[..., Any], inputs: Sequence[View], *, gradient: bool = False
) -> tuple[Tree, Graph, list[View]]:
    """The nesting of the results, the closed graph, and the outer values that are its further inputs."""
    with current().inner_scope() as builder:
        arrays = [from_view(builder.argument(Type(view.shape, view.dtype))) for view in inputs]
        tree, results = results_of("the differentiated function", function(*arrays))
        if gradient and (tree.kind is not None or results[0].shape):
            found = f"an array of shape {results[0].shape}" if tree.kind is None else str(tree)
            problem = f"a gradient is of one number, but the function returns {found}"
            raise refuse(problem, "sum the result, or use tn.jacobian")
        return tree, *building.closed(builder.finish(list(map(_floats, results))))


def _inlined(graph: Graph, inputs: Sequence[View]) -> list[Traced]:
    builder = building.current()
    locate = builder.locate  # The copied nodes keep their own lines.
    outputs = inline(graph, inputs)
    builder.locate = locate
    return list(map(from_view, outputs))
