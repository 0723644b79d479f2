"""The sections that time the jobs once they are compiled. Only those that need a peer import it."""

import functools

import numpy as np

from benchmarks.harness import best_times
from benchmarks.race.report import print_pairs

SYSTEMS, MANY_SYSTEMS = 10_000, 1_000_000
SMALLEST_WITHOUT_LOOPS = ("inverse3", "quaternion", "cholesky4", "cholesky8", "ekf")


def _out(outputs):
    return outputs if len(outputs) > 1 else outputs[0]


def _tenure_call(job, inputs, outputs, engine="auto"):
    return functools.partial(job.compile(engine), *inputs, out=_out(outputs))


def _check(job, calls, inputs, outputs):
    """A candidate returns its results in a list, or else writes them to `outputs`."""
    for candidate, call in calls.items():
        for output in outputs:
            output.fill(np.nan)
        results = call()
        job.check(candidate, inputs, results if isinstance(results, list) else outputs)


def _nanoseconds(calls, systems, seconds=0.3):
    times = best_times(calls, seconds=seconds, rounds=12)
    return {candidate: time * 1e9 / systems for candidate, time in times.items()}


def _best_numba(times):
    return min(time for candidate, time in times.items() if candidate.startswith("Numba"))


def speed(jobs):
    """Nanoseconds for each of 10,000 systems. The ratio is the fastest peer's time over Tenure's."""
    from benchmarks.race import drjit_peer, numba_peer

    def measure(job, dtype):
        inputs = job.inputs(SYSTEMS, dtype)
        outputs = job.outputs(inputs)
        calls = {
            "Tenure": _tenure_call(job, inputs, outputs),
            "interpreter": _tenure_call(job, inputs, outputs, "interpreted"),
            "Dr.Jit": drjit_peer.call(job, inputs, outputs),
            **numba_peer.calls(job, inputs, outputs),
        }
        _check(job, calls, inputs, outputs)
        times = _nanoseconds(calls, SYSTEMS)
        ours, peers = times["Tenure"], (_best_numba(times), times["Dr.Jit"])
        engine = calls["Tenure"].func.explain(*inputs, out=_out(outputs)).engine
        return engine, ours, times["interpreter"], *peers, min(peers) / ours

    header = ("job", "engine", "Tenure, ns", "interpreter, ns", "best Numba, ns", "Dr.Jit, ns", "ratio")
    print_pairs(header, jobs, measure, mean=True)


def bandwidth(jobs):
    """Nanoseconds for each of 1,000,000 systems, beside a copy that moves as many bytes."""

    def measure(job, dtype):
        inputs = [np.concatenate([a] * (MANY_SYSTEMS // SYSTEMS)) for a in job.inputs(SYSTEMS, dtype)]
        outputs = job.outputs(inputs)
        calls = {"Tenure": _tenure_call(job, inputs, outputs)}
        _check(job, calls, inputs, outputs)
        moved = sum(array.nbytes for array in (*inputs, *outputs))
        source, target = np.ones((2, moved // 2), np.uint8)  # The copy reads one half and writes the other.
        calls["copy"] = functools.partial(np.copyto, target, source)
        ours, copy = _nanoseconds(calls, MANY_SYSTEMS).values()
        return moved / MANY_SYSTEMS, ours, copy, ours / copy

    header = ("job", "bytes", "Tenure, ns", "copy, ns", "Tenure over the copy")
    print_pairs(header, [job for job in jobs if job.name in SMALLEST_WITHOUT_LOOPS], measure)


def step(jobs):
    """Nanoseconds for a call on one system. The ratio is Numba's time over the bound step's."""
    from benchmarks.race import numba_peer

    def measure(job, dtype):
        inputs = job.inputs(1, dtype)
        outputs = job.outputs(inputs)
        bound = job.compile().bind(*(a[0, ...] for a in inputs), out=_out(tuple(a[0] for a in outputs)))
        calls = {"Tenure": bound, **numba_peer.calls(job, inputs, outputs)}
        _check(job, calls, inputs, outputs)
        times = _nanoseconds(calls, 1, seconds=0.15)
        return times["Tenure"], _best_numba(times), _best_numba(times) / times["Tenure"]

    print_pairs(("job", "bound step, ns", "best Numba, ns", "ratio"), jobs, measure, mean=True)
