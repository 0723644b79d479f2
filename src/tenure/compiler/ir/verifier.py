"""Checks that a graph is well formed. Tests run it after tracing and after each pass."""

from collections.abc import Sequence

import numpy as np

from tenure.compiler.ir.graph import BOOL, Graph, Node, Type, View
from tenure.compiler.ir.operations import OPERATIONS, Kind


class GraphError(Exception):
    """A fault of the compiler's own."""


def verify(graph: Graph) -> None:
    defined = set(graph.inputs)
    _require(all(node.operation == "argument" for node in graph.inputs), "an input is not an argument")
    for node in graph.nodes:
        try:
            _require(node not in defined, "it stands twice")
            _check_views(node.inputs, defined)
            foreign = [dtype for _, dtype in node.results if dtype.kind not in "biu" and dtype != graph.dtype]
            _require(not foreign, "a result has a foreign dtype")
            for region in node.regions:
                _require(region.dtype == graph.dtype, "a region has another float type")
                verify(region)
            _require(list(node.results) == _results(node, graph), "its results have the wrong types")
        except GraphError as error:
            place = f" at {node.source.file}:{node.source.line}" if node.source else ""
            raise GraphError(f"{node.operation}{place}: {error}") from None
        defined.add(node)
    _check_views(graph.outputs, defined)


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise GraphError(problem)


def _check_views(views: Sequence[View], defined: set[Node]) -> None:
    for value, layout in views:
        _require(value.node in defined, "a value is read before it is made, or outside its region")
        low, high = layout.span()
        _require(not layout.size or 0 <= low <= high < value.layout.size, "a view leaves its value")


def _results(node: Node, graph: Graph) -> list[Type]:
    """The types that the node's inputs and regions imply."""
    inputs = [view.type for view in node.inputs]
    takes = [[argument.results[0] for argument in region.inputs] for region in node.regions]
    gives = [[view.type for view in region.outputs] for region in node.regions]
    match node.operation:
        case "constant":
            return [Type(node.detail.shape, node.results[0].dtype)]
        case "convert":
            return [Type(inputs[0].shape, node.results[0].dtype)]
        case "assemble":
            _check_pieces(node)
            return [Type(node.results[0].shape, inputs[0].dtype)]
        case "composite":
            _require(takes == [inputs], "its decomposition takes other inputs")
            return gives[0]
        case "scan":
            length, _, carries, count = node.detail
            xs = inputs[carries : carries + count]
            _require(all(x.shape[:1] == (length,) for x in xs), "one of its xs has another length")
            inputs[carries : carries + count] = [Type(x.shape[1:], x.dtype) for x in xs]
            _require(takes == [inputs], "its step takes other inputs")
            _require(gives[0][:carries] == inputs[:carries], "its step changes the type of the carry")
            return inputs[:carries] + [Type((length, *y.shape), y.dtype) for y in gives[0][carries:]]
        case "while":
            carry = inputs[: node.detail.carries]
            _require(carry[:1] == [Type((), BOOL)], "its carry does not start with one mask")
            _require(takes == [inputs], "its body takes other inputs")
            _require(gives == [carry], "its body changes the type of the carry")
            return carry
        case "fail":
            _require(inputs == [Type((), BOOL)], "its predicate is not one mask")
            return []
        case "cond":
            _require(inputs[0] == Type((), BOOL), "its predicate is not one mask")
            _require(takes == [inputs[1:]] * 2, "its arms take other inputs")
            _require(gives[0] == gives[1], "its arms give different types")
            return gives[0]
    _require(node.operation in OPERATIONS, "there is no such operation")
    operation = OPERATIONS[node.operation]
    _require(len(inputs) == operation.arity, f"it takes {operation.arity} inputs")
    shapes = [type.shape for type in inputs]
    if operation.kind is Kind.ELEMENTWISE:
        _require(len(set(shapes)) == 1, "its inputs differ in shape")
    elif node.operation in ("matmul", "gemm"):
        _require(shapes[0][1] == shapes[1][0], "its inner sizes differ")
    elif node.operation in ("put", "put_add"):
        _require(shapes[2] == (*shapes[1], shapes[0][1]), "its rows do not fit its indices and its table")
    dtypes, results = operation.typed(inputs, graph.dtype)
    _require(dtypes == [type.dtype for type in inputs], "an input has the wrong dtype")
    return list(results)


def _check_pieces(node: Node) -> None:
    filled = np.zeros(node.results[0].layout.size, bool)
    for place, piece in zip(node.detail, node.inputs, strict=True):
        _require(piece.type == Type(place.shape, node.results[0].dtype), "a piece does not fit its place")
        positions = place.positions()
        _require(((positions >= 0) & (positions < filled.size)).all(), "a place lies outside the array")
        filled[positions] = True
    _require(filled.all(), "its pieces leave a gap")
