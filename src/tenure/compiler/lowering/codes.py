"""The code of a failure. Its low byte is what `info` gets, and the rest numbers the site where it happened.

Site 0 is any kernel of the body. The program's `raises` follow it, and then the kernels of the prologue.
"""

from collections.abc import Sequence

from tenure.compiler.ir.operations import Failure, Raise

STATUS_BITS = 0xFF  # As kStatusBits in native/compiler/step.h.


def code_of(status: Failure, site: int) -> int:
    return status | site << 8


def cause_of(code: int, raises: Sequence[Raise]) -> Raise | Failure:
    site = code >> 8
    return raises[site - 1] if 0 < site <= len(raises) else Failure(code & STATUS_BITS)
