"""Writes the instructions of one function in LLVM's textual form."""

import struct
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from tenure.compiler.host.llvm.targets import Target


def element_type(dtype: np.dtype[Any]) -> str:
    return {4: "float", 8: "double"}[dtype.itemsize] if dtype.kind == "f" else f"i{8 * dtype.itemsize}"


class Text:
    def __init__(self, dtype: np.dtype[Any], target: Target) -> None:
        self.dtype, self.target = dtype, target
        self.lanes = target.vector_bytes // dtype.itemsize
        self.element, self.word = element_type(dtype), f"i{8 * dtype.itemsize}"
        self.floats, self.words, self.masks = (
            f"<{self.lanes} x {x}>" for x in (self.element, self.word, "i1")
        )
        self.lines: list[str] = []
        self.declarations: dict[str, None] = {}
        self.block = "entry"
        self._known: dict[str, str] = {}

    def value(self, instruction: str) -> str:
        name = f"%v{len(self.lines)}"
        self.lines.append(f"{name} = {instruction}")
        return name

    def once(self, instruction: str) -> str:
        """As `value`, but the same instruction gives the same value until `forget`."""
        if instruction not in self._known:
            self._known[instruction] = self.value(instruction)
        return self._known[instruction]

    def forget(self) -> None:
        self._known.clear()

    def finish(self, head: str) -> str:
        """The module. The lines go now: reference cycles keep this object until a garbage collection."""
        lines, self.lines, self._known = self.lines, [], {}
        return "\n".join([head, "entry:", *lines, "}", *self.declarations, ""])

    def new_label(self, purpose: str) -> str:
        return f"{purpose}{len(self.lines)}"

    def branch(self, terminator: str, label: str) -> None:
        """End the current block, and start the one with that label."""
        self.lines += [terminator, f"{label}:"]
        self.block = label

    def number(self, number: float) -> str:
        return f"{self.element} 0x{struct.pack('>d', number).hex()}"

    def literal(self, number: float) -> str:
        return f"splat ({self.number(number)})"

    def intrinsic(self, name: str, *vectors: str) -> str:
        suffix = f"v{self.lanes}f{8 * self.dtype.itemsize}"
        return self.call(f"llvm.{name}.{suffix}", [(self.floats, x) for x in vectors])

    def call(self, name: str, arguments: Sequence[tuple[str, str]]) -> str:
        """Each argument is a type and a value. The result is a vector of floats."""
        function = f"{self.floats} @{name}"
        self.declarations[f"declare {function}({', '.join(kind for kind, _ in arguments)})"] = None
        return self.value(f"call {function}({', '.join(map(' '.join, arguments))})")

    def as_words(self, floats: str) -> str:
        return self.value(f"bitcast {self.floats} {floats} to {self.words}")

    def as_floats(self, words: str) -> str:
        return self.value(f"bitcast {self.words} {words} to {self.floats}")

    def address(self, pointer: str, offset: int | str) -> str:
        return self.once(f"getelementptr i8, ptr {pointer}, i64 {offset}") if offset else pointer

    def shuffle(self, a: str, b: str, picks: Iterable[int], width: int | None = None) -> str:
        """`width` is that of the operands, if they are not whole vectors."""
        vector, indices = f"<{width or self.lanes} x {self.element}>", [f"i32 {pick}" for pick in picks]
        return self.once(
            f"shufflevector {vector} {a}, {vector} {b}, <{len(indices)} x i32> <{', '.join(indices)}>"
        )

    def load(self, address: str, stored: np.dtype[Any], count: int) -> str:
        """That many elements, as a vector of the float type."""
        source, floats = f"<{count} x {element_type(stored)}>", f"<{count} x {self.element}>"
        x = self.once(f"load {source}, ptr {address}, align {stored.itemsize}")
        if stored == self.dtype:
            return x
        if stored.kind == "b":  # NumPy counts any byte but zero as true.
            x, source = self.once(f"icmp ne {source} {x}, zeroinitializer"), f"<{count} x i1>"
        resize = "fpext" if stored.itemsize < self.dtype.itemsize else "fptrunc"
        return self.once(
            f"{ {'f': resize, 'i': 'sitofp'}.get(stored.kind, 'uitofp') } {source} {x} to {floats}"
        )

    def store(self, x: str, address: str, stored: np.dtype[Any], count: int) -> None:
        target, floats = f"<{count} x {element_type(stored)}>", f"<{count} x {self.element}>"
        if stored.kind == "b":
            x = self.value(
                f"zext <{count} x i1> {self.value(f'fcmp une {floats} {x}, zeroinitializer')} to {target}"
            )
        elif stored.kind == "i":  # NaN, which a failure leaves, becomes -1. So does a number out of range.
            limit = 2.0 ** (8 * stored.itemsize - 1)
            below = self.value(f"fcmp olt {floats} {x}, {self.literal(limit)}")
            above = self.value(f"fcmp ogt {floats} {x}, {self.literal(-limit)}")
            fits = self.value(f"and <{count} x i1> {below}, {above}")
            x = self.value(f"select <{count} x i1> {fits}, {floats} {x}, {floats} {self.literal(-1)}")
            x = self.value(f"fptosi {floats} {x} to {target}")
        self.lines.append(f"store {target} {x}, ptr {address}, align {stored.itemsize}")
