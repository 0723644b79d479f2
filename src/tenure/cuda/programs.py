"""The back end of compiled functions. Unless its systems are large, a thread computes each."""

from __future__ import annotations

import functools
import math
import struct
from array import array
from collections.abc import Hashable, Iterator
from typing import TYPE_CHECKING

from tenure.compiler.caches.memory import Cache
from tenure.compiler.ir.graph import Graph
from tenure.compiler.ir.layout import Layout
from tenure.compiler.lowering.backend import Batch, Code
from tenure.compiler.lowering.emitter import lower
from tenure.compiler.lowering.program import Argument, Program, leaves
from tenure.cuda import large, nvrtc, scalar, source
from tenure.cuda.launches import Launcher, Work
from tenure.cuda.modules import Kernel
from tenure.cuda.source import BY_VALUE, THREADS, WARP, WIDEST, Variant
from tenure.cuda.workspace import Addresses, Workspace
from tenure.memory import Tensor, asarray
from tenure.memory._native import Pins

if TYPE_CHECKING:
    from tenure.cuda.device import CudaDevice

_POINTERS = 2  # Words before a packed parameter. The first points to it, and the second keeps it aligned.
# Threads that share an arena take system after system, so these bound the arena whatever the batch.
_THREADS_PER_MULTIPROCESSOR = 1024
_ARENA_BYTES, _RARE_ARENA_BYTES = 256 << 20, 32 << 20


def compile_graph(graph: Graph, arguments: tuple[Argument, ...], device: CudaDevice) -> Code:
    if large.suits(graph, arguments):
        return large.LargeCode(graph, arguments, device)
    return CudaCode(graph, lower(graph, arguments, tiled=True, cell_bytes=graph.dtype.itemsize), device)


class CudaCode:
    """Nothing is compiled or allocated before the first launch, so `explain` costs neither."""

    engine, reason = "generated", "a GPU has no interpreter"

    def __init__(self, graph: Graph, program: Program, device: CudaDevice) -> None:
        self.program, self.device, gpu = program, device, device._context.gpu
        self.listing = scalar.listing_of(graph, program, gpu.shared_bytes)
        self.in_registers = not self.listing and source.fits_registers(program)
        self.can_fail = any(step.failure for step in leaves((*program.prologue, *program.body)))
        place = (
            "registers and shared memory"
            if self.listing
            else "registers"
            if self.in_registers
            else "an arena"
        )
        self.instruction_set = f"{nvrtc.architecture(gpu.capability)} with scratch in {place}"
        self._kernels: Cache[Variant, list[Kernel]] = Cache(8)

    def over(self, batch: Batch) -> CudaLaunch:
        return CudaLaunch(self, batch)

    def kernels(self, variant: Variant) -> list[Kernel]:
        """In the order in which they run."""
        return self._kernels.get(variant) or self._kernels.put(variant, list(self._compile(variant)))

    def _compile(self, variant: Variant) -> Iterator[Kernel]:
        program, listing, load = self.program, self.listing, self.device._kernel
        if listing:
            yield load(listing.text(variant), source.NAME, listing.warps * listing.warp_bytes)
            # One kernel for the rare systems serves every alignment.
            variant = Variant(variant.rank, 1, tuple(min(x, 1) for x in variant.alignments), only_rare=True)
        if not listing or listing.has_rare:
            yield load(source.generate(program, variant), source.NAME, source.shared_bytes(program, variant))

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
        self._lanes = self._mask_bytes = cells = 0
        self._grids = []  # The blocks and their threads, for each kernel.
        scratch_bytes, warps = code.program.plan.size, -(-systems // WARP)
        if listing := code.listing:
            self._grids.append((-(-warps // listing.warps), WARP * listing.warps))
            if listing.has_rare:  # A thread takes the rare systems among each 32.
                self._threads = min(warps, _most_threads(_RARE_ARENA_BYTES, scratch_bytes, code.device))
                self._mask_bytes = -(-4 * warps // WIDEST) * WIDEST
                cells = self._mask_bytes + self._threads * scratch_bytes
        elif not code.in_registers:
            self._threads, self._lanes = _share_out(systems, scratch_bytes, code.device)
            cells = self._threads * scratch_bytes
        self._grids.append((-(-self._threads // THREADS), THREADS))
        super().__init__(code.device, systems, cells, collects=code.can_fail and not batch.has_info)
        self._alignments = [math.gcd(WIDEST, *strides) for strides in batch.strides]
        self._forms: Cache[Hashable, tuple[list[Kernel], array[int]]] = Cache(16)

    def _prepare(self, pins: Pins, space: Workspace | None) -> Work:
        """Puts the operands' addresses into the rest of the kernel's parameter, which is made once."""
        batch, key = self._batch, (pins.alignments, space.addresses if space else None)
        kernels, blank = self._forms.get(key) or self._forms.put(key, self._form(*key))
        call, words, step = blank[:], array("Q", pins.words), 1 + len(batch.shape)
        info = _POINTERS + 3 + step
        if batch.has_info:
            call[info] = words.pop()
        call[info + step : info + step * (len(words) + 1) : step] = words
        start = call.buffer_info()[0]
        call[0] = start + 8 * _POINTERS
        run = functools.partial(kernels[0].enqueue, *self._grids[0], start)
        if len(kernels) == 1:
            return Work(run, call)

        def run_both(stream: int) -> None:
            run(stream)
            kernels[1].enqueue(*self._grids[1], start, stream)

        return Work(run_both, call)

    def _form(self, aligned: bytes, space: Addresses | None) -> tuple[list[Kernel], array[int]]:
        """The kernels, and the `Call` of native/cuda/kernels/call.h with 0 for each operand's address."""
        batch, constants = self._batch, self._code.constants
        arguments = [(0, *strides) for strides in batch.strides]
        absent = (0,) * (1 + len(batch.shape))
        info, cells, failed = arguments.pop() if batch.has_info else absent, 0, 0
        if space:
            cells = space.cells + self._mask_bytes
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
        kernels = self._code.kernels(Variant(len(batch.shape), self._lanes, alignments))
        return kernels, array("Q", bytes(8 * _POINTERS) + call)

    @functools.cached_property
    def _held(self) -> tuple[Tensor, ...]:
        constants = self._code.constants
        return (constants,) if isinstance(constants, Tensor) else ()


def _most_threads(arena_bytes: int, scratch_bytes: int, device: CudaDevice) -> int:
    resident = device._context.gpu.multiprocessors * _THREADS_PER_MULTIPROCESSOR
    return max(min(resident, arena_bytes // max(scratch_bytes, 1)), 1)


def _share_out(systems: int, scratch_bytes: int, device: CudaDevice) -> tuple[int, int]:
    """How many threads get scratch in an arena, and how many of them interleave theirs."""
    most = _most_threads(_ARENA_BYTES, scratch_bytes, device)
    if min(systems, most) < WARP:
        return min(systems, most), 1
    return min(-(-systems // WARP), most // WARP) * WARP, WARP
