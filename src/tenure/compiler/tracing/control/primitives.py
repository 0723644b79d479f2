"""`cond` and `while_loop`, which spell out control flow for functions whose source cannot be read."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tenure.compiler.ir import building
from tenure.compiler.ir.graph import Graph, View
from tenure.compiler.tracing.array import Traced, asarray, common_dtype, copy, from_view, view_of
from tenure.compiler.tracing.capture.uniform import Uniform
from tenure.compiler.tracing.control.failures import fail_if_unfinished
from tenure.compiler.tracing.session import ACTIVE, current, refuse
from tenure.compiler.tracing.trees import Tree, split


def cond(predicate: Any, if_true: Callable[..., Any], if_false: Callable[..., Any], *operands: Any) -> Any:
    """Return `if_true(*operands)` where the predicate holds, and `if_false(*operands)` elsewhere.

    Both must return arrays of the same nesting and shapes, and change no array from outside. In a
    compiled function, the one that a system does not take cannot fail it.
    """
    if ACTIVE.get() is None or (mask := truth(predicate)).storage.is_constant:
        return (if_true if predicate else if_false)(*operands)
    arms = []
    for function in (if_true, if_false):
        with current().inner_scope() as builder:
            tree, leaves = split(function(*operands))
            arrays = list(map(asarray, leaves))
            arms.append((builder, tree, arrays, list(map(view_of, arrays))))
    (_, tree, first, _), (_, other, second, _) = arms
    if tree != other or [x.shape for x in first] != [x.shape for x in second]:
        found = " and ".join(str(t.pack([x.shape for x in xs])) for t, xs in ((tree, first), (other, second)))
        raise refuse(f"cond: the two functions return the shapes {found}", "make them agree")
    dtypes = [common_dtype(pair) for pair in zip(first, second, strict=True)]
    regions = []
    for builder, _, _, views in arms:
        with builder.active():
            regions.append(builder.finish(list(map(building.convert, views, dtypes))))
    return tree.pack([from_view(view, view.dtype) for view in building.cond(view_of(mask), *regions)])


def while_loop(condition: Callable[[Any], Any], body: Callable[[Any], Any], carry: Any) -> Any:
    """Run `carry = body(carry)` while `condition(carry)` holds, and return the last carry.

    The carry is an array, or nested tuples, lists and dicts of those, and keeps its nesting and shapes. In a
    compiled function, each system stops by itself, and fails if it would pass `max_iterations`.
    """
    if ACTIVE.get() is None:
        while condition(carry):
            carry = body(carry)
        return carry
    live, carry = bounded_loop(condition, body, carry, current().max_iterations)
    fail_if_unfinished(live)
    return carry


def bounded_loop(
    condition: Callable[[Any], Any], body: Callable[[Any], Any], carry: Any, limit: int
) -> tuple[Any, Any]:
    """As `while_loop`, but it stops after `limit` iterations, and also tells whether the condition holds."""
    if ACTIVE.get() is None:
        for _ in range(limit):
            if not condition(carry):
                break
            carry = body(carry)
        return condition(carry), carry
    tree, leaves = split(carry)
    initial = [truth(condition(carry)), *map(asarray, leaves)]

    def step(state: Sequence[Traced], _: object) -> tuple[list[Traced], None, list[Traced]]:
        new = _like(tree, initial[1:], body(tree.pack(state[1:])))
        return [truth(condition(tree.pack(list(map(copy, new))))), *new], None, []

    starts, region = _trace_body(Uniform(step, limit), list(map(view_of, initial)))
    live, *results = [from_view(view, view.dtype) for view in building.while_loop(starts, region, limit)]
    return live, tree.pack(results)


def truth(value: Any) -> Traced:
    """What `bool` makes of a value, as one mask."""
    array = asarray(value)
    if array.size != 1:
        bool(np.empty(array.shape))  # NumPy words the error.
    return asarray(array.reshape(()).astype(bool))


def _like(tree: Tree, old: Sequence[Traced], returned: Any) -> list[Traced]:
    leaves = tree.match(returned)
    if leaves is None:
        problem = f"while_loop: the body takes the carry {tree}, but returns {split(returned)[0]}"
        raise refuse(problem, "keep its nesting")
    new = list(map(asarray, leaves))
    for before, after in zip(old, new, strict=True):
        if before.shape != after.shape:
            problem = (
                f"while_loop: the body changes the shape of the carry from {before.shape} to {after.shape}"
            )
            raise refuse(problem, "start from a carry of the shape that it keeps")
    return new


def _trace_body(step: Uniform, starts: list[View]) -> tuple[list[View], Graph]:
    while True:  # A carry that starts as the integer 0 may turn out to hold floats.
        with current().inner_scope() as builder:
            state = [from_view(builder.argument(view.type), view.dtype) for view in starts]
            new, _, _ = step(state, ())
            dtypes = [common_dtype(pair) for pair in zip(state, new, strict=True)]
            if dtypes == [view.dtype for view in starts]:
                return starts, builder.finish(list(map(building.convert, map(view_of, new), dtypes)))
        starts = list(map(building.convert, starts, dtypes))
