"""Matches a call's arguments to the parameters of the function that was compiled."""

import inspect
from collections.abc import Callable, Hashable, Mapping
from typing import Any

from tenure.compiler.calling.signature import Axes, Signature
from tenure.errors import InputError

_Parameter = inspect.Parameter
_POSITIONAL = (_Parameter.POSITIONAL_ONLY, _Parameter.POSITIONAL_OR_KEYWORD)
_RESERVED = ("out", "info", "stream")


class Parameters:
    """The first positional parameters, after any `self`, are the inputs. All others are static."""

    def __init__(self, function: Callable[..., Any], cores: tuple[Axes, ...]) -> None:
        if not callable(function):
            raise InputError(f"compile: expected a function, not {type(function).__name__}")
        name = getattr(function, "__name__", type(function).__name__)
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except ValueError:  # A built-in that does not tell.
            parameters = [_Parameter("arguments", _Parameter.VAR_POSITIONAL)]
        self.is_method = bool(parameters) and parameters[0].name in ("self", "cls")
        positional = [p for p in parameters[self.is_method :] if p.kind in _POSITIONAL]
        kinds = {p.kind for p in parameters}

        required = sum(p.default is p.empty for p in positional)
        if len(cores) < required or (len(cores) > len(positional) and _Parameter.VAR_POSITIONAL not in kinds):
            raise InputError(
                f"compile: the signature has {len(cores)} inputs, but {name} takes {len(positional)} "
                f"({', '.join(p.name for p in positional)}); give each its core axes, or make it keyword-only"
            )
        self._inputs = positional[: len(cores)]
        static = positional[len(cores) :] + [p for p in parameters if p.kind is p.KEYWORD_ONLY]
        self._static = None if _Parameter.VAR_KEYWORD in kinds else {p.name for p in static}
        self._required = [p.name for p in static if p.default is p.empty]
        # An `out=None` of the function's own, as those of `tenure.linalg` have, just keeps its default.
        if reserved := [p.name for p in static if p.name in _RESERVED and p.default is not None]:
            raise InputError(
                f"compile: rename the parameter '{reserved[0]}' of {name}; calls take that keyword"
            )
        names = [p.name for p in self._inputs] + [f"#{i}" for i in range(len(self._inputs), len(cores))]
        self.signature = Signature(name, tuple(names), cores)

    def match(
        self, args: tuple[Any, ...], keywords: Mapping[str, Any]
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """The inputs in order, and the static arguments."""
        function, names = self.signature.function, self.signature.names
        if len(args) == len(names) and not keywords and not self._required:
            return args, {}
        static = dict(keywords)
        for parameter in self._inputs[len(args) :]:
            if (value := static.pop(parameter.name, parameter.default)) is parameter.empty:
                raise InputError(f"{function}: argument '{parameter.name}' is missing")
            args = (*args, value)
        if len(args) != len(names):
            raise InputError(
                f"{function}: expected {len(names)} inputs ({', '.join(names)}), but got {len(args)}"
            )
        for name in static:
            if name in names:
                raise InputError(f"{function}: argument '{name}' is given twice")
            if self._static is not None and name not in self._static:
                raise InputError(f"{function}: there is no argument '{name}'")
        for name in self._required:
            if name not in static:
                raise InputError(f"{function}: argument '{name}' is missing")
        return args, static

    def key(self, static: Mapping[str, Any]) -> Hashable:
        for name, value in static.items():
            try:
                hash(value)
            except TypeError:
                raise InputError(
                    f"{self.signature.function}: the keyword argument '{name}' is static, so it must be "
                    f"hashable, and a {type(value).__name__} is not; pass a tuple, or make it an input"
                ) from None
        return tuple((name, _exactly(static[name])) for name in sorted(static))


def _exactly(value: Any) -> tuple[type, Any]:
    """Tells apart what compares equal but computes otherwise, such as 1, 1.0 and True, or 0.0 and -0.0."""
    if isinstance(value, tuple):
        return type(value), tuple(map(_exactly, value))
    return type(value), value.hex() if isinstance(value, float) else value
