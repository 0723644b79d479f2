"""Turns a choice between two blocks into a `cond` node."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import CellType
from typing import Any

import numpy as np

from tenure.compiler.ir import building
from tenure.compiler.ir.graph import View
from tenure.compiler.tracing.array import BOOL, Traced, from_ids, ids_of, view_of
from tenure.compiler.tracing.control.arms import Arm
from tenure.compiler.tracing.control.failures import fail_where_raising
from tenure.compiler.tracing.control.heap import Heap
from tenure.compiler.tracing.control.joins import NOTHING, Join, Phi
from tenure.compiler.tracing.control.relays import Relay
from tenure.compiler.tracing.elements import LARGE, Ids, decode, is_known
from tenure.compiler.tracing.session import current
from tenure.compiler.tracing.storage import Storage

Block = Callable[[], Any]


def branch(
    predicate: Traced,
    blocks: tuple[Block, Block],
    lines: tuple[int, int],
    flags: tuple[CellType, ...] = (),
    variables: dict[int, str] | None = None,
) -> Any:
    """Run the first block for the systems where the predicate holds, and the second for the others."""
    relay = relay_for(flags, lines[0], variables or {})
    relayed = list(map(relay.around, blocks))
    first, second = _arms((*relayed, *flags), lines)
    if first.run(relayed[0]).error is not None:  # The systems that go on need no region.
        _leave(predicate, first, second, variables or {})
        return blocks[1]()
    if second.run(relayed[1]).error is not None and not second.is_dead:
        # The `except` clause must see nothing of the first block, so that is traced again afterwards.
        _leave(predicate, Arm(first.heap, current().conditional_scope(), first.line), second, variables or {})
        return blocks[0]()
    value = _join(predicate, first, second, variables or {})
    relay.raise_again()
    return value


@contextmanager
def fork(
    predicate: Traced, block: Block, line: int, roots: tuple[Any, ...], variables: dict[int, str]
) -> Iterator[None]:
    """As `branch`, where the second block is whatever runs in this context."""
    first, second = _arms((block, *roots), (line, line))
    with second.recording():
        yield
    if first.run(block).error is not None and second.error is not None:
        error, second.error = second.error, None
        _leave(predicate, first, second, variables)
        raise error
    _join(predicate, first, second, variables)


def relay_for(
    flags: tuple[CellType, ...], line: int, variables: dict[int, str], value: Any = NOTHING
) -> Relay:
    return Relay(lambda mask, block, roots: fork(mask, block, line, roots, variables), flags, value)


def _arms(roots: tuple[Any, ...], lines: tuple[int, int]) -> list[Arm]:
    session = current()
    heap = Heap([*roots, *session.captures.functions.assigned()])
    return [Arm(heap, session.conditional_scope(), line) for line in lines]


def _leave(predicate: Traced, first: Arm, second: Arm, variables: dict[int, str]) -> None:
    """Raise for the systems of one arm. What the arms have changed counts only for an `except` clause."""
    if any(not arm.is_dead and (arm.error is not None or arm.slots or arm.arrays) for arm in (first, second)):
        _join(predicate, first, second, variables)
    else:
        _emit(predicate, (first, second), [], {})


def _join(predicate: Traced, first: Arm, second: Arm, variables: dict[int, str]) -> Any:
    join = Join((first, second), variables)
    _emit(predicate, (first, second), join.phis, join.spoiled)
    return join.value


def source_view(source: Any, phi: Phi) -> View:
    """What a path gives to a phi."""
    if source is NOTHING:
        return building.constant(0, phi.dtype).broadcast_to(phi.target.root.shape)
    return building.convert(view_of(source), phi.dtype)


def _emit(predicate: Traced, arms: tuple[Arm, Arm], phis: list[Phi], spoiled: dict[Storage, str]) -> None:
    results = [_Result(phi) for phi in phis]
    for side, arm in enumerate(arms):
        with arm.resumed():
            for result in results:
                result.read(side)
    passed = [result for result in results if result.compare(predicate)]
    regions = []
    for side, arm in enumerate(arms):
        with arm.resumed():
            regions.append(arm.scope.finish([result.view(side) for result in passed]))
    views = dict(zip(passed, building.cond(view_of(predicate), *regions), strict=True))
    for result in results:
        result.fill(views.get(result))
    for storage, reason in spoiled.items():
        storage.spoil(reason)
    for side, arm in enumerate(arms):
        if arm.error is not None:
            fail_where_raising(~predicate if side else predicate, arm.error)


class _Result:
    """Only the elements that differ pass through the node. So constants stay constant, and zeros free."""

    def __init__(self, phi: Phi) -> None:
        self._phi = phi
        self._ids: list[Ids | None] = [None, None]
        self._known: Ids | None = None  # None if the whole array passes.
        self._differs = np.ones((), bool)

    def read(self, side: int) -> None:
        if (source := self._phi.sources[side]) is not NOTHING and self._phi.target.root.size < LARGE:
            self._ids[side] = np.array(ids_of(source))

    def compare(self, predicate: Traced) -> bool:
        """Whether the node must have a result for the phi."""
        present = [ids for ids in self._ids if ids is not None]
        if not present:
            return True
        self._differs = present[0] != present[1] if len(present) == 2 else ~is_known(present[0])
        is_flag = len(present) == 2 and self._phi.dtype == BOOL and not self._differs.shape
        if not self._differs.all():
            self._known = present[0].copy()
        elif is_flag and (pair := decode(np.stack(present))) is not None:  # The predicate, or its opposite.
            self._known, self._differs = ids_of(predicate if pair[0] else ~predicate), np.zeros((), bool)
        return bool(self._differs.any())

    def view(self, side: int) -> View:
        if self._known is None:
            return source_view(self._phi.sources[side], self._phi)
        ids = self._ids[side]
        chosen = np.zeros(self._differs.sum(), np.int64) if ids is None else ids[self._differs]
        return view_of(from_ids(chosen, self._phi.dtype))

    def fill(self, view: View | None) -> None:
        if self._known is not None and view is not None:
            self._known[self._differs] = current().elements.ids(view)
        content = view if self._known is None else self._known
        assert content is not None
        self._phi.target.assume(content)
