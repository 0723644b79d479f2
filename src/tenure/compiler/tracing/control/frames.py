"""One call of a rewritten function: its variables, its flags, and what its statements of control do."""

from __future__ import annotations

import math
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from types import CellType
from typing import Any, NamedTuple

import numpy as np

from tenure.compiler.tracing.array import Traced
from tenure.compiler.tracing.builtin_numbers import as_builtin
from tenure.compiler.tracing.capture.attributes import Conflict
from tenure.compiler.tracing.control import logic
from tenure.compiler.tracing.control.branches import Block, branch, fork
from tenure.compiler.tracing.control.effects import remainder
from tenure.compiler.tracing.control.failures import fail_if_unfinished, fail_where_raising
from tenure.compiler.tracing.control.handlers import Attempt, Statement
from tenure.compiler.tracing.control.iteration import Loop
from tenure.compiler.tracing.control.joins import NOTHING, Partial
from tenure.compiler.tracing.control.source import PREFIX
from tenure.compiler.tracing.indices.selections import Selection
from tenure.compiler.tracing.session import ACTIVE, current, refusal, refuse
from tenure.errors import TraceError

RETURNED, RESULT = f"{PREFIX}returned", f"{PREFIX}result"
ENDLESS = sys.maxsize // 2  # The end of the range that stands for `itertools.count`.
_UNROLLED = 3  # So few iterations are cheaper written out.
_PEELED = 2  # The first iterations of a loop may differ from the rest, as after `previous = None`.


class Count(NamedTuple):
    """A range whose ends may be traced."""

    start: Any
    stop: Any
    step: int


def read(value: Any) -> Any:
    """The value of a variable."""
    if type(value) is Conflict:
        raise refusal(value.message)
    if type(value) is Partial:
        problem = f"cannot access local variable {value.name} where it is not associated with a value"
        fail_where_raising(logic.negation(value.is_bound), UnboundLocalError(problem))
        return value.value
    return value


