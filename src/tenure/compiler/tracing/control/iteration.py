"""Turns a loop that each system leaves in its own time into a `while` node.

The carry is whatever an iteration changes, which is found by tracing it until nothing new changes. Each pass
joins the state before the body with the state after it, and starts again from that more general state. In

    n = 0
    while x > 1: n += 1; x = x / 2 if n < 9 else 0

the first pass finds that `n` and `x` change. Only the second, where `n` is traced, sees the `else`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CellType
from typing import Any

from tenure.compiler.ir import building
from tenure.compiler.ir.graph import BOOL, Type, View
from tenure.compiler.tracing.array import Traced, from_view, view_of
from tenure.compiler.tracing.control.arms import Arm
from tenure.compiler.tracing.control.branches import relay_for, source_view
from tenure.compiler.tracing.control.heap import Heap
from tenure.compiler.tracing.control.joins import Join, Phi
from tenure.compiler.tracing.session import Scope, current, refuse
from tenure.compiler.tracing.storage import Contents, Storage
from tenure.errors import TraceError

_PASSES = 100


class Loop:
    """`step` runs one iteration, and returns whether another follows."""

    def __init__(
        self, step: Callable[[], Any], line: int, flags: tuple[CellType, ...], variables: dict[int, str]
    ) -> None:
        self._relay = relay_for(flags, line, variables, False)
        self._step, self._line, self._variables = self._relay.around(step), line, variables
        self._roots = (self._step, *flags, *current().captures.functions.assigned())
        self._carry: dict[Storage, View] = {}  # What each holds before the first iteration.
        self._own: set[Storage] = set()  # What the joins have made, which only the roots can refer to.
        self._originals: dict[Storage, Contents] = {}

    def run(self, live: Traced, limit: int) -> Traced:
        """Iterate for the systems that are live, and return the mask of those that the limit has stopped.

        If one trace cannot serve all iterations, this raises TraceError and leaves the state as it was.
        """
        session, heap = current(), Heap(self._roots)
        checks = len(session.final_checks)
        try:
            for _ in range(_PASSES):
                if (stopped := self._pass(live, limit)) is not None:
                    break
            else:
                raise refuse(
                    "the variables of this loop do not settle", "give each one shape before the loop"
                )
        except TraceError:
            heap.restore()
            for storage, contents in self._originals.items():
                storage.restore(contents)
            del session.final_checks[checks:]
            raise
        self._relay.raise_again()
        return stopped

    def _pass(self, live: Traced, limit: int) -> Traced | None:
        session, heap = current(), Heap(self._roots)
        region = session.conditional_scope()
        region.argument(Type((), BOOL))
        arguments = {storage: region.argument(view.type) for storage, view in self._carry.items()}
        with _inside(region, arguments):
            entry, end = (Arm(heap, session.conditional_scope(), self._line) for _ in range(2))
            end.run(self._step)
        if end.error is not None:
            raise refuse(f"the body of this loop raises {end.error!r}", "make it the same in each iteration")
        goes_on, end.value = end.value, None
        join = Join((entry, end), self._variables)
        self._own |= join.made
        reached = Heap(self._roots).storages
        gone = {
            storage for storage in (*self._carry, *end.arrays, *join.made) if storage in self._own
        } - reached
        phis = [phi for phi in join.phis if phi.target not in gone]
        spoiled = {storage: reason for storage, reason in join.spoiled.items() if storage not in gone}
        successors = self._successors(phis, gone, reached)
        if successors is None or spoiled or join.has_lost_values:
            self._widen(phis, spoiled, gone)
            return None
        with _inside(region, arguments), end.resumed():
            ends = {storage: source_view(phi.sources[1], phi) for storage, phi in successors.items()}
            outputs = [view_of(goes_on), *(ends.get(storage, view) for storage, view in arguments.items())]
        region.nodes += end.scope.nodes
        stopped, *views = building.while_loop(
            [view_of(live), *self._carry.values()], region.finish(outputs), limit
        )
        for storage, view in zip(self._carry, views, strict=True):
            if storage in successors:
                successors[storage].target.assume(view)
        return from_view(stopped, BOOL)

    def _successors(
        self, phis: list[Phi], gone: set[Storage], reached: set[Storage]
    ) -> dict[Storage, Phi] | None:
        """The phi that takes over from each part of the carry. None unless the state is a fixed point."""
        successors: dict[Storage, Phi] = {}
        for phi in phis:
            source = phi.sources[0]
            if type(source) is not Traced or (old := source.storage) not in self._carry or old in successors:
                return None
            is_same = source.window is old.root and phi.dtype == self._carry[old].dtype
            if not is_same or (old is not phi.target and old not in gone):
                return None
            successors[old] = phi
        predecessors = {phi.target: old for old, phi in successors.items()}
        for (
            new,
            old,
        ) in predecessors.items():  # The body must have been traced with all this aliasing in mind.
            doubles = {predecessors.get(other, other) for other in new.doubles if other in reached}
            if not doubles <= {old, *old.doubles}:
                return None
        return successors

    def _widen(self, phis: list[Phi], spoiled: dict[Storage, str], gone: set[Storage]) -> None:
        """Give the joined state the values that it has before the loop."""
        starts = {phi.target: source_view(phi.sources[0], phi) for phi in phis}
        for storage in (*starts, *spoiled):
            self._originals.setdefault(storage, storage.contents())
        for storage, view in starts.items():
            storage.assume(view)
        for storage, reason in spoiled.items():
            storage.spoil(reason)
        self._carry = {
            storage: view
            for storage, view in (self._carry | starts).items()
            if storage not in gone and storage not in spoiled
        }


@contextmanager
def _inside(region: Scope, arguments: dict[Storage, View]) -> Iterator[None]:
    """The context in which the carry holds the region's arguments."""
    before = {storage: storage.contents() for storage in arguments}
    for storage, view in arguments.items():
        storage.restore(before[storage]._replace(view=view, ids=None, scope=region))
    try:
        with current().reopened(region):
            yield
    finally:
        for storage, contents in before.items():
            storage.restore(contents)
