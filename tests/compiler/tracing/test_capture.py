"""A function reaches values outside it as Python would, and no change to one goes unnoticed."""

import argparse
import collections
import contextvars
import copy
import dataclasses
import enum
import functools
import math
import queue
import sys
import threading
import types
import weakref
from typing import NamedTuple

import numpy as np
import pytest

import tenure as tn
from tenure.compiler.tracing import trace
from tests.compiler.tracing.oracle import assert_agrees, check, compiled, draw, module

pytestmark = pytest.mark.filterwarnings("error")


def traced(function, *receiver):
    return trace(function, [(2,)], [False], np.dtype(float), {}, receiver)


class Mode(enum.Enum):
    SLOW = 1
    FAST = 2


class Pair(NamedTuple):
    gain: float
    matrix: np.ndarray


class Rotor(NamedTuple):
    angle: object

    def matrix(self):
        return np.array([[np.cos(self.angle), -1], [1, self.angle]])


@dataclasses.dataclass
class Settings:
    gain: float = 2.0
    offsets: list = dataclasses.field(default_factory=lambda: [1.0, 2.0])


class Plain:
    gain = 2.0

    def __init__(self, **attributes):
        vars(self).update(attributes)

    def __call__(self, x):
        return x * self.gain

    @property
    def double(self):
        return 2 * self.gain


NAMES = {
    **{kind.__name__: kind for kind in (Mode, Pair, Rotor, Settings, Plain)},
    **{library.__name__: library for library in (argparse, collections, functools, types, dataclasses)},
    **{library.__name__: library for library in (contextvars, copy, queue, threading, weakref)},
    "module": module,
}


