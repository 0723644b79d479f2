"""The check, made on every call, that nothing a trace captured has changed.

A captured value is known by the path that led to it, such as `receiver[0].noise['q']`, and is compared by
value. So objects with equal attributes share a trace, and the check keeps none of them alive. For speed
it is compiled to straight-line Python. A path is an expression in that code, and holds no text of the user's
but identifiers.
"""

from __future__ import annotations

import keyword
import marshal
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Check = Callable[[tuple[Any, ...]], bool]

MISSING = object()


class Guards:
    def __init__(self) -> None:
        self._lines: dict[str, None] = {}
        self._variables: dict[str, str] = {}
        self._constants: dict[int, str] = {}
        self._kept: tuple[Any, ...] = ()
        self._members: dict[int, str] = {}
        self._names: dict[str, Any] = {
            "MISSING": MISSING,
            "ndarray": np.ndarray,
            "asarray": np.asarray,
            "marshalled": marshal.dumps,
            "same_value": _same_value,
            "same_bytes": _same_bytes,
        }

    def constant(self, value: Any) -> str:
        """A path to this very object."""
        name = self._constants.setdefault(id(value), f"c{len(self._constants)}")
        self._names[name] = value
        return name

    def members(self, kind: type) -> str:
        """A path to the dictionary of a class."""
        if id(kind) not in self._members:
            self.constant(kind)  # No other class can take its id.
            self._members[id(kind)] = self.constant(vars(kind))
        return self._members[id(kind)]

    def follow(self, path: str) -> str:
        """A variable that holds what the path leads to."""
        if not path.isidentifier():
            name = self._variables.setdefault(path, f"v{len(self._variables)}")
            self._lines[f"{name} = {path}"] = None
            return name
        return path

    def attribute(self, path: str, name: str) -> str:
        if name.isascii() and name.isidentifier() and not keyword.iskeyword(name):
            return f"{path}.{name}"
        return f"getattr({path}, {self.constant(name)})"

    def require(self, condition: str) -> None:
        self._lines[f"if not ({condition}): return True"] = None

    def identical(self, path: str, value: Any) -> None:
        if path != (name := self.constant(value)):
            self.require(f"{path} is {name}")

    def equal(self, path: str, value: Any) -> None:
        """For a value that cannot change in place."""
        variable, name = self.follow(path), self.constant(value)
        if variable != name:
            self.require(f"{variable} is {name} or same_value({variable}, {name})")

    def same_items(self, path: str, value: Any) -> None:
        """For a built-in container of Python's own scalars. Unlike `==`, this tells 1 from 1.0."""
        self.require(f"marshalled({path}, 2) == {self.constant(marshal.dumps(value, 2))}")

    def same_shape(self, variable: str, array: NDArray[Any]) -> None:
        self.require(f"type({variable}) is ndarray and {variable}.shape == {array.shape}")
        self.require(f"{variable}.dtype == {self.constant(array.dtype)}")

    def same_elements(self, variable: str, array: NDArray[Any]) -> None:
        data, is_small = self.constant(array.tobytes()), array.nbytes <= 512
        self.require(f"{variable}.tobytes() == {data}" if is_small else f"same_bytes({variable}, {data})")

    def same_result(self, function: Callable[[Any], Any], path: str, result: Any) -> None:
        self.require(f"{self.constant(function)}({path}) == {self.constant(result)}")

    def keep(self, *values: Any) -> None:
        """Keep objects alive for as long as the check, which knows them by their ids."""
        self._kept += values

    def check(self) -> Check:
        """A function of the receiver that says whether anything has changed."""
        if not self._lines:
            return never_stale
        body = "".join(f"  {line}\n" for line in self._lines)
        source = f"def is_stale(receiver):\n try:\n{body} except Exception: return True\n return False"
        names = {name: self._names[name] for name in re.findall(r"\w+", source) if name in self._names}
        names |= {"__name__": __name__, "kept": self._kept}
        exec(compile(source, "<captured values>", "exec"), names)
        check: Check = names.pop("is_stale")
        return check


def always_stale(receiver: tuple[Any, ...]) -> bool:
    return True


def never_stale(receiver: tuple[Any, ...]) -> bool:
    return False


def _same_value(a: Any, b: Any) -> bool:
    if type(a) is not type(b):
        return False
    if type(a) is tuple:
        return len(a) == len(b) and all(map(_same_value, a, b))
    # Zeros of either sign are equal, and a NaN is not equal to itself.
    return bool(a == b and a != 0) or (repr(a) == repr(b) and bool(a == b or a != a))


def _same_bytes(array: NDArray[Any], data: bytes) -> bool:
    if array.flags.c_contiguous and array.dtype.kind in "biuf":
        return data.startswith(array.data)  # Compares in place.
    return array.tobytes() == data
