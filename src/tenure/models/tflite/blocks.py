"""From a model to blocks."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import cast

from tenure.errors import InputError
from tenure.models.lifetimes import Timeline
from tenure.models.sharing import shared_bytes, with_sharing
from tenure.models.tflite import schema
from tenure.models.tflite.model import Node, Subgraph, Tensor
from tenure.models.tflite.pins import share_overlapping_pins
from tenure.planning.block import Block

_LARGEST_TENSOR = (1 << 31) - schema.ALIGNMENT


@dataclass(frozen=True)
class Demand:
    """What a model needs of the planned part of the arena.

    Weights need nothing, and nor do variables: the runtime keeps those outside the planned part, unless the
    model gives them an offset. A tensor that no operator reaches is left to the runtime too.

    Attributes:
        blocks: Each tensor's own block, with its pin, before any sharing.
    """

    subgraphs: Sequence[Subgraph]
    timeline: Timeline[Tensor]
    blocks: Mapping[Tensor, Block]

    @property
    def steps(self) -> list[Node | None]:
        return cast("list[Node | None]", self.timeline.steps)

    def tensor_blocks(self, in_place: bool) -> list[Block]:
        """The blocks to plan. With `in_place`, results share the bytes of operands where kernels allow it."""
        places = {}
        if in_place:
            sizes = {tensor: tensor.size for tensor, block in self.blocks.items() if block.offset is None}
            outputs = [tensor for subgraph in self.subgraphs for tensor in subgraph.outputs]
            places = shared_bytes(self.timeline, sizes, outputs)
        return share_overlapping_pins(with_sharing(self.blocks, places))


def demand_of(subgraphs: Sequence[Subgraph], pins: Mapping[Tensor, int]) -> Demand:
    timeline = Timeline(subgraphs)
    tensors = [tensor for subgraph in subgraphs for tensor in subgraph.tensors]
    needed = {
        index: tensor
        for index, tensor in enumerate(tensors)
        if not tensor.constant and tensor in (pins if tensor.variable else timeline.spans) and _size(tensor)
    }
    blocks = {}
    for tensor, name in zip(needed.values(), _unique_names(needed), strict=True):
        pin = pins.get(tensor)
        span = (0, timeline.end) if tensor.variable else timeline.spans[tensor]
        alignment = 1 if pin and pin % schema.ALIGNMENT else schema.ALIGNMENT
        blocks[tensor] = Block(name, *span, padded(tensor.size), alignment=alignment, offset=pin)
    return Demand(subgraphs, timeline, blocks)


def padded(size: int) -> int:
    return size + -size % schema.ALIGNMENT


def _size(tensor: Tensor) -> int:
    if tensor.type not in schema.ELEMENT_SIZES:
        raise InputError(f"tensor {tensor.name!r} has type {tensor.type}, whose elements have no known size")
    if min(tensor.shape, default=0) < 0:
        raise InputError(
            f"tensor {tensor.name!r} has the open shape {list(tensor.shape[:8])}; "
            "convert the model with fixed shapes"
        )
    size = schema.ELEMENT_SIZES[tensor.type]
    for length in sorted(tensor.shape):
        size *= length
        if size > _LARGEST_TENSOR:
            raise InputError(f"tensor {tensor.name!r} takes 2 GiB or more, which no offline plan can hold")
    return size


def _unique_names(tensors: Mapping[int, Tensor]) -> list[str]:
    """Each tensor's name, with `#INDEX` after one that is missing or shared."""
    uses = Counter(tensor.name for tensor in tensors.values())
    names = []
    for index, tensor in tensors.items():
        name = tensor.name
        if not name or uses[name] > 1:
            while (name := f"{name}#{index}") in uses:
                pass
        names.append(name)
    return names
