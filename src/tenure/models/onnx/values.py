"""What is known of a tensor before the model runs."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, TypeProto, helper, numpy_helper
from onnx.external_data_helper import uses_external_data

# Only a tensor of at most this many elements is ever read or computed, which is ample for a shape.
SMALL = 1 << 16

# ONNX packs these with no padding between elements. By name, since an older `onnx` lacks some.
_PACKED_BITS = {
    **dict.fromkeys(("INT2", "UINT2"), 2),
    **dict.fromkeys(("INT4", "UINT4", "FLOAT4E2M1"), 4),
    **dict.fromkeys(("FLOAT6E2M3", "FLOAT6E3M2"), 6),
}


@dataclass(frozen=True, eq=False)
class Value:
    """A tensor, sequence or other value of a graph.

    Attributes:
        type: Its type, which may be incomplete or empty.
        constant: Whether it follows from the weights alone, and so needs no place in the arena.
        compute: Works out its contents, if the weights and the inputs' shapes decide them.
        sources: The values whose contents `compute` reads.
        external: The name of a weight in another file on which its contents depend, if any.
    """

    type: TypeProto = field(default_factory=TypeProto)
    constant: bool = False
    compute: Callable[[], NDArray[Any]] | None = None
    sources: tuple["Value", ...] = ()
    external: str = ""

    @classmethod
    def of(cls, element: int, shape: Sequence[int | None] | None) -> "Value":
        return cls(helper.make_tensor_type_proto(element, shape))

    @classmethod
    def stored(cls, tensor: TensorProto) -> "Value":
        kind = helper.make_tensor_type_proto(tensor.data_type, list(tensor.dims))
        if uses_external_data(tensor):
            return cls(kind, constant=True, external=tensor.name)
        small = math.prod(tensor.dims) <= SMALL
        return cls(kind, constant=True, compute=partial(numpy_helper.to_array, tensor) if small else None)

    @property
    def element(self) -> int:
        return self.type.tensor_type.elem_type

    @cached_property
    def shape(self) -> tuple[int, ...] | None:
        """None unless this is a tensor whose element type and every length are known."""
        tensor = self.type.tensor_type
        lengths = tuple(axis.dim_value if axis.HasField("dim_value") else -1 for axis in tensor.shape.dim)
        return lengths if self.element and tensor.HasField("shape") and min(lengths, default=0) >= 0 else None

    @property
    def lengths(self) -> tuple[int, ...]:
        """The shape of an input that its operator requires."""
        if self.shape is None:
            raise ValueError("an input is missing")
        return self.shape

    @property
    def bits(self) -> int | None:
        """The size of one element, if it has a fixed one."""
        if self.element == TensorProto.STRING or self.element not in helper.get_all_tensor_dtypes():
            return None
        whole_bytes = helper.tensor_dtype_to_np_dtype(self.element).itemsize
        return _PACKED_BITS.get(TensorProto.DataType.Name(self.element), 8 * whole_bytes)

    @cached_property
    def size(self) -> int | None:
        """In bytes."""
        bits = self.bits
        return None if self.shape is None or bits is None else (math.prod(self.shape) * bits + 7) // 8

    @property
    def contents(self) -> NDArray[Any] | None:
        """Computed on demand, since few values ever decide a shape."""
        # Sources go first, from a stack: a chain of nodes may be longer than Python can recurse.
        pending = [self]
        while pending:
            if waiting := [source for source in pending[-1].sources if "_computed" not in vars(source)]:
                pending += waiting
            else:
                contents = pending.pop()._computed
        return contents

    @cached_property
    def _computed(self) -> NDArray[Any] | None:
        return self.compute() if self.compute else None

    @property
    def scalar(self) -> int | None:
        """The contents of a condition or a count."""
        return None if self.contents is None or self.contents.size != 1 else int(self.contents.item())


Rule = Callable[[NodeProto, Sequence[Value]], list[Value]]
"""Gives a node's outputs for its inputs. An input that is omitted is an empty `Value`."""


def larger(first: Value, second: Value) -> Value:
    """The first, unless both sizes are known and the second is larger."""
    return second if first.size is not None and (second.size or 0) > first.size else first
