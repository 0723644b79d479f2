"""Keeps aliasing right where a join has chosen between two arrays or objects.

After `c = a if p else b`, the merged `c` is a copy, though for each system it should be `a` or `b` itself.
That shows only if one of them is changed while another can still be read, and then the trace is refused.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import Any

from tenure.compiler.tracing.array import Traced
from tenure.compiler.tracing.control.heap import Heap, is_same, slots_of, variables
from tenure.compiler.tracing.session import ACTIVE, current, located, refusal, refuse
from tenure.compiler.tracing.storage import Storage


def link_arrays(choices: Sequence[tuple[Storage, tuple[Any, Any]]]) -> None:
    """Make each merged array a double of its sources, and of any other that shares a source on one path.

    So the two arrays that `a, b = b, a` leaves are not doubles of each other.
    """
    arrays = [
        (target, [source.storage if type(source) is Traced else None for source in sources])
        for target, sources in choices
        if not target.is_scalar
    ]
    aliases = [[source.aliases() if source else set() for source in sources] for _, sources in arrays]
    for index, (target, sources) in enumerate(arrays):
        siblings = [
            other
            for (other, _), theirs in zip(arrays[:index], aliases, strict=False)
            if sources[0] in theirs[0] or sources[1] in theirs[1]
        ]
        target.link([*aliases[index][0], *aliases[index][1], *siblings])


def freeze_objects(choices: Sequence[tuple[Any, Any, Any]], value: Any) -> None:
    """Forbid changes to each merged object and its sources, unless nothing else refers to those."""
    if not choices:
        return
    alive = Heap([value, *variables(), *current().captures.functions.assigned()])
    uses = Counter((side, id(source)) for _, *sources in choices for side, source in enumerate(sources))
    for merged, *sources in choices:
        if shared := [x for side, x in enumerate(sources) if x in alive or uses[side, id(x)] > 1]:
            _freeze([merged, *shared])
        current().choices[id(merged)] = merged, *sources


def check_identity(a: Any, b: Any) -> None:
    """Refuse `a is b` if it holds for some systems only."""
    if a is b or type(a) is not type(b) or ACTIVE.get() is None:
        return
    if b.storage in a.storage.doubles if type(a) is Traced else _sources(a) & _sources(b):
        problem = "`is` compares objects of which a traced condition has chosen one"
        raise refuse(problem, "test the condition again instead")


def _sources(obj: Any) -> set[int]:
    """The ids of all that the object may be."""
    found, pending = set(), [obj]
    while pending:
        if (key := id(pending.pop())) not in found:
            found.add(key)
            pending += current().choices.get(key, ())
    return found


def _freeze(objects: list[Any]) -> None:
    message = located(
        f"a {type(objects[0]).__name__} is chosen by a traced condition, and it or its source is changed "
        "later; choose a copy of it"
    )
    held = [(obj, slots_of(obj) or {}) for obj in objects]

    def check() -> None:
        if not all(is_same(slots, slots_of(obj) or {}) for obj, slots in held):
            raise refusal(message)

    current().final_checks.append(check)