@pytest.mark.parametrize(
    ("setup", "expression", "change"),
    [
        ("g = 2.0", "x * g", "g = 3.0"),
        ("g = 0.0", "np.copysign(x, g)", "g = -0.0"),
        ("g = 1", "x * 0 + np.array([g]).dtype.itemsize * (type(g) is int)", "g = 1.0"),
        ("g = 'a'", "x if g == 'a' else -x", "g = 'b'"),
        ("g = None", "x if g is None else x + g", "g = np.ones(2)"),
        ("g = Mode.SLOW", "x if g is Mode.SLOW else -x", "g = Mode.FAST"),
        ("g = np.eye(2)", "g @ x", "g[0, 1] = 5"),
        ("g = np.eye(2)", "g @ x", "g = np.ones((3, 2))"),
        ("g = np.eye(40)", "g[:2, :2] @ x", "g[0, 1] = 5"),
        ("h = np.eye(40); g = h[::2, ::2]", "g[:2, :2] @ x", "h[0, 2] = 5"),
        ("g = np.array(2.0)", "x * g", "g[...] = 3"),
        ("g = np.array([1, 0])", "x[g]", "g[0] = 0"),
        ("g = np.ones(2, 'f8,f8')", "x * g['f1']", "g['f1'] = 3"),
        ("g = np.ones(2, 'f8,f8')[0]", "x * g['f1']", "g['f1'] = 3"),
        ("g = tn.full(2, 3.0)", "x * g", "g.numpy()[0] = 1"),
        ("g = [1.0, 2.0]", "x * g", "g[1] = 3.0"),
        ("g = [1.0, 2.0]", "x * sum(g)", "g.append(3.0)"),
        ("g = [1.0, 2.0]", "x * g[-1]", "g.append(3.0)"),
        ("g = [1.0]", "x * ([2.0] + g)", "g[0] = 3.0"),
        ("g = [[1.0, 0], [0, 1]]", "np.array(g) @ x", "g[0][1] = 3"),
        ("g = (np.eye(2), 1)", "g[0] @ x", "g[0][0, 1] = 3"),
        ("g = {'a': {'b': np.ones(2)}}", "x * g['a']['b']", "g['a']['b'][0] = 3"),
        ("g = {}", "x * g.get('a', 1)", "g['a'] = 3"),
        ("g = {'decimals': 1}", "x * np.round(1.234, **g)", "g['decimals'] = 2"),
        ("g = {Mode.SLOW: np.ones(2)}", "x * sum(g.values())", "g[Mode.SLOW][0] = 3"),
        ("g = collections.defaultdict(float)", "x + g['a']", "g['a'] = 3.0"),
        ("g = {1}", "x * (1 in g)", "g.clear()"),
        ("g = collections.deque([1.0, 2.0], 2)", "x * np.mean(g)", "g.append(5.0)"),
        ("h = {'a': 1}; g = h.get", "x * g('a')", "h['a'] = 2"),
        ("h = np.eye(2); g = h.dot", "g(x)", "h[0, 0] = 2"),
        ("g = Pair(1.0, np.eye(2))", "g.gain * g.matrix @ x", "g.matrix[0, 1] = 3"),
        ("g = Rotor(np.array(1.0))", "g.matrix() @ x * g._replace(angle=2).angle", "g.angle[...] = 3"),
        ("g = Settings()", "x * g.gain + g.offsets", "g.offsets[0] = 7.0"),
        ("g = Settings()", "x * dataclasses.replace(g, offsets=[]).gain", "g.gain = 7.0"),
        ("g = types.SimpleNamespace(a=Plain(b=1))", "x * g.a.b", "g.a.b = 3"),
        ("g = argparse.Namespace(a=1)", "x * g.a", "g.a = 3"),
        ("g = Plain()", "g(x) + g.double", "g.gain = 3.0"),
        ("g = Plain()", "x * getattr(g, 'extra', 1)", "g.extra = 3"),
        ("g = Plain(a=1)", "x * vars(g)['a']", "g.a = 3"),
        ("class g: a = 1", "x * g.a", "g.a = 3"),
        ("class K:\n a = 1\n def f(self, x): return x * self.a", "K().f(x)", "K.a = 3"),
        ("class K:\n def f(self, x): return x\ng = K()", "g.f(x)", "K.f = lambda self, x: -x"),
        ("a, b = Plain(), Plain(); g = a", "x if g is b else -x", "g = b"),
        ("a, b = Plain(), Plain(); g = b", "x if g is b else -x", "g = a"),
        ("g = np.sin", "g(x)", "g = np.cos"),
        ("g = np.add.reduce", "g(x)", "g = np.multiply.reduce"),
        ("h = 2\ndef g(x): return x * h", "g(x)", "h = 3"),
        ("def g(x): return x", "g(x)", "def g(x): return -x"),
        ("h = np.ones(2)\ndef g(x, a=h): return x * a", "g(x)", "h[0] = 3"),
        ("h = np.ones(2)\ndef g(x, *, a=h): return x * a", "g(x)", "h[0] = 3"),
        ("def g(x): return x * g.gain\ng.gain = 1", "g(x)", "g.gain = 3"),
        ("g = (lambda a: lambda x: x * a)(2)", "g(x)", "g.__closure__[0].cell_contents = 3"),
        ("h = np.ones(2); g = functools.partial(np.add, h)", "g(x)", "h[0] = 3"),
        ("h = 2\n@np.errstate(all='ignore')\ndef g(x): return np.array([x[0], h])", "g(x)", "h = 3"),
        ("h = 2\n@functools.singledispatch\ndef g(x): return np.array([x[0], h])", "g(x)", "h = 3"),
        ("h = 2\ng = np.vectorize(lambda v: v * h)", "x * g([1, 2])", "h = 3"),
        ("h = 2\nclass E(Mode.__base__):\n A = 1\n def f(self): return h", "x * E.A.f()", "h = 3"),
        ("g = module('m', 'a = 1\\ndef f(x): return np.r_[x, a]')", "g.f(x)", "g.a = 3"),
        ("g = module('m', 'a = 1')", "x * g.a", "g.a = 3"),
        ("h = 2\ng = tn.compile('(n)')(lambda x: x * h)", "g(x)", "h = 3"),
        ("h = 2\ng = tn.compile('()')(lambda s: s * h)", "x * g(1.0)", "h = 3"),
        ("", "abs(x)", "abs = lambda x: 3 * x"),
        ("class K(Plain): pass\ng = K()", "g(x)", "K.__call__ = lambda self, x: 3 * x"),
        ("class K(Plain): pass\ng = K()", "x * g.double", "K.double = 3.0"),
        ("def g(): return getattr(g, 'k', 1)", "x * g()", "g.k = 3"),
        ("g = functools.cache(lambda: Plain()); g().gain = 4", "x * g().gain", "g().gain = 5"),
        ("g = functools.cache(lambda n, k: np.eye(n))", "g(2, k=1) @ x", "g(2, k=1).fill(5)"),
        ("h = 2; g = functools.cache(lambda: h)", "x * g()", "h = 3; g.cache_clear()"),
        ("class K:\n @functools.cache\n def m(self): return [1]\ng = K()", "x * g.m()", "g.m()[0] = 3"),
        ("g = functools.singledispatch(lambda x: x)", "g(x)", "g.register(np.ndarray, lambda x: -x)"),
        ("class K: a = 1", "x * K().a", "K.a = 3"),
        ("class K: pass", "x * getattr(K(), 'a', 1)", "K.a = 3"),
        ("class K(Plain): pass", "x * K().gain", "K.gain = 3"),
        ("class K(Pair): a = 1\ng = K(1, 2)", "x * g.a", "K.a = 3"),
        ("h = np.ones(2); K = collections.namedtuple('K', 'a', defaults=[h])", "x * K().a", "h[0] = 3"),
        ("class K: a = 1\nclass L(K): a = 2", "x * K.__subclasses__()[0].a", "L.a = 3"),
        ("g = Settings()", "x * (g == Settings())", "g.gain = 3.0"),
        ("g = Plain(a=[1])", "x * copy.copy(g).a * copy.deepcopy(g).a", "g.a[0] = 3"),
        ("g = Settings()", "x * len(repr(g) + f'{g}')", "g.gain = 3.25"),
        ("h = {'a': 1}; g = h.values()", "x * sum(g)", "h['a'] = 3"),
        ("g = threading.local(); g.a = 1", "x * g.a", "g.a = 3"),
        ("g = contextvars.ContextVar('g', default=1)", "x * g.get()", "g.set(3)"),
        ("g = contextvars.ContextVar('g')", "x * g.get(1)", "g.set(3)"),
        ("h = Plain(); g = weakref.ref(h)", "g()(x)", "h.gain = 3"),
        ("h = Plain(); g = weakref.proxy(h)", "g(x)", "h.gain = 3"),
        ("h = Plain(gain=1); g = weakref.WeakValueDictionary(a=h)", "x * g['a'].gain", "h.gain = 3"),
        ("g = queue.Queue()", "x * g.qsize()", "g.put(1)"),
        ("class K(float): pass\ng = K(1); g.a = 1", "x * g.a", "g.a = 3"),
        ("h = [2]\nclass K:\n def __array__(s, *a, **k): return np.array(h)", "x * K()", "h[0] = 3"),
        ("class K:\n def __array__(s, *a, **k): return h\ng, h = K(), np.ones(2)", "x * g", "h[0] = 3"),
        ("class K(np.ndarray): h = 2\ng = np.ones(2).view(K)", "x * g.h", "K.h = 3"),
        ("class K(np.ndarray): pass\ng = np.ones(2).view(K)\ng.h = 2", "x * g.h", "g.h = 3"),
        ("class K(Exception): h = 2", "x * K.h", "K.h = 3"),
        ("import enum\nclass K(enum.Enum): A = [2]", "x * K.A.value[0]", "K.A.value[0] = 3"),
        ("import enum\nclass K(enum.Enum): A = 1\nK.A.h = 2", "x * K.A.h", "K.A.h = 3"),
        ("class A: h = 2\nclass B: h = 3\nclass K(A): pass", "x * K().h", "K.__bases__ = (B,)"),
        ("g = functools.partial(abs)\ng.h = 2", "x * g.h", "g.h = 3"),
        ("g = functools.cache(abs)\ng.h = 2", "x * g.h", "g.h = 3"),
        ("class K: pass\ng = K()", "x * len(dir(g))", "g.h = 3"),
        ("g = np.poly1d([1.0, 2.0])", "x * g(2.0)", "g.coeffs[0] = 3"),
    ],
)
def test_a_change_is_seen_by_the_next_call(setup, expression, change):
    user = module("user", f"{setup}\ndef f(x): return {expression}", **NAMES)
    fast, (x,) = compiled(user.f, (2,)), draw((2,))
    before, watched = fast(x), traced(user.f)
    assert_agrees(user.f, x, fast=fast)
    assert not watched.is_stale(())
    exec(change, vars(user))
    assert watched.is_stale(())
    assert_agrees(user.f, x, fast=fast)
    assert not np.array_equal(fast(x), before)


