"""Chooses which values stay in registers, so that the rest wait on the stage and not in local memory.

Within a stretch this is Belady's rule: the value whose next use is furthest away gives up its register.
Values that outlast their stretch keep theirs, unless there are too many of them.
"""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, count
from typing import NamedTuple

from tenure.compiler.scalar.graph import MASKS, Loop, Part, Scalar, Statement, Stretch
from tenure.cuda.scalar.expressions import LEAVES


class Move(NamedTuple):
    """Gives a carry its value for the next turn."""

    value: Scalar
    carry: Scalar


class Spill(NamedTuple):
    value: Scalar


class Reload(NamedTuple):
    value: Scalar


def reads(x: Statement | Move) -> list[Scalar]:
    """The numbers that it needs in registers. Masks have registers of another kind."""
    inputs = x.inputs if isinstance(x, Scalar) else (x.value,)
    return [y for y in dict.fromkeys(inputs) if y.operation not in LEAVES and y.operation not in MASKS]


def with_moves(parts: list[Part], loop: Loop | None = None) -> Iterator[Loop | list[Statement | Move]]:
    """The loops and the statements of the stretches, among which the carries get their values."""
    for part, after in zip(parts, [*parts[1:], None], strict=True):
        if isinstance(part, Loop):
            yield part
            continue
        assert isinstance(part, Stretch)
        moves = [Move(x.first, x.value) for x in after.carries] if isinstance(after, Loop) else []
        if loop and after is None:
            moves = [Move(x.following, x.value) for x in loop.carries if x.following is not x.value]
        yield [*part.statements, *moves]


class Registers:
    """`size` of them. A value that `is_at_hand` needs no slot of its own, since it can be loaded again.

    Attributes:
        lodgers: The values that outlast a stretch, and do so in a slot of the row.
        has_spills: Whether any value has had to give up its register.
    """

    def __init__(self, parts: list[Part], size: int, is_at_hand: Callable[[Scalar], bool]) -> None:
        self._is_at_hand, self.has_spills = is_at_hand, False
        self._clock = count()
        self._lives: dict[Scalar, list[int]] = {}  # The first and the last stretch.
        self._bound: set[Scalar] = set()  # The carries that must stay in registers.
        self._ended: set[Scalar] = set()  # The carries of the unmasked loops so far.
        self._survey(parts, None)
        lasting = {x for x, (first, last) in self._lives.items() if first < last and not is_at_hand(x)}
        is_crowded = self._most_at_once(lasting) > size // 2
        self.lodgers = lasting - self._bound if is_crowded else set()
        self._pinned = lasting - self.lodgers
        self._free = max(size - self._most_at_once(self._pinned), size // 4)

    def allocate(self, statements: Sequence[Statement | Move]) -> Iterator[Statement | Move | Spill | Reload]:
        """The statements of a stretch, with spills and reloads. What is at hand is loaded at its uses."""
        uses: dict[Scalar, deque[int]] = defaultdict(deque)
        for time, x in enumerate(statements):
            for y in reads(x):
                uses[y].append(time)
        held: dict[Scalar, int] = {}  # The time of each one's next use.
        unsaved: set[Scalar] = set()
        for x in statements:
            if isinstance(x, Scalar) and self._is_at_hand(x):
                continue
            needed = [y for y in reads(x) if y not in self._pinned]
            yield from (Reload(y) for y in needed if y not in held)
            yield x
            for y in needed:
                uses[y].popleft()
            if isinstance(x, Scalar) and x.operation not in MASKS and x not in self._pinned:
                needed.append(x)
                if x in self.lodgers:
                    yield Spill(x)
                else:
                    unsaved.add(x)
            for y in needed:
                if uses[y]:
                    held[y] = uses[y][0]
                else:
                    held.pop(y, None)
            while len(held) > self._free:
                del held[victim := max(held, key=held.__getitem__)]
                self.has_spills = True
                if victim in unsaved:
                    unsaved.remove(victim)
                    yield Spill(victim)

    def _survey(self, parts: list[Part], loop: Loop | None) -> None:
        for part in with_moves(parts, loop):
            now = next(self._clock)
            if isinstance(part, Loop):
                self._lives |= {x.value: [now, now] for x in part.carries}
                self._survey(part.body, part)
                end = next(self._clock)
                for life in self._lives.values():
                    life[1] = end if life[0] <= now <= life[1] else life[1]
                # A slot is overwritten at the end of each turn, when these carries are still needed.
                self._bound |= {x.following for x in part.carries if x.following.operation == "carry"}
                self._ended |= set() if part.mask else {x.value for x in part.carries}
                continue
            for x in part:
                for y in reads(x):
                    self._lives[y][1] = now
                    if y in self._ended:
                        self._bound.add(y)
                if isinstance(x, Scalar) and x.operation not in MASKS:
                    self._lives[x] = [now, now]

    def _most_at_once(self, values: set[Scalar]) -> int:
        changes = sorted(y for x in values for y in ((self._lives[x][0], 1), (self._lives[x][1] + 1, -1)))
        return max(accumulate(change for _, change in changes), default=0)
