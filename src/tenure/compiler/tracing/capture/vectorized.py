"""`np.vectorize`, as a loop over the elements that is unrolled."""

from __future__ import annotations

from typing import Any

import numpy as np

from tenure.compiler.tracing.array import asarray, varies
from tenure.compiler.tracing.session import refuse


class Vectorize(np.vectorize):
    """What the function makes when it calls `np.vectorize`. NumPy's own loop serves for constants."""

    def __call__(self, *args: Any, **options: Any) -> Any:
        if not varies((args, options)):
            return super().__call__(*args, **options)
        if self.signature is not None:
            raise refuse("np.vectorize cannot be traced with a signature", "use tenure.compile in its place")
        return vectorized(self.pyfunc, self.otypes, self.excluded, *args, **options)


def vectorized(function: Any, otypes: Any, excluded: Any, /, *args: Any, **options: Any) -> Any:
    given: dict[Any, Any] = dict(enumerate(args)) | options
    keys = [key for key in given if key not in excluded]
    arrays = np.broadcast_arrays(*(asarray(given[key]) for key in keys))

    def call(*items: Any) -> Any:
        chosen = given | dict(zip(keys, items, strict=True))
        return function(*(chosen[i] for i in range(len(args))), **{name: chosen[name] for name in options})

    results = list(map(call, *(array.flat for array in arrays)))
    is_tuple = bool(results) and isinstance(results[0], tuple)
    outputs = []
    for index, column in enumerate(zip(*results, strict=True) if is_tuple else [results]):
        # NumPy takes the type from the first result.
        dtype = otypes[index] if otypes else asarray(column[0]).dtype if column else float
        outputs.append(asarray(column).astype(dtype).reshape(arrays[0].shape))
    return tuple(outputs) if is_tuple else outputs[0]
