"""The bytes that a rigid group takes at each time."""

from collections import defaultdict
from itertools import pairwise

from tenure.planning.block import Span

Rectangle = tuple[int, int, int, int]
"""The first byte, the byte after the last, the lower time and the upper."""


def outline(rectangles: list[Rectangle]) -> dict[tuple[int, int], list[Span]]:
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
