"""Where TFLite Micro puts a model's tensors and its kernels' scratch.

It obeys the offsets that the model has, and then places the rest by first fit, the largest first. So a plan
only has to leave a hole for each operator's scratch, and the runtime finds it.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from tenure.models.tflite import schema
from tenure.models.tflite.arena.cpus import Cpu
from tenure.models.tflite.blocks import Demand, padded
from tenure.planning.block import Block, GroupedBlock
from tenure.planning.result import Plan, checked_plan


def scratch_blocks(demand: Demand, cpu: Cpu) -> list[Block]:
    """One block for all the scratch of each step. In a hole of that size, first fit places every buffer."""
    requests = (sum(map(padded, cpu.scratch(node))) if node else 0 for node in demand.steps)
    return list(_named(demand, [(step, size) for step, size in enumerate(requests) if size]))


def replay(demand: Demand, cpu: Cpu) -> Plan:
    """The layout that the runtime arrives at."""
    steps = enumerate(demand.steps)
    requests = [(step, padded(size)) for step, node in steps if node for size in cpu.scratch(node)]
    blocks = [*demand.blocks.values(), *_named(demand, requests)]
    # The runtime takes blocks of one size from the last to the first.
    order = sorted(blocks, key=lambda block: (block.offset is not None, block.size))[::-1]
    lowers, uppers, starts, ends = np.zeros((4, len(order)), np.int64)
    offsets = {}
    for count, block in enumerate(order):
        if (offset := block.offset) is None:
            live = np.flatnonzero((lowers[:count] < block.upper) & (uppers[:count] > block.lower))
            offset = _first_fit(starts[live], ends[live], block.size)
        offsets[block.id] = starts[count] = offset
        lowers[count], uppers[count], ends[count] = block.lower, block.upper, offset + block.size
    # The model's own offsets may overlap on purpose, which a group allows.
    grouped = (
        block
        if block.offset is None
        else GroupedBlock(block.id, block.lower, block.upper, block.size, group="model", shift=block.offset)
        for block in blocks
    )
    return checked_plan(tuple(grouped), offsets)


def _first_fit(starts: NDArray[np.int64], ends: NDArray[np.int64], size: int) -> int:
    """The lowest offset with `size` bytes free among extents that may overlap."""
    order = np.argsort(starts)
    candidates = np.concatenate(([0], np.maximum.accumulate(ends[order])))
    has_room = np.append(starts[order] - candidates[:-1] >= size, True)
    return int(candidates[has_room.argmax()])


def _named(demand: Demand, requests: list[tuple[int, int]]) -> Iterator[Block]:
    names = {block.id for block in demand.blocks.values()} if requests else set()
    for step, size in requests:
        name = f"scratch of step {step}"
        while name in names:
            name += "'"
        names.add(name)
        yield Block(name, step, step + 1, size, alignment=schema.ALIGNMENT)
