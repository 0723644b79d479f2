"""Timing and reporting that all the benchmarks share. Run them from the root: `python -m benchmarks.NAME`."""

import os
import platform
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

ONE_THREAD = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false intra_op_parallelism_threads=1",
}
# glibc then keeps freed memory, so peers that allocate their temporaries pay for no page faults.
WARM_MALLOC = {"MALLOC_TRIM_THRESHOLD_": "4000000000", "MALLOC_MMAP_MAX_": "0"}


def restart_with(environment: Mapping[str, str], *, one_core: bool = True) -> None:
    """Start this program again with variables that are read only at start-up, unless it has them."""
    if one_core and hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    if any(os.environ.get(name) != value for name, value in environment.items()):
        os.execve(sys.executable, sys.orig_argv, os.environ | dict(environment))


def best_times(
    calls: Mapping[str, Callable[[], object]], *, seconds: float = 0.3, rounds: int = 3
) -> dict[str, float]:
    """The shortest warm time of each call. They take turns, so that a slow spell hits all of them."""
    best = dict.fromkeys(calls, float("inf"))
    for call in calls.values():
        call()
    for _ in range(rounds):
        for name, call in calls.items():
            repeats, deadline = 1, time.perf_counter() + seconds / rounds
            while (start := time.perf_counter()) < deadline:
                for _ in range(repeats):
                    call()
                elapsed = time.perf_counter() - start
                best[name] = min(best[name], elapsed / repeats)
                if elapsed < 1e-3:
                    repeats *= 4
    return best


def data_folder() -> Path:
    if not os.environ.get("TENURE_DATA"):
        sys.exit("Set TENURE_DATA to the folder of public inputs; see docs/benchmarks.md.")
    return Path(os.environ["TENURE_DATA"])


def machine() -> str:
    from tenure import cpu

    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    model = next((line.split(":")[1].strip() for line in lines if "model name" in line), platform.machine())
    return f"{model}, {os.cpu_count()} cores, {cpu.ISA}, Python {platform.python_version()}"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print Markdown, each row as soon as it is ready."""
    print("\n| " + " | ".join(header) + " |\n|" + "---|" * len(header))
    for row in rows:
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
