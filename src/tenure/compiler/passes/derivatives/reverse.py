"""Reverse mode, which carries cotangents from a graph's outputs back to its inputs.

A region keeps none of its values. The derivative of a `cond` or of a scan's step computes them again.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial

from tenure.compiler.ir import building
from tenure.compiler.ir.graph import Graph, Node, Type, Value, View
from tenure.compiler.ir.layout import Layout
from tenure.compiler.ir.rewriting import Copy
from tenure.compiler.passes.derivatives import linear, roots
from tenure.compiler.passes.derivatives.activity import active_values, name_of
from tenure.compiler.passes.derivatives.checkpoints import with_history
from tenure.compiler.passes.derivatives.cotangents import Cotangents, Masked, jointly
from tenure.compiler.passes.derivatives.elementwise import PARTIALS
from tenure.compiler.passes.derivatives.forward import along_axes, has_rule, linearized, without_effects
from tenure.compiler.passes.derivatives.terms import Term, Terms, argument, call, region, total, views, zeros

Pull = Callable[[Terms], Terms]  # From the cotangents of outputs to those of inputs.

_RULES = linear.REVERSE | roots.REVERSE


def pull_back(graph: Graph, inputs: Sequence[View], chosen: Sequence[bool]) -> tuple[Sequence[View], Pull]:
    """Add the graph to the one being built. Gives its outputs, and the transpose of its derivative."""
    copy, active = Copy(graph, inputs), active_values(graph, chosen)
    tape: list[tuple[Node, Sequence[View], Sequence[View], Pull | None]] = []

    def record(node: Node, inputs: Sequence[View]) -> Sequence[View] | None:
        if active.isdisjoint(node.values()):
            return None
        results, pull = _node(node, inputs, [view.value in active for view in node.inputs])
        tape.append((node, inputs, results, pull))
        return results

    def pull(seeds: Terms) -> Terms:
        cotangents = Cotangents()
        for view, seed in zip(graph.outputs, seeds, strict=True):
            cotangents.add(view, seed)
        for node, inputs, results, pull in reversed(tape):
            building.current().locate = partial(getattr, node, "source")
            owed = [cotangents.pop(value) for value in node.values()]
            if not any(each.term for each in owed):
                continue
            if pull is None:
                _elementwise(node, [*results, *inputs], owed[0], active, cotangents)
                continue
            terms, mask = jointly(owed)
            masks: Sequence[Term | None] = [mask] * len(node.inputs)
            if node.operation in ("assemble", "sum") and mask is None and owed[0].mask is not None:
                terms, masks = [owed[0].term], pull([owed[0].mask])  # Their transposes only move elements.
            for view, cotangent, mask in zip(node.inputs, pull(terms), masks, strict=True):
                if view.value in active:
                    cotangents.add(view, cotangent, mask)
        found = [cotangents.pop(Value(node, 0)).chosen() for node in graph.inputs]
        return [each if flag else zeros(each.shape) for each, flag in zip(found, chosen, strict=True)]

    for node in graph.nodes:
        copy.node(node, record)
    return [copy.view(view) for view in graph.outputs], pull


def _node(node: Node, inputs: Sequence[View], chosen: Sequence[bool]) -> tuple[Sequence[View], Pull | None]:
    """Add the node. Gives its results and its transpose, which is None if it is elementwise."""
    name = name_of(node)
    if node.operation == "composite" and not has_rule(node):
        return pull_back(node.regions[0], inputs, chosen)
    if name == "scan":
        results, history = with_history(node, inputs)
        return results, partial(_scan, node, inputs, chosen, history)
    results = building.add(node.operation, inputs, node.results, node.detail, node.regions)
    if name in PARTIALS:
        return results, None
    if name in ("cond", "while"):
        return results, partial(_cond if name == "cond" else _while, node, inputs, chosen)
    if name == "assemble":
        return results, lambda owed: list(linear.pieces_of(owed[0], node.detail))
    if name in _RULES:
        return results, lambda owed: _RULES[name](*map(Term, inputs), *map(Term, results))(*owed)
    return results, partial(_transposed, node, inputs, chosen, results)


def _elementwise(
    node: Node, primals: Sequence[View], owed: Masked, active: set[Value], cotangents: Cotangents
) -> None:
    terms, (cotangent, mask) = list(map(Term, primals)), owed
    for index, (view, rule) in enumerate(zip(node.inputs, PARTIALS[name_of(node)], strict=False)):
        if rule is None or view.value not in active:
            continue
        view = view.broadcast_to(cotangent.shape)  # A composite broadcasts its own operands.
        if node.operation == "where":
            side = _unrepeated(primals[1])
            side = side if index == 1 else call("equal", side, 0.0)
            cotangents.add(view, cotangent, side if mask is None else call("minimum", mask, side))
        else:
            cotangents.add(view, rule(*terms)(cotangent), mask)


def _unrepeated(mask: View) -> Term:
    """The mask, without its axes if it is the same throughout."""
    return Term(mask if any(mask.layout.strides) else View(mask.value, Layout((), (), mask.layout.offset)))


def _transposed(
    node: Node, inputs: Sequence[View], chosen: Sequence[bool], results: Sequence[View], owed: Terms
) -> Terms:
    """The forward rule is linear, so its derivative at zero is itself, and reverse mode transposes it."""
    push = linearized(node, inputs, results)

    def body() -> Terms:
        tangents = [argument(view.shape) for view in inputs]
        return push(*(t if flag else zeros(t.shape) for t, flag in zip(tangents, chosen, strict=True)))

    graph, captures = building.closed(region(body))
    origin = views(zeros(view.shape) for view in inputs)
    _, pull = pull_back(graph, [*origin, *captures], [*chosen, *[False] * len(captures)])
    return pull(owed)[: len(inputs)]


def _cond(node: Node, inputs: Sequence[View], chosen: Sequence[bool], owed: Terms) -> Terms:
    builders, arms = [building.inner(), building.inner()], []
    for builder, arm in zip(builders, node.regions, strict=True):
        with builder.active():
            arms.append(pull_back(without_effects(arm), inputs[1:], chosen[1:])[1](owed))
    patterns = [a.pattern | b.pattern for a, b in zip(*arms, strict=True)]
    regions = []
    for builder, cotangents in zip(builders, arms, strict=True):
        with builder.active():
            regions.append(
                builder.finish([t.view for t, p in zip(cotangents, patterns, strict=True) if p.any()])
            )
    found = iter(building.cond(inputs[0], *regions))
    return [zeros(()), *(Term(next(found), p) if p.any() else zeros(p.shape) for p in patterns)]


def _while(node: Node, inputs: Sequence[View], chosen: Sequence[bool], owed: Terms) -> Terms:
    """The number of iterations has no useful bound, so forward mode runs the loop for each input element."""
    with building.inner().active() as builder:
        arguments = [builder.argument(view.type) for view in inputs]
        loop = builder.finish(building.add("while", arguments, node.results, node.detail, node.regions))

    def weighted(tangents: Terms) -> Terms:
        return [total(((a * b).sum() for a, b in zip(owed, tangents, strict=True)), ())]

    _, (flat,) = along_axes(without_effects(loop), inputs, chosen, weighted)
    cotangents, start = [], 0
    for view, is_chosen in zip(inputs, chosen, strict=True):
        stop = start + view.layout.size * is_chosen
        cotangents.append(flat[start:stop].reshape(*view.shape) if is_chosen else zeros(view.shape))
        start = stop
    return cotangents


def _scan(
    node: Node, inputs: Sequence[View], chosen: Sequence[bool], history: Sequence[View], owed: Terms
) -> Terms:
    """A scan the other way, which carries the cotangent of the carry, and a total for each capture."""
    step, (length, reverse, carries, count) = without_effects(node.regions[0]), node.detail
    fixed, chosen = carries + count, _varied(node, chosen)
    xs = [*history, *inputs[carries:fixed]]
    # The step is built again until it owes nothing to a part of the carry, or a capture, that it leaves out.
    carried = [index for index in range(carries) if owed[index] and chosen[index]]
    while True:
        with building.inner().active() as builder:
            state = {index: argument(inputs[index].shape) for index in carried}
            rows = [builder.argument(Type(view.shape[1:], view.dtype)) for view in xs]
            dys = [argument(t.shape[1:]) if t else zeros(t.shape[1:]) for t in owed[carries:]]
            _, pull = pull_back(step, [*rows, *inputs[fixed:]], chosen)
            found = pull([*(state.get(i, zeros(inputs[i].shape)) for i in range(carries)), *dys])
            if all(index in state for index in range(carries) if found[index]):
                totalled = [index for index in range(fixed, len(inputs)) if found[index]]
                stacked = [index for index in range(carries, fixed) if found[index]]
                others = builder.inputs[len(carried) :]
                del builder.inputs[len(carried) :]
                totals = [argument(inputs[index].shape) + found[index] for index in totalled]
                builder.inputs += others
                body = builder.finish(
                    views([*(found[i] for i in carried), *totals, *(found[i] for i in stacked)])
                )
                break
        carried = [index for index in range(carries) if index in state or found[index]]

    initial = views(
        [*(owed[index] for index in carried), *(zeros(inputs[index].shape) for index in totalled)]
    )
    results = building.scan(initial, [*xs, *views(filter(None, owed[carries:]))], body, length, not reverse)
    cotangents = [zeros(view.shape) for view in inputs]
    for index, result in zip([*carried, *totalled, *stacked], results, strict=True):
        cotangents[index] = Term(result)
    return cotangents


def _varied(scan: Node, chosen: Sequence[bool]) -> list[bool]:
    """The chosen inputs of a scan, and each part of the carry that comes to depend on them."""
    (step,), carries, varied = scan.regions, scan.detail.carries, list(chosen)
    while True:
        active = active_values(step, varied)
        reached = [
            index for index in range(carries) if step.outputs[index].value in active and not varied[index]
        ]
        if not reached:
            return varied
        for index in reached:
            varied[index] = True
