"""Running out of memory or disk, being killed, and running for a long time."""

import gc
import itertools
import signal
import subprocess
import sys

import numpy as np
import pytest

import tenure as tn
from tests.compiler.filters import inputs, kalman


def atoms():
    rng = np.random.default_rng(0)
    atoms = np.zeros(40, tn.fstat.ATOM)
    atoms["t"], atoms["a2"], atoms["b2"] = 1800 * np.arange(40), 1, 1
    atoms["fa"], atoms["fb"] = rng.standard_normal((2, 40))
    return [atoms]


def test_each_allocation_of_a_typical_run_may_fail():
    device, given = tn.device("cpu"), inputs((20,))
    large = tn.asarray(np.eye(40) + 1, copy=True)

    def run(step):
        tensors = [tn.asarray(array, copy=True) for array in given]
        x, P = step(*tensors)
        step.bind(*tensors, out=(x, P))()
        with tn.Arena(tn.plan([tn.Block("P", 0, 1, P.nbytes)])) as arena:
            arena.tensor("P", P.shape, P.dtype).copy_from(P + P.mT.clone())
            total = arena.tensor("P", P.shape, P.dtype).numpy().sum()
        with tn.fstat.TransientSearch(atoms(), "exp", bayes=True) as search:
            ln_bayes = search(atoms()).ln_bayes
        return total, ln_bayes, tn.compile("(n,n)")(lambda a: np.linalg.eigh(a)[0])(large).tolist()

    def fresh_step():
        return tn.compile("(n),(n,n),(m),(n,n),(n,n),(m,n),(m,m)")(kalman.__wrapped__)

    def in_use():
        gc.collect()
        return device.stats().in_use

    gc.freeze()  # Collections then skip all that other tests have imported.
    try:
        before, served = in_use(), device.stats().allocations
        expected = run(fresh_step())
        requests = device.stats().allocations - served
        assert requests >= 15
        for nth in range(1, requests + 1):
            step = fresh_step()
            device._fail_allocation(nth)
            with pytest.raises(tn.OutOfMemoryError):
                run(step)
            assert run(step) == expected
            del step
            assert in_use() == before
    finally:
        device._fail_allocation(0)
        gc.unfreeze()


WRITERS = {
    "plan.json": ["plan", "blocks.csv", "-o"],
    "plan.csv": ["plan", "blocks.csv", "-o"],
    "plan.html": ["plan", "blocks.csv", "--report"],
    "map.dat": ["fstat", "atoms.dat", "-o"],
}
# A limit on the size of files stands for a full disk. Python ignores SIGXFSZ, whose default is to kill.
FAULTS = {"full": ("SIG_IGN", 2), "killed": ("SIG_DFL", -signal.SIGXFSZ)}


@pytest.mark.parametrize(("name", "fault"), list(itertools.product(WRITERS, FAULTS)))
def test_the_old_output_survives_a_fault_while_writing(tmp_path, name, fault):
    (tmp_path / "blocks.csv").write_text(
        "id,lower,upper,size\n" + "".join(f"{i},{i},{i + 2},8\n" for i in range(99))
    )
    (tmp_path / "atoms.dat").write_text("".join(f"{1800 * i} 1 1 0 0.5 0.1 0.2 {i % 3}\n" for i in range(30)))
    (tmp_path / name).write_text("old")
    handler, status = FAULTS[fault]
    script = (
        f"import resource, signal, tenure.cli; signal.signal(signal.SIGXFSZ, signal.{handler}); "
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); "
        "resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)); "
        "tenure.cli.main()"
    )
    command = [sys.executable, "-B", "-c", script, *WRITERS[name], name]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, (tmp_path / name).read_text()) == (status, "old")
    if fault == "full":
        assert done.stderr == f"tenure: {name}: cannot write: File too large\n"
        assert len(list(tmp_path.iterdir())) == 3


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_stays_flat_over_many_calls_and_shapes(python):
    script = """
        import ctypes, gc, numpy as np, tenure as tn

        def growth(action, warm_up, times):
            sizes = []
            for part in (range(warm_up), range(warm_up, warm_up + times)):
                for i in part:
                    action(i)
                gc.collect()
                ctypes.CDLL(None).malloc_trim(0)  # Otherwise what LLVM has freed would hide a leak.
                sizes.append(4096 * int(open("/proc/self/statm").read().split()[1]))
            return sizes[1] - sizes[0]

        f, x = tn.compile("(m,n)")(lambda a: a * a), np.ones((60, 60))
        small = np.ones((2, 2))
        print(growth(lambda i: f(small, out=small) if i % 4 else f(small), 1000, 1_000_000))
        # The warm-up has the smallest shapes, which get machine code, and those that need most scratch.
        views = sorted((x[m:, n:] for m, n in np.ndindex(50, 50)), key=np.size, reverse=True)
        print(growth(lambda i: f(views[i - 100]), 500, 2000))
        print(growth(lambda i: f(np.broadcast_to(small, (1 + i, 2, 2))), 500, 2000))
    """
    assert max(map(int, python(script).split())) < 2_000_000
