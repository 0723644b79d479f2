"""Recognises `calls += 1`, which loads a value without the result depending on it.

If such a counter were watched, the function would make its own trace stale, and be traced on every call.
"""

from __future__ import annotations

import dis
import functools
from types import CodeType


def is_counting(code: CodeType, offset: int) -> bool:
    """Whether the instruction at this offset loads the target of `+= constant`."""
    return any(start <= offset < stop for start, stop in _increments(code))


def only_counts(code: CodeType, name: str) -> bool:
    """Whether the function does nothing with a variable of its closure but count in it."""
    if not _increments(code) or any(name in getattr(inner, "co_freevars", ()) for inner in code.co_consts):
        return False
    loads = (i for i in dis.get_instructions(code) if i.opname == "LOAD_DEREF" and i.argval == name)
    return all(is_counting(code, load.offset) for load in loads)


_ADD_IN_PLACE = next(
    bytes([i.opcode, i.arg or 0])
    for i in dis.get_instructions(compile("a += 1", "", "exec"))
    if i.argrepr == "+="
)


@functools.lru_cache(maxsize=256)
def _increments(code: CodeType) -> list[tuple[int, int]]:
    if _ADD_IN_PLACE not in code.co_code:
        return []
    steps = list(dis.get_instructions(code))
    return [
        (load.offset, amount.offset)
        for load, amount, add in zip(steps, steps[1:], steps[2:], strict=False)
        if amount.opname in ("LOAD_CONST", "LOAD_SMALL_INT") and add.argrepr == "+="
    ]
