"""The CUDA C++ of each scalar operation. Sums and products are intrinsics that the compiler never fuses."""

import math
from collections.abc import Sequence

import numpy as np

from tenure.compiler.scalar.graph import Scalar

LEAVES = frozenset({"literal", "pattern", "truth"})

_FORMS = {
    "add": "__{p}add_rn({0}, {1})",
    "subtract": "__{p}sub_rn({0}, {1})",
    "multiply": "__{p}mul_rn({0}, {1})",
    "divide": "{0} / {1}",
    "negative": "-{0}",
    "absolute": "::fabs{f}({0})",
    "sqrt": "::sqrt{f}({0})",
    "floor": "::floor{f}({0})",
    "rint": "::rint{f}({0})",
    "fma": "::fma{f}({0}, {1}, {2})",
    "fnma": "::fma{f}(-{0}, {1}, {2})",
    "less": "{0} < {1}",
    "less_equal": "{0} <= {1}",
    "equal": "{0} == {1}",
    "not_equal": "{0} != {1}",
    "signbit": "bits({0}) < 0",
    "both": "{0} & {1}",
    "either": "{0} | {1}",
    "invert": "!{0}",
    "select": "{0} ? {1} : {2}",
}
_ON_BITS = {"and": "&", "or": "|", "xor": "^", "integer_add": "+", "shift_left": "<<", "shift_right": ">>"}


def name(x: Scalar) -> str:
    """Its variable, or a leaf's value."""
    if x.operation not in LEAVES:
        return f"v{x.serial}"
    if x.operation == "truth":
        return "true" if x.detail else "false"
    if x.operation == "literal" and math.isfinite(x.detail):
        return f"V({x.detail.hex()})"
    return f"from_bits(Signed({_word(x)}))"


def computation(x: Scalar) -> str:
    if operator := _ON_BITS.get(x.operation):
        return f"from_bits(Signed({f' {operator} '.join(map(_word, x.inputs))}))"
    precision, suffix = x.builder.by_format(("f", "f"), ("d", ""))
    return _FORMS[x.operation].format(*map(name, x.inputs), p=precision, f=suffix)


def declarations(kind: str, scalars: Sequence[Scalar]) -> list[str]:
    return [f"{kind} {', '.join(map(name, scalars[i : i + 12]))};" for i in range(0, len(scalars), 12)]


def _word(x: Scalar) -> str:
    if x.operation not in LEAVES:
        return f"Word(bits({name(x)}))"
    dtype = x.builder.dtype
    word = x.detail if x.operation == "pattern" else np.array(x.detail, dtype).view(f"u{dtype.itemsize}")
    return f"Word({int(word) % 2**x.builder.bits:#x})"
