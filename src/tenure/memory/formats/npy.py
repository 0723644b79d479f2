"""NumPy's `.npy` files."""

import math
import os
from tokenize import TokenError
from typing import Any, BinaryIO

import numpy as np
from numpy.lib import format
from numpy.typing import NDArray

from tenure.errors import InputError
from tenure.memory.dtypes import is_supported


def read(file: BinaryIO, wanted: np.dtype[Any] | None) -> NDArray[Any]:
    """NumPy allocates whatever the header asks for, so the header is held to the file's length first."""
    try:
        major, _ = format.read_magic(file)
        read_header = format.read_array_header_1_0 if major == 1 else format.read_array_header_2_0
        shape, _, dtype = read_header(file)
    except (ValueError, TypeError, SyntaxError, TokenError) as error:
        raise InputError(f"this is not a .npy file: {error}") from None
    if not is_supported(dtype.newbyteorder("=")):
        raise InputError(f"it holds {dtype}, but a tensor holds only booleans and numbers of up to 64 bits")
    needed, found = math.prod(shape) * dtype.itemsize, os.fstat(file.fileno()).st_size - file.tell()
    if needed != found:
        raise InputError(
            f"the header promises {dtype} of shape {shape}, which takes {needed:,} bytes, but {found:,} "
            "follow it; the file is damaged, or holds more than one array"
        )
    file.seek(0)
    return np.load(file)  # type: ignore[no-any-return]


def write(file: BinaryIO, array: NDArray[Any]) -> None:
    np.save(file, array)
