import os
import platform
import subprocess
import textwrap
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def counting_malloc(python, tmp_path_factory):
    """Runs a script that can call `calls_during(action)`, and returns the words that it prints."""
    if platform.libc_ver()[0] != "glibc":
        pytest.skip("needs glibc")
    if "LD_PRELOAD" in os.environ:
        pytest.skip("a sanitizer has replaced malloc")
    counter = tmp_path_factory.mktemp("malloc") / "counter.so"
    source = Path(__file__).with_name("malloc_counter.cpp")
    subprocess.run([os.environ.get("CXX", "c++"), "-shared", "-fPIC", "-o", counter, source], check=True)
    head = f"""
        import ctypes, numpy as np, tenure as tn
        count = ctypes.c_long.in_dll(ctypes.CDLL({str(counter)!r}), "malloc_calls")

        def calls_during(action):
            action()
            before = count.value
            for _ in range(50):
                action()
            return count.value - before

        assert calls_during(lambda: np.empty(1000)) >= 50
    """

    def run(script):
        whole = textwrap.dedent(head) + textwrap.dedent(script)
        return python(whole, LD_PRELOAD=str(counter), OPENBLAS_NUM_THREADS="1").split()

    return run
