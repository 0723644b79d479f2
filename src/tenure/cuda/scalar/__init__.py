"""Kernels that are printed from the scalar graph, with their scratch in registers and shared memory.

The graph holds only the usual path. This kernel stores nothing over the inputs of a rare system, and sets its
bit in a mask. The kernel of `tenure.cuda.source` then computes the systems of that mask.
"""

from __future__ import annotations

import dataclasses

from tenure.compiler.ir.graph import Graph
from tenure.compiler.lowering.program import Program
from tenure.compiler.scalar.graph import Call, Stretch, walk
from tenure.compiler.scalar.scalarizer import scalarize
from tenure.compiler.scalar.sizes import estimate
from tenure.cuda.scalar.printer import Listing, print_kernel

__all__ = ["Listing", "listing_of"]

_MOST_STATEMENTS = 16_000  # NVRTC's time grows faster than their number.


def listing_of(graph: Graph, program: Program, shared_bytes: int) -> Listing | None:
    """None if the program is too long, has a step with no scalar form, or needs more shared memory."""
    if estimate(graph)[0] > _MOST_STATEMENTS:
        return None
    # An output that lies on an input waits on the stage, so the graph need not put its stores last.
    eager = tuple(argument._replace(deferred=False) for argument in program.arguments)
    scalars = scalarize(dataclasses.replace(program, arguments=eager), fused=True, avoids_calls=True)
    parts = list(walk(scalars.prologue + scalars.body))
    statements = sum(len(part.statements) for part in parts if isinstance(part, Stretch))
    if statements > _MOST_STATEMENTS or any(isinstance(part, Call) for part in parts):
        return None
    listing = print_kernel(program, scalars)
    return listing if listing.warp_bytes <= shared_bytes else None
