"""Merges the states at the ends of two paths into one, as the phi functions of SSA form do.

Values that are the same on both paths stay. Numbers and arrays that differ become new arrays, each with a
`Phi` that the caller fills from a region's results. Containers and objects are merged part by part. Anything
else that differs is refused, though for a local variable or an attribute only if it is read again.
"""

from __future__ import annotations

import enum
from types import CellType, NoneType
from typing import Any, NamedTuple

import numpy as np

from tenure.compiler.tracing.array import BOOL, INT, Traced
from tenure.compiler.tracing.builtin_numbers import is_builtin
from tenure.compiler.tracing.capture import attributes
from tenure.compiler.tracing.capture.attributes import Conflict
from tenure.compiler.tracing.capture.extended import Extended, counterpart_of
from tenure.compiler.tracing.control import heap
from tenure.compiler.tracing.control.aliases import freeze_objects, link_arrays
from tenure.compiler.tracing.control.arms import Arm
from tenure.compiler.tracing.session import at_line, current, refusal, user_frame
from tenure.compiler.tracing.storage import Storage, traced_dtype

NOTHING: Any = object()  # What a path holds where no system that takes it will ever look.
_ABSENT: Any = object()
_EQUAL = (NoneType, bool, int, float, complex, str, bytes, range, slice, frozenset, np.generic, np.dtype)
_NUMBERS = (bool, int, float, np.bool_, np.integer, np.floating)


class Partial(NamedTuple):
    """What a variable holds if it is bound only for the systems where `is_bound` holds."""

    value: Any
    is_bound: Any
    name: str


class Phi(NamedTuple):
    """The target is to hold, for each system, the source of the path that the system took."""

    target: Storage
    sources: tuple[Any, Any]  # Each is a number, an array or NOTHING.
    dtype: np.dtype[Any]


class _MismatchError(Exception):
    """Its arguments describe the two values."""


