"""All that rewritten code calls."""

from __future__ import annotations

import itertools
import operator
import re
from typing import Any

import numpy as np

from tenure.compiler.ir.operations import Failure
from tenure.compiler.tracing.array import Traced, varies
from tenure.compiler.tracing.capture.exceptions import constructor, raised
from tenure.compiler.tracing.control.comprehensions import consume
from tenure.compiler.tracing.control.failures import fail_where
from tenure.compiler.tracing.control.frames import ENDLESS, Count, Frame, read
from tenure.compiler.tracing.control.logic import (
    both,
    choose,
    either,
    is_in,
    is_same,
    key,
    negation,
    subject,
    testing,
    truth,
)
from tenure.compiler.tracing.indices.sequences import assignable, item_of

__all__ = [
    "Frame",
    "assignable",
    "both",
    "choose",
    "constructor",
    "consume",
    "counting",
    "either",
    "formatted",
    "is_in",
    "is_same",
    "item",
    "key",
    "negation",
    "raised",
    "read",
    "subject",
    "testing",
    "truth",
]

_CONVERSION = re.compile(r"%(\([^)]*\))?[-+ #0-9.]*[a-zA-Z%]")


def counting(function: Any) -> Any:
    """What to call for the items of a `for` statement."""
    return _range if function is range else _count if function is itertools.count else function


def _range(*args: Any) -> range | Count:
    if not varies(args[:2]) or varies(args[2:]):
        return range(*args)
    start, stop = args[:2] if len(args) > 1 else (0, *args)
    return Count(_end(start), _end(stop), range(0, 0, *args[2:]).step)


def _end(end: Any) -> Any:
    if not varies(end):
        return operator.index(end)
    if end.dtype.kind == "f":  # An integer input is traced as a float.
        fail_where(np.floor(end) != end, Failure.RAISED, "an end of a range is not an integer", TypeError)
    return end.astype(int).item()


def _count(start: Any = 0, step: Any = 1) -> Any:
    if type(start) is int and type(step) is int and step:
        return range(start, ENDLESS if step > 0 else -ENDLESS, step)
    return itertools.count(start, step)


def formatted(template: str, values: Any) -> str:
    """`template % values`, where a traced value shows as it does in an f-string."""
    if varies(values):
        template = _CONVERSION.sub(
            lambda found: "%%" if found[0] == "%%" else f"%{found[1] or ''}s", template
        )
    return str(template % values)


def item(items: Any, index: Any) -> Any:
    """`items[index]`, where a list of numbers or of arrays may have a traced index."""
    if type(index) is Traced and varies(index) and type(items) in (list, tuple, dict):
        return item_of(items, index)
    return items[key(index)]
