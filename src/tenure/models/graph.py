"""The operator graph that every format describes its networks with.

A graph says only who reads and writes which tensor, and in what order. Each format names its tensors in its
own way, by any key that can be hashed.
"""

from collections.abc import Hashable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True, slots=True)
class Operator(Generic[Key]):
    """One step of a network.

    Attributes:
        reads: The tensors that it takes.
        writes: The tensors that it makes. The first of them is its *result*.
        subgraphs: The graphs that it runs, as a branch or a loop does, by their index in the network.
        view_of: The operand whose very bytes the result holds, as after a reshape or a contiguous slice.
        view_shift: How far into that operand they start.
        parts: The operands that the result holds unchanged, as a concatenation does, and where each starts.
        overwrites: The operands that the kernel still reads correctly while it writes the result over them.
    """

    reads: tuple[Key, ...]
    writes: tuple[Key, ...]
    _: KW_ONLY
    subgraphs: tuple[int, ...] = ()
    view_of: Key | None = None
    view_shift: int = 0
    parts: tuple[tuple[Key, int], ...] = ()
    overwrites: tuple[Key, ...] = ()


@dataclass(frozen=True)
class Graph(Generic[Key]):
    """Operators in the order in which they run."""

    inputs: tuple[Key, ...]
    outputs: tuple[Key, ...]
    operators: Sequence[Operator[Key]]
