"""SciPy's BLAS and LAPACK, which serve systems above the crossover."""

import functools
from collections.abc import Iterable

from tenure.compiler import _native
from tenure.compiler.ir.layout import Layout
from tenure.errors import DeviceError, InputError

_LARGEST_INTEGER = 2**31 - 1


@functools.cache
def load() -> None:
    from scipy.linalg import cython_blas, cython_lapack

    capsules = cython_blas.__pyx_capi__ | cython_lapack.__pyx_capi__
    # A capsule is named after its routine's C signature.
    if "(char *, char *, int *," not in repr(capsules["dgemm"]):
        raise DeviceError("large matrices need a SciPy whose BLAS has 32-bit integers, such as PyPI's")
    _native.load_lapack(capsules)


def check(operation: str, operands: Iterable[Layout]) -> None:
    largest = max(max(*layout.shape, *layout.strides) for layout in operands)
    if largest > _LARGEST_INTEGER:
        raise InputError(
            f"{operation}: a size, a stride or the workspace is {largest:,} elements, but BLAS and LAPACK "
            f"count only to {_LARGEST_INTEGER:,}; split the problem, or pass contiguous arrays"
        )
