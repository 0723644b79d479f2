"""Plans for TFLite Micro, proved by running it."""

import json
import pickle
import re
import sys
import warnings
import zipfile
from dataclasses import replace

import numpy as np
import pytest

import tenure as tn
from tenure.models import tflite
from tests.models.tflite_models import (
    Model,
    chain,
    offsets_in,
    pack,
    record,
    run,
    runtime,
    schema,
    tangle,
    unpack,
    with_plan,
)

pytestmark = pytest.mark.xdist_group("tflite")  # Its tests share one child process.

RUNNABLE = [
    *("ad01_int8", "kws_ref_model", "pretrainedResnet_quant", "str_ww_ref_model", "vww_96_int8"),
    *("audio_preprocessor_int8", "dtln_noise_suppression", "hello_world_int8", "keyword_scrambled"),
    *("micro_speech_quantized", "person_detect", "trained_lstm_int8"),
]


@pytest.fixture
def public(data):
    return lambda name: next((data / "tflite").glob(f"*/{name}.tflite"))


@pytest.fixture
def saved(tmp_path):
    def save(model):
        path = tmp_path / "model.tflite"
        path.write_bytes(model if isinstance(model, bytes) else model.bytes())
        return path

    return save


@pytest.fixture
def target(tmp_path):
    return tmp_path / "planned.tflite"


@pytest.fixture
def unchecked(monkeypatch, saved, target):
    """Plans a model as if the runtime were not installed, so that no check can hide a bad plan."""
    monkeypatch.setitem(sys.modules, "tflite_micro", None)

    def plan(model, **options):
        with pytest.warns(UserWarning) as caught:
            result = tn.plan_tflite(saved(model), target, **options)
        assert "unchecked" in str(caught[0].message)
        assert "pip install 'tenure[tflite]'" in str(caught[0].message)
        assert result.runtime_arena_before is None
        return target.read_bytes()

    return plan


def head(content, capfd):
    """The planned part, as the runtime reports it."""
    runtime.Interpreter.from_bytes(content, arena_size=1 << 20).print_allocations()
    return int(re.search(r"head (\d+) bytes", capfd.readouterr().err)[1])


def spans(path):
    return {block.id: (block.lower, block.upper, block.size) for block in tn.read_blocks(path)}


@pytest.mark.parametrize("name", RUNNABLE)
def test_a_public_model_gives_the_same_output_and_is_no_worse(name, public, target, capfd):
    given = public(name).read_bytes()
    result = tflite.embed(public(name), target).plan
    planned = target.read_bytes()
    assert result.optimal
    assert result.runtime_arena_after <= result.runtime_arena_before
    assert run(planned, 3, result.runtime_arena_after) == run(given, 3)
    assert head(planned, capfd) <= head(given, capfd)
    assert (offsets_in(planned) is not None) == result.embedded


def test_visual_wake_words_falls_to_its_bound(public, target, cli):
    done = cli("plan", public("vww_96_int8"), "-o", target, "--json")
    figures = json.loads(done.stdout)
    assert (done.returncode, done.stderr, figures["size"], figures["optimal"]) == (0, "", 55296, True)
    assert figures["runtime_arena_before"] - figures["runtime_arena_after"] == 73728 - 55296


def test_the_runtime_reports_the_smaller_planned_part(public, unchecked, capfd):
    given = public("vww_96_int8").read_bytes()
    assert (head(given, capfd), head(unchecked(given), capfd)) == (73728, 55296)


def test_the_measured_arena_is_the_least_that_starts_the_model(saved, target):
    result = tn.plan_tflite(saved(chain(1000, 300, 900)), target)
    assert run(target.read_bytes(), arena=result.runtime_arena_after)
    with pytest.raises(RuntimeError):
        run(target.read_bytes(), arena=result.runtime_arena_after - 1)
    assert pickle.loads(pickle.dumps(result)) == result
    tn.verify(result)


@pytest.mark.parametrize(("length", "part"), [(4, "tensors and scratch"), (256, "the arena")])
def test_a_plan_that_needs_more_is_not_written(length, part, saved, target):
    source = saved(chain(*[length] * 9))
    with pytest.warns(UserWarning, match=f"kept the runtime's own plan.* {part} from"):
        result = tn.plan_tflite(source, target, alignment=8 * length)
    assert not result.embedded
    assert result.runtime_arena_after == result.runtime_arena_before
    assert target.read_bytes() == source.read_bytes()


