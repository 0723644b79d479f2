"""Programs that Tenure has planned, run in ExecuTorch's own runtime."""

import copy
import pickle
import sys
from importlib import import_module

import pytest

import tenure as tn

pytestmark = [
    pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning"),
    pytest.mark.xdist_group("executorch"),
]

either_way = pytest.mark.parametrize("in_place", [False, True])


@pytest.fixture
def et():
    """The import takes ten seconds, which only the worker that runs this file should spend."""
    pytest.importorskip("executorch")
    models = import_module("tests.models.executorch_models")
    models.torch.manual_seed(0)
    return models


@pytest.mark.parametrize(
    ("kind", "shape"), [("Cnn", (1, 3, 16, 16)), ("Branches", (8, 8)), ("Stateful", (4, 8))]
)
def test_a_program_matches_eager_and_is_no_larger(kind, shape, et):
    model, example = getattr(et, kind)(), et.torch.randn(shape)
    recording = et.Recording()
    program = et.planned(et.lower(copy.deepcopy(model), example), recording)
    assert sum(et.arenas(program)) <= recording.default
    et.assert_matches_eager(program, model, example)


@either_way
def test_control_flow_does_not_overwrite_an_earlier_result(in_place, et):
    model, example = et.LiveResults(), et.torch.rand(8, 8)
    et.assert_matches_eager(
        et.planned(et.lower(model, example), tn.executorch_planner(in_place=in_place)), model, example
    )


@either_way
def test_the_result_of_an_in_place_operator_lives_until_it_is_read(in_place, et):
    model, example = et.Patching(), et.torch.rand(4, 4)
    program = et.planned(
        et.lower(model, example), tn.executorch_planner(in_place=in_place), run_reinplace_pass=True
    )
    assert "index_put_" in program.exported_program().graph_module.code
    et.assert_matches_eager(program, model, example)


def test_a_view_of_a_branchs_result_brings_a_warning_whose_remedy_works(et):
    model, example = et.Viewing(), et.torch.rand(4, 4)
    edge = et.lower(model, example)
    with pytest.warns(UserWarning, match="remove_view_copy=False"):
        et.planned(copy.deepcopy(edge), tn.executorch_planner())
    et.assert_matches_eager(et.planned(edge, tn.executorch_planner(), remove_view_copy=False), model, example)


@pytest.mark.parametrize("scales", [[1], pytest.param([-1, 0.5], marks=pytest.mark.fuzz)], ids=str)
def test_a_transformer_encoder_is_at_the_bound(et, scales):
    model = et.encoder()
    example, recording = et.torch.randn(1, 128, 256), et.Recording()
    edge = et.lower(model, example)
    program = et.planned(edge, recording)
    assert et.arenas(program) == [recording.bound]
    assert recording.bound <= 0.78 * recording.default
    et.assert_matches_eager(program, model, example, scales=scales)


def test_a_delegate_to_xnnpack_gets_its_padding(et):
    model, example, recording = et.Cnn(), et.torch.randn(1, 3, 16, 16), et.Recording()
    edge = et.lower(model, example, delegated=True)
    program = et.planned(edge, recording)
    assert recording.padding > 0
    assert et.arenas(program) == [recording.top + recording.padding]
    assert sum(et.arenas(program)) <= recording.default
    et.assert_matches_eager(program, model, example)


@either_way
def test_a_program_with_two_memories_and_an_alias(in_place, et):
    model, example = et.Cnn(), et.torch.randn(1, 3, 16, 16)
    program = et.planned(
        et.lower(model, example), tn.executorch_planner(in_place=in_place), et.greedy, kind=et.Placing
    )
    assert et.arenas(program)[1:] == [0, 2 * 8 * 14 * 14 * 4]
    et.assert_matches_eager(program, model, example)


def test_in_place_saves_over_a_third_of_a_mobilenet(et):
    model, example = (
        et.mobilenet_v2(stages=3, classes=10),
        et.torch.randn(1, 3, 32, 32),
    )  # The peak is in the second stage.
    edge = et.lower(model, example)
    default = et.planned(copy.deepcopy(edge), et.greedy)
    program = et.planned(edge, tn.executorch_planner(in_place=True))
    assert sum(et.arenas(program)) <= 0.65 * sum(et.arenas(default))
    et.assert_matches_eager(program, model, example, scales=[1])


def test_every_element_wise_kernel_works_in_place(et):
    from tenure.models.executorch.graph import ELEMENT_WISE

    model, example = et.EveryElementWise(), 0.1 + 0.8 * et.torch.rand(2, 3, 37)
    program = et.planned(et.lower(model, example), tn.executorch_planner(in_place=True))
    assert et.run_in_place(program) == ELEMENT_WISE
    et.assert_matches_eager(program, model, example, scales=[1])


