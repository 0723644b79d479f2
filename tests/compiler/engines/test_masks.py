"""What branches, loops and indices cost, as far as a program or its bits can show."""

import numpy as np
import pytest

import tenure as tn
from tenure.compiler.host import code
from tenure.compiler.ir import building
from tenure.compiler.ir.graph import View
from tenure.compiler.ir.layout import Layout
from tenure.compiler.lowering.program import Repeat, leaves
from tests.compiler.engines.arrays import Scattered, assert_same_bits, between_guard_pages
from tests.compiler.engines.regions import compiled, evaluated
from tests.compiler.graph.graphs import built


def program_of(function, *inputs):
    return function.explain(*inputs)._program


def loops_of(steps):
    return [step for step in steps if isinstance(step, Repeat)]


def test_a_cheap_arm_is_selected_and_a_costly_one_is_skipped():
    cheap = tn.compile("()")(lambda x: tn.cond(x > 0, lambda: x * x, lambda: -x))
    costly = tn.compile("()")(lambda x: tn.cond(x > 0, lambda: np.log(x), lambda: -x))
    assert not loops_of(program_of(cheap, np.ones(3)).body)
    (arm,) = loops_of(program_of(costly, np.ones(3)).body)
    assert arm.mask and "log" in [step.kernel for step in arm.steps]
    assert "if @" in str(costly.explain(np.ones(3)))


def test_a_program_does_not_grow_with_the_limit():
    def halve(x):
        return tn.while_loop(lambda y: y > 1, lambda y: y / 2, x)

    few, many = (program_of(tn.compile("()", max_iterations=n)(halve), np.ones(3)) for n in (5, 10**9))
    assert len(list(leaves(few.body))) == len(list(leaves(many.body))) and few.plan.size == many.plan.size


def test_a_loop_on_shared_inputs_runs_once_for_a_call(engine):
    f = tn.compile("(),()", engine=engine)(
        lambda x, s: x * tn.while_loop(lambda y: y > 1, lambda y: y / 2, s)
    )
    program = program_of(f, np.ones(3), 6.0)
    assert loops_of(program.prologue) and not loops_of(program.body)
    assert f(np.arange(70.0), 6.0).tolist() == (0.75 * np.arange(70)).tolist()


@pytest.mark.parametrize("n", [2, 20])
def test_garbage_in_an_arm_that_is_not_taken_makes_no_system_rare(n, monkeypatch):
    """The interpreter is given a program that adds where it should subtract, which marks its systems."""
    pytest.importorskip("llvmlite")
    kernel = code.HostCode._kernel
    monkeypatch.setattr(code.HostCode, "_kernel", lambda *x: kernel(*x).replace("subtract", "add"))

    @tn.compile("(),(n,n)", engine="generated")
    def f(x, a):
        return tn.cond(x > 0, lambda: np.linalg.cholesky(x * a)[0, 0] + 0 * np.sin(x), lambda: 0 * x) - 1

    x = np.tile([4, -1e300, -1, 9, 2.0**80], 9)
    assert_same_bits(f(x, np.eye(n)), np.tile([1, -1, -1, 2, 2.0**40 + 1], 9))


@pytest.mark.parametrize("stored", ["f8", "f4", "i2", "f2"])
@pytest.mark.parametrize("rows", [1, 3, 30, 100_000])
@pytest.mark.parametrize("shared", [True, False])
def test_no_index_leaves_its_table(engine, stored, rows, shared):
    shape = (rows, 3) if shared else (5, rows, 3)
    graph = built(lambda table, indices: building.apply("take", table, indices), (rows, 3), (2,))
    indices = np.array([[0, rows - 1], [rows, -1], [np.nan, 1e300], [-np.inf, np.inf], [0.9, rows // 2]])
    function = compiled(graph, engine)
    for at_end in False, True:
        size = int(np.prod(shape)) * np.dtype(stored).itemsize
        table = between_guard_pages(size, at_end=at_end).view(stored).reshape(shape)
        table[...] = np.arange(table.size).reshape(shape) % 2000
        assert_same_bits(function(table, indices)[0], evaluated(graph, (table, indices), 5)[0][0])
    assert function.explain(table, indices).scratch_bytes < 4096


def test_a_large_table_is_indexed_where_it_lies_from_any_region(engine):
    captured = np.arange(200_000.0)[::-1]

    @tn.compile("(),(n)", engine=engine)
    def chase(start, table):
        def hop(i):
            return tn.cond(i > 10, lambda: np.floor(table[i.astype(int)] * np.exp(table[0])), lambda: i - 1)

        return captured[tn.while_loop(lambda i: i > 3, hop, start).astype(int)]

    table, starts = np.arange(300_000) / 2, np.arange(0, 300_000, 4001.0)
    explanation = chase.explain(starts, table)
    assert explanation.scratch_bytes < 4096 and "systems in a vector" in str(explanation)
    assert chase(starts, table).tolist() == [chase.__wrapped__(start, table) for start in starts]


@pytest.mark.parametrize("seed", range(8))
def test_a_table_with_any_strides_is_indexed_along_several_axes_where_it_lies(engine, seed):
    rng, is_shared = np.random.default_rng(seed), seed % 2
    values = rng.normal(size=(5, 70, 11, 6)[is_shared:])
    table, indices = Scattered(rng, values, 1 - is_shared).array, rng.uniform(-200, 5000, (5, 7))
    indices[0, :3] = np.nan, np.inf, -np.inf
    flat = Layout.row_major((770, 6) if seed < 4 else (4620, 1))
    graph = built(lambda a, i: building.apply("take", View(a.value, flat), i), (70, 11, 6), (7,))
    function = compiled(graph, engine)
    assert_same_bits(function(table, indices)[0], evaluated(graph, (table, indices), 5)[0][0])
    assert function.explain(table, indices).scratch_bytes < 8192


@pytest.mark.parametrize("region", ["cond", "while", "scan"])
def test_a_table_that_a_region_computes_from_shared_inputs_is_made_once(engine, region):
    @tn.compile("(),(n)", engine=engine)
    def f(x, table):
        def step(x):
            return x - (2 * table)[x.astype(int)]

        if region == "cond":
            return tn.cond(x > 100, step, abs, x)
        if region == "while":
            return tn.while_loop(lambda x: x > 100, step, x)
        return tn.scan(lambda x, _: (step(x), None), x, length=2)[0]

    x, table = np.arange(0.0, 9000, 700), np.arange(10_000) / 4
    assert f.explain(x, table).scratch_bytes < 4096 and "systems in a vector" in str(f.explain(x, table))
    assert f(x, table).tolist() == [f.__wrapped__(each, table) for each in x]


def test_a_put_in_a_loop_updates_its_table_in_place(engine):
    @tn.compile("(),(n)", engine=engine)
    def count(x, bins):
        def step(state):
            x, bins = state

            def bumped():
                new = bins.copy()
                new[(x / 3).astype(int)] += 1
                return new

            return x - 1, tn.cond(x > 5, bumped, lambda: bins)

        return tn.while_loop(lambda state: state[0] > 0, step, (x, bins))[1]

    x, bins = np.arange(0.0, 280, 13), np.zeros(100)
    (loop,) = loops_of(program_of(count, x, bins).body)
    assert [step.kernel for step in leaves(loop.steps) if step.operands[0].layout.size == 100] == ["put"]
    np.testing.assert_array_equal(count(x, bins), [count.__wrapped__(start, bins) for start in x])
