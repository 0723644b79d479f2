"""Checks a traced index, and fails each system in which it would not pick what NumPy picks."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tenure.compiler.ir.graph import Node, View
from tenure.compiler.ir.operations import Failure
from tenure.compiler.tracing.array import INT, Traced, asarray, from_view, is_constant, view_of
from tenure.compiler.tracing.control.failures import fail_where
from tenure.compiler.tracing.integers import exact_range
from tenure.compiler.tracing.session import current, refuse

_CANCELLING = frozenset({"add", "subtract", "fmod", "sum"})  # These can make a small integer of large ones.
_CLOSED = _CANCELLING | {  # These give integers if they are given integers.
    *("convert", "assemble", "copy", "negative", "absolute", "multiply", "minimum", "maximum", "where"),
    *("min", "max", "prod", "take", "put", "put_add"),
}
_ARITHMETIC = _CLOSED | {"divide", "floor", "rint", "copysign", "power"}


def require_countable(length: int) -> None:
    if length >= exact_range():
        raise refuse(
            f"{current().dtype} cannot number {length} rows exactly", "compile with dtype=np.float64"
        )


def fail_outside(mask: Any, message: str) -> None:
    fail_where(mask, Failure.OUT_OF_RANGE, message, IndexError)


def position(index: Any, length: Any, what: str) -> Any:
    """The index, counted from the start. The length may be traced too."""
    index = widened(index)
    require_whole(index)
    fail_outside(~((index >= -length) & (index < length)), f"an index is out of bounds for {what}")
    return np.where(index < 0, index + length, index)


def boundary(index: Traced, length: int) -> Any:
    """The place before an index, which may also be the end."""
    index = widened(index)
    require_whole(index)
    fail_outside(~(abs(index) <= length), f"an index is out of bounds for an axis of size {length}")
    return np.where(index < 0, index + length, index)


def widened(index: Any) -> Any:
    """An index in a type whose arithmetic does not wrap around."""
    return index if index.dtype.kind == "f" else index.astype(INT, copy=False)


def require_whole(index: Traced) -> None:
    """Integer inputs are traced as floats, so whether a float may be an index is known only at run time."""
    if is_constant(index):
        return
    if index.dtype.kind == "f":
        fail_outside(np.floor(index) != index, "an index is not an integer")
    message = f"an index is computed from an integer that {current().dtype} cannot hold exactly"
    for view in _large_integers(view_of(index)):
        fail_outside(abs(from_view(view, view.dtype)) >= exact_range(), message)


def _large_integers(index: View) -> Iterator[View]:
    """The integers whose rounding could leave the index in range, but wrong.

    In float32, `(2**24 + 1) % 10` is 6 and not 7, so the left operand of `%` is one of them.
    """
    integers = current().integers
    checked = current().scope.checked
    for node in _ancestors(index.value.node, checked):
        operands = _operands(node)
        if _is_integer(node, [view.value.node in integers for view in operands]):
            integers.add(node)
            if node.operation in _CANCELLING:
                yield from (view for view in operands if _may_be_large(view))


def _is_integer(node: Node, operands: Sequence[bool]) -> bool:
    """Whether the plain function holds the node's result as an integer."""
    session = current()
    if any(type.dtype.kind != "f" for type in node.results):
        return True
    if node.operation == "constant":
        return bool((node.detail == np.floor(node.detail)).all())
    if node in session.outermost.inputs:
        return node in session.integers
    if node.operation in ("argument", "scan", "while", "cond"):  # Any integer input may have come this way.
        return not session.integers.isdisjoint(session.outermost.inputs)
    return node.operation in _CLOSED and all(operands)


def _may_be_large(view: View) -> bool:
    node = view.value.node
    if node.operation == "convert":
        return _may_be_large(node.inputs[0])
    if node.operation == "constant":
        return bool((abs(node.detail) >= exact_range()).any())
    return view.dtype.kind != "b"


def _operands(node: Node) -> Sequence[View]:
    return node.inputs[node.operation == "where" :] if node.operation in _ARITHMETIC else ()


def _ancestors(last: Node, seen: set[Node]) -> Iterator[Node]:
    """The arithmetic that leads to a node, operands first. It skips what is in `seen`, and adds the rest."""
    pending = [(last, False)]
    while pending:
        node, is_ready = pending.pop()
        if is_ready:
            yield node
        elif node not in seen:
            seen.add(node)
            pending += [(node, True), *((view.value.node, False) for view in _operands(node))]


def as_index(item: Any) -> Traced:
    index = asarray(item)
    if is_constant(index) and index.dtype.kind not in "biu":
        if index.size or not isinstance(item, list | tuple):
            raise IndexError("only integers, slices, `...`, None, and integer or boolean arrays are indices")
        return asarray(np.zeros(index.shape, int))
    return index
