"""What control flow cannot express is refused, with the lines at fault, and loops are bounded."""

import contextlib
import itertools
import linecache
import math
import runpy

import numpy as np
import pytest

import tenure as tn
from tests.compiler.tracing.control.plain import agrees, operations


def load(tmp_path, body):
    lines = ["import numpy as np", "log, F, last = [], np.eye(3), 0", "class Box: pass", "box = Box()"]
    path = tmp_path / "user.py"
    path.write_text("\n".join([*lines, "def f(x, v):", *(f"    {line}" for line in body.split("\n"))]))
    return runpy.run_path(str(path))["f"]


def call(function):
    return tn.compile("(),(3)")(function)([1.0, -1.0], np.ones(3))


@pytest.mark.parametrize(
    ("body", "problem", "lines"),
    [
        ("if x > 0:\n  y = v\nelse:\n  x = 2\n  y = v[:2]\nreturn y", r"shape \(3,\).*shape \(2,\)", (7, 10)),
        ("y = None\nif x > 0:\n  y = v\nreturn x if y is None else y[0]", r"shape \(3,\).*None", (8, 6)),
        ("if x > 0:\n  x = 1\n  return v\nreturn None", "result is an array.*None", (8, 9)),
        ("if x > 0:\n  return v, x\nx = 1\nreturn v", "tuple of 2", (7, 9)),
        ("return (v\n  if x > 0 else\n  x)", r"shape \(3,\).*a number", (6, 8)),
        ("s = 'a'\nif x > 0:\n  s = 'b'\nreturn x * (s == 'a')", "'b'.*'a'", (8, 6)),
        ("b = Box()\nif x > 0:\n  b.y = 1\nreturn x * hasattr(b, 'y')", "Box.*'y'.*missing", (8, 7)),
    ],
)
def test_paths_that_disagree_are_refused_with_both_lines(tmp_path, body, problem, lines):
    with pytest.raises(tn.TraceError, match=problem) as caught:
        call(load(tmp_path, body))
    assert [line.split(":")[1] for line in str(caught.value).split("\n")[1::2]] == [
        f"{n}, in f" for n in lines
    ]


@pytest.mark.parametrize(
    ("body", "problem"),
    [
        ("ys = []\nwhile x > 0.1:\n  x = x / 2\n  ys.append(x)\nreturn sum(ys)", "list of"),
        ("while x > 0.1:\n  x, v = x / 2, np.r_[v, x]\nreturn v", "shape"),
        ("if x > 0:\n  box.seen = True\nreturn x", "outlives the call"),
        ("if x > 0:\n  log.append(1)\nreturn x", "outlives the call"),
        ("if x > 0:\n  F[0, 0] = 2\nreturn x", "outlive the call"),
        ("A = F if x > 0 else 2 * F\nA[0, 0] = 2\nreturn A", "outlive the call"),
        ("global last\nif x > 0:\n  last = 1\nreturn x", "outer variable"),
        ("w = v if x > 0 else -v\nw[0] = 5\nreturn v", "copy it"),
        ("w = v if x > 0 else -v\nv[0] = 5\nreturn w", "copy it"),
        ("a = [1, 2]\nb = a if x > 0 else [3, 4]\na[0] = 5\nreturn x * b[0]", "choose a copy"),
        ("items = iter([1, 2])\nif x > 0:\n  next(items)\nreturn x * next(items)", "list_iterator"),
        ("seen = set()\nif x > 0:\n  seen.add(1)\nreturn x * len(seen)", "set"),
        ("it = iter(v)\nfor e in it:\n  if e > x: break\nreturn next(it)", "iterator"),
        ("def g(n): return 1 if n < 1 else n * g(n - 1)\nreturn g(x)", "recursion"),
        (
            "def g(n):\n  try: return n < 1 or g(n - 1) + g(n - 2)\n  except: return g(n)\nreturn g(x)",
            "recursion",
        ),
        ("def g():\n  if x > 0: yield 1\nreturn sum(g())", "generator"),
        ("w = v if x > 0 else -v\nreturn w is v", "`is`"),
        ("a = [1]\nb = a if x > 0 else [2]\nreturn x * (b is a)", "`is`"),
        ("k = 1 if x > 0 else 2\nreturn x * {'m1': 1}.get(f'm{k}', 0)", "text"),
        ("k = 1 if x > 0 else 2\nreturn x * (str(k) == '1')", "text"),
        ("k = 1 if x > 0 else 2\ntry: return {1: 2}.get(k, 0)\nexcept TypeError: return x", "key"),
        ("it = iter([1, 2, 3])\nfor e, _ in zip(v, it):\n  if e > x: break\nreturn next(it, x)", "iterator"),
        ("for e in map(lambda i: v.fill(i), range(3)):\n  if x > 0: break\nreturn v", "iterator"),
        ("any((last := e) > x for e in v)\nreturn last", "iterator"),
        ("return sum(([e] for e in v if e > x), [])", "list is summed"),
        ("match [bool(x > 0)]:\n  case [True]: return v\nreturn -v", "traced bool"),
        (
            "import collections\nd = collections.OrderedDict(a=1, b=2)\nif x > 0: d.move_to_end('a')",
            "ordered",
        ),
    ],
)
def test_state_that_cannot_be_merged_is_refused(tmp_path, body, problem):
    function = load(tmp_path, body)
    with pytest.raises(tn.TraceError, match=rf"(?s){problem}.*user.py"):
        call(function)
    assert (function.__globals__["log"], function.__globals__["F"][0, 0]) == ([], 1)


