"""First calls, each in a new process whose imports and inputs are ready before the clock starts."""

import os
import subprocess
import sys
import tempfile
import time

from benchmarks.race.jobs import JOBS
from benchmarks.race.report import print_pairs

SYSTEMS, ROUNDS = 10_000, 3


def _in_tenure(job, inputs):
    """The clock includes loading llvmlite, which a user's imports do not."""
    function = job.compile()
    return lambda: function(*inputs)


def _in_jax(job, inputs):
    import jax
    from jax.scipy.linalg import cho_factor, cho_solve

    jax.config.update("jax_enable_x64", inputs[0].dtype == "float64")
    formula = job.using(np=jax.numpy, cho_factor=cho_factor, cho_solve=cho_solve, scan=jax.lax.scan)
    function, on_device = jax.jit(jax.vmap(formula)), jax.block_until_ready(jax.device_put(inputs))
    return lambda: jax.block_until_ready(function(*on_device))


def _time_here(library, name, dtype):
    job = next(job for job in JOBS if job.name == name)
    inputs = job.inputs(SYSTEMS, dtype)
    call = {"Tenure": _in_tenure, "JAX": _in_jax}[library](job, inputs)
    start = time.perf_counter()
    results = call()
    milliseconds = (time.perf_counter() - start) * 1e3
    job.check(library, inputs, results)
    return milliseconds


def _time_in_new_process(library, job, dtype, cache):
    environment = os.environ | {"TENURE_CACHE_DIR": cache, "JAX_PLATFORMS": "cpu"}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)  # An installed package has its bytecode.
    command = [sys.executable, "-m", __name__, library, job.name, dtype]
    return float(subprocess.check_output(command, env=environment))


def first(jobs):
    """Milliseconds for a first call on 10,000 systems. The ratio is JAX's time over an empty cache's."""

    def one_round(job, dtype):
        with tempfile.TemporaryDirectory() as cache:
            return [_time_in_new_process(x, job, dtype, cache) for x in ("Tenure", "Tenure", "JAX")]

    def measure(job, dtype):
        empty, cached, jax = map(min, zip(*(one_round(job, dtype) for _ in range(ROUNDS)), strict=True))
        return empty, cached, jax, jax / empty

    print_pairs(
        ("job", "empty cache, ms", "from the cache, ms", "JAX, ms", "ratio"), jobs, measure, mean=True
    )


if __name__ == "__main__":
    print(_time_here(*sys.argv[1:]))
