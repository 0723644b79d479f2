"""A TFLite model in memory: the shared operator graph, with what TFLite's kernels and files add to it."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tenure.models.graph import Graph, Operator
from tenure.models.tflite import schema
from tenure.models.tflite.flatbuffer import Table
from tenure.models.tflite.window import Window

_MOST_AXES = 6


@dataclass(frozen=True, slots=True, eq=False)
class Quantization:
    """A scale and a zero point for a whole tensor, or for each index of `axis`. `table` is the file's."""

    scales: NDArray[np.float32]
    zero_points: NDArray[np.int64]
    axis: int
    table: Table | None = None

    def equals(self, other: "Quantization") -> bool:
        return np.array_equal(self.scales, other.scales) and np.array_equal(
            self.zero_points, other.zero_points
        )


@dataclass(frozen=True, slots=True, eq=False)
class Tensor:
    """A tensor, which is its own key in the graph.

    Attributes:
        data: A constant's bytes, if they are its elements in order. The last axis runs over one element.
        table: Where the file describes it. One that a rewrite made has none.
        index: Its index in its subgraph, or that of the tensor which a rewrite cut it from.
    """

    name: str
    shape: tuple[int, ...]
    type: int
    quantization: Quantization | None = None
    _: KW_ONLY
    constant: bool = False
    variable: bool = False
    data: NDArray[np.uint8] | None = None
    table: Table | None = None
    index: int = -1

    @property
    def size(self) -> int:
        """Its bytes, without padding."""
        return math.prod(self.shape) * schema.ELEMENT_SIZES[self.type]

    @property
    def is_regular(self) -> bool:
        """Whether it has elements, of a known size, in a shape that the kernels take."""
        known = self.type in schema.ELEMENT_SIZES
        return known and len(self.shape) <= _MOST_AXES and min(self.shape, default=1) > 0

    def integers(self) -> list[Any] | None:
        """The values of a constant of indices, in nested lists."""
        if self.data is None or self.type not in (schema.Type.INT32, schema.Type.INT64):
            return None
        values: list[Any] = np.atleast_1d(self.data.view(f"<i{self.data.shape[-1]}")[..., 0]).tolist()
        return values


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Node(Operator[Tensor]):
    """An operator.

    Attributes:
        code: Which one, as in `codes.CODES`.
        operands: Its inputs by position, with None for one that is omitted.
        results: Its outputs. `writes` has its intermediate tensors too.
        understood: Whether its operands and options are those that Tenure expects of this operator. If not,
            it shares no bytes and is never rewritten.
        window: That of a convolution or a pool.
        axis: That of a concatenation, counted from the front.
        table: Where the file describes it, or the operator that a rewrite cut it from.
    """

    code: str
    operands: tuple[Tensor | None, ...]
    results: tuple[Tensor, ...]
    understood: bool
    window: Window | None = None
    axis: int | None = None
    custom_name: str = ""
    table: Table | None = None

    @property
    def name(self) -> str:
        return self.custom_name or self.code

    @property
    def is_regular(self) -> bool:
        """Whether it has an operand and a result, and all its operands and results are regular."""
        if self.understood:
            return True
        return bool(self.reads and self.results) and all(t.is_regular for t in (*self.reads, *self.results))


@dataclass(frozen=True)
class Subgraph(Graph[Tensor]):
    operators: Sequence[Node]
    tensors: tuple[Tensor, ...]


@dataclass(frozen=True)
class Model:
    """A model file.

    Attributes:
        offsets: The tensors that its offline plan places.
        offsets_at: Where that plan's offsets lie in the file, if it has one.
        metadata: The names of its metadata entries.
    """

    content: bytes
    subgraphs: tuple[Subgraph, ...]
    offsets: Mapping[Tensor, int]
    offsets_at: int | None
    metadata: tuple[str, ...]

    @property
    def main(self) -> Subgraph:
        return self.subgraphs[0]

    @property
    def tensors(self) -> list[Tensor]:
        """Those of all the subgraphs, one after another, which is the order of an offline plan."""
        return [tensor for subgraph in self.subgraphs for tensor in subgraph.tensors]

    @property
    def nodes(self) -> list[Node]:
        return [node for subgraph in self.subgraphs for node in subgraph.operators]
