"""The arena: one allocation that holds a plan."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Self

from numpy.typing import DTypeLike

from tenure.errors import FreedError, InputError
from tenure.memory import _native, registry
from tenure.memory.backend import Device
from tenure.memory.tensor import Shape, Tensor

if TYPE_CHECKING:
    from tenure.planning import Plan


class Arena:
    """One allocation, in which each block of a plan lies at its offset.

    Blocks whose lifetimes do not meet may share bytes, so a tensor's values last only as long as its block.

    Raises:
        InvalidPlanError: The plan does not pass `verify`.
    """

    __slots__ = ("__weakref__", "_bytes", "_owner", "_plan", "_windows")

    def __init__(self, plan: Plan, device: str | Device = "cpu") -> None:
        from tenure.planning import Plan, verify

        if not isinstance(plan, Plan):
            raise InputError(f"Arena: expected a Plan, as from tenure.plan, not {type(plan).__name__}")
        verify(plan)
        self._plan = plan
        self._windows = {block.id: (plan.offsets[block.id], block.size) for block in plan.blocks}

        # Offsets are aligned from the arena's start, so the start must be a multiple of every alignment.
        device = registry.resolve(device)
        alignment = math.lcm(device._alignment, plan.alignment, *{block.alignment for block in plan.blocks})
        slack = alignment - device._alignment if plan.size else 0
        self._owner = _native.empty(plan.size + slack, "uint8", device, "Arena")
        start = -self._owner._pin().address % alignment if slack else 0
        self._bytes = self._owner[start : start + plan.size]

    @property
    def plan(self) -> Plan:
        return self._plan

    @property
    def device(self) -> Device:
        return self._owner.device

    def tensor(self, id: str, shape: Shape, dtype: DTypeLike) -> Tensor:
        """A view at the start of a block. It must fit in the block, whose offset must suit the dtype."""
        operation = "Arena.tensor"
        self._check(operation)
        if not isinstance(id, str) or id not in self._windows:
            raise InputError(
                f"{operation}: the plan has no block {id!r}; its ids are the keys of plan.offsets"
            )
        offset, size = self._windows[id]
        dtype = _native.parse_dtype(dtype, operation)
        # A GPU loads a complex number whole, where NumPy aligns it only to its parts.
        alignment = dtype.alignment if self.device._host else dtype.itemsize
        if offset % alignment:
            raise InputError(
                f"{operation}: the block {id!r} lies at offset {offset}, which is misaligned for {dtype}; "
                f"plan with alignment={alignment} or a multiple of it"
            )
        return self._bytes[offset : offset + size]._window(0, shape, dtype, f"{operation}({id!r})")

    def close(self) -> None:
        """Free the memory. Its tensors then raise `FreedError`, and exports stay valid. May be repeated."""
        self._owner.close()

    def __enter__(self) -> Self:
        self._check("Arena.__enter__")
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        state = "closed " if self._owner._freed else ""
        return (
            f"<{state}Arena of {len(self._windows)} blocks, size={self._bytes.size}, device='{self.device}'>"
        )

    def __reduce__(self) -> tuple[Any, ...]:
        self._check("pickle")
        return type(self), (self._plan, self.device), self._bytes

    def __setstate__(self, contents: Tensor) -> None:
        self._bytes.copy_from(contents)

    def _check(self, operation: str = "Arena") -> None:
        if self._owner._freed:
            self.device._check(operation)
            raise FreedError(f"{operation}: this arena was closed; make a new one from its plan")

    def _pin(self) -> _native.Pin:
        self._check()
        return self._bytes._pin()
