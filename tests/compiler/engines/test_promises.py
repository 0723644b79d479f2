"""What the manual promises of a compiled function holds on both engines."""

import os
import pickle
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg

import tenure as tn
from tests.compiler.engines.arrays import assert_same_bits
from tests.compiler.filters import assert_matches, inputs, kalman, reference

FLOATS = pytest.mark.parametrize("dtype", [np.float32, np.float64])
# The C library holds its allocator's locks across `fork`. GCC 12's AddressSanitizer does not, so a child
# hangs in `malloc` if another thread was allocating without the GIL, as the planner of scratch does.
FORKS_BESIDE_A_THREAD = pytest.mark.skipif(
    "LD_PRELOAD" in os.environ, reason="a sanitizer's malloc is not safe across fork"
)


def factor_and_invert(a, b):
    return np.linalg.cholesky(a), np.linalg.inv(b), a + b


@FLOATS
@pytest.mark.parametrize("n", [1, 3, 12])
@pytest.mark.parametrize("in_place", [False, True])
def test_a_system_fails_alone_with_its_first_failure(engine, dtype, n, in_place):
    a, b = (np.tile(np.eye(n, dtype=dtype) * scale, (131, 1, 1)) for scale in (4, 2))
    a[[0, 63, 130]], b[[5, 63, 64, 129]], a[7], b[8] = -1, 0, np.nan, np.nan
    total, info = a + b, np.full(131, -7, np.int32)
    f = tn.compile("(n,n),(n,n)", engine=engine)(factor_and_invert)
    with pytest.raises(tn.LinAlgError, match="not positive definite") as caught:
        f(a, b)
    assert caught.value.indices == [0, 5, 63, 64, 129, 130]
    l, inverse, rest = f(a, b, out=(a, b, np.empty_like(a)) if in_place else None, info=info)
    assert {i: info[i] for i in np.flatnonzero(info)} == {0: 2, 5: 1, 63: 2, 64: 1, 129: 1, 130: 2}
    for result, lost, scale in ((l, [0, 7, 63, 130], 2), (inverse, [5, 8, 63, 64, 129], 0.5)):
        assert np.isnan(result[lost].diagonal(axis1=1, axis2=2)).all()
        assert (np.delete(result, lost, 0) == scale * np.eye(n)).all()
    np.testing.assert_array_equal(rest, total)


def test_a_shared_failure_is_every_systems(engine):
    f = tn.compile("(n,n),(n)", engine=engine)(lambda a, x: (np.linalg.solve(a, x), x + 1))
    x, info = np.ones((70, 3)), np.zeros(70, np.int32)
    solution, _ = f(np.zeros((3, 3)), x, out=(np.zeros((70, 3)), x), info=info)
    assert (info == 1).all() and np.isnan(solution).all() and (x == 2).all()


def test_a_failure_in_one_step_of_a_scan_is_reported(engine):
    @tn.compile("(t,n,n)", engine=engine)
    def f(matrices):
        return tn.scan(lambda c, a: (c + 1, np.linalg.inv(a)), 0.0, matrices)

    matrices, info = np.tile(np.eye(2), (40, 5, 1, 1)), np.zeros(40, np.int32)
    matrices[17, 2] = 0
    steps, inverses = f(matrices, info=info)
    assert np.flatnonzero(info).tolist() == [17] and (steps == 5).all()
    assert np.argwhere(np.isnan(inverses).any(axis=(2, 3))).tolist() == [[17, 2]]


SPARSE = np.array([[1, 0, 0.5], [0, 0, 0], [0, -1, 0]])
FOLDED = {
    "left factor": lambda x: SPARSE @ x,
    "right factor": lambda x: x @ SPARSE.T,
    "identity": lambda x: np.eye(3) @ x,
    "zeros": lambda x: np.zeros((2, 3)) @ x,
    "one element of the product": lambda x: (SPARSE @ x)[0, 0],
    "a written zero": lambda x: 0 * x + x * np.eye(3),
    "a difference of equals": lambda x: x - x,
    "a triangle": lambda x: np.tril(x) @ x,
    "a factor that hides it": lambda x: np.eye(3) @ np.where(x > 0, x, 1),
    "a scan": lambda x: tn.scan(lambda c, row: (SPARSE @ c + row, c), np.zeros(3), x)[1],
}


@FLOATS
@pytest.mark.parametrize("name", FOLDED)
def test_what_is_not_finite_passes_through_zeros_as_in_numpy(engine, dtype, name):
    x = np.full((4, 9, 9), 2, dtype)
    x[:, range(9), range(9)] = [[np.nan], [np.inf], [-np.inf], [3]]
    x = x.reshape(36, 3, 3)
    with np.errstate(invalid="ignore"):
        expected = [FOLDED[name](system) for system in x]
    np.testing.assert_array_equal(tn.compile("(3,3)", engine=engine)(FOLDED[name])(x), expected)