def test_a_model_for_an_npu_keeps_its_overlapping_offsets(public, target, cli):
    source = public("person_detect_vela")
    root, *aliases = sorted(tn.read_blocks(source), key=lambda block: block.alias_of is not None)
    assert (root.offset, root.size) == (0, 74464)
    assert [block.alias_of for block in aliases] == [root.id] * 3
    done = cli("plan", source, "-o", target, "--json")
    assert "unchecked" in done.stderr
    assert "runtime_arena_after" not in json.loads(done.stdout)
    assert target.read_bytes() == source.read_bytes()


def test_the_command_labels_its_figures(saved, target, cli):
    source = saved(chain(64, 8, 64))
    done = cli("plan", source, "-o", target, "--capacity", "1KiB")
    assert done.returncode == 0
    assert re.search(r"measured with the host's kernels:\nbefore +\d+ bytes\nafter +\d+ bytes", done.stdout)
    assert "--capacity bounds the planned part only" in done.stderr
    assert "planned part only" in cli("plan", source).stdout


def test_an_operators_tensors_are_live_together_and_round_up_to_16(saved):
    model = Model()
    graph = model.main
    x, unused = graph.input(3, name="x"), graph.input(1, name="unused")
    early = graph.apply("SIN", [x], [graph.tensor(3, name="early")])
    wide = graph.apply("SIN", [x], [graph.tensor(5, name="wide")])
    late = graph.apply("SIN", [wide], [graph.tensor(name="late"), graph.tensor(0, name="empty")])[0]
    graph.tensor(9, name="stray")
    graph.returns(early, late)
    assert unused == 1
    assert spans(saved(model)) == {
        "x": (0, 2, 16),
        "unused": (0, 1, 16),
        "early": (0, 3, 16),
        "wide": (1, 3, 32),
        "late": (2, 3, 16),
    }


def test_missing_and_repeated_names_get_their_index(saved):
    model = Model()
    for name in (None, "a", "a", "a#1", "b"):
        model.main.input(1, name=name)
    assert list(spans(saved(model))) == ["#0", "a#1#1", "a#2", "a#1", "b"]


@pytest.mark.parametrize("seed", range(6))
def test_branches_and_loops_give_the_same_output(seed, unchecked, capfd):
    given = tangle(seed).bytes()
    planned = unchecked(given, effort=0.01)
    assert run(planned) == run(given)
    assert head(planned, capfd) <= head(given, capfd)
    assert unchecked(planned, effort=0.01) == planned


def test_those_models_would_show_a_lifetime_that_is_one_step_short(saved):
    given = tangle(0).bytes()
    blocks = tn.read_blocks(saved(given))
    short = tn.plan([replace(b, upper=max(b.upper - 1, b.lower + 1)) for b in blocks], strategy="greedy")
    names = [tensor.name.decode() for graph in unpack(given).subgraphs for tensor in graph.tensors]
    assert run(with_plan(given, [short.offsets.get(name, -1) for name in names])) != run(given)


def test_several_subgraphs_bring_a_warning_about_old_runtimes(saved, target, cli):
    done = cli("plan", saved(tangle(0)), "-o", target, "--effort", "0.01")
    assert done.returncode == 0
    assert "outputs identical" in done.stdout
    assert "several subgraphs" in done.stderr and "2022" in done.stderr


def test_a_subgraph_that_runs_once_fills_a_resource_variable(unchecked):
    model = Model()
    start, main = model.graph(), model.main

    def handle(graph):
        tensor = graph.tensor()
        graph.proto.tensors[tensor].type = schema.TensorType.RESOURCE
        return graph.apply("VAR_HANDLE", [], [tensor], "VarHandleOptions", sharedName="sum", container="")

    start.apply("ASSIGN_VARIABLE", [handle(start), start.sin(start.constant(np.arange(8)))], [])
    x = main.input(8)
    main.apply("CALL_ONCE", [], [], "CallOnceOptions", initSubgraphIndex=start.index)
    variable = handle(main)
    total = main.add(main.apply("READ_VARIABLE", [variable], [main.tensor(8)]), x)
    main.apply("ASSIGN_VARIABLE", [variable, total], [])
    main.returns(main.sin(total))
    assert run(unchecked(model)) == run(model.bytes())


