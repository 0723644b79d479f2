"""What cannot be watched is traced on every call, with one warning. Random numbers are refused."""

import cProfile
import gc
import logging
import random
import sys
import threading
import warnings

import numpy as np
import pytest
import scipy.interpolate
import scipy.sparse
import scipy.stats

import tenure as tn
from tests.compiler.tracing.oracle import module

pytestmark = pytest.mark.filterwarnings("error")
NAMES = {library.__name__: library for library in (gc, logging, random, scipy, sys, threading)}


@pytest.mark.parametrize(
    ("setup", "expression", "name"),
    [
        ("def law(v): return h\ng = np.frompyfunc(law, 1, 1)", "g(1)", "law"),
        ("class K(int):\n def law(self): return h\ng = K()", "g.law()", "K.law"),
        ("class K(Exception):\n def law(self): return h", "K().law()", "K.law"),
        (
            "from concurrent.futures import ThreadPoolExecutor as Pool",
            "Pool().submit(lambda: h).result()",
            "thread",
        ),
        ("def law():\n while True: yield h\ng = law()", "next(g)", "generator"),
    ],
)
def test_it_stays_right_and_warns_once(setup, expression, name):
    user = module("user", f"h = 2\n{setup}\ndef f(x): return x * {expression}")
    fast = tn.compile("()")(user.f)
    with pytest.warns(RuntimeWarning, match=f"f is traced again on every call.*{name}") as caught:
        assert fast(1.0) == 2
    assert caught[0].filename == __file__
    user.h = 3
    assert fast(1.0) == 3


@pytest.mark.parametrize(
    ("setup", "statement"),
    [
        ("lock = threading.Lock()", "with lock: pass"),
        ("", "print('tracing', file=sys.stderr)"),
        ("class H(logging.Handler):\n def emit(self, record): pass\nlog = logging.getLogger(__name__)\n"
         "log.handlers = [H()]", "log.warning('tracing')"),
        ("import weakref\nclass K: pass\nk = K(); k.k = k; r = weakref.ref(k, lambda r: 0); del k",
         "gc.collect()"),
        ("import os", "os.environ.get('HOME')"),
        ("g = scipy.interpolate.CubicSpline([0, 1, 2], [0, 1, 4])", "g(0.5)"),
        ("g = scipy.stats.norm(0, 2)", "g.ppf(0.3)"),
        ("", "scipy.stats.norm.rvs(random_state=0)"),
    ],
)  # fmt: skip
def test_what_does_not_change_needs_one_trace(setup, statement):
    user = module(
        "user", f"traces = []\n{setup}\ndef f(x):\n traces.append(1)\n {statement}\n return x", **NAMES
    )
    fast = tn.compile("()")(user.f)
    fast(1.0), fast(1.0)
    settled = len(user.traces)  # A library's object may fill a cache of its own at first.
    np.random.rand()
    fast(1.0)
    assert len(user.traces) == settled <= 3


def test_a_debugger_and_a_profiler_keep_their_hooks():
    user = module("user", "class K(int):\n def law(self): return 2\ng = K()\nf = lambda x: x * g.law()")
    before, events = sys.gettrace(), []

    def debugger(frame, event, arg):
        events.append(frame.f_code)

    sys.settrace(debugger)
    try:
        with pytest.warns(RuntimeWarning, match="law"):
            tn.compile("()")(user.f)(1.0)
        assert sys.gettrace() is debugger
    finally:
        sys.settrace(before)
    assert user.f.__code__ in events
    with cProfile.Profile(), pytest.warns(RuntimeWarning, match="law"):
        tn.compile("()")(user.f)(1.0)
    assert sys.gettrace() is before


@pytest.mark.parametrize(
    "noise",
    [
        "scipy.stats.norm.rvs()",
        "scipy.stats.bernoulli.rvs(1e-9)",
        "own.rvs()",
        "scipy.stats.norm.rvs(random_state=np.random.RandomState())",
        "scipy.stats.qmc.Sobol(1).random()[0, 0]",
        "scipy.sparse.random(1, 1, density=1).sum()",
        "np.random.Generator(np.random.PCG64()).normal()",
        "random.Random().random()",
        "random.SystemRandom().random()",
    ],
)
def test_random_numbers_are_refused(noise):
    source = (
        f"own = scipy.stats.norm(); own.random_state = np.random.default_rng(0)\nf = lambda x: x + {noise}"
    )
    with pytest.raises(tn.TraceError, match="same numbers"):
        tn.compile("()")(module("user", source, **NAMES).f)(np.zeros(3))


def test_draws_that_do_not_reach_the_result_or_are_cached_do_no_harm():
    source = """
import functools
weights = functools.cache(lambda: np.random.normal(size=2))
def f(x):
    scipy.sparse.random(2, 2)
    return x * weights()
"""
    user = module("user", source, **NAMES)
    assert (tn.compile("()")(user.f)(1.0) == user.weights()).all()


def test_too_many_variants_warn_once_and_are_not_compiled_again():
    class Sensor:
        def __init__(self, k):
            self.k = k

        @tn.compile("()")
        def read(self, x):
            return x * self.k

    sensors = [Sensor(k) for k in range(33)]
    assert [sensor.read(1.0) for sensor in sensors] == list(range(33))
    code = sensors[0].read.bind(1.0)._call.code
    with warnings.catch_warnings(record=True, action="always") as caught:
        for _ in range(2):
            assert [sensor.read(1.0) for sensor in sensors] == list(range(33))
    assert ["traced again and again" in str(warning.message) for warning in caught] == [True]
    assert sensors[0].read.bind(1.0)._call.code is code
