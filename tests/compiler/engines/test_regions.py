"""The engines run random nested regions as the evaluator does."""

import numpy as np
import pytest

from tenure import cpu
from tenure.compiler.host import crossover, generated
from tenure.compiler.host.llvm.targets import TARGETS
from tenure.compiler.passes.dead_code import remove_dead_code
from tests.compiler.engines.arrays import Scattered, assert_same_bits
from tests.compiler.engines.regions import SHAPES, compiled, evaluated, random_graph

SYSTEMS = 19


def check(seed, engine):
    rng, graph = np.random.default_rng(seed), random_graph(seed)
    shared = [index > 0 and rng.random() < 0.4 for index in range(len(SHAPES))]
    inputs = [
        Scattered(rng, rng.normal(size=(SYSTEMS,) * (not same) + shape), not same).array
        for shape, same in zip(SHAPES, shared, strict=True)
    ]
    function, info = compiled(graph, engine), np.full(SYSTEMS, -1, np.int32)
    results = function(*inputs, info=info)
    expected, _ = evaluated(graph, inputs, SYSTEMS)
    _, statuses = evaluated(remove_dead_code(graph), inputs, SYSTEMS)  # What nothing reads cannot fail.
    np.testing.assert_array_equal(info, statuses)
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(result, wanted, rtol=1e-7, atol=1e-9)
    for part in slice(0, 1), slice(3, 7), slice(2, 11), slice(2, 19):
        some = [x if same else x[part] for x, same in zip(inputs, shared, strict=True)]
        for result, whole in zip(function(*some, info=info[part]), results, strict=True):
            assert_same_bits(result, whole[part])
        np.testing.assert_array_equal(info, statuses)


@pytest.mark.parametrize("seed", range(30))
def test_in_tiles(seed, engine, monkeypatch):
    monkeypatch.setattr(cpu, "ISA", cpu.SUPPORTED_ISAS[seed % len(cpu.SUPPORTED_ISAS)])
    check(seed, engine)


@pytest.mark.parametrize("seed", range(30, 45))
def test_one_by_one(seed, monkeypatch):
    monkeypatch.setattr(crossover, "is_large", lambda *_: True)
    check(seed, "auto")


@pytest.mark.parametrize("seed", range(45, 60))
def test_after_shared_work_that_runs_once(seed, monkeypatch):
    monkeypatch.setattr(crossover, "is_large", lambda graph, shared: len(shared) == len(SHAPES))
    check(seed, "interpreted")


@pytest.mark.parametrize("target", ["avx512", "neon"])
@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("seed", range(2))
def test_other_targets_compile_and_link(seed, dtype, target, monkeypatch):
    """The code is loaded, and never run."""
    pytest.importorskip("llvmlite")
    monkeypatch.setattr(generated, "_target", lambda: TARGETS[target])
    inputs = [np.zeros((3, *shape), dtype) for shape in SHAPES]
    assert compiled(random_graph(seed, dtype), "generated").explain(*inputs).engine == "generated"


@pytest.mark.fuzz
@pytest.mark.parametrize("seed", range(100, 400))
def test_many_more(seed, engine, monkeypatch):
    if seed % 4 == 0 and engine == "interpreted":
        test_one_by_one(seed, monkeypatch)
    elif seed % 4 == 1 and engine == "interpreted":
        test_after_shared_work_that_runs_once(seed, monkeypatch)
    else:
        test_in_tiles(seed, engine, monkeypatch)
