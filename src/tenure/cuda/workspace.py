"""The device memory that a launch needs besides its operands."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tenure.memory import Arena, Device, Tensor
from tenure.planning import Block, plan


class Needs(NamedTuple):
    """In bytes."""

    cells: int  # Every thread's scratch.
    statuses: int  # What stands in for `info`.


class Addresses(NamedTuple):
    cells: int
    statuses: int
    failed: int


class Workspace:
    def __init__(self, device: Device, needs: Needs) -> None:
        self.needs = needs
        blocks = [Block(name, 0, 1, size) for name, size in {**needs._asdict(), "failed": 4}.items()]
        self._arena = Arena(plan(blocks, alignment=device._alignment, strategy="greedy"), device)
        self.cells = self._arena.tensor("cells", needs.cells, np.uint8)
        self.statuses = self._arena.tensor("statuses", needs.statuses // 4, np.int32)
        self.failed: Tensor = self._arena.tensor("failed", (), np.int32)
        """Set if any status is, so that a call in which all goes well reads back only this."""
        self.tensors = (self.cells, self.statuses, self.failed)
        self.addresses = Addresses(*(tensor._pin().address for tensor in self.tensors))


def take(idle: list[Workspace], device: Device, needs: Needs) -> Workspace:
    """An idle workspace, or in its place one that serves both its programs and this one."""
    try:
        workspace = idle.pop()
    except IndexError:
        return Workspace(device, needs)
    both = Needs(*map(max, needs, workspace.needs))
    if both == workspace.needs:
        return workspace
    del workspace  # Back to the pool, before a larger one is asked of it.
    return Workspace(device, both)
