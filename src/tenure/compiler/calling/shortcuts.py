"""Repeats a call without its checks. For plain arrays, native/compiler/shortcuts.cpp does so."""

from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import numpy as np

from tenure.compiler.caches.memory import Cache
from tenure.compiler.calling.call import Call
from tenure.compiler.ir.layout import Shape
from tenure.compiler.lowering.backend import Failures, Launch
from tenure.compiler.lowering.scratch import Scratch
from tenure.compiler.tracing.capture.guards import Check, never_stale
from tenure.memory import Device
from tenure.memory._native import geometry


class Shortcut(NamedTuple):
    """The native code reads the fields by position."""

    is_stale: Check | None  # None if the function captures nothing.
    launch: Launch
    results: tuple[tuple[Shape, np.dtype[Any]], ...]
    pack: Callable[[Sequence[Any]], Any] | None  # None if the function returns one bare array.
    error: Callable[[Failures], BaseException]


def shortcut_to(call: Call) -> Shortcut:
    trace = call.trace
    return Shortcut(
        None if trace.is_stale is never_stale else trace.is_stale,
        call.launch,
        call.results,
        None if trace.is_bare else trace.pack,
        call.error,
    )


class DeviceShortcuts(Cache[Hashable, tuple[tuple[Call, Device], ...]]):
    """The calls that have run on an accelerator, by the geometry of their operands."""

    def take(
        self, scratch: Scratch, receiver: tuple[Any, ...], args: tuple[Any, ...], out: Any, info: Any
    ) -> Any:
        """The call's results, or None if it has to be checked."""
        given, key = _keyed(args, out, info)
        for call, device in self.get(key, ()):
            if not call.trace.is_stale(receiver):
                return call.run(given, out, device, scratch, None)
        return None

    def add(self, call: Call, device: Device, args: tuple[Any, ...], out: Any, info: Any, limit: int) -> None:
        """`limit` bounds the calls of one geometry, which differ in what their traces captured."""
        _, key = _keyed(args, out, info)
        if key[0] is not None:
            others = (known for known in self.get(key, ()) if known[0] is not call)
            self.put(key, ((call, device), *others)[:limit])


def _keyed(args: tuple[Any, ...], out: Any, info: Any) -> tuple[tuple[Any, ...], tuple[Hashable, ...]]:
    given = args if out is None else args + out if type(out) is tuple else (*args, out)
    if info is not None:
        given += (info,)
    return given, (geometry(given, len(args)), out is None, info is None)
