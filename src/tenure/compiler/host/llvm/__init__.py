"""From a scalar graph to SIMD machine code. Only `assembler` loads llvmlite."""