def test_a_name_that_is_added_to_the_builtins_is_watched(monkeypatch):
    fast = tn.compile("()")(module("user", "def f(x): return x * GAIN").f)
    for gain in (2, 3):
        monkeypatch.setattr("builtins.GAIN", gain, raising=False)
        assert fast(1.0) == gain


def test_what_was_not_read_may_change():
    user = module("user", "g = Plain(a=1, b={'c': 1, 'd': 1})\ndef f(x): return x * g.b['c']", **NAMES)
    watched = traced(user.f)
    user.g.a, user.g.b["d"], user.other = 2, 2, 2
    assert not watched.is_stale(())


def test_an_array_whose_shape_alone_was_read_may_change():
    batch = np.ones((5, 2))
    watched = traced(lambda x: x * len(batch) + np.ones(batch.shape[1], batch.dtype))
    batch += 1
    assert not watched.is_stale(())
    batch = batch[1:]
    assert watched.is_stale(())


def test_a_class_may_be_defined_while_tracing():
    def function(x):
        class Local(NamedTuple):
            x: np.ndarray
            gain: float = math.pi

        return Local(x).gain * Local(x).x

    check(function, (2,))


class Model:
    drag = 0.5

    def __init__(self, dt):
        self.dt, self.F = dt, np.eye(2)

    def transition(self, speed):
        F = self.F.copy()
        F[0, 1] = self.dt * speed
        return F

    @staticmethod
    def lift(s):
        return np.array([s, 1])

    @classmethod
    def damp(cls, x):
        return np.r_[x[0] * cls.drag, x[1] * type(cls(1)).drag]

    @functools.cached_property
    def noise(self):
        return np.full(2, self.dt)

    def step(self, x):
        return self.damp(self.transition(x[1]) @ self.lift(x[0])) + self.noise * self.__class__.drag

    fast = tn.compile("(n)")(step)


