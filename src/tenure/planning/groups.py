"""The shape of a rigid group: the bytes that it takes at each time, and where it may lie."""

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from itertools import pairwise

from tenure.planning.block import GroupedBlock, Span
from tenure.planning.constraints import FREE, Member, also_aligning, live_spans, pin_of

_Rectangle = tuple[int, int, int, int]
"""The first byte, the byte after the last, the lower time and the upper."""


@dataclass(frozen=True)
class Shape:
    """A rigid group, with all distances counted from its lowest byte.

    `spans` gives the times of each range of bytes, and each range becomes one item for the solver.
    """

    members: list[Member]
    spans: dict[tuple[int, int], list[Span]]
    alignment: int
    phase: int
    pin: int

    def needs_ties(self) -> bool:
        """Whether the solver must move its items together. One item, or pinned ones, need no tie."""
        return len(self.spans) > 1 and self.pin == FREE


def shape_of(group: list[GroupedBlock], aliases: dict[str, list[Member]], plan_alignment: int) -> Shape:
    bottom = min(root.shift for root in group)
    members: list[Member] = []
    rectangles: list[_Rectangle] = []
    for root in group:
        start = root.shift - bottom
        if root.alignment % plan_alignment:
            root = replace(root, alignment=math.lcm(root.alignment, plan_alignment))
        members.append((root, start))
        spans = [(root.lower, root.upper)]
        if root.id in aliases:
            members += [(alias, start + within) for alias, within in aliases[root.id]]
            spans = live_spans([root, *(alias for alias, _ in aliases[root.id])])
        rectangles += [(start, start + root.size, lower, upper) for lower, upper in spans]
    alignment, phase = 1, 0
    for block, start in members:
        if alignment % block.alignment or (phase + start) % block.alignment:
            alignment, phase = also_aligning(block, start, alignment, phase)
    return Shape(members, _outline(rectangles), alignment, phase, pin_of(members, alignment, phase))


def _outline(rectangles: list[_Rectangle]) -> dict[tuple[int, int], list[Span]]:
    """Each unbroken range of bytes that the rectangles cover at some time, lowest first, with those times.

    For example, bytes [0, 6) over the times [0, 1) and bytes [4, 10) over [0, 3) give
    `{(0, 10): [(0, 1)], (4, 10): [(1, 3)]}`.
    """
    upwards = sorted(rectangles)
    times = sorted({time for rectangle in rectangles for time in rectangle[2:]})
    spans: defaultdict[tuple[int, int], list[Span]] = defaultdict(list)
    for now, then in pairwise(times):
        ranges: list[tuple[int, int]] = []
        for start, end, lower, upper in upwards:
            if lower <= now < upper:
                if not ranges or start > ranges[-1][1]:
                    ranges.append((start, end))
                elif end > ranges[-1][1]:
                    ranges[-1] = ranges[-1][0], end
        for covered in ranges:
            known = spans[covered]
            known.append((known.pop()[0] if known and known[-1][1] == now else now, then))
    return dict(sorted(spans.items()))
