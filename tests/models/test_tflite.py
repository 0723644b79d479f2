"""Plans for TFLite Micro, proved by running it."""

import io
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
from tenure.models.tflite import planning
from tenure.models.tflite.blocks import demand_of
from tenure.models.tflite.planning import with_plan as with_offsets_of
from tenure.models.tflite.reader import parse
from tests import fuzzing
from tests.models.tflite_models import (
    Model,
    chain,
    hourglass,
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


@pytest.fixture(params=[False, True], ids=["apart", "in place"])
def unchecked(request):
    """Embeds a model's plan whether or not it gains, so that no check can hide a bad one."""

    def plan(model, **options):
        given = parse(model if isinstance(model, bytes) else model.bytes())
        demand = demand_of(given.subgraphs, given.offsets)
        return with_offsets_of(given, demand, tn.plan(demand.tensor_blocks(request.param), **options)).content

    return plan


def head(content, capfd):
    """The planned part, as the runtime reports it."""
    runtime.Interpreter.from_bytes(content, arena_size=1 << 20).print_allocations()
    return int(re.search(r"head (\d+) bytes", capfd.readouterr().err)[1])


def spans(path):
    return {block.id: (block.lower, block.upper, block.size) for block in tn.read_blocks(path)}


@pytest.mark.filterwarnings("ignore:.*kept the runtime's own plan")
@pytest.mark.parametrize("in_place", [False, True])
@pytest.mark.parametrize("name", RUNNABLE)
def test_a_public_model_gives_the_same_output_and_is_no_worse(name, in_place, public, target, capfd):
    given = public(name).read_bytes()
    result = tn.plan_tflite(public(name), target, in_place=in_place)
    planned = target.read_bytes()
    assert result.optimal
    assert result.runtime_arena_after <= result.runtime_arena_before
    assert run(planned, 3, result.runtime_arena_after) == run(given, 3)
    assert head(planned, capfd) <= head(given, capfd)
    assert (offsets_in(planned) is not None) == result.embedded
    assert result.embedded == (result.runtime_arena_after < result.runtime_arena_before)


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


@pytest.mark.parametrize("writes", [False, True])
def test_the_command_prints_the_whole_arena_and_its_parts(writes, saved, target, cli):
    done = cli("plan", saved(hourglass()), *["-o", target] * writes, "--capacity", "64KiB")
    assert (done.returncode, target.exists()) == (0, writes)
    arena, planned, persistent = (
        [*map(int, re.search(rf"^ *{name} +(\d+) +(\d+) bytes", done.stdout, re.MULTILINE).groups())]
        for name in ("arena", "planned", "persistent")
    )
    assert planned == [16000, 12000]
    assert arena == [a + b for a, b in zip(planned, persistent, strict=True)]
    assert len(re.findall(r"^arena", done.stdout, re.MULTILINE)) == 1
    assert "measured in TFLite Micro with the host's kernels" in done.stdout
    assert "12000 bytes are live at operator 2 FULLY_CONNECTED" in done.stdout
    assert "Quantising the model to int8" in done.stdout
    assert f"--capacity bounds the planned part only; the whole arena takes {arena[1]}" in done.stderr


def test_ram_bounds_the_whole_arena_to_the_byte(saved, target, cli, tmp_path):
    source = saved(hourglass())
    needed = json.loads(cli("plan", source, "--json").stdout)["arena"]
    done = cli("plan", source, "-o", target, "--header", tmp_path / "m.h", "--ram", needed - 1, "--json")
    figures = json.loads(done.stdout)
    assert (done.returncode, figures["fits"], figures["best_size"]) == (1, False, needed)
    assert f"does not fit in {needed - 1} bytes" in done.stderr
    with pytest.raises(tn.DoesNotFitError, match=f"Its arena takes {needed}"):
        tn.plan_tflite(source, target, ram=needed - 1)
    assert not target.exists() and not (tmp_path / "m.h").exists()
    assert cli("plan", source, "-o", target, "--ram", needed).returncode == 0
    assert run(target.read_bytes(), arena=needed) == run(source.read_bytes())


def test_a_plan_that_gains_nothing_is_not_embedded(saved, target, cli):
    source = saved(chain(1000, 1000))
    figures = json.loads(cli("plan", source, "-o", target, "--json").stdout)
    assert not figures["embedded"] and "own plan is as small" in figures["reason"]
    assert target.read_bytes() == source.read_bytes()


def test_without_the_runtime_the_figures_are_estimates(saved, target, cli, monkeypatch):
    source = saved(hourglass())
    measured = json.loads(cli("plan", source, "--json").stdout)["arena"]
    monkeypatch.setitem(sys.modules, "tflite_micro", None)
    with pytest.warns(UserWarning, match=r"unchecked.*pip install 'tenure\[tflite\]'"):
        result = tn.plan_tflite(source, target)
    assert result.embedded and result.runtime_arena_before is None
    figures = json.loads(cli("plan", source, "--json").stdout)
    assert not figures["measured"] and not figures["checked"] and "an estimate" in figures["basis"]
    assert measured <= figures["arena"] <= 1.05 * measured


def test_in_place_results_take_a_dead_operand_of_their_own_shape(saved, target, cli):
    model = Model()
    graph = model.main
    x, scalar = graph.input(1000, name="x"), graph.input(1, name="scalar")
    wave = graph.apply("SIN", [x], [graph.tensor(1000, name="wave")])
    total = graph.apply("ADD", [scalar, wave], [graph.tensor(1000, name="total")], "AddOptions")
    last = graph.apply("ADD", [total, x], [graph.tensor(1000, name="last")], "AddOptions")
    graph.returns(total, graph.apply("RESHAPE", [last], [graph.tensor(10, 100, name="square")]))
    source = saved(model)
    aliases = {block.id: block.alias_of for block in tn.read_blocks(source, in_place=True) if block.alias_of}
    assert aliases == {"total": "wave", "last": "x", "square": "x"}
    assert "--in-place would take the planned part to about 8016 bytes" in cli("plan", source).stdout
    assert json.loads(cli("plan", source, "-o", target, "--in-place", "--json").stdout)["planned"] == 8016
    assert run(target.read_bytes()) == run(source.read_bytes())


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


@fuzzing.seeds(6, 60)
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
    model = hourglass()
    arm = model.graph()
    arm.returns(arm.sin(arm.input(4)))
    main = model.main
    main.returns(main.branch(main.constant(True, "bool"), main.resize(*main.proto.outputs, 4), arm, arm))
    done = cli("plan", saved(model), "-o", target)
    assert done.returncode == 0
    assert "outputs identical" in done.stdout
    assert "several subgraphs" in done.stderr and "April 2023" in done.stderr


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
    first = tn.plan_tflite(saved(hourglass()), target)
    once = target.read_bytes()
    second = tn.plan_tflite(target, target)
    assert target.read_bytes() == once
    assert first.embedded and second.offsets == first.offsets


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


def test_data_after_the_flatbuffer_is_still_found(saved, unchecked):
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
    with zipfile.ZipFile(io.BytesIO(planned)) as archive:
        assert archive.read("labels.txt") == b"yes\nno\n"


def test_a_plan_that_changes_the_output_is_refused(saved, target, monkeypatch):
    write = planning.with_offsets
    monkeypatch.setattr(planning, "with_offsets", lambda model, at: write(model, dict.fromkeys(at, 0)))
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


@pytest.mark.parametrize("step", [3, pytest.param(1, marks=pytest.mark.fuzz)])
def test_a_cut_anywhere_is_noticed(public, step):
    content = public("hello_world_int8").read_bytes()
    for length in range(8, len(content), step):
        with pytest.raises(tn.InputError, match="truncated"):
            parse(content[:length])


@pytest.mark.filterwarnings("ignore")
@fuzzing.rounds(600, 3000)
def test_any_bytes_give_a_plan_or_an_input_error(saved, target, monkeypatch, rounds):
    monkeypatch.setitem(sys.modules, "tflite_micro", None)
    model = chain(4, 4)
    arm = model.graph()
    arm.returns(arm.remember(arm.input(4)))
    model.main.returns(model.main.branch(model.main.constant(True, "bool"), 2, arm, arm))
    count = sum(len(graph.tensors) for graph in model.proto.subgraphs)
    seeds = [model.bytes(), with_plan(model.bytes(), [0, -1, 16, *[-1] * (count - 3)])]
    generator, refused = np.random.default_rng(0), 0
    for round in range(rounds):
        content = np.frombuffer(seeds[round % 2], np.uint8).copy()
        places = generator.integers(len(content), size=generator.integers(1, 5))
        content[places] = generator.choice([0, 1, 4, 16, 127, 128, 255], len(places))
        try:
            tn.plan_tflite(saved(content.tobytes()), target, strategy="greedy", in_place=round % 3 == 0)
        except tn.InputError:
            refused += 1
    assert rounds / 6 < refused < rounds * 5 / 6
