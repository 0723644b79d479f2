"""The data of a plan. The formats and the report read this, so that `Plan` itself can call on them."""

from collections.abc import Mapping
from dataclasses import dataclass

from tenure.planning.block import Block


@dataclass(frozen=True, repr=False)
class Assignment:
    """An offset for every block. `Plan` describes the attributes."""

    blocks: tuple[Block, ...]
    offsets: Mapping[str, int]
    size: int
    lower_bound: int
    optimal: bool
    alignment: int = 1


def size_without_reuse(plan: Assignment) -> int:
    """The bytes needed if no block took another's place."""
    return sum(block.size for block in plan.blocks if block.alias_of is None)
