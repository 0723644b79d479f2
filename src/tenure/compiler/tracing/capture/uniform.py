"""Checks that a loop's body, which is traced once, would do the same in every step.

It would if it leaves Python's state alone. A body that changes a variable, a container or an iterator is
run once for each step, as the plain loop runs it, and must give the same graph every time. So a body may
count its steps or fill a cache, but its numbers may not depend on that.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from tenure.compiler.ir.fingerprint import fingerprint_of_numbers
from tenure.compiler.tracing.array import Traced, common_dtype, copy, view_of
from tenure.compiler.tracing.capture.captures import Captures
from tenure.compiler.tracing.capture.reach import parts_of
from tenure.compiler.tracing.session import current, refuse
from tenure.compiler.tracing.storage import traced_dtype

_Body = Callable[[Sequence[Traced], Sequence[Traced]], tuple[list[Traced], Any, list[Traced]]]
_SCALARS = frozenset({type(None), bool, int, float, complex, str, bytes, range, slice})


class Uniform:
    """Wraps a body that maps the carry and the slices to the new carry, a nesting, and the results."""

    def __init__(self, body: _Body, length: int) -> None:
        self._body, self._remaining = body, length
        self._digest: bytes | None = None

    def __call__(self, carry: Sequence[Traced], slices: Sequence[Traced]) -> Any:
        captures = current().captures
        for run in itertools.count():
            # A body that changes the state twice is not expected to settle, and the state may be growing.
            before = _Snapshot(captures, self._body) if run < 2 else None
            new, _, ys = result = self._body(list(map(copy, carry)), list(map(copy, slices)))
            is_changed = before is None or _Snapshot(captures, self._body) != before
            if not is_changed and self._digest is None:
                return result
            digest = fingerprint_of_numbers(current().scope, [view_of(leaf) for leaf in (*new, *ys)])
            if self._digest not in (None, digest):
                raise refuse(
                    "the body of a scan changes a Python variable or object that its next step depends on",
                    "keep that value in the carry, or pass its values in xs",
                )
            self._digest, self._remaining = digest, self._remaining - 1
            # The caller traces the body again with a wider carry, and that counts as the next step.
            widens = any(
                common_dtype(pair) != traced_dtype(pair[0].dtype) for pair in zip(carry, new, strict=True)
            )
            if not is_changed or self._remaining <= 0 or widens:
                break
        return result


class _Snapshot:
    """The Python state that a body can reach. Outside objects count their own changes."""

    def __init__(self, captures: Captures, body: _Body) -> None:
        self._held: dict[int, Any] = {}  # Alive, so that no other object takes one of these ids.
        self._marks: list[Any] = [captures.changes]
        iterators = [obj for obj in captures.opaque.values() if isinstance(obj, Iterator)]
        pending = [body, *captures.functions.assigned(), *iterators]
        with captures.repeated():
            while pending:
                obj = pending.pop()
                self._marks.append(repr(obj) if type(obj) in _SCALARS else id(obj))
                if type(obj) not in _SCALARS and id(obj) not in self._held:
                    self._held[id(obj)] = obj
                    parts, mark = parts_of(obj) if captures.original(obj) is obj else ([], None)
                    self._marks += len(parts), mark
                    pending += parts

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Snapshot) and self._marks == other._marks
