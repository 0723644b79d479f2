"""A call: one trace, checked against operands of one geometry and ready to run on any like them."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

import numpy as np

from tenure.compiler.caches.memory import Cache
from tenure.compiler.calling.failures import error_of
from tenure.compiler.calling.numbers import WithNumbers
from tenure.compiler.calling.operands import Operands, describe
from tenure.compiler.calling.overlap import Strided, overlap, overlap_only_within_systems, overlaps_itself
from tenure.compiler.host import engines
from tenure.compiler.ir.graph import Graph
from tenure.compiler.ir.layout import Layout, Shape, coalesce
from tenure.compiler.lowering.backend import Batch, Code, Engine, Failures, Launch
from tenure.compiler.lowering.program import Argument
from tenure.compiler.lowering.scratch import Scratch
from tenure.compiler.passes.numbers import split_numbers
from tenure.compiler.tracing import Trace
from tenure.errors import InputError
from tenure.memory import Device, empty

_INFO = np.dtype(np.int32)
# Each has a `compile_graph`, and is imported when its kind of device is first used.
_ACCELERATORS = {"cuda": "tenure.cuda.programs"}


@dataclass(frozen=True, eq=False)
class Optimized:
    """A trace, its optimized graph, and its code for each device and layout of arguments."""

    trace: Trace
    # This is no cached property: before Python 3.12 those take a lock, which a child of `fork` may inherit.
    graph: Graph
    engine: Engine
    codes: Cache[Hashable, Code] = field(default_factory=lambda: Cache(16))


@dataclass(frozen=True, eq=False, slots=True)
class Call:
    function: str
    trace: Trace
    code: Code
    launch: Launch
    batch: Shape
    results: tuple[tuple[Shape, np.dtype[Any]], ...]
    entangled: tuple[int, ...]  # Inputs that an output would overwrite before they were read.
    accepted: set[object] = field(default_factory=set)  # Classes of inputs that mean what arrays do here.

    def run(
        self, arrays: tuple[Any, ...], out: Any, device: Device | None, scratch: Scratch, stream: object
    ) -> Any:
        """Launch, and return `out`, or else new results as the function returns them."""
        if out is None:
            results, outputs = self._allocate(device)
            inputs = len(self.trace.graph.inputs)
            arrays = (*arrays[:inputs], *outputs, *arrays[inputs:])
        if failures := self.launch(arrays, scratch, stream):
            raise self.error(failures)
        if out is not None:
            return out
        if device is None and not self.batch:
            results = [result if result.ndim else result[()] for result in results]
        return self.trace.pack(results)

    def _allocate(self, device: Device | None) -> tuple[list[Any], list[Any]]:
        """New results, and the same as a launch takes them."""
        if device is None:
            arrays = [np.empty(*result) for result in self.results]
            return arrays, arrays
        tensors = [empty(*result, device=device) for result in self.results]
        return tensors, [tensor.numpy() for tensor in tensors] if device.kind == "cpu" else tensors

    def error(self, failures: Failures) -> BaseException:
        return error_of(self.function, self.batch, failures, self.code.program.raises)


def prepare(
    function: str, names: Sequence[str], optimized: Optimized, batch: Shape, operands: Operands, has_out: bool
) -> Call:
    """The operands are the inputs, whose shapes have been checked, then any outputs, then any `info`."""
    graph = optimized.graph
    inputs, outputs = len(graph.inputs), len(graph.outputs)
    arrays = [describe(array) for array in operands.arrays]
    cores = [node.results[0].shape for node in graph.inputs] + [view.shape for view in graph.outputs]
    results = tuple((batch + view.shape, view.dtype) for view in graph.outputs)

    written = [*(results if has_out else ()), (batch, _INFO)]
    for index, (shape, dtype) in zip(range(inputs, len(arrays)), written, strict=False):
        _check_written(f"{function}: {names[index]}", arrays[index], shape, dtype)
    deferred, entangled = set(), set()
    for index in range(inputs, len(arrays)):
        for other in (other for other in range(index) if overlap(arrays[index], arrays[other])):
            if other >= inputs or not has_out or index == inputs + outputs:
                raise InputError(
                    f"{function}: {names[index]} shares memory with {names[other]}; separate them"
                )
            if overlap_only_within_systems(
                arrays[index], len(cores[index]), arrays[other], len(cores[other])
            ):
                deferred.add(index)
            else:
                entangled.add(other)
    if not has_out:
        arrays[inputs:inputs] = [_fresh(shape, dtype) for shape, dtype in results]

    formulas = None
    if operands.weak and graph.dtype == np.float32:
        formulas, rest = split_numbers(graph, operands.weak)
        if added := len(formulas.results):
            arrays[inputs:inputs], cores[inputs:inputs] = [describe(np.array(0.0))] * added, [()] * added
            graph, inputs, deferred = rest, inputs + added, {index + added for index in deferred}

    has_info = len(arrays) > len(cores)
    parts = [array.split(len(core)) for array, core in zip(arrays, cores + [()] * has_info, strict=True)]
    steps = coalesce([Layout.row_major(batch)] + [outer.broadcast_to(batch) for outer, _ in parts])[1:]
    shared = [index < inputs and not any(step.strides) for index, step in enumerate(steps)]
    if all(shared[:inputs]):  # A batch of one should get the program that larger ones do.
        shared = [
            bool(batch) and index < inputs and not outer.shape for index, (outer, _) in enumerate(parts)
        ]
    arguments = tuple(
        _argument(array.dtype, core, steps[index], shared[index], index in deferred)
        for index, (array, (_, core)) in enumerate(zip(arrays[: len(cores)], parts, strict=False))
    )
    key = (operands.accelerator, arguments, operands.weak if graph is not optimized.graph else ())
    if (code := optimized.codes.get(key)) is None:
        code = optimized.codes.put(key, _compile(graph, arguments, operands.accelerator, optimized.engine))
    launch = code.over(Batch(steps[0].shape or (1,), tuple(step.strides or (0,) for step in steps), has_info))
    if formulas and formulas.results:
        launch = WithNumbers(launch, formulas, operands.weak, len(optimized.graph.inputs))
    return Call(function, optimized.trace, code, launch, batch, results, tuple(sorted(entangled)))


def _compile(graph: Graph, arguments: tuple[Argument, ...], device: Device | None, engine: Engine) -> Code:
    if device is None:
        return engines.compile_graph(graph, arguments, engine)
    code: Code = import_module(_ACCELERATORS[device.kind]).compile_graph(graph, arguments, device)
    return code


def _check_written(what: str, array: Strided, shape: Shape, dtype: np.dtype[Any]) -> None:
    if array.shape != shape:
        wrong = [axis for axis, (n, m) in enumerate(zip(array.shape, shape, strict=False)) if n != m]
        where = f", and differs in axis {wrong[0]}" if len(array.shape) == len(shape) else ""
        raise InputError(f"{what} must have shape {shape}, but has shape {array.shape}{where}")
    if array.dtype != dtype:
        raise InputError(f"{what} must have dtype {dtype}, but has dtype {array.dtype}")
    if not array.writable:
        raise InputError(f"{what} is read-only; pass an array that can be written")
    if overlaps_itself(array):
        raise InputError(f"{what} has elements that share memory, as after broadcasting; pass a copy of it")


def _fresh(shape: Shape, dtype: np.dtype[Any]) -> Strided:
    strides = tuple(stride * dtype.itemsize for stride in Layout.row_major(shape).strides)
    return Strided(0, shape, strides, dtype, writable=True)


def _argument(dtype: np.dtype[Any], core: Layout, batch: Layout, shared: bool, deferred: bool) -> Argument:
    """The two layouts are in bytes."""
    layout = Layout(core.shape, tuple(stride // dtype.itemsize for stride in core.strides))
    follows = batch.size <= 1 or batch.strides[-1] == layout.size * dtype.itemsize
    return Argument(dtype, layout, shared, deferred, follows and not shared and layout.covers(layout.size))
