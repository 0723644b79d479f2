"""What handles and the pool cost, beside NumPy and PyTorch: `python -m benchmarks.memory`."""

import timeit

import numpy as np
import torch

import tenure as tn
from benchmarks.harness import ONE_THREAD, machine, print_table, restart_with

PAGE = 4096
LARGE = 64 << 20

ALLOCATE = "np.empty(1024, u8)", "torch.empty(1024, dtype=torch.uint8)"
# A title, and a statement each for Tenure, NumPy and PyTorch.
ROWS = [
    ("allocate and free 1 KiB: `empty`", "tn.empty(1024, u8)", *ALLOCATE),
    ("allocate and free 1 KiB: `Buffer`", "tn.Buffer(1024).allocate()", *ALLOCATE),
    ("the same, with `deallocate`", "tn.Buffer(1024).allocate().deallocate()", *ALLOCATE),
    ("view: `t[2:4]`", "t[2:4]", "a[2:4]", "p[2:4]"),
    ("view: `t[1, ::2]`", "t[1, ::2]", "a[1, ::2]", "p[1, ::2]"),
    ("view: `reshape`", "t.reshape((8, 128))", "a.reshape((8, 128))", "p.reshape((8, 128))"),
    ("view: `mT`", "t.mT", "a.mT", "p.mT"),
    ("view: `Buffer.view`", "b.view(64, u8, 64)", "a[2:4]", "p[2:4]"),
    (
        "64 MiB, touching each page",
        "tn.empty(LARGE, u8).numpy()[::PAGE] = 1",
        "np.empty(LARGE, u8)[::PAGE] = 1",
        "torch.empty(LARGE, dtype=torch.uint8).numpy()[::PAGE] = 1",
    ),
    ("to NumPy", "t.numpy()", "a.view()", "p.numpy()"),
    ("from NumPy", "tn.asarray(a)", "a.view()", "torch.from_numpy(a)"),
    (
        "`zeros`, 1 KiB",
        "tn.zeros(1024, u8)",
        "np.zeros(1024, u8)",
        "torch.zeros(1024, dtype=torch.uint8)",
    ),
    ("`t + t`, 1 KiB", "t + t", "a + a", "p + p"),
]


def best_times(statements: list[str], names: dict[str, object]) -> list[float]:
    """Statements, not functions: a call would add a cost as large as these, and so flatter the ratios."""
    timers = [timeit.Timer(statement, globals=names) for statement in statements]
    repeats = [max(1, int(2e-3 / min(timer.repeat(20, 1)))) for timer in timers]
    rounds = [[timer.timeit(n) / n for timer, n in zip(timers, repeats, strict=True)] for _ in range(25)]
    return [min(times) for times in zip(*rounds, strict=True)]


def main() -> None:
    restart_with(ONE_THREAD)
    names = globals() | {
        "u8": np.dtype("uint8"),
        "t": tn.zeros((32, 32), "uint8"),
        "a": np.zeros((32, 32), "uint8"),
        "p": torch.zeros((32, 32), dtype=torch.uint8),
        "b": tn.Buffer(1024).allocate(),
    }

    def row(title: str, *statements: str) -> list[str]:
        times = best_times(list(statements), names)
        ratio = times[0] / times[1]
        return [title, *(f"{1e6 * time:,.3f}" for time in times), f"{ratio:.3f}"]

    print(f"{machine()}, NumPy {np.__version__}, PyTorch {torch.__version__}")
    header = ["microseconds", "Tenure", "NumPy", "PyTorch", "Tenure / NumPy"]
    print_table(header, (row(*entry) for entry in ROWS))


if __name__ == "__main__":
    main()
