import textwrap

import numpy as np

import tenure as tn
from tenure.compiler.ir.printer import show
from tenure.compiler.passes import optimize
from tests.compiler.graph.graphs import built, converging, traced


def test_types_views_and_constants():
    assert show(traced(lambda a: ((a.T @ a)[1:, 0] > 2.0, a), (2, 3))) == textwrap.dedent("""\
        (v0: float64[2,3]) {
          v1: float64[3,3] = matmul v0.T, v0
          v2: float64[] = constant 2.0
          v3: bool[2] = less v2[2 by 0 at 0], v1[2 by 3 at 3]
          return v3, v0
        }""")


def test_regions_take_what_they_capture():
    assert show(built(converging, (), ())) == textwrap.dedent("""\
        (v0: float64[], v1: float64[]) {
          v2: bool[] = less v1, v0
          v3: bool[], v4: float64[] = while carries=2 limit=5 v2, v0, v1
            (v5: bool[], v6: float64[], v7: float64[]) {
              v8: float64[] = constant 2.0
              v9: float64[] = divide v6, v8
              v10: bool[] = less v7, v9
              return v10, v9
            }
          fail unconverged v3
          return v4
        }""")


def test_a_long_constant_is_not_spelt_out():
    assert "float64[17] = constant ...\n" in show(traced(lambda x: x + np.arange(17.0), (17,)))


def test_source_lines_survive_the_passes():
    def f(a, xs):
        l = np.linalg.solve(a, a)
        return tn.scan(lambda c, x: (np.sin(c) * x, None), l, xs)[0]

    lines = show(optimize(traced(f, (2, 2), (5,))), sources=True).splitlines()
    for operation, offset in (("lu", 1), ("scan", 2), ("sin", 2)):
        (line,) = (line for line in lines if f"= {operation} " in line)
        assert line.endswith(f"  # test_printer.py:{f.__code__.co_firstlineno + offset}")
