"""Ordinary Python on objects gives the plain function's value, from a trace that can be used again."""

import abc
import collections
import copy
import dataclasses
import enum
import functools
import sys
import typing

import numpy as np
import pytest

import tenure as tn
from tenure.compiler.tracing import trace
from tests.compiler.tracing.oracle import check, module

pytestmark = pytest.mark.filterwarnings("error")

CLASSES = """
SCALE = 2.0

class Box:
    def __init__(self, a=1.0):
        self.a = a
    def row(self):
        return np.array([self.a, SCALE])
    twice = functools.partialmethod(lambda self, k: np.array([self.a * k]), 2)
    @classmethod
    def bare(cls, a):
        box = cls.__new__(cls)
        box.a = a
        return box

@dataclasses.dataclass(frozen=True, order=True)
class Gain:
    k: float = 2.0
    def row(self):
        return np.array([self.k, 1])
    def settle(self):
        object.__setattr__(self, "note", 7.0)
        return self.note

class Slotted(Box):
    __slots__ = ("b",)
    def __init__(self, a):
        super().__init__(a)
        self.b = np.array([a, a])

class Doubling:
    def __set_name__(self, owner, name):
        self.name = "_" + name
    def __get__(self, obj, owner=None):
        return np.array([getattr(obj, self.name), SCALE])
    def __set__(self, obj, value):
        setattr(obj, self.name, 2 * value)

class Hooked:
    d = Doubling()
    def __setattr__(self, name, value):
        super().__setattr__(name, value + 1)
    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return SCALE

class Stack(list):
    def top(self):
        return np.array([self[-1], len(self)])

class Table(dict):
    def __getitem__(self, key):
        return 2 * super().__getitem__(key)

class Shape(abc.ABC):
    kinds = []
    def __init_subclass__(cls):
        super().__init_subclass__()
        Shape.kinds.append(cls.__name__)
    @abc.abstractmethod
    def area(self, x): ...

class Square(Shape):
    def area(self, x):
        return np.array([x * x])

class Once(type):
    made = {}
    def __call__(cls):
        if cls not in Once.made:
            Once.made[cls] = super().__call__()
        return Once.made[cls]

class Registry(metaclass=Once):
    k = 1.0

class Cell(typing.Generic[typing.TypeVar("T")]):
    def __init__(self, a):
        self.a = np.array([a])

class Fault(Exception):
    pass

class Mode(enum.Enum):
    A = 1
    def k(self):
        return SCALE

Registry().k = 4.0
box, gain, slotted, table, square = Box(3.0), Gain(), Slotted(3.0), Table(a=1.0), Square()
Gain.settle(gain)
"""
NAMES = {
    library.__name__: library
    for library in (abc, collections, copy, dataclasses, enum, functools, sys, typing)
}


@pytest.mark.parametrize(
    "body",
    [
        "return x + sys.float_info.epsilon + sys.version_info.major",
        "return copy.deepcopy(Box(x)).row(), copy.copy(Box(x)).row()",
        "return x * copy.deepcopy(slotted).b, x * copy.copy(slotted).row()",
        "b = copy.copy(box); b.a = x; return b.row(), box.row()",
        "b = copy.deepcopy(slotted); b.b[0] = x; return b.b, slotted.b",
        "b = Box(); b.__setattr__('a', x); return b.row(), vars(b)['a']",
        "b = Box(); del b.a; return x * hasattr(b, 'a')",
        "return Box.bare(x).row(), Box(x).twice(), x * box.twice()",
        "return x * (gain == Gain()), x * (Gain() == gain), x * (gain < Gain(3)), x * {gain: 2}[Gain()]",
        "return dataclasses.replace(gain, k=x).row(), dataclasses.replace(Gain(), k=x).row()",
        "return dataclasses.asdict(Gain(x))['k'], x * dataclasses.astuple(gain)[0]",
        "return x * gain.settle() * Gain().settle()",
        "return x * len(str(Gain()) + repr(gain) + type(gain).__name__ + Box.__qualname__)",
        "return x * (type(box) is Box) * (type(Box()) is Box) * (Box().__class__ is box.__class__)",
        "return Slotted(x).b, Slotted(x).row(), x * isinstance(Slotted(x), Box | None)",
        "h = Hooked(); h.d = x; return h.d, x * h.other",
        "return Stack([1, x]).top(), Table(a=x)['a'], x * table['a']",
        "return Square().area(x), x * isinstance(square, Shape), x * len(Shape.kinds)",
        "return x * issubclass(Box, Shape), x * isinstance([], collections.abc.Sequence)",
        "return x * Registry().k",
        "return Cell[float](x).a",
        "return x * Mode(1).k() * Mode['A'].value * len(Mode)",
        "class Big(Box):\n  def row(self): return 2 * super().row()\n"
        " return Big(x).row(), x * (type(Big()) is Big), x * isinstance(box, Big)",
        "try: raise Fault(2)\n except Fault as fault: return x * fault.args[0]",
        "match gain:\n  case Box(): return -x\n  case Gain(k): return x * k",
        "match Box(x):\n  case Box(a=a): return 2 * a",
        "match np.array([x, x]):\n  case float(): return x\n  case np.ndarray(): return 2 * x",
        "match x:\n  case np.ndarray(): return x\n  case float(y): return 2 * y",
        "return np.ones(2, float) * x * (x.dtype == float) * float.fromhex('0x2') * np.finfo(float).eps",
    ],
)
def test_it_matches_the_plain_function(body):
    user = module("user", f"{CLASSES}\ndef f(x):\n {body}", **NAMES)
    check(user.f, ())
    assert not trace(user.f, [()], [False], np.dtype(float), {}, ()).is_stale(())


def test_float_of_an_array_raises_what_libraries_catch():
    def function(x):
        try:
            return float(x)
        except TypeError:
            return x.sum()

    assert tn.compile("(2)")(function)([1.0, 2.0]) == 3


def test_an_array_subclass_that_the_function_makes_is_refused_by_name():
    class Pose(np.ndarray):
        def __new__(cls, values):
            return np.asarray(values).view(cls)

    with pytest.raises(tn.TraceError, match="a Pose is a subclass of ndarray"):
        tn.compile("(2)")(lambda x: Pose(x))([1.0, 2.0])


def test_an_object_that_is_stored_outside_is_a_plain_one():
    source = "def f(x):\n if box.a == 3: box.a = Slotted(1.0)\n return x * box.a.b"
    user = module("user", CLASSES + source, **NAMES)
    check(user.f, ())
    assert (type(user.box.a), type(user.box.a.b)) == (user.Slotted, np.ndarray)


def test_it_may_not_take_a_traced_value_along():
    user = module("user", f"{CLASSES}def f(x):\n box.a = Box(x)\n return x", **NAMES)
    with pytest.raises(tn.TraceError, match="outlives the call"):
        check(user.f, ())


@pytest.mark.parametrize("expression", ["len(memoryview(x))", "len(__import__('json').dumps(x))"])
def test_code_that_cannot_take_a_traced_array_is_refused(expression):
    user = module("user", f"def f(x):\n return x * {expression}")
    with pytest.raises(tn.TraceError, match=r"cannot be traced \(TypeError.*\n.*:2, in f"):
        check(user.f, ())


@pytest.mark.parametrize(
    ("statement", "kind"),
    [("raise TypeError", TypeError), ("x.shap", AttributeError), ("int('a')", ValueError)],
)
def test_the_functions_own_errors_keep_their_types(statement, kind):
    with pytest.raises(kind) as caught:
        check(module("user", f"def f(x): {statement}").f, ())
    assert caught.type is kind
