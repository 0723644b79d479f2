"""Picks the compiled function that serves a call."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from tenure.compiler.calling.operands import gather, requires_gradient
from tenure.compiler.function import Compiled, compile
from tenure.compiler.tracing import is_traced
from tenure.errors import InputError
from tenure.memory import Tensor


@functools.lru_cache(maxsize=256)
def program(
    name: str, definition: Callable[..., Any], signature: str, dtype: Any = None, /, **static: Any
) -> Compiled[...]:
    """The definition, compiled under its public name. Options are bound now, so calls pass only arrays."""
    function: Any = functools.partial(definition, **static)
    function.__name__, function.__qualname__, function.__module__ = name, name, __package__
    return compile(signature, dtype=dtype)(function)


def described(function: str, name: str, obj: Any) -> Any:
    """An argument as something with a NumPy shape and dtype."""
    if type(obj) in (np.ndarray, Tensor) or is_traced(obj):
        return obj
    if requires_gradient(obj):
        obj = obj.detach()
    return gather(function, (f"argument '{name}'",), (obj,), 1).arrays[0]


def is_vector(function: str, name: str, obj: Any) -> bool:
    return bool((obj if type(obj) in (np.ndarray, Tensor) else described(function, name, obj)).ndim == 1)


def matrix(hermitian: bool) -> str:
    """The signature of a matrix."""
    return "(n,n)" if hermitian else "(m,n)"


def weak(number: Any) -> Any:
    """A coefficient or a tolerance, in a form that has no say in the float type."""
    return float(number) if isinstance(number, (int, np.floating, np.integer)) else number


def choice(function: str, name: str, value: Any, choices: tuple[Any, ...]) -> Any:
    if not isinstance(value, str | int | float | np.number) or value not in choices:
        raise InputError(f"{function}: {name} is {value!r}; pass one of {', '.join(map(repr, choices))}")
    return value
