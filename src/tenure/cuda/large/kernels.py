"""Prints and launches the kernels of native/cuda/kernels/large.h."""

from __future__ import annotations

import functools
import math
import struct
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from tenure.compiler.ir.layout import Shape
from tenure.cuda import nvrtc
from tenure.cuda.elements import TYPES
from tenure.cuda.large.places import Bases, Place
from tenure.cuda.modules import Grid, Kernel

if TYPE_CHECKING:
    from tenure.cuda.device import CudaDevice

# The members of `Fixed`, which share a module.
_FIXED = (
    *("set", "point", "copy", "copy_upper", "copy_pivots", "find_not_finite", "replace_by_identity"),
    *("check_diagonal", "conclude", "singular_where", "scale_and_add", "swap_rows", "divide_rows"),
    *("narrow", "widen", "stop", "inherit", "report"),
)
_MOST_OPERANDS = 9  # Those of least squares, and the states.
_THREADS = 128
_MOST_BLOCKS = 1 << 16


class Sweep(NamedTuple):
    """One launch. The kernel is a member of `Fixed`, or a template with its arguments."""

    kernel: str
    batch: Shape
    operands: tuple[Place | None, ...]
    value: int = 0


def source(kernel: str, dtype: np.dtype[Any], rank: int) -> tuple[str, str]:
    """The text of the kernel's module, and its name there."""
    is_fixed = kernel in _FIXED
    headers = [] if is_fixed else [name for name in nvrtc.headers() if name.startswith("compiler/")]
    bodies = {name: f"sweep.{name}()" for name in _FIXED} if is_fixed else {"step": f"large::{kernel}(sweep)"}
    lines = [
        *(f'#include "{header}"' for header in (*headers, "cuda/kernels/large.h")),
        "namespace tenure::cuda {",
        f"using V = {TYPES[dtype]};",
        *(
            f'extern "C" __global__ void __launch_bounds__({_THREADS}) tenure_{name}('
            f"const __grid_constant__ large::Fixed<V, {rank}> sweep) {{ {body}; }}"
            for name, body in bodies.items()
        ),
        "}",
    ]
    return "\n".join(lines) + "\n", f"tenure_{kernel if is_fixed else 'step'}"


class Kernels:
    """Keeps those of one launch loaded."""

    def __init__(self, device: CudaDevice, dtype: np.dtype[Any], rank: int) -> None:
        self._rank = rank
        self._load: Callable[[str], Kernel] = functools.cache(
            lambda kernel: device._kernel(*source(kernel, dtype, rank))
        )

    def command(self, sweep: Sweep, bases: Bases) -> Callable[[int], None]:
        systems, first = math.prod(sweep.batch), sweep.operands[0]
        words = [systems, sweep.value, *sweep.batch]
        for x in sweep.operands + (None,) * (_MOST_OPERANDS - len(sweep.operands)):
            words += (
                (x.address(bases), x.rows, x.cols, x.down, x.across, *x.strides)
                if x
                else [0] * (5 + self._rank)
            )
        threads = systems * (first.size if first and not sweep.kernel.startswith("serial") else 1)
        grid = Grid(
            min(-(-threads // _THREADS), _MOST_BLOCKS), _THREADS, struct.pack(f"{len(words)}q", *words)
        )
        kernel = self._load(sweep.kernel)
        return lambda stream: kernel.enqueue(grid.blocks, grid.threads, grid.parameters, stream)
