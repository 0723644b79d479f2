"""Traces a block that only some systems run, and then undoes all that it did."""

from __future__ import annotations

import operator
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from tenure.compiler.tracing.capture.foreign import foreign_errors_refused
from tenure.compiler.tracing.control.failures import is_caught
from tenure.compiler.tracing.control.heap import Heap, Slots, slots_of
from tenure.compiler.tracing.session import Scope, current, refuse
from tenure.compiler.tracing.storage import Contents, Storage
from tenure.errors import TraceError


class Arm:
    """The state at the end of one path.

    Attributes:
        value: What the block returned.
        error: What it raised instead.
        is_dead: Whether no `except` clause takes that error, so that no system sees the state again.
        slots: Those of each holder in the heap that it changed, by the holder's id.
        arrays: The contents of each older storage that it changed.
        lines: Where it last bound each variable. `line` is where it starts.
    """

    def __init__(self, heap: Heap, scope: Scope, line: int) -> None:
        self.heap, self.scope, self.line = heap, scope, line
        self.value: Any = None
        self.error: Exception | None = None
        self.is_dead = False
        self.slots: dict[int, Slots] = {}
        self.arrays: dict[Storage, Contents] = {}
        self.lines: dict[int, int] = {}

    def run(self, block: Callable[[], Any]) -> Arm:
        with self.recording():
            self.value = block()
        return self

    @contextmanager
    def recording(self) -> Iterator[None]:
        session = current()
        functions, lines = session.captures.functions, session.lines
        assigned, session.lines = functions.assigned(), self.lines
        try:
            with session.reopened(self.scope), foreign_errors_refused():
                yield
        except RecursionError:
            problem = "these branches or calls nest too deeply for Python's recursion limit"
            raise session.refusal or refuse(problem, "raise it with sys.setrecursionlimit") from None
        except Exception as error:
            if session.refusal is not None or isinstance(error, TraceError):
                raise
            self.error, self.is_dead = error, not is_caught(error)
        finally:
            session.lines = lines
            self._undo()
        now = functions.assigned()
        if len(now) != len(assigned) or not all(map(operator.is_, now, assigned)):
            raise refuse("an outer variable is assigned under a traced condition", "return the value instead")
        if not self.is_dead and (changed := self.heap.irreversible()):
            problem = f"a {type(changed[0]).__name__} is used or changed under a traced condition"
            raise refuse(problem, "do that before the condition, or keep the values in an array")

    def _undo(self) -> None:
        self.slots = self.heap.changes()
        self.heap.restore()
        for storage, before in (self.scope.journal or {}).items():
            if not storage.holds(before):
                self.arrays[storage] = storage.contents()
                storage.restore(before)

    def slots_of(self, holder: Any) -> Slots | None:
        return self.slots[id(holder)] if id(holder) in self.slots else slots_of(holder)

    def spoiled(self, storage: Storage) -> str | None:
        return self.arrays[storage].spoiled if storage in self.arrays else storage.spoiled

    @contextmanager
    def resumed(self) -> Iterator[None]:
        """Go back to the end of the block, as far as arrays go."""
        before = {storage: storage.contents() for storage in self.arrays}
        for storage, contents in self.arrays.items():
            storage.restore(contents)
        try:
            with current().reopened(self.scope):
                yield
        finally:
            for storage, contents in before.items():
                storage.restore(contents)
