"""Programs on large systems, which run step by step over the whole batch.

Matrix steps go to cuBLAS and cuSOLVER, and the others to kernels with a thread for each element. The program
is the untiled one that the host runs with BLAS and LAPACK.
"""

from __future__ import annotations

import functools
from typing import TYPE_CHECKING, Any

from tenure.compiler.host import crossover
from tenure.compiler.ir.graph import Graph
from tenure.compiler.lowering.backend import Batch, Failures, Launch
from tenure.compiler.lowering.emitter import lower
from tenure.compiler.lowering.program import Argument
from tenure.compiler.lowering.scratch import Scratch
from tenure.cuda import nvrtc
from tenure.cuda.large.launch import LargeLaunch
from tenure.cuda.launches import refuse_binding_in_capture
from tenure.memory import Tensor, asarray

if TYPE_CHECKING:
    from tenure.cuda.device import CudaDevice


def suits(graph: Graph, arguments: tuple[Argument, ...]) -> bool:
    """Past the host's crossover, one system has enough work for many threads."""
    return crossover.is_large(graph, [argument.shared for argument in arguments[: len(graph.inputs)]])


class LargeCode:
    engine, reason = "interpreted", "its systems are large, so each step runs on the whole batch"

    def __init__(self, graph: Graph, arguments: tuple[Argument, ...], device: CudaDevice) -> None:
        self.program = lower(graph, arguments, tiled=False, cell_bytes=graph.dtype.itemsize)
        self.device = device
        target = nvrtc.architecture(device._context.gpu.capability)
        self.instruction_set = f"{target} with cuBLAS and cuSOLVER"

    def over(self, batch: Batch) -> Launch:
        return _Deferred(self, batch)

    @functools.cached_property
    def constants(self) -> Tensor:
        return asarray(self.program.constants, device=self.device)


class _Deferred:
    """Planning a launch loads the libraries, to ask for their workspace. `explain` is spared that."""

    def __init__(self, code: LargeCode, batch: Batch) -> None:
        self._code, self._batch = code, batch

    @functools.cached_property
    def _launch(self) -> LargeLaunch:
        return LargeLaunch(self._code.program, self._code.constants, self._batch, self._code.device)

    def __call__(self, operands: tuple[Any, ...], scratch: Scratch, stream: object, /) -> Failures | None:
        return self._launch(operands, scratch, stream)

    def bind(self, operands: tuple[Any, ...], stream: object, /) -> Launch:
        refuse_binding_in_capture(self._code.device, stream)
        return self._launch.bind(operands, stream)
