"""A system that raises, runs out of iterations or indexes out of range fails alone."""

import dataclasses
import pickle
import sys

import numpy as np
import pytest

import tenure as tn
from tenure.compiler.ir import building
from tenure.compiler.ir.operations import Failure, Raise
from tenure.compiler.tracing.control.failures import fail_where
from tests.compiler.engines.arrays import assert_same_bits
from tests.compiler.engines.regions import compiled
from tests.compiler.graph.graphs import built


def require(holds, kind=ValueError, message="out of bounds"):
    fail_where(~holds, Failure.RAISED, message, kind)


def halvings(x, table):
    require(x != 0)
    count = tn.while_loop(lambda c: c[0] > 1, lambda c: (c[0] / 2, c[1] + 1), (x, 0))[1]
    return table[count], count, count < 0, tn.scan(lambda c, _: (c + 1, c), x, length=3)[1]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("systems", [4, 17, 65, 131])
def test_each_system_has_its_own_first_failure(engine, dtype, systems):
    f = tn.compile("(),(n)", engine=engine, max_iterations=50)(halvings)
    x, table, info = (
        np.linspace(1, 500, systems, dtype=dtype),
        np.arange(20, dtype=dtype),
        np.zeros(systems, "i4"),
    )
    good, bad = f(x, table), [0, 2, systems - 1]
    x[bad] = np.inf, 0, 2.0**30
    results = f(x, table, info=info)
    assert info[bad].tolist() == [3, 4, 5] and np.count_nonzero(info) == 3
    for result, expected, lost in zip(results, good, (np.nan, -1, True, np.nan), strict=True):
        expected[bad] = lost
        assert_same_bits(result, expected)
    for first, kind in enumerate((tn.LinAlgError, ValueError, IndexError)):
        with pytest.raises(kind) as caught:
            f(x, table)
        assert caught.value.indices == bad[first:] and isinstance(caught.value, tn.TenureError)
        x[bad[first]] = 1


def test_calls_shortcuts_and_bound_steps_raise_after_computing_the_rest(engine):
    @tn.compile("()", engine=engine)
    def f(x):
        require(x >= 0, KeyError, "negative")
        require(x < 9, OverflowError, "huge")
        return x + 1

    x = np.zeros((5, 7))
    for run in (lambda: f(x, out=x), lambda: f(x, out=x), f.bind(x, out=x)):
        x[...], x[1, 2], x[4, 6] = 0, 10, -1
        with pytest.raises(OverflowError, match=r"^huge\n.*test_stopping.py:\d+") as caught:
            run()
        assert caught.value.indices == [(1, 2), (4, 6)]
        assert np.isnan(x[[1, 4], [2, 6]]).all() and (x == 1).sum() == 33
    with pytest.raises(KeyError, match=r"^negative") as caught:
        f(-1.0)
    assert caught.value.indices == [()]


class FussyError(OSError):
    def __new__(cls, code, *, unit):
        return super().__new__(cls)

    def __init__(self, code, *, unit):
        self.code, self.unit = code, unit

    def __str__(self):
        return f"{self.code} {self.unit}"


@dataclasses.dataclass(frozen=True)
class FrozenError(Exception):
    value: float


class SealedError(Exception):
    def __init_subclass__(cls):
        raise RuntimeError("no subclasses")


KINDS = [FussyError, FrozenError, SealedError, Exception, UnicodeDecodeError, SystemExit, tn.InputError]
KINDS += [StopIteration, MemoryError, SyntaxError, np.exceptions.AxisError]


@pytest.mark.parametrize("kind", KINDS + ([ExceptionGroup] if sys.version_info >= (3, 11) else []))
def test_any_class_of_exception_is_raised_and_can_be_pickled(kind):
    def positive(x):
        building.fail(
            building.elementwise("less", x, building.constant(0)), Raise(Failure.RAISED, (kind,), "no")
        )
        return [x]

    f = compiled(built(positive, ()), "interpreted")
    with pytest.raises(kind) as caught:
        f(np.array([1.0, -1.0]))
    for error in caught.value, pickle.loads(pickle.dumps(caught.value)):
        assert isinstance(error, kind) and error.indices == [1] and str(error).startswith("no\n")


def test_a_raise_statement_gives_the_users_own_class(engine):
    @tn.compile("()", engine=engine)
    def f(x):
        if x < 0:
            raise FussyError(7, unit="volts")
        return x

    with pytest.raises(FussyError, match=r"^7 volts") as caught:
        f(np.array([1.0, -1.0]))
    assert caught.value.indices == [1]


def test_an_exception_has_all_of_its_kinds():
    def f(x):
        fail_where(x > 0, Failure.UNCONVERGED, "stuck", RuntimeError, np.linalg.LinAlgError)
        return x

    with pytest.raises(RuntimeError) as caught:
        tn.compile("()")(f)(np.ones(2))
    assert isinstance(caught.value, tn.LinAlgError)


@pytest.mark.parametrize("n", [3, 40])
def test_a_guard_comes_before_the_shared_failure_after_it(engine, n):
    @tn.compile("(n,n),()", engine=engine)
    def f(a, x):
        require(x > 0)
        return np.linalg.cholesky(a)[0, 0] * x, x

    x, info = np.array([1.0, -1, 2]), np.zeros(3, "i4")
    _, same = f(-np.eye(n), x, info=info)
    assert info.tolist() == [2, 4, 2]
    np.testing.assert_array_equal(same, [1, np.nan, 2])
    np.testing.assert_array_equal(f(4 * np.eye(n), x, info=info)[0], [2, np.nan, 4])


def test_a_system_that_has_stopped_keeps_no_loop_turning(engine):
    @tn.compile("(),()", engine=engine, max_iterations=2**31 - 1)
    def f(x, shared):
        require(x < np.inf)
        endless = tn.cond(x < 0, lambda: tn.while_loop(lambda y: y > 0, abs, shared), lambda: x)
        return tn.while_loop(lambda y: y > 1, lambda y: y / 2, endless)

    x, info = np.tile([4, np.inf, 3], 300), np.zeros(900, "i4")
    np.testing.assert_array_equal(f(x, 1.0, info=info), np.tile([1, np.nan, 0.75], 300))


def test_a_bound_step_whose_systems_stop_never_calls_malloc(engine, counting_malloc):
    script = f"""
        @tn.compile("(),(n)", engine={engine!r}, max_iterations=20)
        def f(x, table):
            return table[tn.while_loop(lambda y: y > 99, lambda y: y / 2, x).astype(int)]

        x, info = np.tile([7, 1000, np.inf], 30), np.zeros(90, "i4")
        step = f.bind(x, np.arange(50.0), out=np.empty(90), info=info)
        print(calls_during(step), *info[:3])
    """
    assert counting_malloc(script) == ["0", "0", "5", "3"]


@pytest.mark.parametrize("start", ["x", "shared"])
def test_ctrl_c_stops_an_endless_loop(engine, python, start):
    script = f"""
        import os, signal, threading, numpy as np, tenure as tn
        signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell's background job ignores it.
        def spin(x):
            return tn.while_loop(lambda y: y > 0, np.sqrt, x)
        @tn.compile("(),()", engine={engine!r}, max_iterations=2**31 - 1)
        def f(x, shared):
            return x + tn.while_loop(lambda y: y > 0, spin, {start})
        step = f.bind(np.ones(2), 1.0, out=np.ones(2))
        try:
            threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
            step()
        except KeyboardInterrupt:
            print(f(np.zeros(2), 0.0))
    """
    assert python(script).strip() == "[0. 0.]"
