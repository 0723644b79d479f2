"""Decides which elements of the arguments pass through the stage, and in which runs.

A lane that reads its own system takes a 32-byte sector for each element. So whatever has neighbours is moved
by the whole warp. Only lone elements, and what a branch or a loop of the system's own reaches, are not.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

from tenure.compiler.lowering.program import Argument, Program
from tenure.compiler.scalar.graph import Loop, Part, Place, Scalar, Store, Stretch

_SECTOR = 32
# A window is at least this long, so the two sectors at its ends add less than a quarter.
_WINDOW_BYTES = 256
_LONGEST_COMMON_RUN = 1024


class Access(NamedTuple):
    place: Place
    is_store: bool
    loop: Loop | None  # The one whose turns the place advances with.
    diverges: bool  # Some lanes of a warp may not make it.

    @property
    def reach(self) -> range:
        return reach_of(self.place, self.loop)


@dataclass(frozen=True, eq=False)
class Run:
    """Neighbouring elements of each system. With a loop it is a *window*, which moves every `turns` turns.

    For example, a scan over 100 rows of two doubles has a window of 17 turns and 34 elements.
    """

    argument: int
    offsets: range  # In the first window. A short one of a reverse scan fills only the end of its slots.
    loop: Loop | None = None
    advance: int = 0
    turns: int = 1

    def holds(self, place: Place, loop: Loop | None) -> bool:
        """Whether the place is among its elements at every turn of that loop."""
        if self.loop:
            return (self.loop, self.advance) == (loop, place.advance) and place.offset in self.offsets
        reach = reach_of(place, loop)
        return self.offsets.start <= reach.start and reach.stop <= self.offsets.stop


def reach_of(place: Place, loop: Loop | None) -> range:
    """From its lowest offset in any turn to its highest."""
    last = place.offset + place.advance * (loop.turns - 1 if loop else 0)
    return range(min(place.offset, last), max(place.offset, last) + 1)


def accesses(parts: list[Part], loop: Loop | None = None, *, diverges: bool = False) -> Iterator[Access]:
    for part in parts:
        if isinstance(part, Loop):
            own = bool(part.mask or part.proceed)
            yield from accesses(part.body, loop if part.mask else part, diverges=diverges or own)
        for x in part.statements if isinstance(part, Stretch) else ():
            if place := x.place if isinstance(x, Store) else loaded(x):
                yield Access(place, isinstance(x, Store), loop if place.advance else None, diverges)


def loaded(x: object) -> Place | None:
    return x.detail if isinstance(x, Scalar) and x.operation == "load" else None


def runs_of(program: Program, index: int, touched: list[Access]) -> Iterator[Run]:
    """The runs of one argument. An access that none of them holds goes straight to global memory."""
    argument = program.arguments[index]
    gap = _SECTOR // argument.dtype.itemsize
    if argument.shared:
        reaches = joined_up((x.reach for x in touched), gap)
        yield from (Run(index, x) for x in reaches if 1 < len(x) <= _LONGEST_COMMON_RUN)
        return
    groups: dict[tuple[Loop | None, int], list[Access]] = defaultdict(list)
    for x in touched:
        groups[x.loop, x.place.advance].append(x)
    is_output = program.is_output(index)
    if is_output and not _can_wait(groups.values()):
        assert not argument.deferred  # The lowering stores those once, after all else.
        return
    # A series that fits one window moves with its neighbours, such as the row that starts its scan.
    at_once, windows = groups.pop((None, 0), []), []
    for group in groups.values():
        if (window := _window(index, argument, group, is_output)) and window.loop:
            if window.turns == window.loop.turns:
                at_once += group
            else:
                windows.append((window, group))
    reaches = joined_up((x.reach for x in at_once), 0 if is_output else gap)
    has_neighbours = sum(map(len, reaches)) > 1
    if argument.packed and not is_output and has_neighbours and argument.layout.size - len(reaches[0]) < gap:
        reaches = [range(argument.layout.size)]
    runs = [Run(index, x) for x in reaches if len(x) > 1 or argument.deferred]
    yield from runs
    for window, group in windows:
        if not all(any(run.holds(x.place, x.loop) for run in runs) for x in group):
            yield window


def order_of(run: Run, argument: Argument) -> str:
    """An `Order` of native/cuda/kernels/stage.h."""
    if argument.packed and run.offsets == range(argument.layout.size):
        return "kPacked"
    return "kBySector" if len(run.offsets) * argument.dtype.itemsize >= 4 * _SECTOR else "kInTurn"


def _can_wait(groups: Iterable[list[Access]]) -> bool:
    """Whether an output's stores can be delayed: every lane makes them, and their order does not matter."""
    hulls = [(joined_up((x.reach for x in group), 0), group) for group in groups]
    overlaps = any(
        a.start < b.stop and b.start < a.stop
        for (first, _), (second, _) in combinations(hulls, 2)
        for a in first
        for b in second
    )
    return not overlaps and all(x.is_store and not x.diverges for _, group in hulls for x in group)


def _window(index: int, argument: Argument, group: list[Access], is_output: bool) -> Run | None:
    loop, advance, offsets = group[0].loop, group[0].place.advance, {x.place.offset for x in group}
    assert loop
    low, high, step = min(offsets), max(offsets) + 1, abs(advance)
    # Stores must leave no gap. Loads may, if they would touch about every sector of the window anyway.
    gap = max(_SECTOR // argument.dtype.itemsize, len(offsets))
    is_dense = (
        high - low == len(offsets) == step if is_output else max(high - low, step) <= len(offsets) + gap
    )
    if not is_dense or any(x.diverges for x in group):
        return None
    windows = max(loop.turns // -(-_WINDOW_BYTES // (step * argument.dtype.itemsize)), 1)
    turns = -(-loop.turns // windows)
    travel = (turns - 1) * advance
    return Run(index, range(low + min(travel, 0), high + max(travel, 0)), loop, advance, turns)


def joined_up(reaches: Iterable[range], gap: int) -> list[range]:
    """The reaches in order, with those joined that have at most `gap` elements between them."""
    joined: list[range] = []
    for x in sorted(reaches, key=lambda x: x.start):
        if joined and x.start <= joined[-1].stop + gap:
            joined[-1] = range(joined[-1].start, max(joined[-1].stop, x.stop))
        else:
            joined.append(x)
    return joined
