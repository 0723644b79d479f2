"""Decides whether a call of a SciPy solver is traced, or is the same for all systems and left to SciPy."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from tenure.compiler.tracing.array import adopt, is_traced, numbers, varies
from tenure.compiler.tracing.counterparts import Counterpart
from tenure.compiler.tracing.dispatch import HIGHER_ORDER, Rule
from tenure.compiler.tracing.session import current, refuse


class _Varies(BaseException):
    """Abandons SciPy's run. It is no `Exception`, so that no handler on the way takes it."""


def solver(rule: Rule) -> Rule:
    """Register the rule for the function of `scipy.optimize` that has its name."""
    route(rule.__name__, rule)
    return rule


def route(name: str, rule: Rule) -> None:
    def call(original: Any, /, *args: Any, **options: Any) -> Any:
        if not any(isinstance(arg, Counterpart) or varies(arg) for arg in (*args, *options.values())):
            try:
                return _on_constants(original, args, options)
            except _Varies:
                pass
        try:
            inspect.signature(rule).bind(*args, **options)
        except TypeError as error:
            raise refuse(f"{name} cannot be traced like this ({error})", "use its plain form") from None
        current().has_solver = True
        return rule(*args, **options)

    HIGHER_ORDER[f"scipy.optimize.{name}"] = call


def _on_constants(original: Any, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
    """Only running a function shows whether its closure is traced."""

    def watched(arg: Any) -> Any:
        return _constant(arg) if callable(arg) and not is_traced(arg) else numbers(arg, [])

    return adopt(original(*map(watched, args), **{key: watched(arg) for key, arg in options.items()}), [])


def _constant(function: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(function, updated=())
    def call(*args: Any, **options: Any) -> Any:
        result = function(*adopt(args, []), **options)
        if varies(result):
            raise _Varies
        return numbers(result, [])

    return call
