"""Tenure beside its fastest peers, on one core. Each cell has the float32 and then the float64 figure.

    python -m benchmarks.race speed step --jobs kalman ekf

`speed` needs Dr.Jit, which needs a shared LLVM library: set DRJIT_LIBLLVM_PATH to the file, such as the
libLLVM.so.20.1 of conda-forge's libllvm20. The first run takes minutes longer, to fill Numba's cache.
With TENURE_ISA=avx2, Numba and Dr.Jit do without AVX-512 too.
"""

import argparse
import os

from benchmarks.harness import ONE_THREAD, WARM_MALLOC, machine, restart_with

if __name__ == "__main__":
    narrow = {"NUMBA_CPU_FEATURES": "-avx512f"} if os.environ.get("TENURE_ISA") == "avx2" else {}
    restart_with(ONE_THREAD | WARM_MALLOC | {"NUMBA_NUM_THREADS": "1"} | narrow)

import tenure as tn
from benchmarks.race.elementary import functions
from benchmarks.race.first_calls import first
from benchmarks.race.jobs import JOBS
from benchmarks.race.warm_calls import bandwidth, speed, step


def main():
    sections = {section.__name__: section for section in (speed, bandwidth, step, first, functions)}
    jobs = {job.name: job for job in JOBS}
    parser = argparse.ArgumentParser(
        "python -m benchmarks.race", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sections", nargs="*", metavar="section", help=f"{', '.join(sections)}, or else all")
    parser.add_argument("--jobs", nargs="+", choices=jobs, default=list(jobs))
    arguments = parser.parse_args()
    if unknown := set(arguments.sections) - set(sections):
        parser.error(f"no section is called {min(unknown)}")

    tn.set_num_threads(1)
    print(machine())
    for section in map(sections.get, arguments.sections or sections):
        print(f"\n{section.__doc__}")
        if section is functions:
            section()
        else:
            section([jobs[name] for name in arguments.jobs])


if __name__ == "__main__":
    main()
