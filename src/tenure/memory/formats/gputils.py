"""The binary and text files of GPUtils 1.9.

Each has three sizes (m rows, n columns, k matrices) and then the elements, matrix by matrix and column by
column, so that (i, j) of matrix l is number i + m * (j + n * l). The binary sizes are little-endian uint64,
and the text has one number on each line. Neither records the dtype.
"""

import math
import os
import reprlib
import struct
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from tenure.errors import InputError

_HEADER = struct.Struct("<3Q")
_DEFAULT = np.dtype(np.float64)
_LINES_AT_ONCE = 1 << 16


def as_matrices(array: NDArray[Any], what: str) -> NDArray[Any]:
    """The array with the shape (k, m, n). A vector is one column, as in GPUtils."""
    if array.dtype.kind == "c":
        raise InputError(f"{what}: GPUtils has no complex numbers; save the parts, or use .npy")
    if array.ndim > 3:
        raise InputError(
            f"{what}: GPUtils has at most three axes, but the shape is {array.shape}; reshape it, or use .npy"
        )
    return array if array.ndim == 3 else array.reshape(1, *(*array.shape, 1, 1)[:2])


def read_binary(file: BinaryIO, wanted: np.dtype[Any] | None) -> NDArray[Any]:
    header, dtype = file.read(_HEADER.size), _real(wanted)
    if len(header) < _HEADER.size:
        raise InputError(f"it has {len(header)} bytes, but the header of a .bt file takes {_HEADER.size}")
    sizes = _HEADER.unpack(header)
    count, found = math.prod(sizes), os.fstat(file.fileno()).st_size - _HEADER.size
    if count * dtype.itemsize != found:
        fitting = [x.name for x in _relatives(dtype) if count * x.itemsize == found]
        way_out = f"{fitting[0]} would fit, so pass dtype={fitting[0]!r}" if fitting else "no dtype would fit"
        raise InputError(
            f"{_promise(sizes)}, which take {count * dtype.itemsize:,} bytes as {dtype}, but {found:,} "
            f"follow it; {way_out}"
        )
    elements = np.fromfile(file, dtype.newbyteorder("<"), count)
    if wanted is None and _looks_like_integers(elements):
        raise InputError(
            "as float64 it holds only zeros, NaN and subnormal numbers, which is how 64-bit integers would "
            "look; pass dtype='int64' or dtype='float64'"
        )
    return _arranged(elements, sizes)


def write_binary(file: BinaryIO, matrices: NDArray[Any]) -> None:
    k, m, n = matrices.shape
    file.write(_HEADER.pack(m, n, k))
    file.write(np.ascontiguousarray(matrices.mT, matrices.dtype.newbyteorder("<")).ravel().data)


def read_text(file: BinaryIO, wanted: np.dtype[Any] | None) -> NDArray[Any]:
    dtype = _real(wanted)
    try:
        lines = file.read().decode("utf-8-sig").splitlines()
    except UnicodeDecodeError:
        raise InputError("this is not UTF-8 text; save it as UTF-8, or name a binary file .bt") from None
    numbers = [number for number, line in enumerate(lines, 1) if line.strip()]
    if len(numbers) < 3:
        raise InputError("it must start with three lines: the numbers of rows, columns and matrices")
    sizes = tuple(_parse(lines, numbers[:3], np.dtype(np.uint64), "a size").tolist())
    if math.prod(sizes) != len(numbers) - 3:
        raise InputError(
            f"{_promise(sizes)}, which take {math.prod(sizes):,} lines, but {len(numbers) - 3:,} follow it"
        )
    return _arranged(_parse(lines, numbers[3:], dtype, f"one number that {dtype} can hold"), sizes)


def write_text(file: BinaryIO, matrices: NDArray[Any]) -> None:
    k, m, n = matrices.shape
    file.write(f"{m}\n{n}\n{k}\n".encode())
    elements = matrices.mT.ravel().view(np.uint8) if matrices.dtype == np.bool_ else matrices.mT.ravel()
    for start in range(0, elements.size, _LINES_AT_ONCE):
        # Python prints the fewest digits that give a double back, and a narrower float is a double exactly.
        file.write("".join(f"{x}\n" for x in elements[start : start + _LINES_AT_ONCE].tolist()).encode())


def _parse(lines: list[str], numbers: list[int], dtype: np.dtype[Any], expected: str) -> NDArray[Any]:
    """The values on the lines with those numbers. Halving finds the first that is wrong."""
    parse = float if dtype.kind == "f" else int
    try:
        with np.errstate(over="raise"):
            return np.array([parse(lines[number - 1]) for number in numbers], dtype)
    except (ValueError, OverflowError, FloatingPointError):
        if len(numbers) == 1:
            line = reprlib.repr(lines[numbers[0] - 1].strip())
            raise InputError(f"line {numbers[0]}: expected {expected}, not {line}") from None
    halves = numbers[: len(numbers) // 2], numbers[len(numbers) // 2 :]
    return np.concatenate([_parse(lines, half, dtype, expected) for half in halves])


def _real(wanted: np.dtype[Any] | None) -> np.dtype[Any]:
    if wanted is not None and wanted.kind == "c":
        raise InputError(f"GPUtils has no complex numbers, so the file cannot hold {wanted}")
    return _DEFAULT if wanted is None else wanted


def _relatives(dtype: np.dtype[Any]) -> list[np.dtype[Any]]:
    """A dtype of each width. Whoever asks for integers would misread the file as floats."""
    if dtype.kind in "iu":
        return [np.dtype(f"{dtype.kind}{width}") for width in (8, 4, 2, 1)]
    return list(map(np.dtype, ("f8", "f4", "f2", "u1")))


def _looks_like_integers(elements: NDArray[Any]) -> bool:
    """Whether the bits are those of int64 below 2**51 in size, and not all zero. A true NaN's are larger."""
    integers = elements.view("<i8")
    return bool(integers.any() and integers.min() > -(1 << 51) and integers.max() < 1 << 51)


def _promise(sizes: tuple[int, ...]) -> str:
    m, n, k = sizes
    return f"the header promises {m:,} by {n:,} by {k:,} elements"


def _arranged(elements: NDArray[Any], sizes: tuple[int, ...]) -> NDArray[Any]:
    m, n, k = sizes
    return elements.reshape(k, n, m).mT
