"""Turns families of aliases and rigid groups into items for the solver, and refuses blocks that conflict."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from tenure.errors import InputError
from tenure.planning import _native
from tenure.planning.block import Block, GroupedBlock, Span
from tenure.planning.outline import Rectangle, outline

# The solver adds sizes to offsets in 64 bits, and this leaves it room to.
MAX_TOTAL = 2**62
_FREE = -1

_Member = tuple[Block, int]
"""A block, and how far from the start of its root or its group it starts."""


@dataclass(frozen=True)
class Problem:
    """One item for each root that is in no group, and then the items of the groups, in columns.

    An item's offset is `phase` more than a multiple of `alignment`, and is `pin` unless that is -1.
    Item `owners[k]` is live over `[lowers[k], uppers[k])`.

    Attributes:
        roots: For each item, the block that stands for it in a message.
        members: For the first item of each family or group, the blocks whose offsets follow from it.
        groups: For each of the last items, a number that it shares with those that it moves with.
        shifts: For the same items, how far each lies above the start of its group.
    """

    roots: list[Block]
    members: dict[int, list[_Member]]
    sizes: list[int]
    alignments: list[int]
    phases: list[int]
    pins: list[int]
    owners: list[int]
    lowers: list[int]
    uppers: list[int]
    groups: list[int] = field(default_factory=list)
    shifts: list[int] = field(default_factory=list)

    def columns(self) -> _native.Columns:
        spans = self.owners, self.lowers, self.uppers
        columns = _native.Columns(self.sizes, self.alignments, self.phases, self.pins, *spans)
        if self.groups:
            columns.groups, columns.shifts = self.groups, self.shifts
        return columns

    def offsets_of(self, blocks: Sequence[Block], item_offsets: Sequence[int]) -> dict[str, int]:
        """The offset of every block, in the blocks' order."""
        offsets = dict(zip([root.id for root in self.roots], item_offsets, strict=True))
        if not self.members:
            return offsets
        for item, members in self.members.items():
            offsets.update((block.id, item_offsets[item] + start) for block, start in members)
        return {block.id: offsets[block.id] for block in blocks}


def make_problem(blocks: Sequence[Block], alignment: int) -> Problem:
    aliases = group_aliases(blocks)
    roots = [block for block in blocks if block.alias_of is None] if aliases else list(blocks)
    groups = _take_groups(roots)
    problem = Problem(
        roots,
        members={},
        sizes=[root.size for root in roots],
        alignments=[math.lcm(root.alignment, alignment) for root in roots],
        phases=[0] * len(roots),
        pins=[_FREE] * len(roots),
        owners=[],
        lowers=[],
        uppers=[],
    )
    for item, root in enumerate(roots):
        if root.gaps or root.offset is not None or (aliases and root.id in aliases):
            _fold(problem, item, [(root, 0), *aliases.get(root.id, ())])
        else:
            problem.owners.append(item)
            problem.lowers.append(root.lower)
            problem.uppers.append(root.upper)
    if groups:
        _add_groups(problem, groups, aliases, alignment)
    highest_pin = max(problem.pins, default=_FREE)
    total = sum(problem.sizes) + sum(problem.alignments) - len(problem.sizes) + max(highest_pin, 0)
    total += sum(problem.shifts)
    if total > MAX_TOTAL:
        raise InputError(f"the blocks' sizes, alignments and pins come to {total} bytes; the limit is 2**62")
    if highest_pin != _FREE:
        _check_pins_apart(problem)
    return problem


