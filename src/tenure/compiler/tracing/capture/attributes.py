"""Attributes that two paths leave with values that cannot be merged, which matters only if they are read.

A filter that skips an update, say, keeps a placeholder of another shape for its last measurement.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from tenure.compiler.tracing.capture import members, twins
from tenure.compiler.tracing.capture.guards import MISSING
from tenure.compiler.tracing.session import refusal


@dataclass(frozen=True)
class Conflict:
    """What a variable or an attribute holds if its values could not be merged."""

    message: str


def check_reads(kind: type, name: str) -> bool:
    """Have instances refuse to give a conflict for this attribute. That needs a twin with no such member."""
    original = twins.original(kind)
    if original is kind or members.find(original, name) is not MISSING:
        return False
    type.__setattr__(kind, name, _Checked(name))
    return True


class _Checked:
    def __init__(self, name: str) -> None:
        self._name = name

    def __get__(self, obj: Any, owner: Any = None) -> Any:
        value = MISSING if obj is None else vars(obj).get(self._name, MISSING)
        if value is MISSING:
            raise AttributeError(f"{owner.__name__!r} object has no attribute {self._name!r}")
        if type(value) is Conflict:
            raise refusal(value.message)
        return value

    def __set__(self, obj: Any, value: Any) -> None:
        vars(obj)[self._name] = value

    def __delete__(self, obj: Any) -> None:
        if vars(obj).pop(self._name, MISSING) is MISSING:
            raise AttributeError(self._name)
