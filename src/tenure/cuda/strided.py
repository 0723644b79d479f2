"""Sets up the one kernel that copies and fills with any strides: native/cuda/kernels/strided.h."""

import math
import struct

from tenure.compiler.ir.layout import Layout, coalesce
from tenure.cuda.modules import Grid
from tenure.memory._native import Tensor

SOURCE = '#include "cuda/kernels/strided.h"\n'
NAME = "tenure_strided"

_WIDEST = 16  # The most bytes that one instruction moves, and the size of the largest dtype.
_MOST_AXES = 64
_THREADS = 256
_MOST_BLOCKS = 1 << 16


def copying(target: Tensor, source: Tensor) -> Grid:
    return _grid(target, source._pin().address, source.strides, b"")


def filling(target: Tensor, value: bytes) -> Grid:
    return _grid(target, 0, (0,) * target.ndim, value)


def _grid(target: Tensor, source: int, source_strides: tuple[int, ...], value: bytes) -> Grid:
    # An element is one more axis, of bytes. Neighbouring threads take what lies together in the target.
    shape, address = (*target.shape, target.dtype.itemsize), target._pin().address
    order = [*sorted(range(target.ndim), key=lambda axis: -abs(target.strides[axis])), target.ndim]
    layouts = [Layout(shape, (*strides, 1)).transposed(order) for strides in (target.strides, source_strides)]
    to, origin = coalesce(layouts)
    axes = list(zip(to.shape, to.strides, origin.strides, strict=True))
    run = axes.pop()[0] if axes and axes[-1][1:] == (1, 1) else 1

    # A thread moves the widest unit that is aligned everywhere.
    unit = math.gcd(_WIDEST, run, address, source, *(stride for _, *strides in axes for stride in strides))
    if run > unit:
        axes.append((run // unit, unit, unit))
    count = target.nbytes // unit
    words = [word for axis in reversed(axes) for word in axis]
    words += [0] * (3 * _MOST_AXES - len(words))
    transfer = struct.pack(
        f"{_WIDEST}s2Q{4 + len(words)}q", value, address, source, count, unit, len(axes), 0, *words
    )
    return Grid(min(-(-count // _THREADS), _MOST_BLOCKS), _THREADS, transfer)
