"""Checks offsets against their blocks.

This shares no code with the solver, and works out families and lifetimes in a way of its own,
so that one mistake cannot both make a bad plan and pass it.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise

from tenure.errors import InvalidPlanError
from tenure.planning import _native
from tenure.planning.block import MAX_INTEGER, Block, GroupedBlock, Span

_MOST_NAMED = 10

_Stay = tuple[Block, int, int, int]
"""A root, its offset, and the lower and upper time of a span over which its bytes are taken."""


@dataclass(frozen=True)
class Usage:
    """How a valid plan uses its arena, as rectangles that do not overlap.

    The bytes of `roots[k]` lie at `starts[k]`, and are live over `[lowers[k], uppers[k])`. Bytes that several
    members of a group share count for one of them, so there a root may be a slice of the block with its id.
    """

    size: int
    peak: int
    peak_time: int
    roots: Sequence[Block]
    starts: list[int]
    lowers: list[int]
    uppers: list[int]

    def live_at_peak(self) -> list[Block]:
        """Largest first."""
        live: dict[str, Block] = {}
        for root, lower, upper in zip(self.roots, self.lowers, self.uppers, strict=True):
            if lower <= self.peak_time < upper and root.size:
                live[root.id] = (
                    replace(root, size=root.size + live[root.id].size) if root.id in live else root
                )
        return sorted(live.values(), key=lambda root: -root.size)


def check(blocks: Sequence[Block], offsets: Mapping[str, int], alignment: int = 1) -> Usage:
    """Raise InvalidPlanError unless the offsets meet every constraint."""
    starts = _in_order(blocks, offsets)
    size = _check_each(blocks, starts, alignment)
    if any(block.gaps or block.alias_of is not None for block in blocks):
        roots, lowers, uppers = _stays(blocks, offsets)
        starts = [offsets[root.id] for root in roots]
    else:
        roots, lowers, uppers = blocks, [block.lower for block in blocks], [block.upper for block in blocks]
    if any(issubclass(kind, GroupedBlock) for kind in set(map(type, blocks))):
        roots, starts, lowers, uppers = _count_shared_bytes_once(
            zip(roots, starts, lowers, uppers, strict=True)
        )
    sweep = _native.sweep(lowers, uppers, starts, [root.size for root in roots])
    if collisions := sweep.collisions:
        accounts = [
            _account(*((roots[k], starts[k], lowers[k], uppers[k]) for k in pair))
            for pair in collisions[:_MOST_NAMED]
        ]
        more = [f"and at least {len(collisions) - _MOST_NAMED} more"] if collisions[_MOST_NAMED:] else []
        ids = dict.fromkeys(roots[k].id for pair in collisions for k in pair)
        raise InvalidPlanError("invalid plan: " + "; ".join(accounts + more), ids)
    return Usage(size, sweep.peak, sweep.peak_time, roots, starts, lowers, uppers)


def _account(*pair: _Stay) -> str:
    (a, b), starts, lowers, uppers = zip(*pair, strict=True)
    end = min(start + root.size for root, start, _, _ in pair)
    return (
        f"blocks {a.id!r} and {b.id!r} collide in bytes [{max(starts)}, {end}) "
        f"at times [{max(lowers)}, {min(uppers)})"
    )


def _fault(id: str, text: str) -> InvalidPlanError:
    return InvalidPlanError(f"invalid plan: block {id!r} {text}", [id])


def _in_order(blocks: Sequence[Block], offsets: Mapping[str, int]) -> list[int]:
    """The offset of each block, if every id is there just once."""
    ids = [block.id for block in blocks]
    if ids == list(offsets):  # The usual case, in which a million look-ups would each miss the cache.
        return list(offsets.values())
    counts = Counter(ids)
    for id, count in counts.items():
        if count > 1 or id not in offsets:
            raise _fault(id, "is there twice" if count > 1 else "has no offset")
    for id in offsets:
        if id not in counts:
            raise _fault(id, "has an offset, but is not in the plan")
    return [offsets[id] for id in ids]


def _check_each(blocks: Sequence[Block], starts: list[int], alignment: int) -> int:
    """Check what concerns one block alone, and return the highest end."""
    size = 0
    for block, offset in zip(blocks, starts, strict=True):
        if type(offset) is not int or offset < 0 or (end := offset + block.size) > MAX_INTEGER:
            raise _fault(block.id, f"has offset {offset!r}; it must be an int from 0, and end within 64 bits")
        if offset % block.alignment:
            raise _fault(block.id, f"is at {offset}, which breaks its alignment of {block.alignment}")
        if offset % alignment and block.alias_of is None:
            raise _fault(block.id, f"is at {offset}, which breaks the plan's alignment of {alignment}")
        if block.offset is not None and offset != block.offset:
            raise _fault(block.id, f"is at {offset}, but is pinned at {block.offset}")
        if end > size:
            size = end
    return size


def _stays(
    blocks: Sequence[Block], offsets: Mapping[str, int]
) -> tuple[Sequence[Block], list[int], list[int]]:
    """Each span over which a root's bytes are taken: the root, the lower time and the upper."""
    children = defaultdict(list)
    for block in blocks:
        if block.alias_of is not None:
            children[block.alias_of].append(block)
    roots, lowers, uppers = [], [], []
    for block in blocks:
        if block.alias_of is not None:
            continue
        spans: Iterable[Span] = [(block.lower, block.upper)]
        if block.gaps or block.id in children:
            spans = _live_times(_take_family(block, children, offsets))
        for lower, upper in spans:
            roots.append(block)
            lowers.append(lower)
            uppers.append(upper)
    for base, orphans in children.items():
        raise _fault(orphans[0].id, f"is an alias of {base!r}, which leads to no root")
    return roots, lowers, uppers


