"""Chooses what runs each step of a program: a library, a thread for each element, or one for each system."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tenure.compiler.ir.operations import Kind
from tenure.compiler.lowering.kernels import KERNELS
from tenure.compiler.lowering.program import Step
from tenure.cuda.elements import TYPES
from tenure.cuda.large import blas, solver
from tenure.cuda.large.places import Place
from tenure.cuda.large.schedule import Schedule

_TRANSFERS = ("load", "broadcast", "store", "copy")
_TERMS = 32  # That one thread of a reduction combines.
_IN_PARTS = ("sum", "prod", "max", "min", "norm")  # The reduction of parts' reductions is that of the whole.

# Up to these a matrix is left to one thread, as it is in a program that has nothing larger.
_SMALL_SIDE, _SMALL_SIZE = 32, 4096
# A routine with no batched form takes a call for each system, so enough systems are better off with a thread
# each. One call is taken to cost what a thread does with m n² this large. Neither has been measured.
_FEW_SYSTEMS, _WORK_OF_A_CALL = 64, 10_000


def append(schedule: Schedule, step: Step, places: Sequence[Place], dtypes: Sequence[np.dtype[Any]]) -> None:
    """The places and the dtypes are those of the step's operands, less any workspace for LAPACK."""
    name, inputs = step.kernel, range(1, len(places))
    schedule.begin_step(step.failure)
    if name in _TRANSFERS:
        to, origin = (TYPES[dtype] for dtype in dtypes)
        schedule.sweep(
            "copy" if dtypes[0] == dtypes[1] == schedule.dtype else f"convert<V, {to}, {origin}>", *places
        )
    elif name in ("take", "gather"):
        schedule.sweep(f"take_rows<V, {TYPES[dtypes[1]]}>", *places)
    elif name == "invalidate":
        schedule.sweep(f"invalidate<V, {TYPES[dtypes[0]]}>", *places, schedule.states)
    elif name == "inherit":
        schedule.sweep(name, schedule.states, schedule.shared_state, value=step.failure)
    elif name == "fail":
        schedule.sweep("stop", *places, schedule.states, value=step.failure)
    elif name == "singular_where":
        schedule.sweep(name, *places, schedule.states, value=step.failure)
    elif KERNELS[name].kind is Kind.ELEMENTWISE and not step.failure:
        signature = f"V({', '.join('V' for _ in inputs)})"
        schedule.sweep(f"apply<V, {signature}, {name}, {_listed(inputs)}>", *places)
    elif name in _IN_PARTS:
        _reduce(schedule, name, *places)
    elif name == "swap_rows":
        schedule.sweep(name, places[0].corner(1, places[0].cols), *places)
    elif name in blas.PRODUCTS:
        blas.PRODUCTS[name](schedule, *places)
    elif name in blas.SOLUTIONS and not all(map(_is_small, places)):
        blas.SOLUTIONS[name](schedule, *places)
    elif name in solver.FACTORIZATIONS and _suits_library(name, places[0], schedule.systems):
        solver.FACTORIZATIONS[name](schedule, *places)
    else:
        template = f"serial{'_failing' * bool(step.failure)}<V, {name}<V>, {_listed(range(len(places)))}>"
        schedule.sweep(template, *places, schedule.states, value=step.failure)


def _reduce(schedule: Schedule, name: str, out: Place, a: Place) -> None:
    kernel = f"reduce_parts<V, {name}<V>>"
    while a.cols >= 2 * _TERMS:
        parts = schedule.temporary(a.cols // _TERMS, a.rows).T
        schedule.sweep(kernel, parts, a)
        a = parts
    schedule.sweep(kernel, out.T, a)


def _is_small(a: Place) -> bool:
    return min(a.rows, a.cols) <= _SMALL_SIDE and a.size <= _SMALL_SIZE


def _suits_library(name: str, a: Place, systems: int) -> bool:
    few = max(_FEW_SYSTEMS, a.size * min(a.rows, a.cols) // _WORK_OF_A_CALL)
    return not _is_small(a) and (systems <= few or solver.is_batched(name, a))


def _listed(numbers: range) -> str:
    return ", ".join(map(str, numbers))
