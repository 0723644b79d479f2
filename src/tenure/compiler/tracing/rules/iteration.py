"""A loop that ends by its data and has a fixed length too, so that reverse mode can run it backwards."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from tenure.compiler.tracing.control.loops import scan
from tenure.compiler.tracing.control.primitives import cond


def iterate(condition: Callable[[Any], Any], body: Callable[[Any], Any], carry: Any, *lengths: int) -> Any:
    """Run `carry = body(carry)` while the condition holds, at most the product of the lengths times.

    There is one scan for each length, nested, so a finished system skips a whole inner scan with one test.
    """
    if not lengths:
        return body(carry)

    def step(state: Any, _: None) -> tuple[Any, None]:
        def advance() -> Any:
            return iterate(condition, body, state, *lengths[1:])

        return cond(condition(state), advance, lambda: state), None

    return scan(step, carry, length=lengths[0])[0]