def _take_family(root: Block, children: dict[str, list[Block]], offsets: Mapping[str, int]) -> list[Block]:
    family = [root]
    for base in family:
        for alias in children.pop(base.id, ()):
            place = offsets[base.id] + alias.alias_offset
            if offsets[alias.id] != place:
                raise _fault(alias.id, f"is at {offsets[alias.id]}, but its place in {base.id!r} is {place}")
            if alias.alias_offset + alias.size > base.size:
                raise _fault(alias.id, f"runs past the end of {base.id!r}")
            family.append(alias)
    return family


def _live_times(family: list[Block]) -> Iterator[Span]:
    """The root's bytes are free only while some members have begun and not ended, all of them in a gap."""
    present: defaultdict[int, int] = defaultdict(int)
    resting: defaultdict[int, int] = defaultdict(int)
    for block in family:
        present[block.lower] += 1
        present[block.upper] -= 1
        reached = block.lower
        for lower, upper in block.gaps:  # They are sorted, but may overlap.
            if upper > reached:
                resting[max(lower, reached)] += 1
                resting[upper] -= 1
                reached = upper
    times = sorted(present.keys() | resting.keys())
    members = rested = 0
    start = times[0]
    for time, following in pairwise(times):
        members += present[time]
        rested += resting[time]
        if 0 < members == rested:
            if start < time:
                yield start, time
            start = following
    if start < times[-1]:
        yield start, times[-1]


def _count_shared_bytes_once(stays: Iterable[_Stay]) -> tuple[list[Block], list[int], list[int], list[int]]:
    """The stays in columns, with those of each group cut so that they no longer overlap each other."""
    kept, groups = [], defaultdict(list)
    firsts: dict[str, tuple[str, int]] = {}
    for stay in stays:
        root, start, _, _ = stay
        if not isinstance(root, GroupedBlock):
            kept.append(stay)
            continue
        first, origin = firsts.setdefault(root.group, (root.id, start - root.shift))
        if start != origin + root.shift:
            raise _fault(root.id, f"is at {start}, but its place beside {first!r} is {origin + root.shift}")
        groups[root.group].append(stay)
    for group in groups.values():
        kept += _disjoint(group)
    roots, starts, lowers, uppers = map(list, zip(*kept, strict=True))
    return roots, starts, lowers, uppers


def _disjoint(group: list[_Stay]) -> Iterator[_Stay]:
    """Cut the bytes into strips at every edge. A member takes a strip over when earlier members end."""
    edges = sorted({edge for root, start, _, _ in group for edge in (start, start + root.size)})
    taken_until = [-MAX_INTEGER] * len(edges)
    for root, start, lower, upper in sorted(group, key=lambda stay: stay[2]):
        low, top = bisect_left(edges, start), bisect_left(edges, start + root.size)
        for begins, strips in groupby([max(time, lower) for time in taken_until[low:top]]):
            high = low + len(list(strips))
            if begins < upper:
                taken_until[low:high] = [upper] * (high - low)
                yield (
                    Block(root.id, root.lower, root.upper, edges[high] - edges[low]),
                    edges[low],
                    begins,
                    upper,
                )
            low = high