class Tuned(Model):
    def __init__(self, dt):
        super().__init__(2 * dt)

    @property
    def gain(self):
        return np.array([[self.dt, 0], [0, 1]])

    def transition(self, speed):
        gain = self.gain
        gain[1, 0] = speed
        return gain @ super().transition(speed)

    @tn.compile("(n)")
    def twice(self, x):
        return self.fast(super().fast(x)) * isinstance(self, Model)


def test_methods_properties_and_super():
    (x,) = draw((2,))
    for model in (Model(0.1), Tuned(0.1), Model(0.2)):
        assert_agrees(model.step, x, fast=model.fast)
        model.F[1, 0] = 3
        assert_agrees(model.step, x, fast=model.fast)
    model = Tuned(0.3)
    assert_agrees(lambda x: model.step(model.step(x)), x, fast=model.twice)


@pytest.mark.parametrize("method", [Model.step, Tuned.twice.__wrapped__])
def test_equal_objects_share_a_trace_that_keeps_neither_alive(method):
    model = Tuned(0.1)
    watched, alive = traced(method, model), weakref.ref(model)
    del model
    assert alive() is None
    assert not watched.is_stale((Tuned(0.1),))
    assert watched.is_stale((Tuned(0.2),))
    assert watched.is_stale((Model(0.2),))


@dataclasses.dataclass(frozen=True, slots=True)
class Dual:
    value: object
    slope: object = 1.0

    def __mul__(self, other):
        return Dual(self.value * other.value, self.value * other.slope + self.slope * other.value)

    def pair(self):
        return np.array([self.value, self.slope])


def test_objects_made_while_tracing_hold_traced_values():
    check(lambda x: (Dual(x[0]) * Dual(x[1], 0.0)).pair(), (2,))
    check(lambda x: Tuned(x[0]).step(x), (2,))
    check(lambda x: (Rotor(x[0]).matrix(), Settings(x[1]).gain, Pair(x[0], x)), (2,))
    check(lambda x: Rotor(x[0]), (2,))


def test_every_way_to_import(monkeypatch):
    source = "from numpy import array, r_\nimport numpy.linalg as la\nfrom scipy.linalg import inv\n"
    helper = module(
        "helper", source + "def f(s): return inv(array([[2, s], [0, 1]])) @ la.inv([r_[s, 9], [1, 0]])"
    )
    monkeypatch.setitem(sys.modules, "helper", helper)

    def function(x):
        import numpy as numbers
        import scipy.linalg
        from helper import f
        from numpy.linalg import solve

        return solve(f(x[0]), numbers.array([x[1], math.e])), scipy.linalg.inv([[x[0]]])

    check(function, (2,))


def test_recursive_and_cached_helpers():
    def power(x, n):
        return np.array([1, 1]) if n == 0 else x * power(x, n - 1)

    @functools.cache
    def identity(n):
        return np.eye(n)

    check(lambda x: identity(2) @ power(x, 3), (2,))


