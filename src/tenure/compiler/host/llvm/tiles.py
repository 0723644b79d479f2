"""Decides the shape of a program's tile, and compiles the program for it."""

import json

from tenure.compiler.host.llvm.assembler import assemble
from tenure.compiler.host.llvm.linker import link
from tenure.compiler.host.llvm.printer import print_module
from tenure.compiler.host.llvm.targets import Target
from tenure.compiler.lowering.program import Program, leaves
from tenure.compiler.scalar.graph import Call, Guard, Loop, Scalar, ScalarGraph, Store, Stretch, cost, walk
from tenure.compiler.scalar.scalarizer import scalarize

_LARGEST_PACKED = 512  # The stage would grow with a larger system, of which only a part may be read.


def generate(program: Program, target: Target) -> bytes:
    """The fields of MachineCode::Description in native/compiler/machine_code.h as JSON, then the image."""
    graph = scalarize(program, fused=target.fused)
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
    size = sum(len(part.statements) for part in walk(graph.body) if isinstance(part, Stretch))
    if any(isinstance(part, Loop) for part in graph.body):
        return 2 if size < 800 else 1
    return 2 if size < 300 else 1


def _packed(program: Program, graph: ScalarGraph, calls: set[int]) -> dict[int, int]:
    """The size of each argument that is transposed as a whole. The others are reached lane by lane."""
    steps = list(leaves((*program.prologue, *program.body)))
    scattered = {
        x.space for index, step in enumerate(steps) for x in step.operands if x.advance or index in calls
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
