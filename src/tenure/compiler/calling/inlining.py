"""A call of a compiled function from another that is being traced."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from tenure.compiler.calling.signature import Signature
from tenure.compiler.tracing import dispatch
from tenure.compiler.tracing.array import BOOL, Traced, asarray, copy, is_traced
from tenure.compiler.tracing.control.loops import mapped
from tenure.compiler.tracing.session import current, located
from tenure.compiler.tracing.storage import traced_dtype
from tenure.compiler.tracing.traces import copy_of, flatten_out, results_of
from tenure.compiler.tracing.trees import split
from tenure.errors import InputError


def inline(
    function: Callable[..., Any],
    signature: Signature,
    args: Sequence[Any],
    static: Mapping[str, Any],
    receiver: tuple[Any, ...],
    out: Any,
) -> Any:
    """Run a compiled function as part of the current trace, mapping it over extra leading axes."""
    owner, body = map(current().captures.root, receiver), copy_of(function)
    owners, arrays = list(owner), list(map(asarray, args))
    try:
        signature.split([array.shape for array in arrays])
    except InputError as error:
        raise InputError(located(str(error))) from None

    def run(*cores: Traced) -> Any:
        # As in a call from outside, it works on copies, and integers become floats.
        copies = [copy(core, BOOL if core.dtype == BOOL else _floats(core)) for core in cores]
        tree, results = results_of(signature.function, body(*owners, *copies, **static))
        return tree.pack([copy(result) for result in results])

    result = mapped(run, [len(core) for core in signature.cores], *arrays)
    return result if out is None else _write(signature.function, result, out)


def _write(name: str, result: Any, out: Any) -> Any:
    tree, leaves = split(result)
    for leaf, target in zip(leaves, flatten_out(name, tree, len(leaves), out), strict=True):
        if is_traced(target) and target.shape != leaf.shape:
            raise InputError(
                located(f"{name}: out must have shape {leaf.shape}, but has shape {target.shape}")
            )
        dispatch.store(name, leaf, target)
    return out


def _floats(array: Traced) -> np.dtype[Any]:
    traced_dtype(array.dtype)
    return current().dtype