def group_aliases(blocks: Sequence[Block]) -> dict[str, list[_Member]]:
    """The aliases of each root that has any. Refuses ids that repeat, and aliases that lie in no root."""
    if len({block.id for block in blocks}) < len(blocks):
        repeated = next(id for id, count in Counter(block.id for block in blocks).items() if count > 1)
        raise InputError(f"duplicate id {repeated!r}: every block needs an id of its own")
    unplaced = [block for block in blocks if block.alias_of is not None]
    by_id = {block.id: block for block in blocks} if unplaced else {}
    places: dict[str, tuple[str, int]] = {}
    aliases = defaultdict(list)
    for block in unplaced:
        chain: dict[str, Block] = {}
        while block.alias_of is not None and block.id not in places:
            if block.id in chain:
                cycle = [*chain][[*chain].index(block.id) :][:8]
                raise InputError(f"alias cycle: {' -> '.join(map(repr, cycle))} leads back to {block.id!r}")
            chain[block.id] = block
            block = _base_of(block, by_id.get(block.alias_of))
        root, start = places.get(block.id, (block.id, 0))
        for alias in reversed(chain.values()):
            start += alias.alias_offset
            places[alias.id] = root, start
            aliases[root].append((alias, start))
    return dict(aliases)


def _base_of(alias: Block, base: Block | None) -> Block:
    if base is None:
        raise InputError(f"block {alias.id!r} is an alias of {alias.alias_of!r}, but no block has that id")
    if alias.alias_offset + alias.size > base.size:
        raise InputError(
            f"block {alias.id!r} does not lie inside {base.id!r}: it ends at byte "
            f"{alias.alias_offset + alias.size} of {base.size}"
        )
    return base


def _fold(problem: Problem, item: int, family: list[_Member]) -> None:
    alignment, phase = problem.alignments[item], 0
    for block, start in family[1:]:
        alignment, phase = _also_aligning(block, start, alignment, phase)
    if family[1:]:
        problem.members[item] = family[1:]
    problem.alignments[item], problem.phases[item] = alignment, phase
    problem.pins[item] = _pin_of(family, alignment, phase)
    for lower, upper in _live_spans([block for block, _ in family]):
        problem.owners.append(item)
        problem.lowers.append(lower)
        problem.uppers.append(upper)


def _take_groups(roots: list[Block]) -> list[list[GroupedBlock]]:
    """Remove the members of groups from the roots, and return them by group."""
    groups = defaultdict(list)
    if set(map(type, roots)) != {Block}:
        for root in roots:
            if isinstance(root, GroupedBlock):
                groups[root.group].append(root)
        roots[:] = [root for root in roots if not isinstance(root, GroupedBlock)]
    return list(groups.values())


def _add_groups(
    problem: Problem, groups: list[list[GroupedBlock]], aliases: dict[str, list[_Member]], alignment: int
) -> None:
    shapes = [_shape_of(group, aliases, alignment) for group in groups]
    for shape in sorted(shapes, key=_Shape.needs_ties):  # The solver expects the tied items last.
        first = len(problem.sizes)
        problem.members[first] = shape.members
        for (start, end), spans in shape.spans.items():
            for lower, upper in spans:
                problem.owners.append(len(problem.sizes))
                problem.lowers.append(lower)
                problem.uppers.append(upper)
            problem.roots.append(shape.members[0][0])
            problem.sizes.append(end - start)
            problem.alignments.append(shape.alignment)
            problem.phases.append((shape.phase + start) % shape.alignment)
            problem.pins.append(_FREE if shape.pin == _FREE else shape.pin + start)
            if shape.needs_ties():
                problem.groups.append(first)
                problem.shifts.append(start)


@dataclass(frozen=True)
class _Shape:
    """A rigid group, with all distances counted from its lowest byte."""

    members: list[_Member]
    spans: dict[tuple[int, int], list[Span]]
    alignment: int
    phase: int
    pin: int

    def needs_ties(self) -> bool:
        """Otherwise its items are ordinary ones: there is only one, or they are all pinned."""
        return len(self.spans) > 1 and self.pin == _FREE


