"""Each pass does its job, leaves a well-formed graph, and keeps what the evaluator gives."""

import numpy as np
import pytest

import tenure as tn
from tenure.compiler.ir import building
from tenure.compiler.ir.evaluator import evaluate
from tenure.compiler.ir.operations import Failure
from tenure.compiler.ir.printer import show
from tenure.compiler.ir.verifier import verify
from tenure.compiler.passes import PASSES
from tenure.compiler.passes.dead_code import remove_dead_code
from tenure.compiler.passes.decompose import decompose
from tenure.compiler.passes.sharing import split_shared
from tenure.compiler.passes.simplify import merge_repeats, replace_exact_divisions
from tenure.compiler.passes.streaming import stream
from tests.compiler.engines import programs
from tests.compiler.graph.graphs import built, choosing, converging, operations, traced
from tests.compiler.tracing.test_programs import SHAPES, random_program


def inputs_for(graph):
    rng = np.random.default_rng(0)
    return [rng.normal(size=node.results[0].shape) for node in graph.inputs]


def assert_same(actual, expected):
    assert actual[1] == expected[1]
    for ours, theirs in zip(actual[0], expected[0], strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-10, atol=1e-10, strict=True)


def checked(run, graph, inputs=None):
    new, inputs = run(graph), inputs or inputs_for(graph)
    verify(new)
    assert [view.type for view in new.outputs] == [view.type for view in graph.outputs]
    assert_same(evaluate(new, inputs), evaluate(graph, inputs))
    return new


def checked_split(graph, shared, inputs=None):
    (once, each), inputs = split_shared(graph, shared), inputs or inputs_for(graph)
    verify(once)
    verify(each)
    crossing, failure = evaluate(once, [x for x, is_shared in zip(inputs, shared, strict=True) if is_shared])
    results, later = evaluate(each, [*inputs, *crossing])
    assert_same((results, failure or later), evaluate(graph, inputs))
    return once, each


def test_decompose_reaches_into_regions():
    def f(a, xs):
        return tn.scan(lambda c, x: (np.arcsinh(np.linalg.solve(a, c + x)), None), xs[0], xs)[0]

    graph = traced(f, (2, 2), (4, 2))
    assert operations(graph).count("composite") >= 2
    assert "composite" not in operations(checked(decompose, graph))


H = np.array([[1, 0.5], [0, 2], [3, 0]])
SERIES = {
    "a sum": lambda zs, ys: (zs - ys @ H.T).sum(axis=0),
    "a sum of all": lambda zs, ys: (ys * ys).sum(),
    "extremes": lambda zs, ys: (ys.max(axis=0), ys.min(), ys.prod(axis=0)),
    "masks": lambda zs, ys: ((ys > 0).sum(axis=0), (ys > 0).any(), (ys > 0).all(axis=0)),
    "rows of a result": lambda zs, ys: (zs - ys @ H.T, ys[:, 1], np.column_stack([ys, zs])),
}


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("name", SERIES)
def test_stream_leaves_no_work_on_whole_series(name, reverse):
    def f(zs):
        return SERIES[name](
            zs, tn.scan(lambda c, x: (c / 2 + x, c - x), np.ones(2), zs @ H, reverse=reverse)[1]
        )

    def over_time(graph):
        return {node.operation for node in graph.nodes if any(7 in x.shape for x in node.inputs)}

    graph = traced(f, (7, 3))
    assert over_time(graph) > {"scan"} == over_time(checked(stream, graph))


def test_stream_keeps_outside_what_needs_all_rows():
    def f(zs):
        ys = tn.scan(lambda c, x: (c + x, c), 0.0, zs - zs.mean())[1]
        return ys - ys[::-1], ys - ys.max()

    assert [node.operation for node in checked(stream, traced(f, (6,))).nodes].count("subtract") == 2


def test_dead_ys_go_with_the_xs_and_captures_that_only_they_read():
    def f(a, xs, us):
        return tn.scan(lambda c, x: (c + x[0], np.sin(x[1]) * np.exp(a)), 0.0, (xs, np.cos(us)))[0]

    graph = traced(f, (), (3,), (3,))
    assert {"sin", "cos", "exp"} <= set(operations(graph))
    slim = checked(remove_dead_code, graph)
    assert not {"sin", "cos", "exp"} & set(operations(slim))
    assert (len(slim.nodes[-1].inputs), len(slim.nodes[-1].results)) == (2, 1)


