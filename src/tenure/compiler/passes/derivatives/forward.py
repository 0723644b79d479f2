"""Forward mode, which carries several directions through a graph beside its own values."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from tenure.compiler.ir import building
from tenure.compiler.ir.graph import Graph, Node, Type, Value, View
from tenure.compiler.ir.rewriting import Copy, inline, rewrite
from tenure.compiler.passes.derivatives import factorizations, inverses, linear, roots
from tenure.compiler.passes.derivatives.activity import active_values, name_of, no_derivative
from tenure.compiler.passes.derivatives.elementwise import PARTIALS
from tenure.compiler.passes.derivatives.linear import Linear
from tenure.compiler.passes.derivatives.terms import (
    Term,
    Terms,
    argument,
    assemble,
    call,
    concatenate,
    region,
    sparse,
    term,
    total,
    views,
    zeros,
)

Directions = Sequence[Terms]  # For each direction, a tangent for each input or output.
Pushed = tuple[Sequence[View], Directions]

RULES = linear.FORWARD | inverses.FORWARD | factorizations.FORWARD | roots.FORWARD
MOST_UNROLLED = 24  # More directions than this make a loop, which keeps the program small but is dense.


def push_forward(graph: Graph, inputs: Sequence[View], directions: Directions) -> Pushed:
    """Add the graph to the one that is being built. Gives its outputs, and their tangents."""
    copy = Copy(graph, inputs)
    active = active_values(graph, [any(each[i] for each in directions) for i in range(len(inputs))])
    known = [{Value(node, 0): t for node, t in zip(graph.inputs, each, strict=True)} for each in directions]

    def tangents(read: Sequence[View]) -> Directions:
        return [
            [each[v.value].picked(v.layout) if v.value in each else zeros(v.shape) for v in read]
            for each in known
        ]

    def rule(node: Node, inputs: Sequence[View]) -> Sequence[View] | None:
        if active.isdisjoint(node.values()) or not any(map(any, given := tangents(node.inputs))):
            return None
        results, pushed = _node(node, inputs, given)
        for each, found in zip(known, pushed, strict=True):
            each.update(zip(node.values(), found, strict=True))
        return results

    for node in graph.nodes:
        copy.node(node, rule)
    return [copy.view(view) for view in graph.outputs], tangents(graph.outputs)


def along_axes(
    graph: Graph,
    inputs: Sequence[View],
    chosen: Sequence[bool],
    summary: Callable[[Terms], Terms] = lambda tangents: tangents,
) -> tuple[Sequence[View], Terms]:
    """The outputs, and their derivatives by each element of the chosen inputs, along a new first axis.

    `summary` is applied to the tangents of each direction before they are stacked.
    """
    sizes = [view.layout.size * is_chosen for view, is_chosen in zip(inputs, chosen, strict=True)]
    count = sum(sizes)

    def split(unit: Term) -> Terms:
        return [
            unit[stop - size : stop].reshape(*view.shape) if size else zeros(view.shape)
            for view, size, stop in zip(inputs, sizes, np.cumsum(sizes).tolist(), strict=True)
        ]

    if 0 < count <= MOST_UNROLLED:
        outputs, directions = push_forward(graph, inputs, [split(sparse(unit)) for unit in np.eye(count)])
        return outputs, stacked(list(map(summary, directions)))
    outputs, repeated = inline(graph, inputs), without_effects(graph)
    return outputs, over_units(
        count, lambda unit: summary(push_forward(repeated, inputs, [split(unit)])[1][0])
    )


def stacked(rows: Sequence[Terms]) -> Terms:
    return [concatenate([each[None] for each in column]) for column in zip(*rows, strict=True)]


def over_units(count: int, function: Callable[[Term], Terms]) -> Terms:
    """The function of each unit vector of this length, stacked by a loop."""
    indices = term(np.arange(count))

    def step() -> Terms:
        mask = call("equal", argument(()), indices)
        return function(Term(building.convert(mask.view, building.current().dtype)))

    body = region(step)
    if not count:
        return [zeros((0, *view.shape)) for view in body.outputs]
    return list(map(Term, building.scan([], [indices.view], body, count, reverse=False)))


def without_effects(graph: Graph) -> Graph:
    """The graph for work that is done again, when each system that would fail has already stopped."""
    return (
        rewrite(graph, lambda node, _: [] if node.operation == "fail" else None)
        if graph.has_effect
        else graph
    )


def linearized(node: Node, inputs: Sequence[View], results: Sequence[View]) -> Linear:
    """The function from the tangents of a node's inputs to those of its results."""
    name = name_of(node)
    if name == "implicit":
        return _implicit(node.regions[0], results[0], inputs[1:])
    if name == "assemble":
        return lambda *pieces: [assemble(results[0].shape, list(zip(node.detail, pieces, strict=True)))]
    if name not in RULES:
        raise no_derivative(
            node, f"{name} has no derivative", "compute it outside the differentiated function"
        )
    return RULES[name](*map(Term, inputs), *map(Term, results))


def has_rule(composite: Node) -> bool:
    name = name_of(composite)
    return name in RULES or name in PARTIALS or name == "implicit"


