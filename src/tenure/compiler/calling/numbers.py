"""Launches a float32 program that takes results of Python's own arithmetic as further inputs."""

import struct
from collections.abc import Sequence
from typing import Any

import numpy as np

from tenure.compiler.lowering.backend import Failures, Launch
from tenure.compiler.lowering.scratch import Scratch
from tenure.compiler.passes.numbers import Formulas


class WithNumbers:
    """A launch. The formulas take the operands at `numbers`, and `inputs` counts those of the caller."""

    def __init__(self, inner: Launch, formulas: Formulas, numbers: Sequence[int], inputs: int) -> None:
        self.inner, self._formulas, self._numbers, self._inputs = inner, formulas, numbers, inputs
        self._bits = struct.Struct(f"{len(numbers)}d").pack
        self._latest: tuple[bytes, list[Any]] = b"", []

    def __call__(self, operands: tuple[Any, ...], scratch: Scratch, stream: object, /) -> Failures | None:
        return self.inner(self.completed(operands), scratch, stream)

    def completed(self, operands: tuple[Any, ...]) -> tuple[Any, ...]:
        """The operands of the inner launch."""
        numbers = [float(operands[index]) for index in self._numbers]
        known, results = self._latest
        if (bits := self._bits(*numbers)) != known:
            results = list(map(np.array, self._formulas.evaluate(numbers)))
            self._latest = bits, results
        return (*operands[: self._inputs], *results, *operands[self._inputs :])