@FLOATS
def test_huge_angles_are_reduced_exactly_and_disturb_no_neighbour(engine, dtype):
    f = tn.compile("()", engine=engine)(lambda x: np.stack([np.sin(x), np.cos(x)]))
    x = np.linspace(-4, 4, 100, dtype=dtype)
    usual = f(x)
    x[::7] = np.logspace(3, 37, 15)
    results = f(x)
    exact = np.stack([np.sin(x.astype(float)), np.cos(x.astype(float))], axis=1)
    np.testing.assert_allclose(results, exact, rtol=0, atol=4 * np.finfo(dtype).eps)
    assert_same_bits(np.delete(results, np.s_[::7], 0), np.delete(usual, np.s_[::7], 0))


def test_a_bound_step_never_calls_malloc(engine, counting_malloc):
    script = f"""
        tn.set_num_threads(2)
        f = tn.compile("(n,n),(n)", engine={engine!r})(lambda a, x: np.sin(np.linalg.solve(a, x)))
        for systems, n in ((1, 3), (67, 3), (9001, 3), (67, 12)):
            a, x = np.tile(np.eye(n), (systems, 1, 1)), np.ones((systems, n))
            info = np.zeros(systems, "i4")
            step = f.bind(a, x, out=x, info=info)
            usual = calls_during(step)
            a[::5] = 0
            x[:] = 1
            step()
            print(usual, info.sum() == len(a[::5]), calls_during(step))
    """
    assert counting_malloc(script) == ["0", "True", "0"] * 4


@FLOATS
def test_threads_change_no_bit_and_lose_no_failure(engine, dtype):
    f = tn.compile("(n),(n,n),(m),(n,n),(n,n),(m,n),(m,m)", engine=engine)(kalman.__wrapped__)
    given, runs = inputs((20_011,), dtype, n=4, m=2), []
    given[6][::97] = -100 * np.eye(2)
    for threads in (1, 2, 5):
        tn.set_num_threads(threads)
        x, P = given[0].copy(), given[1].copy()
        with pytest.raises(tn.LinAlgError) as caught:
            f(x, P, *given[2:], out=(x, P))
        assert caught.value.indices == list(range(0, 20_011, 97))
        runs.append(P)
        assert_same_bits(P, runs[0])
    assert_matches([x[1:97], P[1:97]], reference(*(a[1:97] for a in given)))


def test_many_threads_compile_and_call_at_once(engine, compilations):
    f = tn.compile("(n,n),()", engine=engine)(lambda a, s: (a * s) @ a)

    def work(k):
        n = 1 + k % 4
        return (f(np.ones((1000 + k, n, n)), k) == n * k).all()

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(work, range(60)))
    assert bool(compilations) == (engine == "generated")


@FORKS_BESIDE_A_THREAD
def test_a_child_of_fork_calls_and_compiles_while_its_parent_was_compiling(engine, python, tmp_path):
    script = f"""
        import itertools, os, signal, threading, time, numpy as np, tenure as tn
        tn.set_num_threads(2)
        def scaled(x, *, times):
            return sum([np.tanh(x)] * times)
        f = tn.compile("(n)", engine={engine!r})(scaled)
        f(np.ones((50_000, 2)), times=1)
        started, done = threading.Event(), threading.Event()
        def keep_compiling():
            for times in itertools.takewhile(lambda _: not done.is_set(), itertools.count(1)):
                f(np.ones(5), times=times)
                started.set()
        (thread := threading.Thread(target=keep_compiling)).start()
        started.wait()
        statuses = []
        for turn in range(8):
            time.sleep(0.007 * turn)
            if (child := os.fork()) == 0:
                signal.alarm(30)  # A deadlock must end the test.
                old, new = f(np.ones((50_000, 2)), times=1), f(np.ones(3), times=2 + turn)
                os._exit(not (np.allclose(old, np.tanh(1)) and np.allclose(new, (2 + turn) * np.tanh(1))))
            statuses.append(os.waitpid(child, 0)[1])
            if statuses[-1]:
                break
        done.set()
        thread.join()
        print(statuses)
    """
    assert python(script, "-W", "ignore::DeprecationWarning", TENURE_CACHE_DIR=str(tmp_path)) == str([0] * 8)


@FORKS_BESIDE_A_THREAD
@pytest.mark.parametrize("pauses", ["locks", pytest.param("all", marks=pytest.mark.fuzz)])
def test_a_child_of_fork_inherits_no_lock_of_a_first_call(engine, python, tmp_path, pauses):
    script = f"""
        import runpy, sys
        sys.argv[1:] = {engine!r}, {pauses!r}
        runpy.run_path({str(Path(__file__).with_name("forking.py"))!r}, run_name="__main__")
    """
    assert python(script, "-W", "ignore::DeprecationWarning", TENURE_CACHE_DIR=str(tmp_path)) == "True []"


ENDLESS = {
    "one loop": "tn.scan(lambda c, _: (c / 2 + 1, None), x, length=length)[0]",
    "short loops in a long one": "tn.scan(lambda c, _: (halve(c, 3), None), x, length=length)[0]",
    "a long loop in a short one": "tn.scan(lambda c, _: (halve(c, length), None), x, length=2)[0]",
    "shared work": "x + halve(shared, length)",
    "rare systems": "halve(np.sin(x + 1e30), length)",
}


