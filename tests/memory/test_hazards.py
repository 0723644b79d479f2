"""Crashes and leaks. Whatever could crash runs in an interpreter of its own."""

import contextlib
import ctypes
import gc
import sys
from pathlib import Path

import numpy as np
import pytest

import tenure as tn

ROOT = str(Path(__file__).parents[2])

# With no cache, a large block that is freed is unmapped, so a stale read is a segmentation fault.
START = f"""
    import copy, gc, os, signal, sys, threading, time
    import numpy as np, tenure as tn
    sys.path.insert(0, {ROOT!r})
    N = 1 << 20
    tn.device("cpu").cache_limit = 0

    def raises(error, call):
        try:
            call()
        except error:
            return True
"""

SCENARIOS = {
    "a bound view after its base is reallocated, as in tinygrad": """
        base = tn.Buffer(N).allocate()
        view = base.view(16, "uint8", 8).allocate()
        base.deallocate()
        other = tn.full(N, 7, "uint8")
        base.allocate()
        assert raises(tn.FreedError, view.numpy)
        assert raises(tn.InputError, lambda: base.view(16, "uint8", N - 8))
        assert raises(tn.InputError, lambda: base.view(16, "uint8", -8))
    """,
    "a resize after an export, and one that fails, as in PyTorch": """
        tensor = tn.full(N, 1, "uint8")
        export = np.from_dlpack(tensor)
        tensor.resize(0)
        assert raises(tn.InputError, lambda: tensor.resize(100 * N))
        assert tensor.shape == (0,) and export.sum() == N
    """,
    "a slice after its parent shrinks, as in pyarrow": """
        parent = tn.full(N, 1, "uint8")
        tail = parent[N // 2 :]
        parent.resize(1)
        other = tn.full(N, 7, "uint8")
        assert np.sum(tail) == N // 2
    """,
    "a close under live arrays, as in cuda.core": """
        buffer = tn.Buffer(N).allocate()
        buffer.copy_from(np.ones(N, "uint8"))
        for export in tn.Buffer.numpy, np.from_dlpack, lambda b: np.ndarray(N, "uint8", b.memoryview()):
            twin = copy.copy(buffer)
            array = export(twin)
            twin.close()
            assert array.sum() == N
        assert raises(TypeError, lambda: np.ndarray(N, "uint8", buffer))
        array = buffer.numpy()
        tn.device("cpu").close()
        del buffer, twin
        gc.collect()
        assert array.sum() == N and tn.zeros(1).tolist() == [0]
    """,
    "a close under a kernel on another thread": """
        def work(tensor, started):
            started.set()
            assert raises(tn.FreedError, lambda: [np.sin(tensor, out=tensor) for _ in range(10**6)])

        for turn in range(10):
            tensor, started = tn.full(N // 4, 1), threading.Event()
            thread = threading.Thread(target=work, args=(tensor, started))
            thread.start()
            started.wait()
            tensor.close()
            thread.join()
        assert tn.device("cpu").stats().in_use == 0
    """,
    "frees without the GIL, while others allocate and fork": """
        import warnings
        from tests.memory import capsules
        warnings.simplefilter("ignore", DeprecationWarning)  # Of forking with threads.
        device, calls = tn.device("cpu"), []
        device.cache_limit = 1 << 14

        def work(mark):
            for size in range(1, 600):
                tensor = tn.full(size * 7, mark, "uint8")
                lent = tn.from_address(tensor._pin().address, 1, "uint8", owner=tensor, deleter=calls.append)
                exports = [capsules.consume(tensor.clone()), capsules.consume(lent)]
                assert set(tensor.tolist()) == {mark}
                del tensor, lent
                list(map(capsules.delete, exports))

        threads = [threading.Thread(target=work, args=(mark,)) for mark in range(4)]
        kept = tn.full(3, 5)
        with device.record() as trace:
            list(map(threading.Thread.start, threads))
            # GCC 12's AddressSanitizer can leave its allocator locked in a child of a threaded process.
            for _ in range(0 if "LD_PRELOAD" in os.environ else 5):
                if (child := os.fork()) == 0:
                    kept += tn.full(3, 1)
                    device.trim()
                    os._exit(kept.tolist() != [6, 6, 6])
                assert os.waitpid(child, 0)[1] == 0
            list(map(threading.Thread.join, threads))
        assert kept.tolist() == [5, 5, 5] and device.stats().in_use == 64
        assert (len(calls), len(trace.blocks())) == (4 * 599, 8 * 599)
    """,
    "a long chain of tensors that borrow from each other's exports": """
        for again in lambda t: tn.asarray(t.numpy()), lambda t: tn.from_dlpack(t.__dlpack__()):
            def chain():
                tensor = tn.zeros(1)
                for _ in range(10_000):
                    tensor = again(tensor)

            threading.stack_size(1 << 19)
            thread = threading.Thread(target=chain)
            thread.start()
            thread.join()
        assert tn.device("cpu").stats().in_use == 0
    """,
    "deleters that raise, close things, or run while an error is on its way": """
        reports, memory = [], np.zeros(4)
        sys.unraisablehook = lambda report: reports.append(report.exc_type)
        lend = lambda deleter: tn.from_address(memory.ctypes.data, 4, "float64", deleter=deleter)
        assert raises(IndexError, lambda: lend(lambda address: 1 / 0)[9])
        assert reports == [ZeroDivisionError]
        first = lend(lambda address: (second.close(), first.close(), tn.device("cpu").close()))
        second = lend(lambda address: reports.append(tn.zeros(1).tolist()))
        first.device.close()
        assert reports[1:] == [[0]]
    """,
    "Ctrl-C in a long copy": """
        target = np.lib.stride_tricks.as_strided(np.zeros(1), (1 << 20, 1 << 20), (0, 0))
        threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
        signal.signal(signal.SIGINT, signal.default_int_handler)
        assert raises(KeyboardInterrupt, lambda: tn.asarray(target).__setitem__(..., 1))
    """,
    "an exit with exports alive, and daemon threads at work": """
        import ctypes
        from tests.memory import capsules
        tensor, memory = tn.zeros(N), np.zeros(4)
        lend = lambda deleter: tn.from_address(memory.ctypes.data, 4, "float64", deleter=deleter)
        kept = [tensor.numpy(), np.from_dlpack(tensor), tensor.__dlpack__()]
        kept += [kept, tn.Buffer(9).allocate().memoryview(), lend(id).numpy(), tn.from_dlpack(memory)]
        if sys.platform == "linux":  # These deleters run after Python has gone.
            for managed in capsules.consume(tensor), capsules.consume(lend(id)):
                # Without some handle as the third argument, ThreadSanitizer would drop the second.
                ctypes.CDLL(None)["__cxa_atexit"](managed.deleter, *[ctypes.byref(managed)] * 2)

        def churn():
            while True:
                lend(lambda address: time.sleep(0.001))
                tn.zeros(N).numpy()

        for _ in range(3):
            threading.Thread(target=churn, daemon=True).start()
        time.sleep(0.02)
    """,
}


