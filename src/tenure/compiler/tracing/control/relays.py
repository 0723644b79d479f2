"""Carries an exception out of an arm or a loop that lies inside a `try`.

A system that raises notes which exception it was, and skips the rest of the block. Once the paths have
joined, it raises that again, which the next relay or the `try` itself then takes.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from types import CellType
from typing import Any

from tenure.compiler.tracing.array import Traced
from tenure.compiler.tracing.control.failures import fail_where_raising
from tenure.compiler.tracing.control.joins import NOTHING
from tenure.compiler.tracing.session import Scope, current

Block = Callable[[], Any]
Fork = Callable[[Traced, Block, tuple[Any, ...]], AbstractContextManager[None]]


class Relay:
    """Serves the arms of one branch, or the body of one loop. `flags` are those of the function around it.

    Attributes:
        outer: The scope in which the paths join.
        scopes: Those in which the running block may raise.
    """

    def __init__(self, fork: Fork, flags: tuple[CellType, ...], value: Any = NOTHING) -> None:
        """`value` is what a block gives for the systems that raise."""
        self._fork, self._flags, self._value = fork, flags, value
        self._errors: list[Exception] = []
        self._state: list[Any] = [-1, NOTHING]  # Joins merge these: the index of the error, and the value.
        self.outer = current().scope
        self.scopes: list[Scope] = []

    def around(self, block: Block) -> Block:
        return partial(self._run, block, self._state) if current().attempts else block

    def _run(self, block: Block, state: list[Any]) -> Any:
        session = current()
        self.scopes, self._roots = [session.scope], (block, state, *self._flags)
        session.relays.append(self)
        try:
            with ExitStack() as self._forks:
                state[1] = block()
        finally:
            session.relays.pop()
        value, state[1] = state[1], NOTHING
        return value

    def take(self, mask: Traced, error: Exception) -> None:
        index = next(
            (i for i, other in enumerate(self._errors) if _are_alike(error, other)), len(self._errors)
        )
        self._errors[index : index + 1] = [error]

        def leave() -> None:
            self._state[:] = index, self._value
            for flag in self._flags:  # So a `return` that all other systems reach stays a constant.
                flag.cell_contents = NOTHING

        self._forks.enter_context(self._fork(mask, leave, self._roots))
        self.scopes.append(current().scope)

    def raise_again(self) -> None:
        for index, error in enumerate(self._errors):
            fail_where_raising(self._state[0] == index, error)


def _are_alike(a: Exception, b: Exception) -> bool:
    """Whether one trace of the `except` clause serves both."""
    is_plain = not vars(a) and not vars(b) and all(type(part) is str for part in (*a.args, *b.args))
    return is_plain and type(a) is type(b) and a.args == b.args
