"""Tensors in files. A format is a module with `read` and `write`, and is chosen by the file's suffix."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from tenure.errors import InputError
from tenure.files import PathLike, check_path, reading, replacing
from tenure.memory import _native, registry
from tenure.memory.backend import Device
from tenure.memory.copying import download
from tenure.memory.creation import asarray
from tenure.memory.formats import gputils, npy
from tenure.memory.sharing import convert, share
from tenure.memory.tensor import Tensor


class _Format(NamedTuple):
    read: Callable[[BinaryIO, np.dtype[Any] | None], NDArray[Any]]
    write: Callable[[BinaryIO, NDArray[Any]], None]
    is_gputils: bool = True


_TEXT = _Format(gputils.read_text, gputils.write_text)
_FORMATS = {
    ".npy": _Format(npy.read, npy.write, is_gputils=False),
    ".bt": _Format(gputils.read_binary, gputils.write_binary),
    ".txt": _TEXT,
    ".dtensor": _TEXT,  # GPUtils' manual names its text files so.
}


def load(path: PathLike, dtype: DTypeLike | None = None, device: str | Device = "cpu") -> Tensor:
    """The tensor in a `.npy` file, or in a `.bt` or `.txt` file of GPUtils, contiguous and row-major.

    GPUtils' k matrices of m rows and n columns get the shape (k, m, n).

    Args:
        dtype: For `.npy`, what to convert to. GPUtils' files store none, so it says what they hold, and the
            default is float64.
    """
    format, target = _format_of(path, "load"), registry.resolve(device)
    wanted = None if dtype is None else _native.parse_dtype(dtype, "load")
    try:
        with reading(), Path(path).open("rb") as file:
            array = format.read(file, wanted)
        return asarray(array, wanted, target, copy=True)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error.__cause__


def save(path: PathLike, array: object) -> None:
    """Write an array from any device to a `.npy`, `.bt` or `.txt` file, and replace that atomically.

    GPUtils' formats take a vector, a matrix or a batch of matrices. They keep the array's dtype, but do not
    record it. Python's own numbers are written to them as float64.
    """
    format = _format_of(path, "save")
    tensor = share(array, "save")
    if tensor is None:
        is_untyped = format.is_gputils and not hasattr(array, "dtype")
        tensor = convert(array, np.dtype(np.float64) if is_untyped else None, "save")
    values = download(tensor, "save")
    if format.is_gputils:
        values = gputils.as_matrices(values, f"save: {path}")
    with replacing(path) as file:
        format.write(file, values)


def _format_of(path: PathLike, operation: str) -> _Format:
    check_path(path, operation)
    if (format := _FORMATS.get(Path(path).suffix.lower())) is None:
        raise InputError(
            f"{operation}: {path}: the suffix names no format; use .npy, or GPUtils' .bt or .txt"
        )
    return format
