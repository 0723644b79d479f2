"""What every launch of a program does around its kernels: workspace, streams, pins and failures."""

from __future__ import annotations

import functools
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from tenure.compiler.lowering.backend import Failures, Launch
from tenure.compiler.lowering.scratch import Scratch
from tenure.cuda import workspace
from tenure.cuda.streams import handle_of
from tenure.cuda.workspace import Needs, Workspace
from tenure.memory import Tensor
from tenure.memory._native import Pins

if TYPE_CHECKING:
    from tenure.cuda.device import CudaDevice

_OPERATION = "launch"
_MOST_RECENT = 8


@dataclass(slots=True)
class Work:
    """A program for operands at given addresses. It keeps none of them alive."""

    run: Callable[[int], object]  # Takes a stream, as `Streams.run` gives it.
    parameters: object = None  # Host memory that `run` reads.
    setup: Callable[[int], object] | None = None  # Fills in the workspace, once for any number of runs.


class Launcher:
    """The base of a launch on a GPU. A subclass fills in `_prepare`."""

    def __init__(
        self, device: CudaDevice, systems: int, cells: int, *, collects: bool, waits: str = ""
    ) -> None:
        """`cells` is scratch in bytes. A launch `collects` failures if it can have some and has no `info`.

        `waits` says why a graph cannot capture the launch, if it cannot.
        """
        self._device, self._systems, self._collects = device, systems, collects
        self._needs = Needs(cells, 4 * systems * collects)
        # A loop sees the same few addresses again and again, since the pool reuses its blocks.
        self._recent: dict[Hashable, Work] = {}
        self._has_needs = any(self._needs)
        self._waits = "a step without info= waits for its failures; bind it with info=" if collects else waits

    def _prepare(self, pins: Pins, space: Workspace | None) -> Work:
        raise NotImplementedError

    @functools.cached_property
    def _held(self) -> tuple[Tensor, ...]:
        """What the work reads besides its operands and workspace."""
        return ()

    def __call__(self, operands: tuple[Any, ...], scratch: Scratch, stream: object, /) -> Failures | None:
        if stream is not None or not self._systems:
            return self.bind(operands, stream)(operands, scratch, stream)
        pins = Pins(operands, _OPERATION)
        _held = self._held and Pins(self._held, _OPERATION)
        if not self._has_needs:
            work = self._recent.get(words := pins.words) or self._remember(words, pins, None)
            self._device._streams.run(None, work.run)
            return None
        # `scratch` would hold its memory past the device's close(), so the device keeps the workspaces.
        idle = self._device._workspaces
        space = workspace.take(idle, self._device, self._needs)
        try:
            _space, key = Pins(space.tensors, _OPERATION), (pins.words, space.addresses)
            work = self._recent.get(key) or self._remember(key, pins, space)
            if work.setup:
                self._device._streams.run(None, work.setup)
            return self._run(work, space, None)
        finally:
            idle.append(space)

    def _remember(self, key: Hashable, pins: Pins, space: Workspace | None) -> Work:
        if len(self._recent) >= _MOST_RECENT:
            self._recent.clear()
        work = self._recent[key] = self._prepare(pins, space)
        return work

    def bind(self, operands: tuple[Any, ...], stream: object) -> Launch:
        """A launch of just these operands, which has all that it needs. No other stream shares its arena."""
        device = self._device
        refuse_binding_in_capture(device, stream)
        if stream is not None:
            device._streams.follow(handle_of(stream))
        if not self._systems:
            return lambda operands, scratch, stream: None
        space = Workspace(device, self._needs) if self._has_needs else None
        held = (
            *(x for x in operands if isinstance(x, Tensor)),
            *self._held,
            *(space.tensors if space else ()),
        )
        _pins = Pins(held, _OPERATION)
        work = self._prepare(Pins(operands, _OPERATION), space)
        if work.setup:
            device._streams.run(None, work.setup)
        if work.setup or self._held:  # A graph that captures the step will not wait for these.
            device._streams.wait()

        def launch(operands: tuple[Any, ...], scratch: Scratch, stream: object, /) -> Failures | None:
            pins = Pins(held, _OPERATION)
            if stream is None:
                return self._run(work, space, None)
            device._expose(pins)
            return self._run(work, space, handle_of(stream))

        return launch

    def _run(self, work: Work, space: Workspace | None, stream: int | None) -> Failures | None:
        streams = self._device._streams
        if not (space and self._collects):
            streams.run(stream, work.run, self._waits)
            return None

        def run(handle: int) -> None:
            flag = space.addresses.failed, 0, space.failed.nbytes
            self._device._context.call_within("cuMemsetD8Async", *flag, handle)
            work.run(handle)

        streams.run(stream, run, self._waits)
        if not space.failed.item():
            return None
        statuses = space.statuses[: self._systems].numpy()
        (positions,) = np.nonzero(statuses)
        return list(zip(positions.tolist(), statuses[positions].tolist(), strict=True))


def refuse_binding_in_capture(device: CudaDevice, stream: object) -> None:
    if stream is not None:
        device._refuse_capture(stream, "bind allocates and compiles; bind the step before the capture")
