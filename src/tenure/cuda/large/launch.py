"""Gives a schedule's commands their addresses, and runs them."""

from __future__ import annotations

import math
from array import array
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from tenure.compiler.lowering.backend import Batch
from tenure.compiler.lowering.program import Program
from tenure.cuda.large.kernels import Kernels, Sweep
from tenure.cuda.large.places import Bases, Place
from tenure.cuda.large.schedule import Clear, Command, Loop, Schedule
from tenure.cuda.large.translation import FAILED, INFO, Translation
from tenure.cuda.launches import Launcher, Work
from tenure.cuda.libraries import BLAS
from tenure.cuda.workspace import Workspace
from tenure.memory import Tensor
from tenure.memory._native import Pins

if TYPE_CHECKING:
    from tenure.cuda.device import CudaDevice

_NUMBERS, _FOR_BLAS = "numbers", "cuBLAS"  # Blocks of the workspace.
_HOPPER = 90  # NVIDIA advises 32 MiB of workspace for cuBLAS on this compute capability, and 4 before it.

_Run = Callable[[int], object]  # Takes the stream.


class LargeLaunch(Launcher):
    def __init__(self, program: Program, constants: Tensor, batch: Batch, device: CudaDevice) -> None:
        self._has_info, self._held = batch.has_info, (constants,)
        self._kernels = Kernels(device, program.dtype, len(batch.shape))
        self._schedule = schedule = Schedule(program.dtype, batch.shape, device._libraries)
        translation = Translation(program, batch, schedule)
        schedule.sizes[_NUMBERS] = 8 * program.inputs
        if BLAS in schedule.loaded:
            schedule.sizes[_FOR_BLAS] = (32 if device._context.gpu.capability >= _HOPPER else 4) << 20
        self._plan = translation.plan()
        collects = translation.can_fail and not batch.has_info
        super().__init__(
            device, math.prod(batch.shape), self._plan.size, collects=collects, waits=schedule.waits
        )

    def _prepare(self, pins: Pins, space: Workspace | None) -> Work:
        assert space is not None
        (cells, statuses, failed), words, schedule = space.addresses, array("q", pins.words), self._schedule
        bases: dict[int | str, int] = {id: cells + offset for id, offset in self._plan.offsets.items()}
        bases |= {INFO: words.pop() if self._has_info else statuses, FAILED: failed}
        bases |= enumerate([*words, self._held[0]._pin().address])
        numbers: list[Command] = []
        for index, word in enumerate(words):
            if not pins.alignments[index]:  # A number, which the kernels find in the workspace.
                bases[index] = bases[_NUMBERS] + 8 * index
                numbers.append(Sweep("set", (1,) * len(schedule.batch), (schedule.single(index),), word))
        setup = numbers + schedule.setup
        commands, libraries = self._sequence(schedule.commands, bases), self._device._libraries

        def run(stream: int) -> None:
            with libraries.lock:
                for library in schedule.loaded:
                    libraries.call(library, "set_stream", stream)
                if BLAS in schedule.loaded:  # Setting the stream has reset this.
                    libraries.call(BLAS, "set_workspace", bases[_FOR_BLAS], schedule.sizes[_FOR_BLAS])
                commands(stream)

        return Work(run, setup=self._sequence(setup, bases) if setup else None)

    def _sequence(self, commands: Sequence[Command], bases: Bases) -> _Run:
        distinct = {id(command): command for command in commands}
        runs = {key: self._command(command, bases) for key, command in distinct.items()}
        calls = [runs[id(command)] for command in commands]

        def run(stream: int) -> None:
            for call in calls:
                call(stream)

        return run

    def _command(self, command: Command, bases: Bases) -> _Run:
        if isinstance(command, Sweep):
            return self._kernels.command(command, bases)
        if isinstance(command, Loop):
            return self._loop(command, bases)
        if isinstance(command, Clear):
            driver, address = self._device._context.call_within, command.place.address(bases)
            return lambda stream: driver("cuMemsetD8Async", address, 0, command.size, stream)
        call = self._device._libraries.call
        arguments = [
            x.address(bases) if isinstance(x, Place) else x.ctypes.data if isinstance(x, np.ndarray) else x
            for x in command.arguments
        ]
        return lambda stream: call(command.library, command.function, *arguments)

    def _loop(self, loop: Loop, bases: Bases) -> _Run:
        head, body = self._sequence(loop.head, bases), self._sequence(loop.body, bases)
        driver, flag, is_live = self._device._context.call_within, loop.flag.address(bases), array("i", [0])

        def run(stream: int) -> None:
            for _ in range(loop.turns):
                head(stream)
                try:
                    driver("cuMemcpyDtoHAsync", is_live.buffer_info()[0], flag, is_live.itemsize, stream)
                finally:
                    driver("cuStreamSynchronize", stream)
                if not is_live[0]:
                    return
                body(stream)

        return run
