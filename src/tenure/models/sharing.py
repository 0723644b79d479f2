"""Which tensors may lie in the bytes of others.

In `b = relu(a); c = reshape(b); d = add(c, b)`, all four tensors can share their bytes: `a` is dead after the
first step, `c` is a view, and the last step is the last to read those bytes under either name.

Tensors that share form a *family*, which lies within the bytes of its *root*. A slice joins its operand's
family, and the parts of a concatenation bring their families into the result's. Two members that are live
together hold the same values wherever they overlap.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Generic

from tenure.models.graph import Key, Operator
from tenure.models.lifetimes import Timeline
from tenure.planning.block import Block, GroupedBlock

Place = tuple[Key, int]
"""A root, and how far into it a tensor starts."""


def shared_bytes(
    timeline: Timeline[Key], sizes: Mapping[Key, int], kept: Collection[Key]
) -> dict[Key, Place[Key]]:
    """The place of each tensor that lies in another.

    Args:
        timeline: The network. Its operators say what their kernels allow, types and shapes included.
        sizes: The bytes, without padding, of the tensors that may share. Constants may not, and nor may
            tensors that have a place already.
        kept: The tensors that must never be overwritten, such as the outputs of every graph.
    """
    # A tensor that is written twice holds more than one result.
    writes = Counter(tensor for operator in timeline.steps if operator for tensor in operator.writes)
    families = _Families(
        {tensor: size for tensor, size in sizes.items() if writes[tensor] < 2},
        {tensor: upper for tensor, (_, upper) in timeline.spans.items()} | dict.fromkeys(kept, math.inf),
    )
    for step, operator in enumerate(timeline.steps):
        if operator and operator.writes and timeline.spans[operator.writes[0]][0] == step:
            families.admit(operator, step)
    return {tensor: families.place(tensor) for tensor in families.parents}


def with_sharing(blocks: Mapping[Key, Block], places: Mapping[Key, Place[Key]]) -> list[Block]:
    """The blocks, with a family as aliases if all its members have one size, and as a rigid group if not."""
    uneven = {root for tensor, (root, _) in places.items() if blocks[tensor].size != blocks[root].size}
    shared = []
    for tensor, block in blocks.items():
        root, shift = places.get(tensor, (tensor, 0))
        if root in uneven:
            extent = block.id, block.lower, block.upper, block.size
            block = GroupedBlock(*extent, alignment=block.alignment, group=blocks[root].id, shift=shift)
        elif root != tensor:
            block = replace(block, alias_of=blocks[root].id)
        shared.append(block)
    return shared


class _Families(Generic[Key]):
    """A disjoint-set forest, in which each tensor lies at a shift within its parent."""

    def __init__(self, sizes: Mapping[Key, int], uppers: Mapping[Key, float]) -> None:
        self._sizes = sizes
        self._uppers = uppers
        self._members: dict[Key, list[Key]] = defaultdict(list)  # Of each root, but for itself and the dead.
        self.parents: dict[Key, Place[Key]] = {}

    def place(self, tensor: Key) -> Place[Key]:
        shift = 0
        while tensor in self.parents:
            tensor, more = self.parents[tensor]
            shift += more
        return tensor, shift

    def admit(self, operator: Operator[Key], step: int) -> None:
        """Let the operator's result share all that it safely can."""
        result = operator.writes[0]
        if result not in self._sizes or result in operator.reads:
            return
        if operator.view_of is not None:
            if operator.view_of in self._sizes:
                self._enter(result, operator.view_of, operator.view_shift)
            return
        for part, shift in operator.parts:
            if part in self._sizes and self._fills_root(part) and self.place(part)[0] != result:
                root = self.place(part)[0]
                self.parents[root] = result, shift
                self._members[result] += [root, *self._members.pop(root, ())]
        operands = [tensor for tensor in operator.overwrites if tensor in self._sizes]
        # A result that fills its root can later become a part of a concatenation.
        for operand in sorted(operands, key=self._fills_root, reverse=True):
            if self._may_overwrite(operand, step):
                self._enter(result, operand, 0)
                return

    def _enter(self, tensor: Key, host: Key, within: int) -> None:
        root, shift = self.place(host)
        self.parents[tensor] = root, shift + within
        self._members[root].append(tensor)

    def _fills_root(self, tensor: Key) -> bool:
        return self._sizes[self.place(tensor)[0]] == self._sizes[tensor]

    def _may_overwrite(self, operand: Key, step: int) -> bool:
        root, start = self.place(operand)
        end = start + self._sizes[operand]
        self._members[root] = [member for member in self._members[root] if self._uppers[member] > step]
        for member in (root, *self._members[root]):
            first = self.place(member)[1]
            last = first + self._sizes[member]
            # A tensor that dies in this step is an operand, which is safe only element for element.
            safe_until = step + 1 if (first, last) == (start, end) else step
            if first < end and start < last and self._uppers[member] > safe_until:
                return False
        return True