class Frame:
    """`variables` closes over the function's variables and flags. The `lasting` ones outlive a `return`."""

    def __init__(self, variables: Any, lasting: list[str]) -> None:
        self._cells: dict[str, CellType] = dict(
            zip(variables.__code__.co_freevars, variables.__closure__, strict=True)
        )
        self._names = {
            id(cell): "the result" if name == RESULT else repr(name) for name, cell in self._cells.items()
        }
        self._flags = tuple(cell for name, cell in self._cells.items() if name.startswith(PREFIX))
        self._passing = {id(cell) for name, cell in self._cells.items() if name not in lasting}
        self._passing -= set(map(id, self._flags))
        self._exits = [name for name in self._cells if name.startswith(PREFIX) and name != RESULT]
        self._set(False, *self._exits)
        self._set(NOTHING, RESULT)

    def note(self, line: int, *names: str) -> None:
        if (session := ACTIVE.get()) is not None:
            session.lines |= {id(self._cells[name]): line for name in names if name in self._cells}

    def skip(self, *flags: str) -> None:
        self._set(True, *flags)

    def leave(self, value: Any, line: int, *flags: str) -> None:
        self.note(line, RESULT)
        self._set(value, RESULT)
        self.skip(RETURNED, *flags)

    def result(self) -> Any:
        return read(self._cells[RESULT].cell_contents)

    def branch(
        self, test: Any, if_true: Block, if_false: Block, lines: tuple[int, int], *shared: Any
    ) -> None:
        """`shared` are further functions through which the blocks reach the variables."""
        predicate = logic.truth(test)
        if type(predicate) is bool:
            (if_true if predicate else if_false)()
            return
        forget = self._forgetting(if_true, if_false, *shared)
        arms = lambda: forget(if_true()), lambda: forget(if_false())
        branch(predicate, arms, lines, self._flags, self._names)

    def attempt(self, statement: Statement, body: Block, kinds: Block) -> None:
        """A `try` statement, without its `finally`."""
        forget, line = self._forgetting(statement, body), body.__code__.co_firstlineno

        @contextmanager
        def split(mask: Traced, handle: Block) -> Iterator[None]:
            def clause() -> None:
                self._set(False, *self._exits)  # A system that raises has left no block in another way.
                forget(handle())

            with fork(mask, clause, line, (statement, body, *self._flags), self._names):
                yield
                forget(None)

        Attempt(statement, body, kinds, split).run()

    def _forgetting(self, *blocks: Any) -> Callable[[Any], None]:
        """What to call at the end of an arm. If that has returned, its variables need not be merged."""
        cells = [cell for block in blocks for cell in block.__closure__ or () if id(cell) in self._passing]

        def forget(_: object) -> None:
            if self._get(RETURNED) is True:
                for cell in cells:
                    cell.cell_contents = NOTHING

        return forget

    def unless(self, flag: str, block: Any) -> None:
        def run() -> None:
            self._set(False, flag)
            block()

        line = block.__code__.co_firstlineno
        self.branch(self._get(flag), lambda: self._set(True, flag), run, (line, line), block)

    def repeat(self, test: Block, body: Any, broken: str, skipped: str) -> None:
        """A `while` statement."""

        def step() -> Any:
            self._set(False, broken, skipped)
            body()
            return logic.both(logic.negation(self._get(broken)), test)

        self._set(False, broken)
        session, live, done = ACTIVE.get(), test(), 0
        while live is True:
            size = len(session.scope.nodes) if session else 0
            live, done = step(), done + 1
            if session and done > session.max_iterations and len(session.scope.nodes) > size:
                raise refuse("this loop ends only by an exception, or never", "leave it with `break`")
        if live is not False:
            self._while(live, step, body.__code__.co_firstlineno, done, _PEELED)

    def _while(self, live: Any, step: Block, line: int, done: int, peeled: int) -> None:
        session = current()
        if done >= session.max_iterations:
            fail_if_unfinished(live)
            return
        try:
            fail_if_unfinished(
                Loop(step, line, self._flags, self._names).run(live, session.max_iterations - done)
            )
            return
        except TraceError:
            if not peeled:
                raise
        session.refusal = None

        def rest() -> None:
            if (again := step()) is not False:
                self._while(again, step, line, done + 1, peeled - 1)

        self.branch(live, rest, lambda: None, (line, line))

    def each(self, items: Iterable[Any], body: Any, broken: str, skipped: str, *, is_fresh: bool) -> bool:
        """A `for` statement. Returns whether the items have no end.

        If they are a fresh iterator, nobody can tell how far it has been read.
        """
        self._for(items, body, broken, skipped, is_fresh)
        return type(items) is range and abs(items.stop) == ENDLESS

    def _for(self, items: Iterable[Any], body: Any, broken: str, skipped: str, is_fresh: bool) -> None:
        def step(item: Any) -> None:
            self._set(False, broken, skipped)
            body(item)

        line = body.__code__.co_firstlineno
        self._set(False, broken)
        if type(items) is Count:
            self._count(items, step, broken, line, 0)
            return
        if isinstance(items, Selection) and not items.axis:
            rows = items
            self._count(Count(0, rows.count, 1), lambda index: step(rows[index]), broken, line, 0)
            return
        iterator, done = iter(items), 0
        for item in iterator:
            step(item)
            done += 1
            if self._get(broken) is not False:
                break
        if type(self._get(broken)) is bool:
            return
        if iterator is items and not is_fresh:
            raise refuse("systems leave this iterator at different items", "loop over a list of its items")
        if (rest := _rest_of(items, done)) is not None:
            with suppress(TraceError):  # The body may need its counter as a constant.
                self._count(rest, step, broken, line, done)
                return
            current().refusal = None
        self._unroll(remainder(items, iterator), step, broken, body)

    def _count(self, count: Count, step: Callable[[Any], None], broken: str, line: int, done: int) -> None:
        start, stop, stride = count
        limit = current().max_iterations - done
        length = len(range(*count)) if all(type(end) is int for end in count) else math.inf
        counter = start

        def goes_on() -> Any:
            if length <= limit:  # The limit alone ends the loop.
                return logic.negation(self._get(broken))
            return logic.negation(self._get(broken)) & (counter < stop if stride > 0 else counter > stop)

        def turn() -> Any:
            nonlocal counter
            step(counter)
            counter = as_builtin(counter + stride)
            return goes_on()

        live = goes_on()
        if limit > 0:
            live = Loop(turn, line, self._flags, self._names).run(live, int(min(length, limit)))
        if length > limit:
            fail_if_unfinished(live)

    def _unroll(self, iterator: Iterator[Any], step: Callable[[Any], None], broken: str, body: Any) -> None:
        line = body.__code__.co_firstlineno
        for done, item in enumerate(iterator):
            if done >= current().max_iterations:
                raise refuse("this loop is too long to be written out", "write it with `while` or `range`")
            self.branch(self._get(broken), lambda: None, lambda item=item: step(item), (line, line), body)  # type: ignore[misc]
            if self._get(broken) is True:
                break

    def _get(self, flag: str) -> Any:
        return logic.truth(self._cells[flag].cell_contents)

    def _set(self, value: Any, *names: str) -> None:
        for name in names:
            self._cells[name].cell_contents = value


def _rest_of(items: Any, done: int) -> Count | None:
    """The integers that remain, if they are worth a loop and the float type holds them exactly."""
    if type(items) is not range or not (rest := items[done:])[_UNROLLED:]:
        return None
    last = rest[: current().max_iterations][-1]
    is_exact = max(abs(rest.start), abs(last + rest.step)) <= 2 ** (np.finfo(current().dtype).nmant + 1)
    return Count(rest.start, rest.stop, rest.step) if is_exact else None
