"""What a plan's file says, before it is verified."""

from dataclasses import dataclass

from tenure.planning.block import Block


@dataclass(frozen=True)
class StoredPlan:
    blocks: tuple[Block, ...]
    offsets: dict[str, int]
    alignment: int = 1
    size: int | None = None
