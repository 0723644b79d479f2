"""Branches, loops, failures and indices give the evaluator's results."""

import numpy as np
import pytest

import tenure as tn
from tenure.compiler.passes.dead_code import remove_dead_code
from tenure.cuda import scalar, source
from tenure.cuda.scalar import printer
from tests.compiler.engines.regions import SHAPES, compiled, evaluated, random_graph
from tests.cuda.marks import needs_driver

pytestmark = needs_driver


@pytest.mark.parametrize(
    "seed", [*range(8), *(pytest.param(n, marks=pytest.mark.fuzz) for n in range(8, 80))]
)
def test_random_graphs(gpu, seed, monkeypatch):
    """The seeds take turns: the scalar graph with few registers and with many, an arena, and registers."""
    if seed % 4 == 0:
        monkeypatch.setattr(printer, "_REGISTER_BYTES", 6 * 8)
    elif seed % 4 > 1:
        monkeypatch.setattr(scalar, "_MOST_STATEMENTS", 0)
        monkeypatch.setattr(source, "fits_registers", lambda program: seed % 4 == 3)
    rng, graph = np.random.default_rng(seed), remove_dead_code(random_graph(seed))
    inputs = [rng.normal(size=(35,) * (index != seed % 7) + shape) for index, shape in enumerate(SHAPES)]
    info = tn.full(35, -1, "i4", gpu)
    results = compiled(graph, "auto")(*(tn.asarray(x, device=gpu) for x in inputs), info=info)
    expected, statuses = evaluated(graph, inputs, 35)
    assert info.tolist() == statuses.tolist()
    for result, wanted in zip(results, expected, strict=True):
        np.testing.assert_allclose(result.numpy(), wanted, rtol=1e-7, atol=1e-9)


def test_a_system_that_stops_raises_its_own_kind_of_error(gpu):
    table = np.arange(5000.0)
    look_up = tn.compile("(n),()")(lambda table, i: (table[i.astype(int)], i >= 0))
    i = np.array([3, 5000, 4999, 1e9])
    out = tn.zeros(4, device=gpu), tn.zeros(4, bool, gpu)
    with pytest.raises(IndexError) as caught:
        look_up(tn.asarray(table, device=gpu), tn.asarray(i, device=gpu), out=out)
    assert caught.value.indices == [1, 3]
    np.testing.assert_array_equal(out[0].numpy(), [3, np.nan, 4999, np.nan])