@pytest.mark.parametrize("in_branch", [False, True])
def test_variables_keep_their_state(in_branch, unchecked):
    model = Model()
    main = model.main
    x = main.input(8)
    for _ in range(8):  # So that the main graph has a planned tensor at the variable's index.
        x = main.sin(x)
    if in_branch:
        arm = model.graph()
        arm.returns(arm.remember(arm.input(8)))
        x = main.branch(main.constant(True, "bool"), x, arm, arm)
    else:
        x = main.remember(x)
    main.returns(main.resize(main.resize(x, 64), 8))
    planned = unchecked(model)
    tensors = [tensor for graph in model.proto.subgraphs for tensor in graph.tensors]
    assert [at for at, tensor in zip(offsets_in(planned), tensors, strict=True) if tensor.isVariable] == [-1]
    assert run(planned) == run(model.bytes())


def test_a_variable_with_an_offset_holds_it_throughout(saved, unchecked):
    model = Model()
    main = model.main
    main.returns(main.resize(main.resize(main.remember(main.sin(main.input(8))), 64), 8))
    given = with_plan(model.bytes(), [0 if tensor.isVariable else -1 for tensor in main.proto.tensors])
    assert [(b.lower, b.upper, b.size) for b in tn.read_blocks(saved(given)) if b.offset == 0] == [(0, 6, 96)]
    assert run(unchecked(given)) == run(model.bytes())


def test_offsets_that_are_there_stay_and_the_rest_are_filled_in(unchecked):
    model = chain(8, 16, 32, 8)
    planned = unchecked(with_plan(model.bytes(), [-1, -1, 48, -1, -1, -1, -1]))
    offsets = offsets_in(planned)
    assert offsets[2] == 48
    assert [offset >= 0 for offset in offsets] == [True, False] * 3 + [True]
    assert run(planned) == run(model.bytes())


@pytest.mark.parametrize("seed", range(20))
def test_any_offsets_that_are_there_can_be_imported(seed, saved):
    generator, model = np.random.default_rng(seed), Model()
    x = model.main.input(4)
    for length in generator.integers(1, 20, 12):
        x = model.main.apply("SIN", [generator.integers(x + 1)], [model.main.tensor(length)])
    pins = [int(4 * generator.integers(60)) if generator.random() < 0.7 else -1 for _ in range(x + 1)]
    result = tn.plan(tn.read_blocks(saved(with_plan(model.bytes(), pins))), strategy="greedy")
    assert all(result.offsets[f"0/{index}"] == pin for index, pin in enumerate(pins) if pin >= 0)


def test_planning_twice_changes_nothing(saved, target):
    first = tn.plan_tflite(saved(chain(64, 8, 64, 32)), target)
    once = target.read_bytes()
    second = tn.plan_tflite(target, target)
    assert target.read_bytes() == once
    assert second.offsets == first.offsets


@pytest.mark.parametrize("name", ["hello_world_int8", "audio_preprocessor_int8", "trained_lstm_int8"])
def test_everything_else_is_kept_with_its_alignment(name, public, unchecked):
    def starts(content):
        origin = np.frombuffer(content, np.uint8).ctypes.data
        return [(b.data.ctypes.data - origin) % 64 for b in unpack(content).buffers if b.data is not None]

    given = public(name).read_bytes()
    planned = unchecked(given)
    model = unpack(planned)
    del model.buffers[-1], model.metadata[-1]
    assert pack(model) == pack(unpack(given))
    assert starts(planned)[:-1] == starts(given)
    assert starts(planned)[-1] % 16 == 0


