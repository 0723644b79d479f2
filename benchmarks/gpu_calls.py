"""The host's time for an operator or a call on a GPU's tensors, beside that of the same work as a bound step.

Without a GPU, `python -m tests.cuda.fake python -m benchmarks.gpu_calls` times them on a driver that does
nothing.
"""

import sys
import time
import timeit
from contextlib import nullcontext

import tenure as tn
from benchmarks.control import JOBS
from benchmarks.harness import print_table
from tests.cuda import fake

_ROUNDS, _CALLS = 40, 100  # Few enough calls for a GPU's queue to take them without blocking.


def jobs(device):
    """For each job, the plain way to ask for it, and a bound step."""
    a, b, c = (tn.full((100, 4, 4), 0.25, "float32", device) for _ in range(3))
    add, multiply = tn.compile("(),()")(lambda a, b: a + b), tn.compile("(n,n),(n,n)")(lambda a, b: a @ b)
    kalman = JOBS[0].step
    state = [tn.asarray(x, device=device) for x in JOBS[0].inputs(100, "float32")]
    out, info = tuple(x.clone() for x in state[:2]), tn.empty(100, "int32", device)
    return {
        "a + b": (lambda: a + b, add.bind(a, b, out=c)),
        "a + 2": (lambda: a + 2, add.bind(a, 2, out=c)),
        "c += b": (lambda: c.__iadd__(b), add.bind(c, b, out=c)),
        "a @ b": (lambda: a @ b, multiply.bind(a, b, out=c)),
        "the Kalman step": (
            lambda: kalman(*state, out=out, info=info),
            kalman.bind(*state, out=out, info=info),
        ),
    }


def measure(device, timing=nullcontext):
    """The two times of each job, in seconds, from the round with the median ratio.

    A round takes both in a few milliseconds, so that a busy machine slows them alike.
    """
    # A GPU's machine may be a sandbox whose processor clocks tick more slowly than a round takes.
    times, timer = {}, time.thread_time if fake.is_loaded() else time.perf_counter
    for name, calls in jobs(device).items():
        rounds = []
        for call in calls * 2:
            call()
        for _ in range(_ROUNDS):
            device.synchronize()
            with timing():
                rounds.append([timeit.timeit(call, timer=timer, number=_CALLS) for call in calls])
        times[name] = tuple(x / _CALLS for x in sorted(rounds, key=lambda x: x[0] / x[1])[_ROUNDS // 2])
    return times


def main():
    try:
        device = tn.device("cuda")
    except tn.DeviceError as error:
        sys.exit(str(error))
    times = measure(device, fake.idle if fake.is_loaded() else nullcontext)
    print(f"{device.name}, µs on the host")
    print_table(
        ("job", "plain", "bound", "ratio"),
        ((name, f"{a * 1e6:.1f}", f"{b * 1e6:.1f}", f"{a / b:.2f}") for name, (a, b) in times.items()),
    )


if __name__ == "__main__":
    main()
