"""The constraints on the common offset of blocks that move together, and the live times of aliases."""

import math
from collections.abc import Iterable

from tenure.errors import InputError
from tenure.planning.block import Block, Span

# Under this limit, the solver's sums of offsets and sizes cannot overflow 64 bits.
MAX_TOTAL = 2**62
FREE = -1

Member = tuple[Block, int]
"""A block, and how far from the start of its root or its group it starts."""


def also_aligning(alias: Block, start: int, alignment: int, phase: int) -> tuple[int, int]:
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


def pin_of(family: list[Member], alignment: int, phase: int) -> int:
    pins = {block.offset - start: block for block, start in family if block.offset is not None}
    if not pins:
        return FREE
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


def live_spans(family: list[Block]) -> list[Span]:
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