def test_a_file_that_was_edited_is_not_believed(tmp_path):
    function = load(tmp_path, "return v + 1 if x > 0 else v")
    load(tmp_path, "return v - 1 if x > 0 else v")
    with pytest.raises(tn.TraceError, match="edited"):
        call(function)


def test_a_function_without_source_is_told_of_cond():
    with pytest.raises(tn.TraceError, match=r"tn\.cond"):
        call(eval("lambda x, v: v if x > 0 else -v"))


def test_a_notebooks_cell_has_source(monkeypatch):
    cell = ["import numpy as np\n", "def f(x):\n", "    return np.sin(x) if x > 0 else 2\n"]
    monkeypatch.setitem(linecache.cache, "<cell>", (0, None, cell, "<cell>"))
    names = {"np": np, "__name__": "__main__"}
    exec(compile("".join(["\n", *cell[1:]]), "<cell>", "exec"), names)
    assert agrees(names["f"], ()) == 0


def test_many_early_returns_make_a_linear_program(tmp_path):
    sizes = []
    for count in (20, 40, 60):
        (folder := tmp_path / str(count)).mkdir()
        tests = "".join(f"if x < {k / 20 - 1}:\n  return v * {k + 2}\n" for k in range(count))
        sizes.append(len(operations(function := load(folder, tests + "return v"), (), (3,))))
    assert sizes[2] - sizes[1] == sizes[1] - sizes[0]
    assert agrees(function, (), (3,)) == 0


def with_while(n):
    k = 0
    while k < n:
        k += 1
    return k


def with_break(n):
    for k in itertools.count(1):
        if k >= n:
            break
    return k


def with_range(n):
    k = 0
    for _ in range(n):
        k += 1
    return k


def with_while_loop(n):
    return tn.while_loop(lambda k: k < n, lambda k: k + 1, 0)


@pytest.mark.parametrize("function", [with_while, with_break, with_range, with_while_loop])
def test_max_iterations_fails_just_the_systems_that_need_more(function):
    fast, info = tn.compile("()", max_iterations=10)(function), np.empty(4, np.int32)
    counts = fast(np.array([3, 10, 11, 1]), info=info)
    assert (info.tolist(), counts[info == 0].tolist()) == ([0, 0, 3, 0], [3, 10, 1])
    with pytest.raises(tn.LinAlgError, match="max_iterations=10") as caught:
        fast(np.array([3, 10, 11, 1]))
    assert caught.value.indices == [2]


@pytest.mark.parametrize("limit", [0, -1, 2.5, "9", None, 2**31])
def test_max_iterations_is_checked(limit):
    with pytest.raises(tn.InputError, match="max_iterations"):
        tn.compile("()", max_iterations=limit)


def test_an_exception_keeps_its_type_its_message_and_its_line():
    class RangeError(Exception):
        pass

    def f(x):
        if x < 0:
            raise RangeError(f"{x} is negative")
        return x

    with pytest.raises(RangeError, match=r"(?s)is negative.*test_limits.py.*raise RangeError") as caught:
        tn.compile("()")(f)([1.0, -1.0, 2.0])
    assert caught.value.indices == [1]


def returns_none(x):
    try:
        return math.acos(x)
    except ValueError:
        return None


def raises_in_a_scan(x):
    try:
        return tn.scan(lambda y, _: (math.acos(y), None), x, length=1)[0]
    except ValueError:
        return 1


def suppresses(x):
    y = 0
    with contextlib.suppress(ValueError):
        y = math.acos(x)
    return y


@pytest.mark.parametrize("function", [returns_none, raises_in_a_scan, suppresses])
def test_a_clause_that_cannot_be_traced_is_refused_only_for_the_systems_that_need_it(function):
    fast = tn.compile("()")(function)
    assert fast([0.5, 1.0]).tolist() == pytest.approx([math.acos(0.5), 0])
    with pytest.raises(tn.TraceError, match="`except` clause") as caught:
        fast([0.5, 2.0])
    assert caught.value.indices == [1]


def test_cond_and_while_loop_run_with_and_without_compiling():
    def f(a):
        root, steps = tn.while_loop(
            lambda c: abs(c[0] ** 2 - a * a) > 1e-9, lambda c: ((c[0] + a * a / c[0]) / 2, c[1] + 1), (1, 0)
        )
        return tn.cond(a > 0, lambda r: {"y": r}, lambda r: {"y": 0}, root), steps

    assert f(3.0)[0]["y"] == pytest.approx(3)
    assert agrees(f, ()) == 0


@pytest.mark.parametrize(
    ("function", "problem"),
    [
        (lambda x, v: tn.cond(x > 0, lambda: v, lambda: x), r"\(3,\) and \(\)"),
        (lambda x, v: tn.while_loop(lambda c: x > 0, lambda c: c[1:], v), r"\(3,\) to \(2,\)"),
        (lambda x, v: tn.while_loop(lambda c: x > 0, lambda c: (c, c), v), "nesting"),
    ],
)
def test_cond_and_while_loop_check_their_shapes(function, problem):
    with pytest.raises(tn.TraceError, match=problem):
        call(function)
