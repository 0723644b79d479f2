"""Which systems of a tile are rare, and which are live."""

from tenure.compiler.host.llvm.instructions import Instructions
from tenure.compiler.host.llvm.text import Text
from tenure.compiler.scalar.graph import Scalar


class Lanes:
    """Checks run in every lane, and a masked loop takes back what they found outside its mask.

    Attributes:
        residues: For each vector, 0 in the usual systems and NaN in the rare ones. Those that a kernel has
            found are bits in the passage instead.
        live: For each vector, the words of the masks around the current code. Empty if there are none.
    """

    def __init__(self, text: Text, vectors: list[Instructions]) -> None:
        self._text, self._vectors = text, vectors
        self.residues = [text.literal(0)] * len(vectors)
        self.live: list[str] = []
        self.has_checks = self.has_calls = False  # Whether either may have found a rare system by now.

    def check(self, value: Scalar, vector: int) -> None:
        self.residues[vector] = self._vectors[vector].checked(self.residues[vector], value)
        self.has_checks = True

    def call(self, step: int, turn: str) -> None:
        text, self.has_calls = self._text, True
        before = self._found() if self.live else None
        text.lines.append(
            f"call void {text.value('load ptr, ptr %at_call')}(ptr %passage, i64 {step}, i64 {turn})"
        )
        if before:
            found = text.value(f"and i64 {self._found()}, {self._bits(self._masks(self.live))}")
            text.lines.append(f"store i64 {text.value(f'or i64 {before}, {found}')}, ptr %at_rare")

    def rare(self) -> str:
        """A bit for each rare system."""
        text = self._text
        masks = [text.value(f"fcmp uno {text.floats} {x}, {x}") for x in self.residues]
        return text.value(f"or i64 {self._found()}, {self._bits(masks)}")

    def narrow(self, mask: Scalar) -> None:
        words = [vector.value(mask) for vector in self._vectors]
        pairs = zip(words, self.live, strict=False)
        self.live = [self._text.value(f"and {self._text.words} {a}, {b}") for a, b in pairs] or words

    def any_live(self, *, usual: bool) -> str:
        """Whether any system is live. With `usual`, a rare one does not count, as it may never finish."""
        text, masks = self._text, self._masks(self.live)
        if usual and self.has_calls:
            bits = text.value(f"and i64 {self._bits(masks)}, {text.value(f'xor i64 {self.rare()}, -1')}")
            return text.value(f"icmp ne i64 {bits}, 0")
        if usual and self.has_checks:
            are_usual = [text.value(f"fcmp ord {text.floats} {x}, {x}") for x in self.residues]
            masks = [text.value(f"and {text.masks} {a}, {b}") for a, b in zip(masks, are_usual, strict=True)]
        return self.any(masks)

    def any(self, masks: list[str]) -> str:
        text, union = self._text, masks[0]
        for mask in masks[1:]:
            union = text.value(f"or {text.masks} {union}, {mask}")
        return text.value(f"icmp ne i64 {self._bits([union])}, 0")

    def keep_outside(self, residues: list[str]) -> None:
        """Give the systems that are not live these earlier residues back."""
        text = self._text
        self.residues = [
            text.value(f"select {text.masks} {mask}, {text.floats} {new}, {text.floats} {old}")
            for mask, new, old in zip(self._masks(self.live), self.residues, residues, strict=True)
        ]

    def _found(self) -> str:
        return self._text.value("load i64, ptr %at_rare")

    def _masks(self, words: list[str]) -> list[str]:
        return [self._text.value(f"icmp slt {self._text.words} {x}, zeroinitializer") for x in words]

    def _bits(self, masks: list[str]) -> str:
        text, total = self._text, "0"
        for index, mask in enumerate(masks):
            packed = text.value(f"bitcast {text.masks} {mask} to i{text.lanes}")
            shifted = text.value(
                f"shl i64 {text.value(f'zext i{text.lanes} {packed} to i64')}, {index * text.lanes}"
            )
            total = text.value(f"or i64 {total}, {shifted}")
        return total