def _node(node: Node, inputs: Sequence[View], directions: Directions) -> Pushed:
    if node.operation in ("scan", "while"):
        return _loop(node, inputs, directions)
    if node.operation == "cond":
        return _cond(node, inputs, directions)
    if node.operation == "composite" and not has_rule(node):
        return push_forward(node.regions[0], inputs, directions)
    results = building.add(node.operation, inputs, node.results, node.detail, node.regions)
    if name_of(node) in PARTIALS:
        terms = list(map(Term, (*results, *inputs)))
        scalings = {
            index: partial(*terms)
            for index, partial in enumerate(PARTIALS[name_of(node)])
            if partial and any(each[index] for each in directions)
        }
        parts = [[scale(each[index]) for index, scale in scalings.items()] for each in directions]
        return results, [[total(each, results[0].shape)] for each in parts]
    push = linearized(node, inputs, results)
    return results, [push(*each) if any(each) else _zeros(node.results) for each in directions]


def _implicit(graph: Graph, x: View, captures: Sequence[View]) -> Linear:
    """The graph gives x and its residual r, which stays zero, so (∂r/∂x) dx = -(∂r/∂captures) dcaptures."""
    residual, inputs = Graph(graph.dtype, graph.inputs, graph.nodes, graph.outputs[1:]), [x, *captures]
    _, (transposed,) = along_axes(residual, inputs, [True] + [False] * len(captures))
    n = math.prod(x.shape)
    solve = inverses.solver(transposed.reshape(n, n).T)

    def push(_: Term, *tangents: Term) -> Terms:
        ((change,),) = push_forward(residual, inputs, [[zeros(x.shape), *tangents]])[1]
        return [solve(-change.reshape(n, 1)).reshape(*x.shape), zeros(change.shape)]

    return push


def _cond(node: Node, inputs: Sequence[View], directions: Directions) -> Pushed:
    builders, arms = [building.inner(), building.inner()], []
    for builder, arm in zip(builders, node.regions, strict=True):
        with builder.active():
            outputs, tangents = push_forward(arm, inputs[1:], [each[1:] for each in directions])
            arms.append((outputs, _flat(tangents)))
    patterns = [np.asarray(a.pattern | b.pattern) for a, b in zip(arms[0][1], arms[1][1], strict=True)]
    regions = []
    for builder, (outputs, flat) in zip(builders, arms, strict=True):
        with builder.active():
            kept = [t for t, pattern in zip(flat, patterns, strict=True) if pattern.any()]
            regions.append(builder.finish([*outputs, *views(kept)]))
    results, count = building.cond(inputs[0], *regions), len(node.results)
    found = iter(results[count:])
    flat = [Term(next(found), pattern) if pattern.any() else zeros(pattern.shape) for pattern in patterns]
    return results[:count], [flat[start : start + count] for start in range(0, len(flat), count)]


def _loop(node: Node, inputs: Sequence[View], directions: Directions) -> Pushed:
    """One loop with a longer carry. The body is built again until it moves no tangent that is not carried."""
    carries, is_scan = node.detail.carries, node.operation == "scan"
    fixed = carries + (node.detail.xs if is_scan else 0)
    carried = [[bool(t) for t in each[:carries]] for each in directions]
    while True:
        with building.inner().active() as builder:
            carry = [builder.argument(view.type) for view in inputs[:carries]]
            dcarry = [_arguments(node.results[:carries], each) for each in carried]
            x = [builder.argument(Type(view.shape[1:], view.dtype)) for view in inputs[carries:fixed]]
            dx = [_arguments(x, list(map(bool, each[carries:fixed]))) for each in directions]
            given = [[*a, *b, *each[fixed:]] for a, b, each in zip(dcarry, dx, directions, strict=True)]
            outputs, tangents = push_forward(node.regions[0], [*carry, *x, *inputs[fixed:]], given)
            moved = [
                [is_carried or bool(t) for is_carried, t in zip(old, new, strict=False)]
                for old, new in zip(carried, tangents, strict=True)
            ]
            if moved == carried:
                dys = [t for each in tangents for t in each[carries:] if t]
                following = [*outputs[:carries], *_carried(tangents, carried)]
                body = builder.finish([*following, *outputs[carries:], *views(dys)])
                break
        carried = moved

    initial = [*inputs[:carries], *_carried(directions, carried)]
    if is_scan:
        xs = [*inputs[carries:fixed], *views(t for each in directions for t in each[carries:fixed] if t)]
        results = building.scan(initial, xs, body, node.detail.length, node.detail.reverse)
    else:
        results = building.while_loop(initial, body, node.detail.limit)
    end = len(initial) + len(node.results) - carries
    last, stacks = iter(results[carries : len(initial)]), iter(results[end:])
    pushed = [
        [
            *_filled(node.results[:carries], flags, last),
            *_filled(node.results[carries:], list(map(bool, each[carries:])), stacks),
        ]
        for flags, each in zip(carried, tangents, strict=True)
    ]
    return [*results[:carries], *results[len(initial) : end]], pushed


def _arguments(like: Sequence[Type | View], wanted: Sequence[bool]) -> Terms:
    return [
        argument(x.shape) if is_wanted else zeros(x.shape) for x, is_wanted in zip(like, wanted, strict=True)
    ]


def _filled(types: Sequence[Type], present: Sequence[bool], found: Iterator[View]) -> Terms:
    return [
        Term(next(found)) if flag else zeros(type.shape) for type, flag in zip(types, present, strict=True)
    ]


def _carried(directions: Directions, carried: Sequence[Sequence[bool]]) -> list[View]:
    pairs = (pair for each in zip(directions, carried, strict=True) for pair in zip(*each, strict=False))
    return [tangent.view for tangent, is_carried in pairs if is_carried]


def _flat(directions: Directions) -> list[Term]:
    return [tangent for each in directions for tangent in each]


def _zeros(types: Sequence[Type]) -> Terms:
    return [zeros(type.shape) for type in types]
