"""Sends the systems that raise inside a `try` to its `except` clause, and lets the others go on.

The rest of the `try` becomes one arm of a branch, which starts where the exception may be raised, however
many calls deep that is. When the statement ends, that arm is undone, and the clause is traced as the other.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any

from tenure.compiler.ir import building
from tenure.compiler.tracing.array import Traced
from tenure.compiler.tracing.control.branches import Block
from tenure.compiler.tracing.session import ACTIVE, current

Statement = Callable[[Block], None]  # Runs a block under the statement's `except` and `else` clauses.
Fork = Callable[[Traced, Block], AbstractContextManager[None]]


class Attempt:
    """One run of a `try` statement. `kinds` gives the classes that its clauses catch."""

    def __init__(self, statement: Statement, body: Block, kinds: Callable[[], Any], fork: Fork) -> None:
        self._statement, self._body, self._kinds, self._fork = statement, body, kinds, fork
        self._error: Exception | None = None
        self._is_in_body = False
        self._session = session = ACTIVE.get()
        self._scope = session.scope if session else None
        self._depth = len(session.relays) if session else 0
        self._forks = ExitStack()

    def run(self) -> None:
        with self._forks:
            self._statement(self)

    def __call__(self) -> None:
        if self._error is not None:
            raise self._error
        with self._in_body():
            self._body()

    def catches(self, error: Exception) -> bool:
        return self._is_in_body and isinstance(error, self._kinds())

    def take(self, mask: Traced, error: Exception) -> bool:
        session, scope = current(), building.current()
        relays = session.relays[self._depth :]
        for relay in reversed(relays):
            if scope not in relay.scopes:
                return False
            scope = relay.outer
        if not session.takes_handlers or scope is not self._scope:
            return False  # A region with no relay has begun since, and would have to end first.

        def handle() -> None:
            self._error = error
            self._statement(self)

        session.has_taken_handler = True
        if relays:
            relays[-1].take(mask, error)
        else:
            self._forks.enter_context(self._fork(mask, handle))
            self._scope = session.scope
        return True

    @contextmanager
    def _in_body(self) -> Iterator[None]:
        self._enter(1)
        try:
            yield
        finally:
            self._enter(-1)

    def _enter(self, step: int) -> None:
        self._is_in_body = step > 0
        if self._session is not None:
            self._session.attempts += step
