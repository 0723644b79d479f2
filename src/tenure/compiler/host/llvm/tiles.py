"""Decides the shape of a program's tile, and compiles the program for it."""

import json
from collections.abc import Iterator

from tenure.compiler.host.llvm.assembler import assemble
from tenure.compiler.host.llvm.linker import link
from tenure.compiler.host.llvm.printer import print_module
from tenure.compiler.host.llvm.targets import Target
from tenure.compiler.lowering.program import Program, leaves
from tenure.compiler.scalar.graph import (
    Call,
    Guard,
    Loop,
    Part,
    Scalar,
    ScalarGraph,
    Store,
    Stretch,
    cost,
    walk,
)
from tenure.compiler.scalar.scalarizer import scalarize
from tenure.compiler.scalar.scheduling import waiting_ratio

_LARGEST_INTERLEAVED = 3000  # Longer code takes long to compile, and leaves the instruction cache.
_LARGEST_PACKED = 512  # The stage would grow with a larger system, of which only a part may be read.


def generate(program: Program, target: Target) -> bytes:
    """The fields of MachineCode::Description in native/compiler/machine_code.h as JSON, then the image."""
    graph = scalarize(program, fused=target.fused, has_tables=target.has_tables)
    parts = list(walk(graph.prologue + graph.body))
    calls = {part.step for part in parts if isinstance(part, Call)}
    vectors, packed = 1 if calls else _vectors(graph, target), _packed(program, graph, calls)
    packed_bytes = [0] * len(program.arguments)
    for argument, size in packed.items():
        packed_bytes[program.slot(argument)] = size * program.arguments[argument].dtype.itemsize
    description = [
        vectors * target.vector_bytes // program.dtype.itemsize,
        vectors * program.plan.size,
        vectors * cost(graph.body),
        bool(calls),
        any(isinstance(part, Guard) for part in parts),
        packed_bytes,
    ]
    image = link(assemble(print_module(program, graph, target, vectors, packed), target))
    return json.dumps(description).encode() + b"\n" + image


def _vectors(graph: ScalarGraph, target: Target) -> int:
    """Several vectors in a tile hide one another's latency, but compete for registers."""
    stretches = list(_weighted(graph.body, None, 1))
    size = sum(len(stretch.statements) for _, stretch, _ in stretches)
    _, hottest, loop = max(stretches, key=lambda entry: entry[0])
    ratio = waiting_ratio(hottest)
    if ratio < 2 or 2 * size > _LARGEST_INTERLEAVED:
        return 1
    # A core overlaps one tile with the next by itself, but not one turn of a loop with the next.
    fits = loop and 4 * len(loop.carries) <= target.registers and 4 * size <= _LARGEST_INTERLEAVED
    return 4 if fits else 2


def _weighted(parts: list[Part], loop: Loop | None, turns: int) -> Iterator[tuple[int, Stretch, Loop | None]]:
    """Each stretch, with the statements that it runs for a tile, and its innermost loop."""
    for part in parts:
        if isinstance(part, Loop):
            yield from _weighted(part.body, part if part.turns > 1 else loop, turns * part.likely_turns)
        elif isinstance(part, Stretch):
            yield turns * len(part.statements), part, loop


def _packed(program: Program, graph: ScalarGraph, calls: set[int]) -> dict[int, int]:
    """The size of each argument that is transposed as a whole. The others are reached lane by lane."""
    steps = list(leaves((*program.prologue, *program.body)))
    scattered = {
        x.space
        for index, step in enumerate(steps)
        for x in step.operands
        if x.advance or index in calls or step.kernel == "gather"
    }
    used = set()
    for part in walk(graph.body):
        for x in part.statements if isinstance(part, Stretch) else ():
            if isinstance(x, Store):
                used.add(x.place.argument)
            elif isinstance(x, Scalar) and x.operation == "load" and x.detail.argument is not None:
                (scattered if program.is_output(x.detail.argument) else used).add(x.detail.argument)
    return {
        index: argument.layout.size
        for index, argument in enumerate(program.arguments)
        if argument.packed and argument.layout.size <= _LARGEST_PACKED and index in used - scattered
    }
