"""What can be proved about traced values from the nodes that compute them."""

from __future__ import annotations

import numpy as np

from tenure.compiler.ir.graph import Node, View

_DEPTH = 8  # How deep an expression is searched for its linear terms.

_Terms = list[tuple[View | None, float]]  # Each view with its coefficient. None stands for the number 1.


def are_same(a: View, b: View) -> bool:
    """Whether two views are computed alike, as the masks of `y[x > 0] = x[x > 0]` are."""
    pending, seen = [(a, b)], set()
    while pending:
        a, b = pending.pop()
        if a.layout != b.layout or a.value.result != b.value.result:
            return False
        first, second = pair = a.value.node, b.value.node
        if first is not second and pair not in seen:
            if not _are_alike(first, second):
                return False
            seen.add(pair)
            pending += zip(first.inputs, second.inputs, strict=True)
    return True


def _are_alike(a: Node, b: Node) -> bool:
    if (a.operation, a.results, len(a.inputs)) != (b.operation, b.results, len(b.inputs)):
        return False
    if a.operation == "constant":
        return bool(a.detail.tobytes() == b.detail.tobytes())
    return a.operation != "argument" and not a.regions and a.detail == b.detail


def difference(a: View, b: View) -> float | None:
    """The scalar `a - b` if it is the same in every system, as `3 * (i + 1) - 3 * i` is."""
    terms = _terms(a, 1, _DEPTH) + _terms(b, -1, _DEPTH)
    views = [(view, factor) for view, factor in terms if view is not None]
    if any(sum(factor for other, factor in views if are_same(view, other)) for view, _ in views):
        return None
    return sum(factor for view, factor in terms if view is None)


def _terms(view: View, factor: float, depth: int) -> _Terms:
    node = view.value.node
    if node.operation == "constant":
        return [(None, factor * float(np.ravel(node.detail)[view.layout.offset]))]
    if not depth or view.value.type.shape:
        return [(view, factor)]
    signs = {"convert": (1,), "negative": (-1,), "add": (1, 1), "subtract": (1, -1)}.get(node.operation)
    if signs:
        pairs = zip(node.inputs, signs, strict=True)
        return [term for operand, sign in pairs for term in _terms(operand, sign * factor, depth - 1)]
    if node.operation == "multiply":
        for scale, operand in (node.inputs, node.inputs[::-1]):
            if scale.value.node.operation == "constant":
                return _terms(operand, _terms(scale, factor, 0)[0][1], depth - 1)
    return [(view, factor)]
