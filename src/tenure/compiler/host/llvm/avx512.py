"""The operations of a target with tables, as the intrinsics of AVX-512."""

from collections.abc import Sequence

from tenure.compiler.host.llvm.text import Text

OPERATIONS = {
    "exponent": "mask.getexp",
    "mantissa": "mask.getmant",
    "scale": "mask.scalef",
    "reciprocal": "rcp14",
}
_FROM_ONE_TO_TWO_OR_NAN = "i32", "12"  # This is the control byte of `vgetmant`.
_CURRENT_ROUNDING = "i32", "4"


def compute(text: Text, operation: str, values: Sequence[str]) -> str:
    arguments = [(text.floats, x) for x in values]
    if operation == "mantissa":
        arguments.append(_FROM_ONE_TO_TWO_OR_NAN)
    arguments += [(text.floats, "poison"), (f"i{text.lanes}", "-1")]  # No lane is masked.
    if operation != "reciprocal":
        arguments.append(_CURRENT_ROUNDING)
    return text.call(f"llvm.x86.avx512.{OPERATIONS[operation]}.p{'sd'[text.lanes == 8]}.512", arguments)


def lookup(text: Text, index: str, table: Sequence[float]) -> str:
    """Sixteen entries fill one vector of float32, or two of float64."""
    first, *second = (
        (text.floats, f"<{', '.join(map(text.number, table[start : start + text.lanes]))}>")
        for start in range(0, len(table), text.lanes)
    )
    name = "vpermi2var.pd" if second else "permvar.sf"
    return text.call(f"llvm.x86.avx512.{name}.512", [first, (text.words, index), *second])
