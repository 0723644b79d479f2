"""What `help` and `inspect` show of a compiled function."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from tenure.compiler.calling.signature import Signature

_Parameter = inspect.Parameter
_KEYWORDS = """\
Any further leading axes of the inputs are the batch, and broadcast.

out: Arrays for the results, arranged as the function returns them. They may be inputs.
info: An int32 array of the batch's shape, which gets 0 for each system or the way it failed."""


def documentation(text: str | None, signature: Signature) -> str:
    cores = ",".join(f"({','.join(map(str, core))})" for core in signature.cores)
    compiled = f"Compiled with the core signature {cores}.\n{_KEYWORDS}"
    return f"{inspect.cleandoc(text)}\n\n{compiled}" if text else compiled


def signature(function: Callable[..., Any], *, is_bound: bool) -> inspect.Signature:
    """The function's parameters, with `out` and `info`."""
    try:
        own = inspect.signature(function)
    except ValueError:  # A built-in that does not tell.
        own = inspect.Signature([_Parameter("args", _Parameter.VAR_POSITIONAL)])
    names = [name for name in ("out", "info") if name not in own.parameters]
    added = [_Parameter(name, _Parameter.KEYWORD_ONLY, default=None) for name in names]
    parameters = [*own.parameters.values(), *added][is_bound:]
    return own.replace(parameters=sorted(parameters, key=lambda parameter: parameter.kind))
