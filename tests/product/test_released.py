"""What a release wrote must open in every later one. released/ has a folder of files for each release."""

import pickle
from pathlib import Path

import numpy as np
import pytest

import tenure as tn
from tests.fstat.oracle import simulate

RELEASED = Path(__file__).parent / "released"
BLOCKS = (
    tn.Block("image", 0, 2, 600, alignment=64),
    tn.Block("=row", 1, 5, 100, alias_of="image", alias_offset=500),
    tn.Block("résultat", 4, 9, 40, offset=0, gaps=[(6, 7)]),
    tn.Block("t", 6, 7, 24),
)
OFFSETS = {"image": 64, "=row": 564, "résultat": 0, "t": 0}


def opened(path):
    if path.suffix == ".pickle":
        return pickle.loads(path.read_bytes())
    return tn.read_blocks(path) if path.suffix == ".tflite" else tn.Plan.load(path)


def first(name):
    return opened(RELEASED / "0a16047" / name)


def test_every_file_of_every_release_opens():
    assert len([repr(opened(path)) for path in RELEASED.glob("*/*")]) >= 13


def test_every_released_file_among_the_data_opens(data):
    assert [repr(opened(path)) for path in data.glob("released/*/*")]


@pytest.mark.parametrize("name", ["plan.json", "plan.csv", "plan.pickle"])
def test_a_plan_has_its_blocks_and_offsets(name):
    plan = first(name)
    assert (plan.blocks, plan.offsets, plan.size, plan.alignment) == (BLOCKS, OFFSETS, 664, 4)
    tn.verify(plan)


@pytest.mark.parametrize("name", ["plan.json", "plan.csv"])
def test_a_plan_is_still_written_byte_for_byte(tmp_path, name):
    first("plan.pickle").save(tmp_path / name)
    assert (tmp_path / name).read_bytes() == (RELEASED / "0a16047" / name).read_bytes()


def test_a_planned_model_has_the_offsets_of_its_pickled_plan():
    plan = first("model_plan.pickle")
    assert plan.embedded and plan.runtime_arena_after > plan.size
    assert {block.id: block.offset for block in first("planned.tflite")} == plan.offsets


def test_an_allocator_goes_on_where_it_was():
    allocator = first("allocator.pickle")
    assert allocator.plan().offsets == {"a": 0, "b": 112}
    assert [allocator.allocate(id, 100) for id in "cd"] == [0, 176]


def test_memory_keeps_its_contents():
    assert first("device.pickle") is tn.device("cpu:1")
    np.testing.assert_array_equal(first("tensor.pickle").numpy(), np.float32([[1, 3], [4, 6]]), strict=True)
    np.testing.assert_array_equal(first("buffer.pickle").numpy(), np.uint16([0, 1, 2, 3]), strict=True)
    assert first("arena.pickle").tensor("t", 3, "float64").tolist() == [1, 2, 3]


def test_a_compiled_function_runs():
    a, b = np.random.default_rng(0).standard_normal((2, 5, 3, 3))
    np.testing.assert_allclose(first("compiled.pickle")(a, b[..., 0]), np.linalg.solve(a, b)[..., 0], 1e-9)


def test_a_map_keeps_its_results_and_a_search_runs(tmp_path):
    result = first("map.pickle")
    assert (result.window, result.t0_ml, result.tau_ml) == ("exp", 1000007200, 16200)
    assert result.F[result.argmax] == result.max_F == pytest.approx(137.183, abs=1e-3)
    result.save(tmp_path / "map.dat")
    assert np.loadtxt(tmp_path / "map.dat").shape == (23 * 23, 3)
    atoms = simulate(24)
    np.testing.assert_array_equal(first("search.pickle")(atoms).F, tn.fstat.transient_map(atoms).F)
