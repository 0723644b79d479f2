"""Compiled functions beside JAX: whole steps, scans and threads.

python -m benchmarks.compile [steps] [scans] [threads]
"""

import sys

from benchmarks.harness import ONE_THREAD, WARM_MALLOC, best_times, machine, print_table, restart_with

if __name__ == "__main__":
    restart_with(ONE_THREAD | WARM_MALLOC, one_core=False)

import os

import numpy as np

import tenure as tn
from benchmarks import control

CORES = os.sched_getaffinity(0)
SYSTEMS = 10_000
DTYPES = ("float32", "float64")


def check(ours, theirs, dtype):
    tolerance = 2e-3 if dtype == "float32" else 1e-9
    for a, b in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance)


def beside_jax(function, inputs, peers, dtype):
    """Nanoseconds for Tenure and for each peer, once their results agree."""
    import jax

    out = function(*inputs)
    on_device = jax.device_put(inputs)
    calls = {"tenure": lambda: function(*inputs, out=out)}
    for name, peer in peers.items():
        calls[name] = lambda peer=peer: jax.block_until_ready(peer(*on_device))
        check(out, calls[name](), dtype)
    return {name: seconds * 1e9 for name, seconds in best_times(calls).items()}


def comparison(label, dtype, times, count, scratch):
    ours = times.pop("tenure")
    fastest = min(times, key=times.get)
    return (
        *(label, dtype, f"{ours / count:.0f}", f"{times[fastest] / count:.0f} ({fastest})"),
        *(f"{times[fastest] / ours:.1f}", scratch),
    )


COLUMNS = ("job", "dtype", "Tenure, ns", "fastest JAX, ns", "ratio", "scratch, bytes")


def steps():
    def rows():
        for job in control.JOBS:
            for dtype in DTYPES:
                inputs = job.inputs(SYSTEMS, dtype)
                times = beside_jax(job.step, inputs, job.jax_steps(), dtype)
                yield comparison(job.name, dtype, times, SYSTEMS, job.step.explain(*inputs).scratch_bytes)

    print_table(COLUMNS, rows())


def scans(systems=1_000):
    def rows():
        for job in control.JOBS:
            for dtype in DTYPES:
                inputs = job.scan_inputs(systems, dtype)
                times = beside_jax(job.scan, inputs, job.jax_scans(), dtype)
                scratch = job.scan.explain(*inputs).scratch_bytes
                yield comparison(
                    f"{job.name}, {control.STEPS} steps", dtype, times, systems * control.STEPS, scratch
                )

    print_table(COLUMNS, rows())


def threads():
    def row(label, function, inputs):
        step = function.bind(*inputs, out=function(*inputs))
        one, two = best_times({n: lambda n=n: (tn.set_num_threads(n), step()) for n in (1, 2)}).values()
        return label, inputs[0].dtype, f"{one * 1e3:.2f}", f"{two * 1e3:.2f}", f"{one / two:.2f}"

    rows = (row(job.name, job.step, job.inputs(SYSTEMS, dtype)) for job in control.JOBS for dtype in DTYPES)
    print_table(("job", "dtype", "one thread, ms", "two threads, ms", "ratio"), rows)
    tn.set_num_threads(1)


if __name__ == "__main__":
    print(machine())
    sections = {section.__name__: section for section in (threads, steps, scans)}
    for name, section in sections.items():
        if name in sys.argv[1:] or len(sys.argv) == 1:
            os.sched_setaffinity(0, CORES if section is threads else {max(CORES)})
            section()