@pytest.mark.parametrize("run", PASSES)
def test_no_pass_drops_a_loop_that_can_fail_though_nothing_reads_it(run):
    def f(x, bound):
        building.scan([x], [], built(lambda c: converging(c, bound), ()), 2, False)
        return [x]

    assert evaluate(checked(run, built(f, (), ()), [99, 1]), [99, 1])[1] == Failure.UNCONVERGED


@pytest.mark.parametrize(
    ("divisor", "is_exact"),
    [
        (2, True),
        (2.0, True),
        ([2, 4], True),
        ([-0.25, 8], True),
        ([2, 3], False),
        (0, False),
        (np.inf, False),
        (2.0**-130, False),
    ],
)
def test_only_exact_divisions_become_products(divisor, is_exact):
    graph = checked(replace_exact_divisions, traced(lambda x: x / divisor, (2,)))
    assert operations(graph)[-1] == ("multiply" if is_exact else "divide")


def test_repeats_merge_but_other_views_and_constants_do_not():
    def f(a):
        return np.sin(a) * 3, np.sin(a) * 3, np.sin(a[::-1]), a + 0.0, a + -0.0

    graph = traced(f, (2, 2))
    assert operations(graph).count("sin") == 3
    merged = operations(checked(merge_repeats, graph))
    assert [merged.count(name) for name in ("sin", "multiply", "add")] == [2, 1, 2]


def test_only_what_is_read_of_shared_work_crosses_over():
    graph = traced(lambda a, x: (np.exp(a)[:2, 0] * x + 3, np.sin(a[0, 0]) * x), (9, 9), (2,))
    once, each = checked_split(graph, [True, False])
    assert operations(once) == ["exp", "sin"] and not {"exp", "sin"} & set(operations(each))
    assert sorted(view.layout.size for view in once.outputs) == [1, 2]


def check_every_pass(graph, rng, inputs=None):
    verify(graph)
    print(show(graph))
    for run in PASSES:
        checked(run, graph, inputs)
    for run in PASSES:
        graph = checked(run, graph, inputs)
    checked_split(graph, rng.random(len(graph.inputs)) < 0.6, inputs)


@pytest.mark.parametrize("x", [-3.0, 5.0, 99.0])
def test_every_pass_keeps_while_cond_and_fail(x):
    graph = built(lambda x, bound, a: [*converging(x, bound), *choosing(x, a)], (), (), (2, 2))
    check_every_pass(graph, np.random.default_rng(0), [x, 1.0, np.eye(2) * 4])


ROUNDS = pytest.mark.parametrize(
    "seeds", [range(60), pytest.param(range(60, 2000), marks=pytest.mark.fuzz)], ids=len
)


@ROUNDS
def test_every_pass_on_random_views_and_assignments(seeds):
    for rng in map(np.random.default_rng, seeds):
        exec(random_program(rng, 25), names := {"np": np, "tn": tn})
        check_every_pass(traced(names["f"], *SHAPES), rng)


@ROUNDS
def test_every_pass_on_random_scans_and_factorizations(seeds):
    for rng in map(np.random.default_rng, seeds):
        program = programs.random_program(rng, (1, 2, 3, 4))
        graph = traced(lambda *x, f=program.function: f(*x[:-1], x[-1] > 0), *program.shapes.values())
        check_every_pass(graph, rng, [programs.draw(rng, *item) for item in program.shapes.items()])


def test_a_loop_and_a_branch_lose_the_results_and_captures_that_nothing_needs():
    def function(x, unread):
        def step(carry):
            a, b, c = carry
            return a - b, b * 2, tn.cond(a > 3, lambda: (c + np.exp(unread), c), lambda: (c, c))[0]

        return tn.while_loop(lambda carry: carry[0] > 0, step, (x, 1.0, x))[0]

    graph = remove_dead_code(traced(function, (), ()))
    verify(graph)
    (loop,) = (node for node in graph.nodes if node.operation == "while")
    assert loop.detail.carries == len(loop.inputs) == 3 and not {"cond", "exp"} & set(operations(graph))
    assert evaluate(graph, [10.0, 0.0]) == ([-5.0], 0)
