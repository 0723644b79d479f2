"""Offsets that a model carries already may overlap on purpose, as an NPU's input does with its scratch."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from tenure.planning.block import Block


@dataclass
class _Family:
    """Pinned blocks, and the steps and bytes that they span together."""

    members: list[Block]
    lower: int
    upper: int
    start: int
    end: int

    def absorb(self, other: "_Family") -> None:
        self.members += other.members
        self.lower, self.upper = min(self.lower, other.lower), max(self.upper, other.upper)
        self.start, self.end = min(self.start, other.start), max(self.end, other.end)


def share_overlapping_pins(blocks: Sequence[Block]) -> list[Block]:
    """The blocks, with pinned ones that collide turned into aliases of one pinned block."""
    families = [
        _Family([block], block.lower, block.upper, block.offset, block.offset + block.size)
        for block in blocks
        if block.offset is not None
    ]
    # A family covers more than its members did, so it may collide with a block that they missed.
    while len(merged := _merge_colliding(families)) < len(families):
        families = merged

    by_id = {block.id: block for block in blocks}
    for family in families:
        root = max(family.members, key=lambda block: block.size)
        if root.size < family.end - family.start:
            name = root.id
            while (name := f"{name}+") in by_id:
                pass
            root = by_id[name] = Block(
                name, family.lower, family.upper, family.end - family.start, offset=family.start
            )
        for block in family.members:
            if block is not root and block.offset is not None:
                within = block.offset - family.start
                by_id[block.id] = replace(block, offset=None, alias_of=root.id, alias_offset=within)
    return list(by_id.values())


def _merge_colliding(families: list[_Family]) -> list[_Family]:
    done: list[_Family] = []
    live: list[_Family] = []
    for family in sorted(families, key=lambda family: family.lower):
        now, others, live = family.lower, live, []
        for other in others:
            if other.upper <= now:
                done.append(other)
            elif other.start < family.end and family.start < other.end:
                other.absorb(family)
                family = other
            else:
                live.append(other)
        live.append(family)
    return done + live
