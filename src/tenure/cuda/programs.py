"""The back end of compiled functions. Unless its systems are large, a program is one kernel."""

from __future__ import annotations

import functools
import math
import struct
from array import array
from collections.abc import Hashable
from typing import TYPE_CHECKING

from tenure.compiler.caches.memory import Cache
from tenure.compiler.ir.graph import Graph
from tenure.compiler.ir.layout import Layout
from tenure.compiler.lowering.backend import Batch, Code
from tenure.compiler.lowering.emitter import lower
from tenure.compiler.lowering.program import Argument, Program, leaves
from tenure.cuda import large, nvrtc, source
from tenure.cuda.launches import Launcher, Work
from tenure.cuda.modules import Kernel
from tenure.cuda.source import BY_VALUE, THREADS, WIDEST, Variant
from tenure.cuda.workspace import Addresses, Workspace
from tenure.memory import Tensor, asarray
from tenure.memory._native import Pins

if TYPE_CHECKING:
    from tenure.cuda.device import CudaDevice

_WARP = 32
_POINTERS = 2  # Words before a packed parameter. The first points to it, and the second keeps it aligned.
# Threads that share an arena take system after system, so these bound the arena whatever the batch.
_THREADS_PER_MULTIPROCESSOR = 1024
_ARENA_BYTES = 256 << 20


def compile_graph(graph: Graph, arguments: tuple[Argument, ...], device: CudaDevice) -> Code:
    if large.suits(graph, arguments):
        return large.LargeCode(graph, arguments, device)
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


class CudaLaunch(Launcher):
    def __init__(self, code: CudaCode, batch: Batch) -> None:
        self._code, self._batch = code, batch
        self._threads = systems = math.prod(batch.shape)
        self._lanes = cells = 0
        if not code.in_registers:
            self._threads, self._lanes = _share_out(systems, code.program.plan.size, code.device)
            cells = self._threads * code.program.plan.size
        super().__init__(code.device, systems, cells, collects=code.can_fail and not batch.has_info)
        self._alignments = [math.gcd(WIDEST, *strides) for strides in batch.strides]
        self._forms: Cache[Hashable, tuple[Kernel, array[int]]] = Cache(16)

    def _prepare(self, pins: Pins, space: Workspace | None) -> Work:
        """Puts the operands' addresses into the rest of the kernel's parameter, which is made once."""
        batch, key = self._batch, (pins.alignments, space.addresses if space else None)
        kernel, blank = self._forms.get(key) or self._forms.put(key, self._form(*key))
        call, words, step = blank[:], array("Q", pins.words), 1 + len(batch.shape)
        info = _POINTERS + 3 + step
        if batch.has_info:
            call[info] = words.pop()
        call[info + step : info + step * (len(words) + 1) : step] = words
        start = call.buffer_info()[0]
        call[0] = start + 8 * _POINTERS
        return Work(functools.partial(kernel.enqueue, -(-self._threads // THREADS), THREADS, start), call)

    def _form(self, aligned: bytes, space: Addresses | None) -> tuple[Kernel, array[int]]:
        """The kernel, and the `Call` of native/cuda/kernels/program.h with 0 for each operand's address."""
        batch, constants = self._batch, self._code.constants
        arguments = [(0, *strides) for strides in batch.strides]
        absent = (0,) * (1 + len(batch.shape))
        info, cells, failed = arguments.pop() if batch.has_info else absent, 0, 0
        if space:
            cells = space.cells
            if self._collects:
                failed = space.failed
                info = (space.statuses, *(4 * n for n in Layout.row_major(batch.shape).strides))
        alignments = tuple(
            math.gcd(strides, address) if address else BY_VALUE
            for strides, address, _ in zip(self._alignments, aligned, arguments, strict=False)
        )
        if isinstance(constants, Tensor):
            arguments.append((constants._pin().address, *absent[1:]))
            constants = b""
        else:
            arguments.append(absent)

        call = struct.pack(
            f"2q2Q{len(batch.shape)}q", self._systems, self._threads, cells, failed, *batch.shape
        )
        call += b"".join(struct.pack(f"Q{len(batch.shape)}q", *entry) for entry in (info, *arguments))
        # The array of constants is never empty, and the struct is padded.
        call += constants + bytes(8 - len(constants) % 8)
        kernel = self._code.kernel(Variant(len(batch.shape), self._lanes, alignments))
        return kernel, array("Q", bytes(8 * _POINTERS) + call)

    @functools.cached_property
    def _held(self) -> tuple[Tensor, ...]:
        constants = self._code.constants
        return (constants,) if isinstance(constants, Tensor) else ()


def _share_out(systems: int, scratch_bytes: int, device: CudaDevice) -> tuple[int, int]:
    """How many threads get scratch in an arena, and how many of them interleave theirs."""
    resident = device._context.gpu.multiprocessors * _THREADS_PER_MULTIPROCESSOR
    most = max(min(resident, _ARENA_BYTES // max(scratch_bytes, 1)), 1)
    if min(systems, most) < _WARP:
        return min(systems, most), 1
    return min(-(-systems // _WARP), most // _WARP) * _WARP, _WARP
