"""`scan`, and the mapping of a function over leading axes that is built on it."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tenure.compiler.ir import building
from tenure.compiler.ir.graph import Type
from tenure.compiler.ir.layout import Shape
from tenure.compiler.tracing.array import Traced, asarray, common_dtype, from_view, view_of
from tenure.compiler.tracing.capture.uniform import Uniform
from tenure.compiler.tracing.session import ACTIVE, current, located, refuse
from tenure.compiler.tracing.trees import Tree, split
from tenure.errors import InputError

_Step = Callable[[Any, Any], tuple[Any, Any]]
_UNROLLED = 4  # A map this short is written out, so that its steps can be simplified one by one.


def scan(
    f: _Step, carry: Any, xs: Any = None, *, length: int | None = None, reverse: bool = False
) -> tuple[Any, Any]:
    """Run `carry, y = f(carry, x)` for each `x` along the first axis of `xs`.

    In a compiled function, `f` is traced once and the carry stays in the tile, so the program does not
    grow with the number of steps. Anywhere else this is a plain loop over NumPy arrays.

    Args:
        f: One step. It must keep the nesting and the shapes of the carry.
        carry: The state before the first step. Like `xs` and `y`, it is an array, None, or nested
            tuples, lists and dicts of those.
        xs: What the steps consume.
        length: The number of steps, which is needed if `xs` holds no array.
        reverse: Go from the last `x` to the first. Each `y` still lies at the index of its `x`.

    Returns:
        The last carry, and each `y` stacked along a new first axis.
    """
    traced = ACTIVE.get() is not None
    convert: Callable[[Any], Any] = asarray if traced else np.array
    (carry_tree, state), (xs_tree, sequences) = split(carry), split(xs)
    state, sequences = list(map(convert, state)), list(map(convert, sequences))
    shapes = [leaf.shape for leaf in state]

    def step(state: Sequence[Any], x: Sequence[Any]) -> tuple[list[Any], Tree, list[Any]]:
        result = f(carry_tree.pack(state), xs_tree.pack(x))
        if not isinstance(result, tuple | list) or len(result) != 2:
            raise refuse(
                "scan: the step must return a pair", "write `return carry, y` or `return carry, None`"
            )
        new, (y_tree, y) = carry_tree.match(result[0]), split(result[1])
        if new is None:
            problem = f"scan: the step takes the carry {carry_tree}, but returns {split(result[0])[0]}"
            raise refuse(problem, "keep its nesting")
        new = list(map(convert, new))
        for before, after in zip(shapes, new, strict=True):
            if before != after.shape:
                problem = f"scan: the step changes the shape of the carry from {before} to {after.shape}"
                raise refuse(problem, "start from a carry of the shape that it keeps")
        return new, y_tree, list(map(convert, y))

    run = _trace_loop if traced else _run_loop
    length = _length(sequences, length)
    state, y_tree, ys = run(
        Uniform(step, length) if traced else step, state, sequences, length, bool(reverse)
    )
    return carry_tree.pack(state), y_tree.pack(ys)


def _length(sequences: Sequence[Any], length: int | None) -> int:
    if any(not sequence.shape for sequence in sequences):
        raise InputError(located("scan: xs holds a scalar; give each of its arrays a first axis of steps"))
    lengths = {len(sequence) for sequence in sequences}
    if length is not None:
        if not hasattr(length, "__index__") or operator.index(length) < 0:
            raise InputError(located(f"scan: length is {length!r}; pass a whole number that is not negative"))
        lengths.add(operator.index(length))
    if not lengths:
        raise InputError(located("scan: the number of steps is unknown; pass xs or length"))
    if len(lengths) > 1:
        raise InputError(located(f"scan: xs and length must agree on the steps, but give {sorted(lengths)}"))
    return lengths.pop()


def _run_loop(
    step: Any, state: list[Any], sequences: list[Any], length: int, reverse: bool
) -> tuple[list[Any], Tree, list[Any]]:
    if length == 0:  # One step on zeros, to learn the shapes of the outputs.
        with np.errstate(all="ignore"):
            x = [np.zeros(sequence.shape[1:], sequence.dtype) for sequence in sequences]
            _, tree, y = step([leaf.copy() for leaf in state], x)
        return state, tree, [np.empty((0, *leaf.shape), leaf.dtype) for leaf in y]
    rows: list[Any] = [None] * length
    for index in reversed(range(length)) if reverse else range(length):
        state, tree, rows[index] = step([leaf[()] for leaf in state], [xs[index] for xs in sequences])
    return [leaf[()] for leaf in state], tree, [np.stack(column) for column in zip(*rows, strict=True)]


def _trace_loop(
    step: Any, initial: list[Traced], sequences: list[Traced], length: int, reverse: bool
) -> tuple[list[Any], Tree, list[Any]]:
    starts, xs = list(map(view_of, initial)), list(map(view_of, sequences))
    dtypes = [view.dtype for view in starts]
    while True:  # A carry that starts as the integer 0 may turn out to hold floats.
        with current().inner_scope() as builder:
            types = [Type(view.shape, dtype) for view, dtype in zip(starts, dtypes, strict=True)]
            types += [Type(view.shape[1:], view.dtype) for view in xs]
            arguments = [from_view(builder.argument(type), type.dtype) for type in types]
            state = arguments[: len(starts)]
            new, tree, y = step(state, arguments[len(starts) :])
            widened = [common_dtype(pair) for pair in zip(state, new, strict=True)]
            if widened == dtypes:
                body = builder.finish([*map(building.convert, map(view_of, new), dtypes), *map(view_of, y)])
                break
        dtypes = widened
    starts = list(map(building.convert, starts, dtypes))
    results = list(building.scan(starts, xs, body, length, reverse))
    if not length:
        results[: len(starts)] = starts
    arrays = [from_view(view, view.dtype) for view in results]
    return arrays[: len(starts)], tree, arrays[len(starts) :]


def mapped(function: Callable[..., Any], ranks: Sequence[int], *args: Traced) -> Any:
    """Call a function on the last `ranks` axes of its arguments, for each index of the other axes."""
    if all(arg.ndim == rank for arg, rank in zip(args, ranks, strict=True)):
        return function(*args)
    leading = [arg.shape[: arg.ndim - rank] for arg, rank in zip(args, ranks, strict=True)]
    batch: Shape = np.broadcast_shapes(*leading)
    # An argument either walks the first batch axis, or is the same at every index of it.
    walks = [len(shape) == len(batch) and shape[0] == batch[0] for shape in leading]
    fixed = [
        arg[0] if len(shape) == len(batch) and not walk else arg
        for arg, shape, walk in zip(args, leading, walks, strict=True)
    ]

    def one(_: None, rows: Sequence[Any]) -> tuple[None, Any]:
        chosen = [row if walk else arg for arg, row, walk in zip(fixed, rows, walks, strict=True)]
        return None, mapped(function, ranks, *map(asarray, chosen))

    xs = [arg if walk else None for arg, walk in zip(args, walks, strict=True)]
    if not 0 < batch[0] <= _UNROLLED:
        return scan(one, None, xs)[1]
    results = [split(one(None, [x if x is None else x[i] for x in xs])[1]) for i in range(batch[0])]
    columns = zip(*(leaves for _, leaves in results), strict=True)
    return results[0][0].pack([asarray(column) for column in columns])
