"""One large product on a GPU, beside CuPy's. A time runs from the call until the GPU is idle."""

import argparse
import sys

import numpy as np

import tenure as tn
from benchmarks.gpu import finished
from benchmarks.harness import best_times, print_table


def row(device, size, dtype):
    arrays = np.random.default_rng(0).standard_normal((2, size, size)).astype(dtype)
    a, b = (tn.asarray(array, device=device) for array in arrays)
    np.testing.assert_allclose((a @ b)[:8].numpy(), arrays[0, :8] @ arrays[1], atol=1e-4 * size**0.5)
    calls = {"Tenure": finished(device, lambda: a @ b)}
    try:
        import cupy

        x, y = (cupy.asarray(array) for array in arrays)
        calls["CuPy"] = finished(device, lambda: x @ y)
    except Exception as error:
        print(f"CuPy is left out: {error!r}", file=sys.stderr)
    times = best_times(calls, seconds=1)
    ours, theirs = times["Tenure"], times.get("CuPy")
    peer = (f"{theirs * 1e3:.3f}", f"{theirs / ours:.2f}") if theirs else ("did not run", "unknown")
    return size, dtype, f"{ours * 1e3:.3f}", *peer


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, nargs="+", default=[1000, 4096])
    sizes = parser.parse_args().size
    try:
        device = tn.device("cuda")
    except tn.DeviceError as error:
        sys.exit(str(error))
    print(f"{device.name}, times in ms")
    print_table(
        ("size", "dtype", "Tenure", "CuPy", "share of CuPy's speed"),
        (row(device, size, dtype) for size in sizes for dtype in ("float32", "float64")),
    )


if __name__ == "__main__":
    main()
