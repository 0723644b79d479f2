"""Turns families of aliases and rigid groups into items for the solver, and refuses blocks that conflict."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

from tenure.errors import InputError
from tenure.planning import _native
from tenure.planning.block import Block, GroupedBlock
from tenure.planning.constraints import FREE, MAX_TOTAL, Member, also_aligning, live_spans, pin_of
from tenure.planning.groups import Shape, shape_of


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
    members: dict[int, list[Member]]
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
        pins=[FREE] * len(roots),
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
    highest_pin = max(problem.pins, default=FREE)
    total = sum(problem.sizes) + sum(problem.alignments) - len(problem.sizes) + max(highest_pin, 0)
    total += sum(problem.shifts)
    if total > MAX_TOTAL:
        raise InputError(f"the blocks' sizes, alignments and pins come to {total} bytes; the limit is 2**62")
    if highest_pin != FREE:
        _check_pins_apart(problem)
    return problem


def group_aliases(blocks: Sequence[Block]) -> dict[str, list[Member]]:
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


def _fold(problem: Problem, item: int, family: list[Member]) -> None:
    alignment, phase = problem.alignments[item], 0
    for block, start in family[1:]:
        alignment, phase = also_aligning(block, start, alignment, phase)
    if family[1:]:
        problem.members[item] = family[1:]
    problem.alignments[item], problem.phases[item] = alignment, phase
    problem.pins[item] = pin_of(family, alignment, phase)
    for lower, upper in live_spans([block for block, _ in family]):
        problem.owners.append(item)
        problem.lowers.append(lower)
        problem.uppers.append(upper)


def _take_groups(roots: list[Block]) -> list[list[GroupedBlock]]:
    """Remove the members of groups from the roots, and return them by group."""
    if set(map(type, roots)) == {Block}:
        return []
    groups = defaultdict(list)
    for root in roots:
        if isinstance(root, GroupedBlock):
            groups[root.group].append(root)
    roots[:] = [root for root in roots if not isinstance(root, GroupedBlock)]
    return list(groups.values())


def _add_groups(
    problem: Problem, groups: list[list[GroupedBlock]], aliases: dict[str, list[Member]], alignment: int
) -> None:
    shapes = [shape_of(group, aliases, alignment) for group in groups]
    for shape in sorted(shapes, key=Shape.needs_ties):  # The solver expects the tied items last.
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
            problem.pins.append(FREE if shape.pin == FREE else shape.pin + start)
            if shape.needs_ties():
                problem.groups.append(first)
                problem.shifts.append(start)


def _check_pins_apart(problem: Problem) -> None:
    spans = [k for k, item in enumerate(problem.owners) if problem.pins[item] != FREE]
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