@pytest.mark.parametrize("name", ENDLESS)
def test_ctrl_c_stops_a_call_that_would_never_end(engine, python, name):
    script = f"""
        import os, signal, threading, numpy as np, tenure as tn
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores it.
        tn.set_num_threads(2)
        def halve(x, length):
            return tn.scan(lambda c, _: (c / 2 + 1, None), x, length=length)[0]
        @tn.compile("(),()", engine={engine!r})
        def f(x, shared, *, length):
            return {ENDLESS[name]}
        for systems in (2, 300):
            x = np.zeros(systems)
            step = f.bind(x, 0.0, length=10**14, out=x)
            try:
                threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
                step()
            except KeyboardInterrupt:
                print(f(np.zeros(2), 0.0, length=100))
    """
    assert python(script).splitlines() == ["[2. 2.]"] * 2


def test_pickling_keeps_the_engine(engine):
    f = tn.compile("(n,n),(n)", engine=engine)(np.linalg.solve)
    given = np.eye(2) * 2, np.ones((3, 2))
    f(*given)
    copy = pickle.loads(pickle.dumps(f))
    assert f"{engine}, because it was asked for" in str(copy.explain(*given))
    assert (copy(*given) == 0.5).all()


def test_pickles_of_earlier_releases_open(data):
    paths = sorted(data.glob("released/*/compiled.pickle"))
    assert paths
    for path in paths:
        assert pickle.loads(path.read_bytes())(np.eye(2) * 2, np.ones((3, 2))).tolist() == [[0.5, 0.5]] * 3


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.skipif("LD_PRELOAD" in os.environ, reason="a sanitizer holds freed memory back")
@pytest.mark.parametrize("shapes", [100, pytest.param(4000, marks=pytest.mark.fuzz)])
def test_memory_stays_flat_over_many_shapes(engine, python, tmp_path, shapes):
    script = f"""
        import gc, numpy as np, tenure as tn
        f = tn.compile("(t)", engine={engine!r})(lambda x: tn.scan(lambda c, y: (c / 2 + y, None), 0.0, x)[0])
        def held_after(lengths):
            for length in lengths:
                assert f(np.ones((2, length)))[0] == 2
            gc.collect()
            maps = [line.split() for line in open("/proc/self/maps")]
            images = [[int(x, 16) for x in m[0].split("-")] for m in maps if "x" in m[1] and len(m) == 5]
            return np.array([int(open("/proc/self/statm").read().split()[1]), sum(b - a for a, b in images)])
        before = held_after(range(100, 240))  # These fill every cache.
        print(*held_after(range(240, 240 + {shapes})) - before)
    """
    pages, executable = map(int, python(script, TENURE_CACHE_DIR=str(tmp_path)).split())
    assert executable <= 0
    assert pages * os.sysconf("SC_PAGE_SIZE") < 4 << 20


def whiten(covariance, x):
    """Only the factorisation is large, and only a corner of it meets the systems."""
    corner = np.linalg.cholesky(covariance)[-3:, -3:]
    return np.linalg.solve(corner + np.diag(x * x), x)


def project(covariance, x):
    return np.tanh(scipy.linalg.inv(covariance) @ np.tile(x, 14)[:40])[:3]


@pytest.mark.parametrize("function", [whiten, project])
def test_a_large_shared_matrix_leaves_small_work_in_tiles(engine, function):
    rng, f = np.random.default_rng(0), tn.compile("(n,n),(m)", engine=engine)(function)
    root, x = rng.normal(size=(40, 40)), rng.normal(size=(5, 21, 3))
    covariance = root @ root.T / 40 + np.eye(40)
    explanation = f.explain(covariance, x)
    assert explanation.engine == engine and "work that runs once" in str(explanation)
    step = f.bind(covariance, x, out=x)
    for _ in range(2):
        covariance += np.eye(40)
        expected = [[function(covariance, system) for system in row] for row in x]
        np.testing.assert_allclose(step(), expected, rtol=1e-9, atol=1e-12)


def test_a_batch_of_one_beside_a_large_shared_matrix_runs_as_others_do(engine):
    rng, f = np.random.default_rng(0), tn.compile("(n,n),(m)", engine=engine)(project)
    covariance, x = np.cov(rng.normal(size=(40, 400))), rng.normal(size=(9, 3))
    expected = f(covariance, x)
    for count in (0, 1, 2):
        assert_same_bits(f(covariance, x[:count]), expected[:count])


def test_a_large_shared_matrix_that_fails_fails_every_system(engine):
    f, info = tn.compile("(n,n),(m)", engine=engine)(whiten), np.zeros((2, 2), np.int32)
    assert np.isnan(f(-np.eye(40), np.ones((2, 2, 3)), info=info)).all() and (info == 2).all()
    with pytest.raises(tn.LinAlgError, match="4 of 4 systems") as caught:
        f(-np.eye(40), np.ones((2, 2, 3)))
    assert caught.value.indices == [(0, 0), (0, 1), (1, 0), (1, 1)]
    assert f(-np.eye(40), np.ones((0, 3))).shape == (0, 3)
