"""`jacobian`, `grad`, `value_and_grad` and `hessian`.

Each returns a `functools.partial` of the user's function, which the tracer can watch and pickle can store.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from tenure.compiler.eager import call_eagerly
from tenure.compiler.tracing.derivatives import value_and_jacobian
from tenure.compiler.tracing.session import ACTIVE, located
from tenure.errors import InputError

_Function = Callable[..., Any]
_Argnums = int | Sequence[int]


def jacobian(f: _Function, argnums: _Argnums = 0) -> _Function:
    """The function that gives the Jacobian of `f` for one system.

    It works inside a compiled function, as the function that is compiled, and on plain arrays.

    Args:
        f: It returns an array, or nested tuples, lists and dicts of arrays.
        argnums: The position of the argument to differentiate by, which may be nested likewise.
            A tuple of positions gives a tuple of derivatives.

    Returns:
        A function of the same arguments. A Jacobian has the axes of the result, and then those of the
        argument. Several are nested as the results, and within those as the arguments.
    """
    return _derivative("jacobian", f, argnums)


def grad(f: _Function, argnums: _Argnums = 0) -> _Function:
    """As `jacobian`, for an `f` that returns one number. The gradient has the shape of the argument."""
    return _derivative("grad", f, argnums)


def value_and_grad(f: _Function, argnums: _Argnums = 0) -> _Function:
    """As `grad`, but the function returns the value of `f` and then its gradient."""
    return _derivative("value_and_grad", f, argnums)


def hessian(f: _Function, argnums: _Argnums = 0) -> _Function:
    """The `jacobian` of the `jacobian` of `f`."""
    return _derivative("hessian", f, argnums)


def _derivative(kind: str, f: _Function, argnums: _Argnums) -> _Function:
    if not callable(f):
        raise InputError(f"{kind}: expected a function, not {type(f).__name__}")
    try:
        positions = (
            tuple(map(operator.index, argnums)) if isinstance(argnums, Sequence) else operator.index(argnums)
        )
    except TypeError:
        positions = ()
    if positions == ():
        raise InputError(f"{kind}: argnums must be a position or a tuple of positions, not {argnums!r}")
    derivative = functools.partial(_call, kind, f, positions)
    return functools.update_wrapper(derivative, f, ("__module__", "__name__", "__qualname__"), updated=())


def _call(kind: str, f: _Function, argnums: int | tuple[int, ...], /, *args: Any, **keywords: Any) -> Any:
    positions = _positions(kind, argnums, len(args))
    if ACTIVE.get() is None:
        return call_eagerly(
            kind, _call, (kind, f, argnums, *args), keywords, [3 + index for index in positions]
        )

    def of(x: Any) -> Any:
        chosen = dict(zip(positions, x if isinstance(argnums, tuple) else (x,), strict=True))
        return f(*(chosen.get(index, arg) for index, arg in enumerate(args)), **keywords)

    x = tuple(args[index] for index in positions) if isinstance(argnums, tuple) else args[positions[0]]
    if kind == "hessian":
        return value_and_jacobian(lambda x: value_and_jacobian(of, x)[1], x)[1]
    both = value_and_jacobian(of, x, gradient=kind != "jacobian")
    return both if kind == "value_and_grad" else both[1]


def _positions(kind: str, argnums: int | tuple[int, ...], count: int) -> list[int]:
    given = argnums if isinstance(argnums, tuple) else (argnums,)
    if not all(-count <= index < count for index in given):
        problem = f"{kind}: argnums is {argnums}, but the call passes {count} arguments by position"
        raise InputError(located(problem))
    positions = [index % count for index in given]
    if len(set(positions)) < len(positions):
        raise InputError(located(f"{kind}: argnums is {argnums}, which names an argument twice"))
    return positions
