"""Making new operators and tensors, and putting them in an order that frees memory early."""

from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from tenure.models.tflite.kernels import make_node
from tenure.models.tflite.model import Node, Subgraph, Tensor
from tenure.models.tflite.schema import Type
from tenure.models.tflite.window import Window

ROWS, CHANNELS = 1, -1
_MOST_PARTS = 10  # Of one CONCATENATION.


def can_cut(tensor: Tensor) -> bool:
    """Whether SLICE, PAD and CONCATENATION all take this tensor."""
    if (scale := tensor.quantization) and (
        scale.scales.size > 1 or (tensor.type == Type.INT16 and scale.zero_points.any())
    ):
        return False
    return tensor.type in (Type.FLOAT32, Type.INT8, Type.INT16)


def resized(shape: tuple[int, ...], axis: int, length: int) -> tuple[int, ...]:
    axis %= len(shape)
    return (*shape[:axis], length, *shape[axis + 1 :])


def like(tensor: Tensor, shape: tuple[int, ...], note: str) -> Tensor:
    """A new tensor with this one's type and scale. Its name is short, since names take flash."""
    return Tensor(
        f"tensor {tensor.index}, {note}", shape, tensor.type, tensor.quantization, index=tensor.index
    )


def subgraph_of(nodes: Sequence[Node], inputs: tuple[Tensor, ...], outputs: tuple[Tensor, ...]) -> Subgraph:
    """The subgraph that has these operators, and only the tensors that it uses."""
    used = (tensor for node in nodes for tensor in (*node.reads, *node.writes))
    return Subgraph(inputs, outputs, nodes, tuple(dict.fromkeys((*inputs, *used, *outputs))))


@lru_cache(1 << 14)
def indices(values: tuple[int, ...], shape: tuple[int, ...]) -> Tensor:
    """A constant. Equal ones are one tensor, since each tensor costs the runtime memory."""
    data = np.array(values, "<i4").view(np.uint8).reshape(*shape, 4)
    return Tensor("indices", shape, Type.INT32, constant=True, data=data)


class Draft:
    """The operators that take the place of some others."""

    def __init__(self) -> None:
        # Each run is one operator and the early slices of its result. The first has those of the inputs.
        self._runs: list[list[Node]] = [[]]
        self._marks: list[int] = []
        self._run_of: dict[Tensor, list[Node]] = {}

    def nodes(self) -> list[Node]:
        return [node for run in self._runs for node in run]

    def mark(self) -> None:
        """Start the next band or group."""
        self._marks.append(len(self._runs))

    def phases(self) -> list[list[Node]]:
        """The operators from each mark to the next. Those before the first mark go with it."""
        bounds = pairwise([0, *self._marks[1:], len(self._runs)])
        return [[node for run in self._runs[first:last] for node in run] for first, last in bounds]

    def add(self, node: Node) -> None:
        self._runs.append([node])
        self._run_of.update(dict.fromkeys(node.results, self._runs[-1]))

    def repeat(
        self, node: Node, operands: Iterable[Tensor | None], result: Tensor, window: Window | None = None
    ) -> None:
        """Add the same operator on other tensors. Padding that a file cannot express gets a PAD before it."""
        source, *others = operands
        window = window or node.window
        if source and window and not window.is_stock(source.shape):
            (*_, top, bottom), (*_, left, right) = window
            batch, height, width, channels = source.shape
            padded = like(source, (batch, top + height + bottom, left + width + right, channels), "padded")
            amounts = indices((0, 0, top, bottom, left, right, 0, 0), (4, 2))
            self.add(make_node("PAD", (source, amounts), (padded,)))
            source, window = padded, window.valid()
        self.add(
            make_node(
                node.code, (source, *others), (result,), window=window, axis=node.axis, table=node.table
            )
        )

    def rows(self, tensor: Tensor, first: int, count: int, note: str, early: bool = True) -> Tensor:
        """Some rows of an image. An `early` slice runs as soon as the image exists, so the rest can die."""
        if count == tensor.shape[ROWS]:
            return tensor
        result = like(tensor, resized(tensor.shape, ROWS, count), note)
        bounds = indices((0, first, 0, 0), (4,)), indices(result.shape, (4,))
        node = make_node("SLICE", (tensor, *bounds), (result,))
        if early:
            self._run_of[result] = self._run_of.get(tensor, self._runs[0])
            self._run_of[result].append(node)
        else:
            self.add(node)
        return result

    def join(self, parts: Sequence[Tensor], axis: int, result: Tensor) -> None:
        while len(parts) > _MOST_PARTS:
            some = parts[: min(_MOST_PARTS, len(parts) - _MOST_PARTS + 1)]
            joined = like(
                result, resized(result.shape, axis, sum(part.shape[axis] for part in some)), "joined"
            )
            self.join(some, axis, joined)
            parts = [joined, *parts[len(some) :]]
        self.add(make_node("CONCATENATION", tuple(parts), (result,), axis=axis % len(result.shape)))
