"""Runs a function that only works while tracing, such as a derivative, on the plain arrays of one system."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import partial
from types import MethodType
from typing import Any

import numpy as np

from tenure.compiler.caches.memory import Cache
from tenure.compiler.function import Compiled
from tenure.compiler.tracing.trees import Tree, split
from tenure.errors import InputError, TraceError

_COMPILED: Cache[Hashable, Compiled[...]] = Cache(64)


def call_eagerly(
    name: str,
    function: Callable[..., Any],
    args: Sequence[Any],
    keywords: Mapping[str, Any],
    numeric: Sequence[int],
) -> Any:
    """The arguments at the `numeric` positions are inputs, and so are floats if the function allows it.

    Anything else is fixed while tracing, so an integer can be a size, and an array of them an index.
    """
    tree, leaves = split((*args, keywords))
    required = [i in numeric for i, arg in enumerate((*args, keywords)) for _ in split(arg)[1]]
    for leaf, is_required in zip(leaves, required, strict=True):
        if is_required and not isinstance(leaf, int | float) and not hasattr(leaf, "shape"):
            raise InputError(
                f"{name}: cannot differentiate by a {type(leaf).__name__}; pass numbers or arrays"
            )
    floats = [is_required or _holds_floats(leaf) for leaf, is_required in zip(leaves, required, strict=True)]
    try:
        return _call(name, function, tree, leaves, floats)
    except TraceError:
        if floats == required:
            raise
    return _call(name, function, tree, leaves, required)  # A float may decide a size, as in `int(1 / dt)`.


def _call(name: str, function: Callable[..., Any], tree: Tree, leaves: list[Any], varies: list[bool]) -> Any:
    inputs = [leaf for leaf, is_input in zip(leaves, varies, strict=True) if is_input]
    fixed = [None if is_input else leaf for leaf, is_input in zip(leaves, varies, strict=True)]
    shapes = tuple(tuple(getattr(x, "shape", ())) for x in inputs)
    key = function, tree, shapes, tuple(map(_identity, fixed))
    if (compiled := _COMPILED.get(key)) is None:

        def run(leaves: Sequence[Any], *inputs: Any) -> Any:
            given = iter(inputs)
            *args, keywords = tree.pack([next(given) if leaf is None else leaf for leaf in leaves])
            return function(*args, **keywords)

        # The tracer watches what a partial holds. One system would not repay code generation.
        flat: Any = partial(run, tuple(fixed))
        flat.__name__ = name
        compiled = _COMPILED.put(key, Compiled(flat, shapes, None, "interpreted"))
    return compiled(*inputs)


def _holds_floats(leaf: Any) -> bool:
    if isinstance(leaf, float) or type(leaf) is np.ndarray:
        return np.result_type(leaf).kind == "f"
    return (
        not isinstance(leaf, type) and "float" in str(getattr(leaf, "dtype", "")) and hasattr(leaf, "shape")
    )


def _identity(leaf: Any) -> Hashable:
    """What is equal for two fixed arguments only if they trace alike. The cache keeps each one alive."""
    if leaf is None or isinstance(leaf, int | float | str | np.generic):
        return id(type(leaf)), repr(leaf)
    if type(leaf) is MethodType:  # Each lookup makes a new one.
        return id(leaf.__self__), id(leaf.__func__)
    if type(leaf) is partial and not leaf.keywords:  # So does each `tn.grad(f)`.
        return tuple(map(_identity, (leaf.func, *leaf.args)))
    if type(leaf) is tuple:
        return tuple(map(_identity, leaf))
    return id(leaf)
