"""Whether arrays share memory, and whether a program can run on them all the same."""

from collections.abc import Iterable
from types import SimpleNamespace
from typing import Any, NamedTuple

import numpy as np

from tenure.compiler.ir.layout import Layout, Shape


class Strided(NamedTuple):
    """Where an array lies, on any device. Strides are in bytes."""

    address: int
    shape: Shape
    strides: tuple[int, ...]
    dtype: np.dtype[Any]
    writable: bool

    def split(self, core_rank: int) -> tuple[Layout, Layout]:
        """The batch axes and the core axes, in bytes."""
        cut = len(self.shape) - core_rank
        whole = Layout(self.shape, self.strides).broadcast_to(self.shape)
        return whole.transposed(range(cut)), whole.transposed(range(cut, len(self.shape)))


def extent(array: Strided) -> range:
    """The addresses from the array's lowest byte to its highest."""
    if 0 in array.shape:
        return range(0)
    low, high = Layout(array.shape, array.strides, array.address).span()
    return range(low, high + array.dtype.itemsize)


def overlaps_itself(array: Strided) -> bool:
    """True also for the rare layouts whose axes interleave without touching."""
    return 0 not in array.shape and not _nests(
        zip(array.shape, array.strides, strict=True), array.dtype.itemsize
    )


def overlap(a: Strided, b: Strided) -> bool:
    """Exact, unless that would take long; then the answer is yes."""
    first, second = extent(a), extent(b)
    if first.start >= second.stop or second.start >= first.stop:
        return False
    try:
        return bool(np.shares_memory(_outline(a), _outline(b), max_work=100_000))  # type: ignore[arg-type]
    except (np.exceptions.TooHardError, OverflowError):
        return True


def overlap_only_within_systems(a: Strided, a_rank: int, b: Strided, b_rank: int) -> bool:
    """Whether writing a system of the output `a` is sure to leave all other systems of `b` alone."""
    (batch, a_core), (b_batch, b_core) = a.split(a_rank), b.split(b_rank)
    if b_batch.broadcast_to(batch.shape) != batch:
        return False
    if (a.address, a.dtype.itemsize, _axes(a_core)) == (b.address, b.dtype.itemsize, _axes(b_core)):
        return True
    systems = [
        extent(x._replace(shape=core.shape, strides=core.strides)) for x, core in ((a, a_core), (b, b_core))
    ]
    width = max(system.stop for system in systems) - min(system.start for system in systems)
    return _nests(zip(batch.shape, batch.strides, strict=True), width)


def _axes(layout: Layout) -> list[tuple[int, int]]:
    return sorted((n, stride) for n, stride in zip(layout.shape, layout.strides, strict=True) if n > 1)


def _nests(axes: Iterable[tuple[int, int]], width: int) -> bool:
    """Whether each axis steps over all that the finer ones reach, starting from an item that wide."""
    for stride, n in sorted((abs(stride), n) for n, stride in axes if n > 1):
        if stride < width:
            return False
        width += stride * (n - 1)
    return True


def _outline(array: Strided) -> np.ndarray[Any, Any]:
    """An array to ask NumPy about. It must never be read, since the address may be a GPU's."""
    interface = {"data": (array.address, True), "shape": array.shape, "strides": array.strides}
    return np.asarray(
        SimpleNamespace(__array_interface__={**interface, "typestr": array.dtype.str, "version": 3})
    )
