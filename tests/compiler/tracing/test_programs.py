"""Random programs, full of views and assignments, give what plain NumPy gives."""

import numpy as np
import pytest

import tenure as tn
from tenure.compiler.ir.building import Builder
from tenure.compiler.ir.evaluator import evaluate
from tenure.compiler.ir.graph import Type
from tenure.compiler.tracing.elements import Elements, encode
from tests.compiler.tracing.oracle import assert_agrees, draw

# {a}, {b} and {c} are variables, {key} is an index into {a}, and {axis} is one of its axes.
EXPRESSIONS = [
    *("{a} + {b}", "{a} - {b}", "{a} * {b}", "-{a}", "2 - {a}", "{a} / (1 + {b} * {b})", "abs({a}) ** 0.5"),
    *("{a} @ {b}", "{a} @ {b} + {c}", "{c} - {a} @ {b}", "{a}.T @ {a}", "np.outer({a}[{key}], {b})"),
    *("np.where({a} > 0.3, {b}, {c})", "np.maximum({a}, {b})", "np.sin({a})", "np.exp(-abs({a}))"),
    *("{a}.sum({axis})", "{a}.max({axis}, keepdims=True)", "{a}.mean()", "{a}.cumsum({axis})"),
    *("{a}[{key}]", "{a}[{key}]", "{a}.T", "{a}.copy()", "{a}.flatten()", "{a}.copy().reshape(-1, 2)"),
    *("np.flip({a}, {axis})", "np.roll({a}, 1, {axis})", "np.tril({a})", "np.diag({a})", "np.tile({a}, 2)"),
    *("np.stack([{a}, {b}], {axis})", "np.concatenate([{a}, {b}], {axis})", "np.array([{a}, {b}, {a}])"),
    *("np.eye(3)", "np.zeros((3, 4))", "np.arange(3.0)", "np.ones_like({a})", "np.pad({a}, 1)"),
    "np.linalg.solve({a} @ {a}.T + np.eye(len({a})), {b})",
    "np.linalg.cholesky({a} @ {a}.T + np.eye(len({a})))",
    "np.linalg.inv({a}.T @ {a} + np.eye({a}.shape[1]))",
    "tn.scan(lambda c, x: (c / 2 + x, c - {c}), {b}, {a})[1]",
    "tn.scan(lambda c, x: (c.T * x / 2, None), {b}, {a}, reverse=True)[0]",
    "np.concatenate(tn.scan(lambda c, _: ((c[1], c[0] - c[1]), c[0][None]), ({a}, {b}), length=3)[1])",
]
ASSIGNMENTS = ["{a}[{key}] = {b}", "{a}[{key}] += {b}", "{a} -= {b}", "{a} *= 0.5", "{a}[{key}] = 0"]
SHAPES = [(), (3,), (3, 3), (3, 4), (4, 3), (2, 3, 3)]
ARGUMENTS = [f"v{i}" for i in range(len(SHAPES))]


def random_key(rng, shape):
    def item(n):
        i, j = sorted(rng.integers(0, n + 1, 2).tolist())
        picks = rng.integers(0, n, 3).tolist()
        return rng.choice([":", ":", "::-1", "::2", f"{i}:{j}", f"{i}:", f"{picks[0]}", "-1", f"{picks}"])

    return ", ".join(item(n) for n in shape[: rng.integers(1, 4)]) or "..."


def random_program(rng, statements):
    """Source code that NumPy accepts, found by trying random lines on one system."""
    names = dict(zip(ARGUMENTS, (batch[0] for batch in draw(*SHAPES)), strict=True))
    lines = []
    while len(lines) < statements:
        a, b, c = rng.choice(list(names)[-8:] if rng.random() < 0.5 else list(names), 3)
        assigns = rng.random() < 0.3
        template = rng.choice(ASSIGNMENTS) if assigns else "result = " + rng.choice(EXPRESSIONS)
        shape = np.shape(names[a])
        line = template.format(a=a, b=b, c=c, key=random_key(rng, shape), axis=rng.integers(len(shape) or 1))
        # NumPy's own result is undefined when a list index writes over what it reads.
        if assigns and (not shape or ("[" in line[4:] and np.may_share_memory(names[a], names[b]))):
            continue
        scope = {"np": np, "tn": tn, **names}
        try:
            exec(line, scope)
        except (ValueError, IndexError, TypeError, AttributeError):
            continue
        result = scope.get("result", 0.0)
        if 0 < np.size(result) <= 100 and np.max(abs(result)) < 30 and ("{axis}" not in template or shape):
            lines.append(line.replace("result", f"v{len(names)}"))
            if not assigns:
                names[f"v{len(names)}"] = result
    returned = ", ".join(rng.choice(list(names), 4).tolist() + list(names)[-2:])
    return (
        f"def f({', '.join(ARGUMENTS)}):\n"
        + "".join(f"    {line}\n" for line in lines)
        + f"    return {returned}"
    )


def check_program(seed):
    source = random_program(np.random.default_rng(seed), 25)
    print(source)
    names = {"np": np, "tn": tn}
    exec(source, names)
    assert_agrees(names["f"], *draw(*SHAPES), tolerance=1e-7)


@pytest.mark.parametrize("first", range(0, 300, 10))
def test_random_programs(first):
    for seed in range(first, first + 10):
        check_program(seed)


@pytest.mark.parametrize("seed", range(30))
def test_any_ids_become_a_view_of_just_those_elements(seed):
    rng, elements = np.random.default_rng(seed), Elements()
    builder = Builder(np.dtype(float))
    arguments = [elements.ids(builder.argument(Type((n,), builder.dtype))) for n in (40, 7)]
    pool, numbers = np.concatenate([*arguments, encode(np.arange(3))]), np.r_[100:147, 0:3]
    steps = np.repeat(rng.integers(-2, 3, 20), rng.integers(1, 5, 20))
    picks = np.resize(np.cumsum(steps) % len(pool), (rng.integers(1, 9), rng.integers(1, 30)))
    with builder.active():
        graph = builder.finish([elements.view(pool[picks])])
    np.testing.assert_array_equal(evaluate(graph, np.split(numbers, [40, 47])[:2])[0][0], numbers[picks])
