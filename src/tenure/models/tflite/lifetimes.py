"""From a model to blocks."""

from collections import Counter
from collections.abc import Iterable

from tenure.errors import InputError
from tenure.models.lifetimes import Timeline
from tenure.models.tflite import schema
from tenure.models.tflite.model import Model, Tensor
from tenure.models.tflite.pins import share_overlapping_pins
from tenure.planning.block import Block

_LARGEST_TENSOR = (1 << 31) - schema.ALIGNMENT


def blocks_of(model: Model) -> tuple[list[Block], dict[int, str]]:
    """The blocks, and the id of each tensor that has one, by its index.

    Weights have none, and nor have variables: the runtime keeps those outside the planned part, unless the
    model gives them an offset. A tensor that no operator reaches is left to the runtime too.
    """
    timeline = Timeline(model.subgraphs)
    spans = {index: span for index, span in timeline.spans.items() if not model.tensors[index].variable}
    for index, tensor in enumerate(model.tensors):
        if tensor.variable and model.offsets[index] != schema.UNPLANNED:
            spans[index] = (0, timeline.end)
    sizes = {
        index: _size(model.tensors[index]) for index in sorted(spans) if not model.tensors[index].constant
    }
    ids = _unique_names(model, [index for index, size in sizes.items() if size])

    blocks = []
    for index, name in ids.items():
        pin = None if model.offsets[index] == schema.UNPLANNED else model.offsets[index]
        alignment = 1 if pin and pin % schema.ALIGNMENT else schema.ALIGNMENT
        blocks.append(Block(name, *spans[index], sizes[index], alignment=alignment, offset=pin))
    return share_overlapping_pins(blocks), ids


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
    return size + -size % schema.ALIGNMENT


def _unique_names(model: Model, indices: Iterable[int]) -> dict[int, str]:
    """Each tensor's name, with `#INDEX` after one that is missing or shared."""
    names = {index: model.tensors[index].name for index in indices}
    uses = Counter(names.values())
    for index, name in names.items():
        if not name or uses[name] > 1:
            while (name := f"{name}#{index}") in uses:
                pass
            names[index] = name
    return names
