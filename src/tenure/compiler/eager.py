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
from tenure.errors import InputError

_COMPILED: Cache[Hashable, Compiled[...]] = Cache(64)


def call_once(
    name: str,
    function: Callable[..., Any],
    args: Sequence[Any],
    keywords: Mapping[str, Any],
    numeric: Sequence[int],
) -> Any:
    """Floats and arrays of them are the inputs, as are all the arguments at the `numeric` positions.

    Anything else is fixed while tracing, so an integer can be a size, and an array of them an index.
    """
    tree, _ = split((*args, keywords))
    inputs: list[Any] = []
    fixed: list[Any] = []
    for position, arg in enumerate((*args, keywords)):
        for leaf in split(arg)[1]:
            if position in numeric or _holds_floats(leaf):
                inputs.append(_numbers(name, leaf))
                leaf = None
            fixed.append(leaf)
    shapes = tuple(np.shape(x) for x in inputs)
    key = function, tree, shapes, tuple(map(_identity, fixed))
    compiled = _COMPILED.get(key)
    if compiled is None:
        flat = _flattened(name, function, tree, [x.copy() if type(x) is np.ndarray else x for x in fixed])
        compiled = Compiled(flat, shapes, None, "interpreted")  # One system would not repay code generation.
        _COMPILED.put(key, compiled)
    return compiled(*inputs)


def _flattened(
    name: str, function: Callable[..., Any], tree: Tree, fixed: Sequence[Any]
) -> Callable[..., Any]:
    def run(leaves: Sequence[Any], *inputs: Any) -> Any:
        given = iter(inputs)
        *args, keywords = tree.pack([next(given) if leaf is None else leaf for leaf in leaves])
        return function(*args, **keywords)

    flat = partial(run, tuple(fixed))  # The tracer watches what a partial holds.
    flat.__name__ = name  # type: ignore[attr-defined]
    return flat


def _holds_floats(leaf: Any) -> bool:
    return isinstance(leaf, float | np.floating) or (isinstance(leaf, np.ndarray) and leaf.dtype.kind == "f")


def _numbers(name: str, leaf: Any) -> Any:
    if not isinstance(leaf, int | float) and not hasattr(leaf, "shape"):
        raise InputError(f"{name}: cannot differentiate by a {type(leaf).__name__}; pass numbers or arrays")
    return leaf


def _identity(leaf: Any) -> Hashable:
    """What is equal for two fixed arguments only if they trace alike. The cache keeps each one alive."""
    if leaf is None or isinstance(leaf, int | str | np.generic):
        return id(type(leaf)), leaf
    if type(leaf) is np.ndarray:
        return leaf.dtype, leaf.shape, leaf.tobytes()
    if type(leaf) is MethodType:  # Each lookup makes a new one.
        return id(leaf.__self__), id(leaf.__func__)
    if (
        type(leaf) is partial and not leaf.keywords
    ):  # So does each use of `tn.grad` in `tn.jacobian(tn.grad(f))`.
        return tuple(map(_identity, (leaf.func, *leaf.args)))
    return id(leaf)
