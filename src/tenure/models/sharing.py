"""Which results may lie in the bytes of one of their operands.

In `b = relu(a); c = reshape(b); d = add(c, b)`, all four tensors can share their bytes: `a` is dead after the
first step, `c` is a view, and the last step is the last to read those bytes under either name.
"""

import math
from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import replace

from tenure.models.graph import Key
from tenure.models.lifetimes import Timeline
from tenure.planning.block import Block


def shared_bytes(timeline: Timeline[Key], planned: Collection[Key], kept: Collection[Key]) -> dict[Key, Key]:
    """For each result that can take an operand's bytes, the first tensor that holds them.

    Args:
        timeline: The network. Its operators say what their kernels allow, types and shapes included.
        planned: The tensors that may share. Constants, and tensors that have a place already, may not.
        kept: The tensors that must never be overwritten, such as the outputs of every graph.
    """
    roots: dict[Key, Key] = {}
    # For each root, the step from which nothing needs its bytes under any name.
    free_from: dict[Key, float] = {tensor: upper for tensor, (_, upper) in timeline.spans.items()}
    free_from.update(dict.fromkeys(kept, math.inf))
    writes = Counter(tensor for operator in timeline.steps if operator for tensor in operator.writes)
    for step, operator in enumerate(timeline.steps):
        if operator is None or not operator.writes or (result := operator.writes[0]) not in planned:
            continue
        # A tensor that is written twice, or read before it is written, holds more than this result.
        if timeline.spans[result][0] != step or writes[result] > 1:
            continue
        is_view = operator.view_of is not None
        for operand in operator.overwrites if operator.view_of is None else (operator.view_of,):
            if operand == result or operand not in planned or writes[operand] > 1:
                continue
            root = roots.get(operand, operand)
            if is_view or free_from[root] == step + 1:
                roots[result] = root
                free_from[root] = max(free_from[root], free_from[result])
                break
    return roots


def with_aliases(blocks: Mapping[Key, Block], roots: Mapping[Key, Key]) -> list[Block]:
    """The blocks, where each tensor that shares bytes is an alias of its root."""
    return [
        replace(block, alias_of=blocks[roots[tensor]].id) if tensor in roots else block
        for tensor, block in blocks.items()
    ]