class Join:
    """Changes the holders of the heap to the merged state, whose new arrays are those of `phis`.

    Attributes:
        value: What the two blocks returned, merged.
        made: The storages that the state did not hold before the paths.
        has_lost_values: Whether a value that could be read before them no longer can.
        spoiled: The older storages that either path spoiled, with the reason.
    """

    def __init__(self, arms: tuple[Arm, Arm], variables: dict[int, str]) -> None:
        """`variables` names the cells whose reads are checked."""
        self._arms = arms
        self._merged: dict[tuple[int, int], tuple[Any, ...]] = {}
        self._phis: dict[Storage, Phi] = {}
        self.made: set[Storage] = set()
        self._chosen: list[tuple[Any, Any, Any]] = []  # Each merged object, and its two sources.
        self.spoiled: dict[Storage, str] = {}
        self.has_lost_values = False
        live = [arm for arm in arms if not arm.is_dead]
        try:
            self.value = self._value(*(arm.value if arm.error is None else NOTHING for arm in arms))
        except _MismatchError as mismatch:
            raise refusal(self._message("the value", mismatch)) from None
        for arm in live:
            if arm.error is not None:  # The `except` clause may read what the exception holds.
                self._export((arm.error.args, vars(arm.error)), arm)
        changed = {key: arms[0].heap.holders[key][0] for arm in live for key in arm.slots}
        for holder, slots in [(holder, self._holder(holder, variables)) for holder in changed.values()]:
            heap.fill(holder, slots)
        for storage in {storage: None for arm in live for storage in arm.arrays}:
            if reason := next(filter(None, (arm.spoiled(storage) for arm in live)), None):
                self.spoiled[storage] = reason
            else:
                self._in_place(storage, arms)
        self.phis = list(self._phis.values())
        link_arrays([(phi.target, phi.sources) for phi in self.phis if not _is_in_place(phi)])
        freeze_objects(self._chosen, self.value)

    def _holder(self, holder: Any, variables: dict[int, str]) -> heap.Slots:
        pair = [None if arm.is_dead else arm.slots_of(holder) for arm in self._arms]
        name = variables.get(id(holder))
        try:
            if name is None:
                return self._slots(holder, *pair)
            value = self._variable(name, *(NOTHING if x is None else x.get(None, _ABSENT) for x in pair))
        except _MismatchError as mismatch:
            if name is None:
                what = (
                    "an outer variable" if type(holder) is CellType else f"part of a {type(holder).__name__}"
                )
                raise refusal(self._message(what, mismatch)) from None
            value = Conflict(self._message(name, mismatch, id(holder)))
        self.has_lost_values |= type(value) is Conflict and type((pair[0] or {}).get(None)) is not Conflict
        lines = (arm.lines[id(holder)] for arm in self._arms if id(holder) in arm.lines)
        current().lines[id(holder)] = next(lines, self._arms[0].line)
        return {} if value is _ABSENT else {None: value}

    def _variable(self, name: str, a: Any, b: Any) -> Any:
        if a is b or a is NOTHING or b is NOTHING:
            return self._value(a, b)
        if conflicts := [x for x in (a, b) if type(x) is Conflict]:
            return conflicts[0]
        if not any(x is _ABSENT or type(x) is Partial for x in (a, b)):
            return self._value(a, b)
        a, b = (x if type(x) is Partial else (NOTHING, False) if x is _ABSENT else (x, True) for x in (a, b))
        return Partial(self._value(a[0], b[0]), self._value(a[1], b[1]), name)

    def _slots(self, holder: Any, a: heap.Slots | None, b: heap.Slots | None) -> heap.Slots:
        compared = list if isinstance(holder, dict) else set  # The order of a dict can reach the results.
        if a is not None and b is not None and compared(a) != compared(b):
            raise _MismatchError(_described_slots(holder, a, b), _described_slots(holder, b, a))
        keys = a if a is not None else b
        return {
            key: self._slot(holder, key, *(NOTHING if x is None else x[key] for x in (a, b)))
            for key in keys or ()
        }

    def _slot(self, holder: Any, key: Any, a: Any, b: Any) -> Any:
        try:
            return self._value(a, b)
        except _MismatchError as mismatch:
            if type(key) is not heap.Attribute or not attributes.check_reads(type(holder), str(key)):
                raise
            self.has_lost_values |= type(a) is not Conflict
            earlier = (x for x in (a, b) if type(x) is Conflict)
            return next(earlier, None) or Conflict(self._message(f"{type(holder).__name__}.{key}", mismatch))

    def _value(self, a: Any, b: Any) -> Any:
        if a is b or (type(a) is type(b) and isinstance(a, _EQUAL) and repr(a) == repr(b)):
            return a
        if a is NOTHING or b is NOTHING:
            return self._export(a, self._arms[0]) if b is NOTHING else self._export(b, self._arms[1])
        # A pair that is merged twice gives one object, so two names for an array stay two names for it.
        if (key := (id(a), id(b))) not in self._merged:
            self._merged[key] = (
                self._array(a, b) if is_array(a) and is_array(b) else self._object(a, b),
                a,
                b,
            )
        return self._merged[key][0]

    def _export(self, value: Any, arm: Arm) -> Any:
        """A value that one path alone defines stays as it is. Its new arrays become results of the region."""
        for storage in heap.Heap([value]).storages:
            if storage.scope is arm.scope:
                self.made.add(storage)
                storage.detach()
                if storage.is_constant:
                    storage.scope = current().scope
                elif not storage.spoiled:
                    self._in_place(storage, (arm,))
        return value

    def _in_place(self, storage: Storage, arms: tuple[Arm, ...]) -> None:
        a, b = (Traced(storage) if arm in arms and not arm.is_dead else NOTHING for arm in self._arms)
        self._phis[storage] = Phi(storage, (a, b), traced_dtype(storage.dtype))

    def _array(self, a: Any, b: Any) -> Traced:
        shape = _shape(a)
        if shape != _shape(b):
            raise _MismatchError(_described(a), _described(b))
        dtypes = {traced_dtype(x.dtype if type(x) is Traced else np.result_type(x)) for x in (a, b)}
        dtype = (
            dtypes.pop()
            if len(dtypes) == 1
            else INT
            if dtypes <= {INT, BOOL, np.dtype("i4")}
            else current().dtype
        )
        storage = (
            Storage(np.zeros(shape, np.int64), dtype) if 0 not in shape else Storage(np.empty(shape, dtype))
        )
        storage.is_builtin = is_builtin(a) or is_builtin(b)
        storage.is_scalar &= not all(type(x) is Traced and not x.storage.is_scalar for x in (a, b))
        for arm, source in zip(self._arms, (a, b), strict=True):
            if type(source) is Traced:
                storage.spoiled = storage.spoiled or arm.spoiled(source.storage)
        self.has_lost_values |= bool(storage.spoiled) and not (type(a) is Traced and a.storage.spoiled)
        if 0 not in shape and not storage.spoiled:
            self._phis[storage] = Phi(storage, (a, b), dtype)
        self.made.add(storage)
        return Traced(storage)

    def _object(self, a: Any, b: Any) -> Any:
        if type(a) is Extended or type(b) is Extended:
            return self._value(counterpart_of(a), counterpart_of(b))
        captures, kind = current().captures, type(a)
        if kind is not type(b) or any(
            captures.original(x) is not x for x in (a, b) if not issubclass(kind, tuple)
        ):
            raise _MismatchError(_described(a), _described(b))
        if issubclass(kind, tuple) and len(a) == len(b):
            return tuple.__new__(kind, map(self._value, a, b))
        pair = [arm.slots_of(x) for arm, x in zip(self._arms, (a, b), strict=True)]
        if None in pair or heap.settings_of(a) != heap.settings_of(b):
            raise _MismatchError(_described(a), _described(b))
        merged = heap.blank(a)
        self._merged[id(a), id(b)] = merged, a, b  # Before its parts, which may lead back to it.
        try:
            heap.fill(merged, self._slots(a, *pair))
        except _MismatchError:
            del self._merged[id(a), id(b)]
            raise
        self._chosen.append((merged, a, b))
        return merged

    def _message(self, what: str, mismatch: _MismatchError, cell: int = 0) -> str:
        frame, (first, second) = user_frame(), mismatch.args
        problem = (
            f"{what} is {first} on one path and {second} on the other, and systems may take either; "
            "give it the same type and shape on both, with NaN for what is missing"
        )
        lines = (arm.lines.get(cell, current().lines.get(cell, arm.line)) for arm in self._arms)
        for line in dict.fromkeys(lines):
            problem = at_line(problem, frame.f_code, line) if frame else problem
        return problem


def _is_in_place(phi: Phi) -> bool:
    return any(type(source) is Traced and source.storage is phi.target for source in phi.sources)


def is_array(value: Any) -> bool:
    kind = type(value)
    return kind is Traced or kind is np.ndarray or issubclass(kind, _NUMBERS)


def _shape(value: Any) -> tuple[int, ...]:
    return getattr(value, "shape", ())


def _described(value: Any) -> str:
    if is_array(value):
        return f"an array of shape {_shape(value)}" if _shape(value) else "a number"
    if isinstance(value, (*_EQUAL, enum.Enum)):
        return repr(value)
    return f"a {type(value).__name__}" + (f" of {len(value)}" if type(value) in (tuple, list) else "")


def _described_slots(holder: Any, slots: heap.Slots, others: heap.Slots) -> str:
    if isinstance(holder, list):
        return f"a list of {len(slots)}"
    extra = [key for key in slots if key not in others]
    return (
        f"set (as {extra[0]!r})"
        if extra
        else "missing"
        if len(slots) < len(others)
        else f"ordered {list(slots)}"
    )
