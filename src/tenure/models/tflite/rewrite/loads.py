"""The bytes that are live in each step of a stage. This is much quicker than a plan, and bounds it below."""

from collections import defaultdict
from itertools import accumulate

from tenure.models.lifetimes import Timeline
from tenure.models.sharing import shared_bytes
from tenure.models.tflite.arena.cpus import Cpu
from tenure.models.tflite.blocks import padded
from tenure.models.tflite.model import Subgraph, Tensor

_Rectangle = tuple[int, int, int, int]
"""A start and an end in bytes, and then in steps."""


def loads(graph: Subgraph, cpu: Cpu) -> list[int]:
    """For a graph whose operators are all understood."""
    timeline = Timeline([graph])
    sizes = {tensor: tensor.size for tensor in timeline.spans if not tensor.constant}
    places = shared_bytes(timeline, sizes, graph.outputs)
    families: dict[Tensor, list[_Rectangle]] = defaultdict(list)
    for tensor, size in sizes.items():
        root, shift = places.get(tensor, (tensor, 0))
        families[root].append((shift, shift + padded(size), *timeline.spans[tensor]))

    changes = [0] * (timeline.end + 1)
    for members in families.values():
        members.sort()
        before = 0
        for step in sorted({step for member in members for step in member[2:]}):
            now = _covered(members, step)
            changes[step] += now - before
            before = now
    scratch = (sum(map(padded, cpu.scratch(node))) for node in graph.operators)
    return [tensors + more for tensors, more in zip(accumulate(changes), scratch, strict=False)]


def _covered(members: list[_Rectangle], step: int) -> int:
    covered = reached = 0
    for start, end, lower, upper in members:
        if lower <= step < upper and end > reached:
            covered += end - max(start, reached)
            reached = end
    return covered
