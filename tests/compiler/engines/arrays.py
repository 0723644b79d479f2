"""Arrays with random strides that touch a guard page, since sanitizers cannot see into generated code."""

import ctypes
import mmap

import numpy as np

_mprotect = ctypes.CDLL(None).mprotect
_mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


def between_guard_pages(size, *, at_end):
    """That many bytes, whose first or last one lies next to a page that cannot be read or written."""
    inside = -(-size // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = np.frombuffer(mmap.mmap(-1, inside + 2 * mmap.PAGESIZE), np.uint8)
    for offset in (0, mmap.PAGESIZE + inside):
        assert _mprotect(memory.ctypes.data + offset, mmap.PAGESIZE, 0) == 0
    start = mmap.PAGESIZE + (inside - size) * at_end
    return memory[start : start + size]


class Scattered:
    """A copy of `values` in `array`, whose first `batch_axes` axes are the batch."""

    def __init__(self, rng, values, batch_axes, *, plain=False):
        rank, style = values.ndim, "packed" if plain else rng.choice(["packed", "transposed", "any"])
        order, steps, gaps = np.arange(rank), np.ones(rank, int), np.zeros(rank, int)
        if style == "transposed":
            rng.shuffle(order[batch_axes:])
        elif style == "any":
            order = rng.permutation(rank) if rng.random() < 0.4 else order
            steps, gaps = rng.choice([1, 1, 1, -1, 2], rank), rng.choice([0, 0, 1], rank)
        strides, size = [0] * rank, values.itemsize
        for axis in order[::-1]:
            strides[axis] = size * int(steps[axis])
            size = abs(strides[axis]) * (values.shape[axis] + int(gaps[axis]))
        reaches = [(n - 1) * stride for n, stride in zip(values.shape, strides, strict=True)]
        self._bytes = between_guard_pages(sum(map(abs, reaches)) + values.itemsize, at_end=rng.random() < 0.7)
        self._bytes[:] = 0xFF  # A float that is read from a gap is NaN.
        first = -sum(min(reach, 0) for reach in reaches)
        self.array = np.ndarray(values.shape, values.dtype, self._bytes, first, strides)
        self.array[...] = values

    def gaps_are_untouched(self):
        """This overwrites the array."""
        self.array[..., None].view(np.uint8)[...] = 0xFF
        return (self._bytes == 0xFF).all()


def assert_same_bits(actual, expected):
    """All NaNs count as one, but the two zeros do not."""
    np.testing.assert_array_equal(actual, expected, strict=True)
    if expected.dtype.kind == "f":
        np.testing.assert_array_equal(
            np.signbit(actual) & (actual == 0), np.signbit(expected) & (actual == 0)
        )