@pytest.mark.parametrize(
    "seed", [0, 1, *(pytest.param(seed, marks=pytest.mark.fuzz) for seed in range(2, 40))]
)
def test_random_programs_give_the_same_bits_in_place(seed, et):
    model, example = et.Tangle(seed), et.torch.rand(4, 4)
    edge = et.lower(model, example)
    apart = et.planned(copy.deepcopy(edge), import_module("executorch.exir.memory_planning").naive)
    program = et.planned(edge, tn.executorch_planner(in_place=True), run_reinplace_pass=bool(seed % 2))
    assert et.run_in_place(program)
    assert et.torch.equal(et.loaded(program).execute([example])[0], et.loaded(apart).execute([example])[0])


@pytest.mark.parametrize(
    ("kind", "shape", "delegated"),
    [("Branches", (8, 8), False), ("Stateful", (4, 8), False), ("Cnn", (1, 3, 16, 16), True)],
)
def test_in_place_spares_the_results_of_branches_and_mutable_buffers(kind, shape, delegated, et):
    model, example = getattr(et, kind)(), et.torch.randn(shape)
    edge = et.lower(copy.deepcopy(model), example, delegated)
    et.assert_matches_eager(et.planned(edge, tn.executorch_planner(in_place=True)), model, example)


def test_an_algorithm_that_follows_in_the_suite_sees_sound_lifetimes(et):
    def losing(*arguments):
        result = tn.executorch_planner(in_place=True)(*arguments)
        result.bufsizes[1] += 1 << 20
        return result

    model, example = et.Tangle(0), et.torch.rand(4, 4)
    program = et.planned(et.lower(model, example), losing, et.greedy)
    assert sum(et.arenas(program)) < 1 << 20
    et.assert_matches_eager(program, model, example)


def test_lifetimes_are_closed_and_sizes_are_aligned(et):
    assert et.place([et.spec(1, 0, 1), et.spec(1, 1, 2)], alignment=64)[1] == [0, 128]
    assert et.place([et.spec(1, 0, 1), et.spec(1, 2, 3)], alignment=64)[1] == [0, 64]
    assert et.place([])[1] == [0, 0]


def test_control_flow_keeps_the_bottom_of_each_memory(et):
    (one, two), sizes = et.place(
        [et.spec(16, 0, 0), et.spec(16, 0, 0, mem_id=2)], reserved=[0, 40, 0, 96], padding=64
    )
    assert [(one.mem_id, one.mem_offset), (two.mem_id, two.mem_offset)] == [(1, 48), (2, 0)]
    assert sizes == [0, 128, 80, 96]


def test_an_alias_lies_in_its_base_and_keeps_it_alive(et):
    base = et.spec(64, 0, 1, mem_id=2)
    alias = et.spec(32, 1, 2, storage_base=base, storage_base_offset=16)
    inner = et.spec(8, 2, 5, storage_base=alias, storage_base_offset=16)
    places, sizes = et.place([base, alias, inner, et.spec(16, 5, 5, mem_id=2)])
    assert [entry.mem_offset - places[0].mem_offset for entry in places[:3]] == [0, 16, 32]
    assert {(entry.mem_id, entry.mem_obj_id) for entry in places[:3]} == {(2, places[0].mem_obj_id)}
    assert places[3].mem_obj_id != places[0].mem_obj_id
    assert sizes == [0, 0, 80]


def test_capacity_counts_the_padding(et):
    assert et.place([et.spec(32, 0, 0)], padding=64, capacity=96)[1] == [0, 96]
    with pytest.raises(tn.DoesNotFitError, match="memory 1, less 64 bytes of padding"):
        et.place([et.spec(32, 0, 0)], padding=64, capacity=95)


def test_bad_input(monkeypatch, et):
    base = et.spec(16, 0, 0)
    with pytest.raises(tn.InputError, match="not planned"):
        et.place([et.spec(16, 0, 0, storage_base=base)])
    with pytest.raises(tn.InputError, match="give both the same id"):
        et.place([base, et.spec(16, 0, 0, storage_base=base, mem_id=2)])
    with pytest.raises(tn.InputError, match=r"executorch_planner.*strategy"):
        tn.executorch_planner(strategy="fast")
    with pytest.raises(tn.InputError, match="in_place must be True or False"):
        tn.executorch_planner(in_place="no")
    monkeypatch.setitem(sys.modules, "executorch", None)
    with pytest.raises(tn.InputError, match="pip install executorch"):
        tn.executorch_planner()


def test_the_planner_pickles(et):
    assert pickle.loads(pickle.dumps(tn.executorch_planner(effort=2))).__name__ == "tenure"
