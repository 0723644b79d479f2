"""The jobs in Numba, as plain loops and rewritten for SIMD. Compiled code is cached in `__pycache__`."""

import functools
import hashlib
from pathlib import Path

from numba import config
from numba.core.caching import FunctionCache

from benchmarks.race.numba_peer import expert, loops

_SOURCES = hashlib.sha256(b"".join(map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py"))))).digest()


class _SourceCache(FunctionCache):
    """Numba's own key includes the closure, whose inlined functions pickle differently in each process."""

    def _index_key(self, signature, codegen):
        return signature, codegen.magic_tuple(), _SOURCES


def _compile(style, make, job, arrays):
    dtype = arrays[0].dtype
    run = make(dtype.type)
    run.py_func.__qualname__ = f"{style}_{job.name}_{dtype}"  # This names the cache's files and the symbols.
    run._cache = _SourceCache(run.py_func)
    # LLVM's SLP pass packs the rows of these matrices. In the other jobs it does not help, or blocks SIMD.
    config.SLP_VECTORIZE = int(job.name == "tracker" or (job.name, dtype.name) == ("kalman", "float32"))
    run(*arrays)
    return functools.partial(run, *arrays)


def calls(job, inputs, outputs):
    """A call for each version of the job. The arrays must be row-major, and must not overlap."""
    return {
        f"Numba {style}": _compile(style, makers[job.name], job, (*inputs, *outputs))
        for style, makers in (("loops", loops.MAKERS), ("expert", expert.MAKERS))
        if job.name in makers
    }
