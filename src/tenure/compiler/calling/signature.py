"""Signatures such as "(n),(n,n)": which axes of each input belong to one system, and which to the batch."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass

from tenure.compiler.ir.layout import Shape
from tenure.errors import InputError

Axes = tuple[str | int, ...]

_AXIS = r"\s*(?:[^\W\d]\w*|[0-9]{1,18})\s*"
_INPUT = rf"\s*\((?:{_AXIS}(?:,{_AXIS})*,?)?\s*\)\s*"


@dataclass(frozen=True)
class Signature:
    """The core axes of each input. `function` and `names` are for messages."""

    function: str
    names: tuple[str, ...]
    cores: tuple[Axes, ...]

    def split(self, shapes: Sequence[Shape]) -> tuple[Shape, tuple[Shape, ...]]:
        """The shape that the batch axes of the inputs broadcast to, and the core shape of each input."""
        sizes: dict[str, tuple[int, str]] = {}
        batch: dict[int, tuple[int, str]] = {}  # By distance from the last batch axis.
        for name, core, shape in zip(self.names, self.cores, shapes, strict=True):
            rank = len(shape) - len(core)
            if rank < 0:
                raise InputError(
                    f"{self.function}: argument '{name}' has shape {shape}, too few axes for {_text(core)}"
                )
            for axis, size in enumerate(shape):
                here = f"axis {axis} of argument '{name}'"
                if axis < rank:
                    known, there = batch.get(rank - axis, (1, ""))
                    if known == 1:
                        batch[rank - axis] = size, here
                    elif size not in (1, known):
                        raise InputError(
                            f"{self.function}: the batch axes do not broadcast: "
                            f"{here} has size {size}, but {there} has size {known}"
                        )
                    continue
                label = core[axis - rank]
                if isinstance(label, int):
                    known, reason = label, f"the signature {_text(core)} asks for {label}"
                else:
                    known, there = sizes.setdefault(label, (size, here))
                    reason = f"it is '{label}' in {_text(core)}, which is {known} at {there}"
                if size != known:
                    raise InputError(f"{self.function}: {here} has size {size}, but {reason}")
        cores = tuple(shape[len(shape) - len(core) :] for core, shape in zip(self.cores, shapes, strict=True))
        return tuple(batch[distance][0] for distance in sorted(batch, reverse=True)), cores


def parse(text: str) -> tuple[Axes, ...]:
    if not isinstance(text, str):
        raise InputError(
            "compile: the first argument must be a signature, which gives the core axes of each input, "
            'as in @tenure.compile("(n),(n,n)")'
        )
    if not re.fullmatch(f"{_INPUT}(?:,{_INPUT})*", text):
        hint = "leave out '->' and the outputs, which are traced" if "->" in text else 'write "(n),(n,3),()"'
        raise InputError(f"compile: cannot read the signature {text!r}; {hint}")
    return tuple(
        tuple(int(axis) if axis.isdecimal() else axis for axis in re.findall(r"\w+", group))
        for group in re.findall(r"\(.*?\)", text, re.DOTALL)
    )


def _text(core: Axes) -> str:
    return f"({','.join(map(str, core))})"
