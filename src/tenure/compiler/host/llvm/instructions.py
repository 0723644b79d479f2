"""The vector instructions of scalar operations. A tile of several vectors has one instruction for each."""

from tenure.compiler.host.llvm import avx512
from tenure.compiler.host.llvm.text import Text
from tenure.compiler.scalar.graph import MASKS, Scalar

_FLOATS = {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv"}
_INTRINSICS = {"absolute": "fabs", "sqrt": "sqrt", "floor": "floor", "rint": "roundeven", "fma": "fma"}
_WORDS = {
    "and": "and",
    "or": "or",
    "xor": "xor",
    "integer_add": "add",
    "shift_left": "shl",
    "shift_right": "lshr",
}
_COMPARISONS = {"less": "olt", "less_equal": "ole", "equal": "oeq", "not_equal": "une"}
_LOGIC = {"both": "and", "either": "or"}


class Instructions:
    """Knows the value of each scalar in one vector of the tile.

    LLVM packs a vector of bits that crosses basic blocks, which is slow without mask registers. So a mask is
    also kept as full words.
    """

    def __init__(self, text: Text) -> None:
        self._text = text
        self.values: dict[Scalar, str] = {}
        self._bits: dict[Scalar, tuple[str, str]] = {}  # The block, and the value in it.

    def value(self, x: Scalar) -> str:
        text = self._text
        if x.operation == "literal":
            return text.literal(x.detail)
        if x.operation == "truth":
            return f"splat ({text.word} {-int(x.detail)})"
        return text.as_floats(self._words(x)) if x.operation == "pattern" else self.values[x]

    def mask(self, x: Scalar) -> str:
        block, bits = self._bits.get(x, ("", ""))
        if block == self._text.block or (bits and self._text.target.has_mask_registers):
            return bits
        return self._text.value(f"icmp slt {self._text.words} {self.value(x)}, zeroinitializer")

    def compute(self, x: Scalar) -> None:
        text = self._text
        if x.operation not in MASKS:
            self.values[x] = self._number(x.operation, x.inputs)
            return
        bits = self._mask(x.operation, x.inputs)
        self._bits[x], self.values[x] = (
            (text.block, bits),
            text.value(f"sext {text.masks} {bits} to {text.words}"),
        )

    def checked(self, residue: str, x: Scalar) -> str:
        """The residue is 0 in the usual systems, and NaN in the rare ones."""
        text, zero = self._text, self._text.literal(0)
        if x.operation in MASKS:
            return text.as_floats(text.value(f"or {text.words} {text.as_words(residue)}, {self.value(x)}"))
        if text.target.fused:
            return text.intrinsic("fma", self.value(x), zero, residue)
        return text.value(
            f"fadd {text.floats} {residue}, {text.value(f'fmul {text.floats} {self.value(x)}, {zero}')}"
        )

    def _words(self, x: Scalar) -> str:
        return (
            f"splat ({self._text.word} {x.detail})"
            if x.operation == "pattern"
            else self._text.as_words(self.value(x))
        )

    def _number(self, operation: str, inputs: tuple[Scalar, ...]) -> str:
        text = self._text
        if operation in _WORDS:
            return text.as_floats(
                text.value(f"{_WORDS[operation]} {text.words} {', '.join(map(self._words, inputs))}")
            )
        if operation == "select":
            arms = ", ".join(f"{text.floats} {self.value(x)}" for x in inputs[1:])
            return text.value(f"select {text.masks} {self.mask(inputs[0])}, {arms}")
        if operation == "lookup":
            return avx512.lookup(text, self._words(inputs[0]), [x.detail for x in inputs[1:]])
        values = list(map(self.value, inputs))
        if operation in avx512.OPERATIONS:
            return avx512.compute(text, operation, values)
        if operation in _FLOATS:
            return text.value(f"{_FLOATS[operation]} {text.floats} {', '.join(values)}")
        if operation in _INTRINSICS:
            return text.intrinsic(_INTRINSICS[operation], *values)
        negative = text.value(f"fneg {text.floats} {values[0]}")
        return text.intrinsic("fma", negative, *values[1:]) if operation == "fnma" else negative

    def _mask(self, operation: str, inputs: tuple[Scalar, ...]) -> str:
        text = self._text
        if operation in _COMPARISONS:
            return text.value(
                f"fcmp {_COMPARISONS[operation]} {text.floats} {', '.join(map(self.value, inputs))}"
            )
        if operation in _LOGIC:
            return text.value(f"{_LOGIC[operation]} {text.masks} {', '.join(map(self.mask, inputs))}")
        if operation == "invert":
            return text.value(f"xor {text.masks} {self.mask(inputs[0])}, splat (i1 true)")
        return text.value(f"icmp slt {text.words} {self._words(inputs[0])}, zeroinitializer")
