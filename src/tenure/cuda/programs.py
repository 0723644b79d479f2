"""The back end of compiled functions: one kernel for each program, and one thread for each system."""

from __future__ import annotations

import functools
import math
import struct
from typing import TYPE_CHECKING, Any

import numpy as np

from tenure.compiler.caches.memory import Cache
from tenure.compiler.ir.graph import Graph
from tenure.compiler.ir.layout import Layout
from tenure.compiler.lowering.backend import Batch, Failures, Launch
from tenure.compiler.lowering.emitter import lower
from tenure.compiler.lowering.program import Argument, Program, leaves
from tenure.compiler.lowering.scratch import Scratch
from tenure.cuda import nvrtc, source, workspace
from tenure.cuda.modules import Grid, Kernel
from tenure.cuda.source import BY_VALUE, THREADS, WIDEST, Variant
from tenure.cuda.streams import handle_of
from tenure.cuda.workspace import Needs, Workspace
from tenure.memory import Tensor, asarray

if TYPE_CHECKING:
    from tenure.cuda.device import CudaDevice

_WARP = 32
# Threads that share an arena take system after system, so these bound the arena whatever the batch.
_THREADS_PER_MULTIPROCESSOR = 1024
_ARENA_BYTES = 256 << 20


def compile_graph(graph: Graph, arguments: tuple[Argument, ...], device: CudaDevice) -> CudaCode:
    return CudaCode(lower(graph, arguments, tiled=True, cell_bytes=graph.dtype.itemsize), device)


class CudaCode:
    """Nothing is compiled or allocated before the first launch, so `explain` costs neither."""

    engine, reason = "generated", "a GPU has no interpreter"

    def __init__(self, program: Program, device: CudaDevice) -> None:
        self.program, self.device = program, device
        self.in_registers = source.fits_registers(program)
        self.can_fail = any(step.failure for step in leaves((*program.prologue, *program.body)))
        target = nvrtc.architecture(device._context.gpu.capability)
        self.instruction_set = f"{target} with scratch in {'registers' if self.in_registers else 'an arena'}"
        self._kernels: Cache[Variant, Kernel] = Cache(8)

    def over(self, batch: Batch) -> CudaLaunch:
        return CudaLaunch(self, batch)

    def kernel(self, variant: Variant) -> Kernel:
        return self._kernels.get(variant) or self._kernels.put(
            variant, self.device._kernel(source.generate(self.program, variant), source.NAME)
        )

    @functools.cached_property
    def constants(self) -> Tensor | bytes:
        """On the device, unless they are few enough for the parameters."""
        constants = self.program.constants
        if source.inline_constants(self.program) == constants.size:
            return constants.tobytes()
        return asarray(constants, device=self.device)


class CudaLaunch:
    def __init__(self, code: CudaCode, batch: Batch) -> None:
        self._code, self._batch, self._device = code, batch, code.device
        self._threads = self._systems = math.prod(batch.shape)
        self._lanes = cells = 0
        if not code.in_registers:
            self._threads, self._lanes = _share_out(self._systems, code.program.plan.size, code.device)
            cells = self._threads * code.program.plan.size
        self._collects = code.can_fail and not batch.has_info
        self._needs = Needs(cells, 4 * self._systems * self._collects)
        self._alignments = [math.gcd(WIDEST, *strides) for strides in batch.strides]

    def __call__(self, operands: tuple[Any, ...], scratch: Scratch, stream: object, /) -> Failures | None:
        # `scratch` would hold its memory past the device's close(), so the device keeps the workspaces.
        if stream is not None or not any(self._needs):
            return self.bind(operands, stream)(operands, scratch, stream)
        idle = self._device._workspaces
        space = workspace.take(idle, self._device, self._needs)
        try:
            return self._run(*self._prepare(operands, space), space, None)
        finally:
            idle.append(space)

    def bind(self, operands: tuple[Any, ...], stream: object) -> Launch:
        """A launch of just these operands, which has all that it needs. No other stream shares its arena."""
        if stream is not None:
            self._device._streams.follow(handle_of(stream))
        if not self._systems:
            return lambda operands, scratch, stream: None
        space = Workspace(self._device, self._needs) if any(self._needs) else None
        kernel, grid = self._prepare(operands, space)
        return lambda operands, scratch, stream: self._run(kernel, grid, space, stream)

    def _prepare(self, operands: tuple[Any, ...], space: Workspace | None) -> tuple[Kernel, Grid]:
        """Fills in the `Call` of native/cuda/kernels/program.h."""
        batch, constants, tensors = self._batch, self._code.constants, []

        def word(operand: Any) -> int:
            if isinstance(operand, Tensor):
                tensors.append(operand)
                return operand._pin().address
            return int.from_bytes(operand.tobytes(), "little")

        arguments = [(word(x), *strides) for x, strides in zip(operands, batch.strides, strict=True)]
        absent = (0,) * (1 + len(batch.shape))
        info, cells, failed = arguments.pop() if batch.has_info else absent, 0, 0
        if space:
            cells = word(space.cells)
            if self._collects:
                failed = word(space.failed)
                info = (word(space.statuses), *(4 * n for n in Layout.row_major(batch.shape).strides))
        alignments = tuple(
            math.gcd(alignment, address) if isinstance(operand, Tensor) else BY_VALUE
            for operand, alignment, (address, *_) in zip(operands, self._alignments, arguments, strict=False)
        )
        if isinstance(constants, Tensor):
            arguments.append((word(constants), *absent[1:]))
            constants = b""
        else:
            arguments.append(absent)

        call = struct.pack(
            f"2q2Q{len(batch.shape)}q", self._systems, self._threads, cells, failed, *batch.shape
        )
        call += b"".join(struct.pack(f"Q{len(batch.shape)}q", *entry) for entry in (info, *arguments))
        call += constants + bytes(
            8 - len(constants) % 8
        )  # The array is never empty, and the struct is padded.
        grid = Grid(-(-self._threads // THREADS), THREADS, call)
        grid.tensors += tensors
        return self._code.kernel(Variant(len(batch.shape), self._lanes, alignments)), grid

    def _run(self, kernel: Kernel, grid: Grid, space: Workspace | None, stream: object) -> Failures | None:
        handle = None if stream is None else handle_of(stream)
        if not (space and self._collects):
            kernel.submit(grid, handle)
            return None
        flag = space.failed._pin()
        self._device._streams.submit(handle, "cuMemsetD8Async", flag.address, 0, space.failed.nbytes)
        kernel.submit(grid, handle)
        if not space.failed.item():
            return None
        statuses = space.statuses[: self._systems].numpy()
        (positions,) = np.nonzero(statuses)
        return list(zip(positions.tolist(), statuses[positions].tolist(), strict=True))


def _share_out(systems: int, scratch_bytes: int, device: CudaDevice) -> tuple[int, int]:
    """How many threads get scratch in an arena, and how many of them interleave theirs."""
    resident = device._context.gpu.multiprocessors * _THREADS_PER_MULTIPROCESSOR
    most = max(min(resident, _ARENA_BYTES // max(scratch_bytes, 1)), 1)
    if min(systems, most) < _WARP:
        return min(systems, most), 1
    return min(-(-systems // _WARP), most // _WARP) * _WARP, _WARP
