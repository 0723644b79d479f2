"""What a function does to one system, as a graph of typed operations on small arrays.

`operations` lists the operations, `building` adds them to a graph, and `evaluator` defines what they mean.
"""

from __future__ import annotations

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from tenure.compiler.ir.layout import Layout, Shape

DType = np.dtype[Any]
BOOL, INT32, INT64 = np.dtype(np.bool_), np.dtype(np.int32), np.dtype(np.int64)

_row_major = functools.lru_cache(maxsize=1024)(Layout.row_major)


class Type(NamedTuple):
    """The dtype is the graph's float type, bool or an integer type, which for an output is int32 or int64.

    An integer has the range in which the float type is exact, and is NaN after a failure.
    """

    shape: Shape
    dtype: DType

    @property
    def layout(self) -> Layout:
        """How views number the elements."""
        return _row_major(self.shape)


class Source(NamedTuple):
    """The place in the user's code that made a node."""

    file: str
    line: int
    instruction: int  # Tells apart the operations of one line.


@dataclass(eq=False, slots=True, repr=False)
class Node:
    """It is never changed. It is not frozen only because that would slow every pass."""

    operation: str
    inputs: tuple[View, ...]
    results: tuple[Type, ...]
    detail: Any = None  # Whatever else the operation needs, which is fixed while tracing.
    regions: tuple[Graph, ...] = ()
    source: Source | None = None

    def values(self) -> list[Value]:
        return [Value(self, index) for index in range(len(self.results))]

    def views(self) -> tuple[View, ...]:
        """Each result, whole."""
        return tuple([View(Value(self, index), type.layout) for index, type in enumerate(self.results)])

    @property
    def has_effect(self) -> bool:
        """Whether it must run even if nothing reads its results."""
        return self.operation == "fail" or any(region.has_effect for region in self.regions)

    def __repr__(self) -> str:
        return f"<{self.operation} node>"


class Value(NamedTuple):
    """One result of a node."""

    node: Node
    result: int

    @property
    def type(self) -> Type:
        return self.node.results[self.result]

    @property
    def layout(self) -> Layout:
        return self.node.results[self.result].layout


class View(NamedTuple):
    """Some elements of a value. Operations read through views, so slices and transposes are no work."""

    value: Value
    layout: Layout

    @property
    def shape(self) -> Shape:
        return self.layout.shape

    @property
    def dtype(self) -> DType:
        return self.value.type.dtype

    @property
    def type(self) -> Type:
        return Type(self.shape, self.dtype)

    @property
    def is_whole(self) -> bool:
        """Whether the view shows each element of its value once, in whatever order."""
        return self.layout.covers(self.value.layout.size)

    def transposed(self, axes: Sequence[int] | None = None) -> View:
        return View(self.value, self.layout.transposed(axes))

    def broadcast_to(self, shape: Shape) -> View:
        return self if shape == self.shape else View(self.value, self.layout.broadcast_to(shape))


@dataclass(frozen=True, eq=False, repr=False)
class Graph:
    """A function, or a region of a node. A region is closed: what it reads from outside is an input."""

    dtype: DType  # float32 or float64
    inputs: tuple[Node, ...]  # Each is an `argument`.
    nodes: tuple[Node, ...]  # In the order in which they run, which decides a system's first failure.
    outputs: tuple[View, ...]
    has_effect: bool = field(init=False)  # Found once, since every region around this one asks.

    def __post_init__(self) -> None:
        object.__setattr__(self, "has_effect", any(node.has_effect for node in self.nodes))

    def walk(self) -> Iterator[Node]:
        """Every node, with those of the regions."""
        for node in self.nodes:
            yield node
            for region in node.regions:
                yield from region.walk()