@pytest.mark.parametrize("name", SCENARIOS)
def test_the_interpreter_survives(python, name):
    assert python(f"{START}\n    if True:{SCENARIOS[name]}\n    print('done')") == "done"


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_trimming_shrinks_the_process(python):
    script = """
        import mmap, tenure as tn
        pages = lambda: int(open("/proc/self/statm").read().split()[1])
        tn.zeros(32 << 20, "uint8")
        before = pages()
        tn.device("cpu").trim()
        print((before - pages()) * mmap.PAGESIZE >> 20)
    """
    assert int(python(script)) >= 30


def test_handles_exports_and_errors_leak_no_python_objects(host):
    def use():
        tensor = tn.zeros((2, 1, 1, 1, 300), "uint8", host)
        tn.from_dlpack(np.from_dlpack(tensor[1].T)).__dlpack__()
        tn.from_address(tensor._pin().address, tensor.shape, "uint8", owner=[], deleter=[].append)
        tn.Buffer(size=300, device=host).view(1, "int8").allocate().memoryview()
        for mistake in lambda: tn.Buffer(-300), lambda: tensor[300], lambda: tn.empty([300], "U3"):
            with contextlib.suppress(tn.InputError):
                mistake()

    def blocks_after(repeats):
        for _ in range(repeats):
            use()
        gc.collect()
        return sys.getallocatedblocks(), sys.getrefcount(np.dtype("uint8")), sys.getrefcount(host)

    before = blocks_after(100)
    assert np.abs(np.subtract(blocks_after(1000), before)).max() < 300


def test_address_sanitizer_knows_which_bytes_are_free(host):
    is_poisoned = getattr(ctypes.CDLL(None), "__asan_address_is_poisoned", None)
    if is_poisoned is None:
        pytest.skip("not running under AddressSanitizer")
    is_poisoned.argtypes = [ctypes.c_void_p]
    for _ in "new", "cached":
        with tn.empty(1000, "uint8", host) as tensor:
            address = tensor._pin().address
            assert [is_poisoned(address + offset) for offset in (0, 999, 1000)] == [0, 0, 1]
        assert is_poisoned(address)
