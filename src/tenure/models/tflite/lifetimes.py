"""From a model to blocks.

Each operator takes one step, in which its inputs and outputs are all live. One that runs subgraphs takes all
their steps instead. The runtime copies values into a subgraph and out again, by way of the operator's own
tensors, so two subgraphs are never live together, not even a loop's condition and its body.
"""

from collections import Counter
from collections.abc import Iterable

from tenure.errors import InputError
from tenure.models.tflite import schema
from tenure.models.tflite.model import Model, Tensor
from tenure.models.tflite.pins import share_overlapping_pins
from tenure.planning.block import Block

_MOST_NESTING = 64
_MOST_USES = 2_000_000
_LARGEST_TENSOR = (1 << 31) - schema.ALIGNMENT


def blocks_of(model: Model) -> tuple[list[Block], dict[int, str]]:
    """The blocks, and the id of each tensor that has one, by its index.

    Weights have none, and nor have variables: the runtime keeps those outside the planned part, unless the
    model gives them an offset. A tensor that no operator reaches is left to the runtime too.
    """
    timeline = _Timeline(model)
    timeline.run(0, ())
    spans = {index: span for index, span in timeline.spans.items() if not model.tensors[index].variable}
    for index, tensor in enumerate(model.tensors):
        if tensor.variable and model.offsets[index] != schema.UNPLANNED:
            spans[index] = (0, timeline.now)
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


class _Timeline:
    """The steps over which each tensor is needed, from its first use to its last."""

    def __init__(self, model: Model) -> None:
        self._model = model
        self._uses = 0
        self.now = 0
        self.spans: dict[int, tuple[int, int]] = {}

    def run(self, index: int, callers: tuple[int, ...]) -> None:
        if index in callers:
            raise InputError(f"subgraph {index} runs itself, so no fixed arena can hold the model")
        if len(callers) > _MOST_NESTING:
            raise InputError(f"subgraphs are nested more than {_MOST_NESTING} deep, which is the limit")
        subgraph = self._model.subgraphs[index]
        entry = self.now
        self._write(subgraph.inputs, entry, entry + 1)
        for operator in subgraph.operators:
            start = self.now
            for called in operator.subgraphs:
                self.run(called, (*callers, index))
            self.now = max(self.now, start + 1)
            self._read(operator.reads)
            self._write(operator.writes, start, self.now)
        self.now = max(self.now, entry + 1)
        self._read(subgraph.outputs)

    def _read(self, tensors: tuple[int, ...]) -> None:
        # What nothing has written, such as an NPU's scratch, is live from the very start, as in the runtime.
        self._write(tensors, 0, self.now)

    def _write(self, tensors: tuple[int, ...], lower: int, upper: int) -> None:
        self._uses += 1 + len(tensors)
        if self._uses > _MOST_USES:
            raise InputError(f"its operators use tensors more than {_MOST_USES:,} times, which is the limit")
        for index in tensors:
            self.spans[index] = (self.spans.get(index, (lower,))[0], upper)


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