def test_data_after_the_flatbuffer_is_still_found(saved, unchecked, target):
    model = chain(4, 4)
    weights = model.proto.buffers[1].data.tobytes()
    model.proto.buffers[1] = record("Buffer", offset=4096, size=len(weights))
    model.main.proto.operators[0].largeCustomOptionsOffset = 4096
    source = saved(model.bytes().ljust(4096, b"\0") + weights)
    with zipfile.ZipFile(source, "a") as archive:
        archive.writestr("labels.txt", "yes\nno\n")
    planned = unchecked(source.read_bytes())
    moved = unpack(planned).buffers[1].offset
    assert moved % 4096 == 0 and planned[moved : moved + len(weights)] == weights
    assert unpack(planned).subgraphs[0].operators[0].largeCustomOptionsOffset == moved
    assert offsets_in(planned)[1] == -1
    with zipfile.ZipFile(target) as archive:
        assert archive.read("labels.txt") == b"yes\nno\n"


def test_a_plan_that_changes_the_output_is_refused(saved, target, monkeypatch):
    monkeypatch.setattr(tflite, "_offsets", lambda model, *_: [0] * len(model.tensors))
    target.write_bytes(b"old")
    with pytest.raises(tn.InvalidPlanError, match="other outputs"):
        tn.plan_tflite(saved(chain(8, 8, 8)), target)
    assert target.read_bytes() == b"old"


def test_a_model_that_crashes_the_runtime_is_planned_unchecked(saved, target):
    model = chain(8, 8)
    model.main.proto.operators[0].inputs = []
    with pytest.warns(UserWarning, match="unchecked: TFLite Micro cannot run the given model"):
        assert tn.plan_tflite(saved(model), target).size == 64
    with warnings.catch_warnings(action="error"):
        assert tn.plan_tflite(saved(chain(8, 8)), target).runtime_arena_after


def _edited(edit):
    model = chain(8, 8)
    edit(model.main, model.main.proto.tensors[0])
    return model.bytes()


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a TFLite model: the file is empty"),
        (b"id,lower,upper,size\n", "not a TFLite model: the file is truncated, or of another format"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (chain(8, 8).bytes()[:-40], "truncated"),
        (with_plan(chain(8, 8).bytes(), [0, 32]), "one offset for each of its 3 tensors"),
        (_edited(lambda graph, x: setattr(x, "shape", [-1, 8])), "'0/0' has the open shape [-1, 8]"),
        (_edited(lambda graph, x: setattr(x, "shape", [1 << 20] * 4)), "'0/0' takes 2 GiB or more"),
        (_edited(lambda graph, x: setattr(x, "type", schema.TensorType.STRING)), "no known size"),
        (_edited(lambda graph, x: graph.returns(99)), "refers to tensor 99, and has 3"),
        (_edited(lambda graph, x: graph.branch(0, 0, graph, graph)), "subgraph 0 runs itself"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_is_named_and_the_old_output_survives(content, cause, saved, target, cli):
    target.write_bytes(b"old")
    done = cli("plan", saved(content), "-o", target)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert "model.tflite: " in done.stderr and cause in done.stderr
    assert target.read_bytes() == b"old"


def test_a_model_that_does_not_fit_writes_nothing(saved, target, cli):
    assert cli("plan", saved(chain(8, 8)), "-o", target, "--capacity", "63").returncode == 1
    assert not target.exists()


def test_a_cut_anywhere_is_noticed(public):
    content = public("hello_world_int8").read_bytes()
    for length in range(8, len(content), 3):
        with pytest.raises(tn.InputError, match="truncated"):
            tflite.parse(content[:length])


def test_any_bytes_give_a_plan_or_an_input_error(saved, target, monkeypatch):
    monkeypatch.setitem(sys.modules, "tflite_micro", None)
    model = chain(4, 4)
    arm = model.graph()
    arm.returns(arm.remember(arm.input(4)))
    model.main.returns(model.main.branch(model.main.constant(True, "bool"), 2, arm, arm))
    count = sum(len(graph.tensors) for graph in model.proto.subgraphs)
    seeds = [model.bytes(), with_plan(model.bytes(), [0, -1, 16, *[-1] * (count - 3)])]
    generator, refused = np.random.default_rng(0), 0
    for round in range(600):
        content = np.frombuffer(seeds[round % 2], np.uint8).copy()
        places = generator.integers(len(content), size=generator.integers(1, 5))
        content[places] = generator.choice([0, 1, 4, 16, 127, 128, 255], len(places))
        try:
            tflite.embed(saved(content.tobytes()), target, strategy="greedy")
        except tn.InputError:
            refused += 1
    assert 100 < refused < 500
