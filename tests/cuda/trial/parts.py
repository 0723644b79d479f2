"""What a trial runs. Each part is a few commands, which together must fit the time limit."""

import os
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[3]
_CONTRACT = "tests/memory/contract"
_LARGE, _PEERS = "tests/cuda/test_large.py", "tests/cuda/test_peers.py"
_WITHOUT_KERNELS = ("devices", "graphs", "streams", "waits")  # These test the host's side.


class Command(NamedTuple):
    title: str
    arguments: list[str]
    needs: tuple[str, ...] = ()  # Modules, without any of which it is skipped.
    variables: tuple[tuple[str, str], ...] = ()
    obstacle: str = ""  # Why it is skipped in any case.


def suites():
    """The files whose tests need a driver."""
    files = sorted(ROOT.glob("tests/cuda/test_*.py"))
    marked = (path for path in files if "\npytestmark = needs_driver" in path.read_text())
    return [_CONTRACT, *(str(path.relative_to(ROOT)) for path in marked)]


def _pytest(paths, workers):
    spread = ["-n", str(workers)] if workers > 1 else []
    plugins = ["-p", "no:cacheprovider", "-p", "tests.cuda.trial.failures"]
    return [sys.executable, "-m", "pytest", "-q", "--tb=short", *plugins, *spread, *paths]


def _sanitized(tool, paths, workers, is_rehearsal, needs=()):
    """The pool's cache is off, so that the tool sees each free."""
    title, variables = (
        f"compute-sanitizer's {tool} of {'large matrices' if needs else 'the kernels'}",
        (("TENURE_TEST_CACHE", "off"),),
    )
    if is_rehearsal:  # The tool needs a GPU. AddressSanitizer finds what memcheck does, in the host's build.
        command = [sys.executable, "-m", "tests.cuda.fake", "--asan", *_pytest(paths, workers)]
        obstacle = "" if tool == "memcheck" else "nothing stands in for it"
        return Command(f"in the place of {title}", command, needs, variables, obstacle)
    program = os.environ.get("COMPUTE_SANITIZER", "compute-sanitizer")
    options = ["--tool", tool, "--error-exitcode", "1", "--launch-timeout", "0", "--report-api-errors", "no"]
    command = [program, *options, "--target-processes", "all", *_pytest(paths, workers)]
    obstacle = "" if shutil.which(program) else f"{program} is not on the path; set COMPUTE_SANITIZER"
    return Command(title, command, needs, variables, obstacle)


def _benchmark(title, module, options, needs=()):
    return Command(title, [sys.executable, "-m", f"benchmarks.{module}", *options], needs)


def parts(workers, is_rehearsal):
    """The commands of each part. The fake driver runs a thread at a time, so it gets smaller benchmarks."""
    plain = [path for path in suites() if path not in (_LARGE, _PEERS)]
    kernels = [path for path in plain[1:] if Path(path).stem.removeprefix("test_") not in _WITHOUT_KERNELS]
    libraries = ("nvmath.bindings.cublas", "nvmath.bindings.cusolverDn")
    return {
        "tests": [Command("the tests that need a driver", _pytest(plain, workers))],
        "large": [Command("cuBLAS and cuSOLVER", _pytest([_LARGE], workers), libraries)],
        "sharing": [Command("PyTorch, CuPy and JAX", _pytest([_PEERS], 1))],
        "memcheck": [
            _sanitized("memcheck", kernels, workers, is_rehearsal),
            _sanitized("memcheck", [_LARGE], workers, is_rehearsal, libraries),
        ],
        "racecheck": [_sanitized("racecheck", kernels, workers, is_rehearsal)],
        "benchmarks": [
            _benchmark("time on the host", "gpu_calls", []),
            _benchmark("one large product", "gpu_product", ["--size", "64"] * is_rehearsal, libraries),
            _benchmark("the Kalman step", "gpu", ["--systems", "1000"] * is_rehearsal),
        ],
    }