def _shape_of(group: list[GroupedBlock], aliases: dict[str, list[_Member]], plan_alignment: int) -> _Shape:
    bottom = min(root.shift for root in group)
    members: list[_Member] = []
    rectangles: list[Rectangle] = []
    for root in group:
        start = root.shift - bottom
        if root.alignment % plan_alignment:
            root = replace(root, alignment=math.lcm(root.alignment, plan_alignment))
        members.append((root, start))
        spans = [(root.lower, root.upper)]
        if root.id in aliases:
            members += [(alias, start + within) for alias, within in aliases[root.id]]
            spans = _live_spans([root, *(alias for alias, _ in aliases[root.id])])
        rectangles += [(start, start + root.size, lower, upper) for lower, upper in spans]
    alignment, phase = 1, 0
    for block, start in members:
        if alignment % block.alignment or (phase + start) % block.alignment:
            alignment, phase = _also_aligning(block, start, alignment, phase)
    return _Shape(members, outline(rectangles), alignment, phase, _pin_of(members, alignment, phase))


def _also_aligning(alias: Block, start: int, alignment: int, phase: int) -> tuple[int, int]:
    """Narrow a root's offsets to those that align the alias too, by the Chinese remainder theorem."""
    common = math.gcd(alignment, alias.alignment)
    if (phase + start) % common:
        raise InputError(
            f"block {alias.id!r} starts {start} bytes into its root, so it cannot have alignment "
            f"{alias.alignment} while the rest of its family is aligned; change its alias_offset or alignment"
        )
    period = alias.alignment // common
    steps = -(phase + start) // common * pow(alignment // common, -1, period) % period
    if alignment * period > MAX_TOTAL:
        raise InputError(
            f"block {alias.id!r}: the alignments of its family have no common multiple in 64 bits"
        )
    return alignment * period, phase + steps * alignment


def _pin_of(family: list[_Member], alignment: int, phase: int) -> int:
    pins = {block.offset - start: block for block, start in family if block.offset is not None}
    if not pins:
        return _FREE
    (pin, block), *others = pins.items()
    if others:
        raise InputError(
            f"clashing pins: blocks {block.id!r} and {others[0][1].id!r} are of one family, "
            f"but put its root at {pin} and at {others[0][0]}"
        )
    if pin < 0:
        raise InputError(f"block {block.id!r} is pinned at {block.offset}, which puts its root at {pin}")
    if pin % alignment != phase:
        raise InputError(
            f"block {block.id!r} is pinned at {block.offset}, which breaks the alignment of {alignment}; "
            "move the pin or lower the alignment"
        )
    return pin


def _live_spans(family: list[Block]) -> list[Span]:
    """A family is live from its first time to its last, except in gaps through which no member is live."""
    if len(family) == 1:
        return _without((family[0].lower, family[0].upper), family[0].gaps)
    whole = min(block.lower for block in family), max(block.upper for block in family)
    gaps = [gap for block in family for gap in block.gaps]
    if not gaps:
        return [whole]
    used = [span for block in family for span in _without((block.lower, block.upper), block.gaps)]
    return _without(whole, _without(whole, used + _without(whole, gaps)))


def _without(span: Span, holes: Iterable[Span]) -> list[Span]:
    """What is left of a span when holes that lie inside it are taken out."""
    start, end = span
    pieces = []
    for lower, upper in [*sorted(holes), (end, end)]:
        if start < lower:
            pieces.append((start, lower))
        start = max(start, upper)
    return pieces


def _check_pins_apart(problem: Problem) -> None:
    spans = [k for k, item in enumerate(problem.owners) if problem.pins[item] != _FREE]
    items = [problem.owners[k] for k in spans]
    sweep = _native.sweep(
        [problem.lowers[k] for k in spans],
        [problem.uppers[k] for k in spans],
        [problem.pins[item] for item in items],
        [problem.sizes[item] for item in items],
    )
    if sweep.collisions:
        first, second = (items[k] for k in sweep.collisions[0])
        raise InputError(
            f"clashing pins: blocks {problem.roots[first].id!r} at {problem.pins[first]} and "
            f"{problem.roots[second].id!r} at {problem.pins[second]} overlap while both are live; "
            "move one, or make it an alias of the other"
        )
