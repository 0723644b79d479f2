"""The instruction sets that code is generated for."""

from typing import NamedTuple


class Target(NamedTuple):
    """Objects are ELF on every system, because they never meet the system's own linker."""

    triple: str
    cpu: str
    features: str
    vector_bytes: int
    registers: int
    fused: bool  # It has multiply-adds, and instructions that round to whole numbers.
    has_mask_registers: bool = False
    has_tables: bool = False  # It can index a table in a register, and take a float apart.


_X86 = "x86_64-unknown-linux-gnu"
# The kernels' test of the CPU does not ask for these.
_UNTESTED = "-bmi,-bmi2,-lzcnt,-movbe"

TARGETS = {
    "baseline": Target(_X86, "x86-64", "", 16, 16, fused=False),
    "avx2": Target(_X86, "x86-64-v3", _UNTESTED, 32, 16, fused=True),
    "avx512": Target(
        _X86, "x86-64-v4", _UNTESTED, 64, 32, fused=True, has_mask_registers=True, has_tables=True
    ),
    # Apple's systems keep x18 for themselves.
    "neon": Target("aarch64-unknown-linux-gnu", "generic", "+neon,+reserve-x18", 16, 32, fused=True),
}