def test_a_cached_array_may_be_filled_in():
    @functools.cache
    def template():
        return np.eye(2)

    def function(x):
        F = template()
        F[0, 1] = x[0]
        return F @ x

    check(function, (2,))


def test_static_arguments_are_captured_too():
    model = Plain()
    fast = tn.compile("(n)")(lambda x, *, f: f(x))
    assert (fast(np.ones(2), f=model) == 2).all()
    model.gain = 3.0
    assert (fast(np.ones(2), f=model) == 3).all()
    assert (fast(np.ones(2), f=lambda x: np.array([x[0], 1])) == 1).all()


@pytest.mark.parametrize(
    ("setup", "count", "total"),
    [
        ("n = []", "n.append(1)", "len(n)"),
        ("n = 0", "global n; n += 1", "n"),
        ("n = [0]", "n[0] += 1", "n[0]"),
        ("n = collections.Counter()", "n['a'] += 1", "n['a']"),
        ("n = Plain(a=0)", "n.a += 1", "n.a"),
        ("class n: a = 0", "n.a += 1", "n.a"),
        ("def n(): pass\nn.a = 0", "n.a += 1", "n.a"),
        ("n = iter(range(1, 9))", "pass", "next(n)"),
    ],
)
def test_a_value_that_the_function_changes_is_read_afresh(setup, count, total):
    user = module("user", f"{setup}\ndef f(x):\n {count}\n return x * {total}", **NAMES)
    fast = tn.compile("()")(user.f)
    assert [fast(1.0) for _ in range(3)] == [1, 2, 3]


def test_a_list_that_is_only_appended_to_counts_traces():
    traces = []
    fast = tn.compile("(n)")(lambda x: traces.append(1) or x)
    for shape in [(3, 2), (5, 2), (3, 4), (7, 2)]:
        fast(np.ones(shape))
    assert len(traces) == 2


def test_constants_may_be_stored_on_self():
    class Lazy:
        def __init__(self):
            self.dt, self.F, self.Q = 0.1, np.eye(2), None

        @tn.compile("(n)")
        def step(self, x):
            if self.Q is None:
                self.Q = np.ones(2)
            self.F[0, 1] = self.dt
            return self.F @ x + self.Q

    lazy = Lazy()
    for lazy.dt in (0.1, 0.1, 0.5, 0.1):
        assert lazy.step(np.ones(2)) == pytest.approx([2 + lazy.dt, 2])
        assert lazy.F[0, 1] == lazy.dt
    assert type(lazy.Q) is np.ndarray


def test_numpy_is_not_patched_and_scipy_is_not_imported(python):
    script = """
        import sys
        import numpy as np
        import tenure as tn

        before = dict(vars(np))
        def f(a):
            return np.linalg.solve(np.array([[a, 0], [0, 1]]), np.ones(2))
        tn.compile("()")(f)(np.ones(3))
        print(all(vars(np)[name] is value for name, value in before.items()), "scipy" in sys.modules)
    """
    assert python(script) == "True False"


def test_code_that_only_looks_like_a_librarys(python, tmp_path):
    (tmp_path / "wave.py").write_text("GAIN = 2\ndef amplify(x): return x * GAIN")
    script = """
        import wave
        import tenure as tn

        names = {}
        exec("class Box: size = 1", names)
        box = names["Box"]()
        f = tn.compile("()")(lambda x: wave.amplify(x) * box.size)
        print(f(1.0))
        wave.GAIN = 3
        print(f(1.0))
        names["Box"].size = 2
        print(f(1.0))
    """
    assert python(script, PYTHONPATH=str(tmp_path)).split() == ["2.0", "3.0", "6.0"]


@pytest.mark.parametrize(
    "read", ["np.asarray(shared)[0]", "globals().get('gains', [1])[0]", "Options().gain"]
)
def test_values_that_are_reached_indirectly_do_not_go_stale(read):
    source = f"""
gains = np.ones(1)
shared = memoryview(gains)
@dataclasses.dataclass
class Options:
    gain: float = dataclasses.field(default_factory=lambda: gains[0])
f = tn.compile("()")(lambda x: x * {read})
"""
    user = module("user", source, dataclasses=dataclasses)
    assert user.f(1.0) == 1
    user.gains[0] = 3
    assert user.f(1.0) == 3
