"""A strict stand-in for libcuda.so.1 with two GPUs, which the real cuda-bindings load.

It runs a kernel by building the cubin's source, which it finds in Tenure's cache, for the host. That shows
the numbers, the addressing, the order of work and races for shared memory. It shows nothing of a GPU's code
or speed.

Stand-ins for cuBLAS and cuSOLVER check their arguments as the documentation says, and compute on the host.
"""

import ctypes
import fcntl
import functools
import hashlib
import os
import shlex
import subprocess
from contextlib import contextmanager
from importlib.metadata import distribution
from pathlib import Path

HERE = Path(__file__).parent
COMPILER = shlex.split(os.environ.get("CXX", "c++"))
LIBRARIES = {
    "libcuda.so.1": "driver.cpp",
    "libcublas.so.13": "cublas.cpp",
    "libcusolver.so.12": "cusolver.cpp",
}
CAPACITY = 1 << 30

# From CUresult.
OUT_OF_MEMORY = 2
ILLEGAL_ADDRESS = 700
UNKNOWN = 999


def is_loaded():
    return "FAKE_CUDA_BUILD" in os.environ


def environment():
    """The variables that give a new process the fake driver, which is built if need be."""
    from tenure.cuda import nvrtc

    compiler = [*COMPILER, "-std=c++20", "-shared", "-fPIC"]
    sources = sorted([*HERE.glob("*.h"), *HERE.glob("*.cpp"), Path(__file__)])
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:12]
    root = HERE.parents[2] / "build" / "fake-cuda"
    library = root / digest / "libcuda.so.1"
    library.parent.mkdir(parents=True, exist_ok=True)
    with (library.parent / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        for name, source in LIBRARIES.items():
            if not (built := library.with_name(name)).exists():
                # NVIDIA's own headers, so that the compiler checks each signature and constant.
                include = distribution("nvidia-cuda-runtime").locate_file("nvidia/cu13/include")
                flags = ["-Wall", "-Wextra", "-Werror", "-isystem", include, f"-Wl,-soname,{name}"]
                # A stand-in whose signature differed from the header's would be an undeclared overload.
                flags += ["-ldl"] if built == library else ["-O1", "-Wmissing-declarations", library]
                subprocess.run(
                    [*compiler, HERE / source, *flags, "-o", library.with_suffix(".tmp")], check=True
                )
                library.with_suffix(".tmp").replace(built)

    # A GPU faults on a misaligned access, and so must this.
    checks = ["-fsanitize=alignment,bounds,shift", "-fno-sanitize-recover=all", "-fno-strict-aliasing", "-w"]
    # NVRTC fuses a product with a sum, but not `__fmul_rn` or `__fadd_rn`, which here stay calls.
    fusing = ["-O1", "-fexpensive-optimizations", "-fno-inline", "-ffp-contract=fast", "-march=native"]
    build = [
        *compiler,
        *checks,
        *fusing,
        f"-I{nvrtc.INCLUDE}",
        "-include",
        HERE / "language.h",
        "-c",
        "-x",
        "c++",
    ]
    # Under AddressSanitizer, NVRTC no longer finds the library that lies beside it.
    folders = [library.parent, distribution("nvidia-cuda-nvrtc").locate_file("nvidia/cu13/lib")]
    return {
        "LD_LIBRARY_PATH": os.pathsep.join(filter(None, [*map(str, folders), os.getenv("LD_LIBRARY_PATH")])),
        "FAKE_CUDA_BUILD": shlex.join(map(str, build)),
        "FAKE_CUDA_LINK": shlex.join([*compiler, *checks, "-Wl,--no-as-needed", str(library)]),
        "FAKE_CUDA_KERNELS": str(library.parent),
        "TENURE_CACHE_DIR": str(root),
        "TENURE_TEST_DEVICES": "cuda:0",
    }


def address_sanitizer():
    """More variables, with which the kernels also run under AddressSanitizer."""
    libraries = [
        subprocess.check_output([*COMPILER, f"-print-file-name={name}"], text=True).strip()
        for name in ("libasan.so", "libstdc++.so")
    ]
    return {"LD_PRELOAD": " ".join(libraries), "ASAN_OPTIONS": "detect_leaks=0:malloc_context_size=0"}


@functools.cache
def _library():
    assert is_loaded()
    library = ctypes.CDLL("libcuda.so.1")
    library.fake_violations.restype = ctypes.c_char_p
    return library


def calls(function=""):
    """How often a function has been called, or all together. A routine is named as "gemmBatched"."""
    return _library().fake_calls(function.encode())


def fail(function, nth=1, status=UNKNOWN):
    """Make the nth call from now of a function fail, or of any function if it is "". 0 calls that off."""
    _library().fake_fail(function.encode(), nth, status)


def ledger(index):
    """What is held on a GPU."""
    counts = (ctypes.c_int * 6)()
    _library().fake_ledger(index, counts)
    return dict(
        zip(("retains", "allocations", "modules", "events", "pending", "handles"), counts, strict=True)
    )


def stall(is_stalled):
    """While this is set, no query finds that pending work is done."""
    _library().fake_stall(is_stalled)


@contextmanager
def idle():
    """Every call succeeds at once and does nothing, so that a timing is of the caller alone."""
    _library().fake_idle(True)
    try:
        yield
    finally:
        _library().fake_idle(False)


class Traffic(ctypes.Structure):
    """The bytes of the 32-byte sectors that warps asked for."""

    _fields_ = (("fetched", ctypes.c_longlong), ("stored", ctypes.c_longlong))


@contextmanager
def counting(device, ignoring=None):
    """Gives the `Traffic` of the kernels that are both loaded and run meanwhile, once the block has ended.

    Accesses to the tensor `ignoring` are left out.
    """
    traffic = Traffic()
    device.synchronize()
    ignored = (0, 0) if ignoring is None else (ignoring._pin().address, ignoring.nbytes)
    _library().fake_start_counting(*map(ctypes.c_size_t, ignored))
    try:
        yield traffic
        device.synchronize()
    finally:
        _library().fake_stop_counting(ctypes.byref(traffic))


def unconverge(nth):
    """Make cuSOLVER say that its iteration on the nth matrix from now did not converge."""
    _library().fake_unconverge(nth)


def violations():
    """What has been done since the last call that a real driver might let pass, or crash on."""
    return _library().fake_violations().decode().splitlines()
