"""`tenure shrink` and `shrink_tflite`, as a user meets them. The runtime itself is the judge."""

import json
import math
import sys
import zipfile

import numpy as np
import pytest

import tenure as tn
from tenure.models.tflite.rewrite import bands
from tests import fuzzing
from tests.models.tflite_models import chain, pack, record, run, schema, unpack
from tests.models.vision_models import Network, bottleneck, thicket

pytestmark = [pytest.mark.xdist_group("shrink"), pytest.mark.filterwarnings("ignore:.*the firmware must add")]

_NAMES = {number: name for name, number in vars(schema.BuiltinOperator).items() if name.isupper()}


def operators_of(content):
    model = unpack(content)
    codes = [model.operatorCodes[operator.opcodeIndex] for operator in model.subgraphs[0].operators]
    return [_NAMES[max(code.builtinCode, code.deprecatedBuiltinCode)] for code in codes]


def multiply_adds(content):
    graph, total = unpack(content).subgraphs[0], 0
    for name, operator in zip(operators_of(content), graph.operators, strict=True):
        if name in ("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"):
            weights, result = (
                graph.tensors[k].shape.tolist() for k in (operator.inputs[1], operator.outputs[0])
            )
            total += math.prod(result[:-1]) * math.prod(weights)
    return total


@pytest.fixture
def shrink(cli, target):
    def shrink(source, *flags):
        done = cli("shrink", source, "-o", target, "--json", *flags)
        assert done.returncode == 0, done.stderr
        figures = json.loads(done.stdout)
        if figures["measured"]:
            assert run(target.read_bytes(), 1, figures["arena"]) == run(source.read_bytes(), 1)
        return figures

    return shrink


@pytest.mark.parametrize(
    ("name", "most"),
    [
        ("vww_96_int8", 70_248),
        ("person_detect", 68_472),
        ("pretrainedResnet_quant", 44_192),
        ("mcunet_vww", 144_160),
        ("emza_ssd_slim", 137_448),
        ("mobilenet_v2_224", 757_504),
    ],
)
def test_a_public_vision_model_shrinks(name, most, public, shrink, target):
    figures = shrink(public(name))
    assert figures["runtime_arena_after"] == figures["arena"] <= most
    growth = multiply_adds(target.read_bytes()) / multiply_adds(public(name).read_bytes()) - 1
    assert growth == pytest.approx(figures["extra_macs"]) and growth <= 0.1


@pytest.mark.parametrize(
    "name", ["kws_ref_model", "mww_okay_nabu_v1", "dtln_noise_suppression", "keyword_scrambled"]
)
def test_no_public_audio_model_grows(name, public, shrink, target):
    figures = shrink(public(name))
    unchanged = target.read_bytes() == public(name).read_bytes()
    assert unchanged == ("reason" in figures) == (figures["arena"] >= figures["runtime_arena_before"])


@pytest.mark.parametrize(
    ("dtype", "edge"),
    [("int8", None), ("int16", None), ("float32", None), ("int8", "uint8"), ("int8", "float32")],
)
def test_each_type_of_model_shrinks_and_names_its_new_operators(dtype, edge, saved, shrink, target):
    source = saved(bottleneck(dtype, edge))
    figures = shrink(source, "--effort", 0.1)
    assert figures["arena"] < 0.5 * figures["runtime_arena_before"]
    added = set(operators_of(target.read_bytes())) - set(operators_of(source.read_bytes()))
    assert figures["added_operators"] == sorted(added) == ["CONCATENATION", "SLICE"]


@pytest.mark.parametrize("seeds", [range(12), pytest.param(range(12, 400), marks=pytest.mark.fuzz)], ids=len)
def test_no_random_network_grows(seeds, saved, shrink):
    for seed in seeds:
        figures = shrink(saved(thicket(seed)), "--effort", 0.05)
        assert figures["arena"] <= figures["runtime_arena_before"] and figures["extra_macs"] <= 0.1, seed


def test_another_process_writes_the_same_bytes(saved, target, python):
    source = saved(bottleneck())
    with pytest.warns(UserWarning, match="the firmware must add CONCATENATION, SLICE"):
        result = tn.shrink_tflite(source, target, effort=0.1)
    tn.verify(result)
    assert result.embedded and result.runtime_arena_after < result.runtime_arena_before
    script = f"import tenure as tn; tn.shrink_tflite({str(source)!r}, {str(source)!r}, effort=0.1)"
    python(script, "-W", "ignore", PYTHONHASHSEED="7")
    assert source.read_bytes() == target.read_bytes()


def test_more_ram_takes_fewer_operators(saved, shrink, target, cli):
    source = saved(bottleneck())
    least = shrink(source, "--effort", 0.2)
    counts = [len(operators_of(target.read_bytes()))]
    for ram in (least["arena"], 55_000, 70_000, 200_000):
        assert shrink(source, "--effort", 0.2, "--ram", ram)["arena"] <= ram
        counts.append(len(operators_of(target.read_bytes())))
    assert counts[0] >= counts[1] > counts[2] > counts[3] > counts[4]
    assert counts[4] <= len(operators_of(source.read_bytes()))

    target.write_bytes(b"old")
    done = cli("shrink", source, "-o", target, "--effort", 0.2, "--ram", "4K")
    assert (done.returncode, target.read_bytes()) == (1, b"old")
    assert "does not fit in 4096 bytes" in done.stderr and "would help" in done.stdout
    with pytest.raises(tn.DoesNotFitError) as caught:
        tn.shrink_tflite(source, target, ram=4096, effort=0.2)
    assert caught.value.best_size == least["arena"]


@pytest.mark.parametrize(
    ("allowed", "added"), [("", []), ("slice", []), ("CONCATENATION", ["CONCATENATION"])]
)
def test_only_the_listed_operators_are_added(allowed, added, saved, shrink):
    net = Network((32, 32, 3))
    figures = shrink(
        saved(net.bytes(net.pool(net.conv(net.input, 32), "MAX_POOL_2D"))), "--operators", allowed
    )
    assert (figures["added_operators"], figures["embedded"]) == (added, bool(added))
    assert "to --operators" in figures["advice"][0]


def test_no_extra_arithmetic_can_be_asked_for(saved, shrink, target):
    source = saved(bottleneck())
    figures = shrink(source, "--max-extra-macs", 0, "--effort", 0.1)
    assert multiply_adds(target.read_bytes()) == multiply_adds(source.read_bytes())
    assert figures["arena"] < 0.5 * figures["runtime_arena_before"]


def test_a_planned_or_shrunk_model_can_be_shrunk(saved, shrink, target):
    source = saved(bottleneck())
    direct = shrink(source, "--effort", 0.1)["arena"]
    assert tn.plan_tflite(source, source, in_place=True, cpu="esp32-s3", alignment=16).size
    assert shrink(source, "--effort", 0.1)["arena"] == direct
    assert shrink(saved(target.read_bytes()), "--effort", 0.02)["arena"] <= direct


def test_signatures_metadata_and_appended_files_are_kept(saved, shrink, target):
    model = unpack(bottleneck())
    graph = model.subgraphs[0]
    graph.name, model.description = b"main", b"a bottleneck"
    ends = {
        side: [record("TensorMap", name=side.encode(), tensorIndex=getattr(graph, side)[0])]
        for side in ("inputs", "outputs")
    }
    model.signatureDefs = [record("SignatureDef", signatureKey=b"serve", **ends)]
    model.metadata = [record("Metadata", name=b"author", buffer=len(model.buffers))]
    model.buffers.append(record("Buffer", data=np.frombuffer(b"someone", np.uint8)))
    source = saved(pack(model))
    with zipfile.ZipFile(source, "a") as archive:
        archive.writestr("labels.txt", "cat\n")
    shrink(source, "--effort", 0.1)

    content = target.read_bytes()
    small = unpack(content)
    (signature,), (new,) = small.signatureDefs, small.subgraphs
    assert (signature.signatureKey, new.name, small.description) == (b"serve", b"main", b"a bottleneck")
    for side in ends:
        (entry,), (index,) = getattr(signature, side), getattr(new, side)
        assert (entry.name, entry.tensorIndex) == (side.encode(), index)
        assert new.tensors[index].name == graph.tensors[getattr(graph, side)[0]].name
    assert [entry.name for entry in small.metadata] == [b"author", b"OfflineMemoryAllocation"]
    assert small.buffers[small.metadata[0].buffer].data.tobytes() == b"someone"
    origin = np.frombuffer(content, np.uint8).ctypes.data
    assert {(buffer.data.ctypes.data - origin) % 16 for buffer in small.buffers[len(model.buffers) :]} == {0}
    with zipfile.ZipFile(target) as archive:
        assert archive.read("labels.txt") == b"cat\n"


def test_a_branch_survives_beside_the_rewrite(saved, shrink, target):
    net = Network((16, 16, 3), "float32")
    graph, arm = net.graph, net.model.graph()
    arm.returns(arm.remember(arm.input(32)))
    flat = net.mean(net.pool(net.conv(net.input, 32), "MAX_POOL_2D"), keep=False)
    vector = graph.apply("RESHAPE", [flat], [graph.tensor(32)])
    source = saved(net.bytes(graph.branch(graph.constant(True, "bool"), vector, arm, arm)))
    assert "CONCATENATION" in shrink(source, "--effort", 0.05)["added_operators"]
    assert run(target.read_bytes()) == run(source.read_bytes())


def test_a_model_that_nothing_helps_is_written_unchanged(saved, target, cli):
    source = saved(chain(500, 500))
    assert "no rewrite and no plan makes its arena smaller" in cli("shrink", source).stdout
    with pytest.warns(UserWarning, match="wrote the model unchanged: no rewrite"):
        assert not tn.shrink_tflite(source, target).embedded
    assert target.read_bytes() == source.read_bytes()


def with_custom_operator(name):
    net = Network((32, 32, 3))
    y = net.pool(net.conv(net.input, 32), "MAX_POOL_2D")
    z = net.graph.apply("CUSTOM", [y], [net.tensor(*net.shape(y))])
    net.model.proto.operatorCodes[-1].customCode = name
    net.graph.proto.operators[-1].customOptions = np.arange(5, dtype=np.uint8)
    return net.bytes(z)


@pytest.mark.parametrize("name", ["ethos-u", "edgetpu-custom-op"])
def test_a_model_for_an_npu_is_written_unchanged(name, saved, shrink, target):
    source = saved(with_custom_operator(name))
    assert "compiled for an NPU" in shrink(source)["reason"]
    assert target.read_bytes() == source.read_bytes()


def test_an_unknown_operator_is_left_alone_and_the_result_is_unchecked(saved, target, cli):
    done = cli("shrink", saved(with_custom_operator("mine\x1b[2J")), "-o", target)
    assert done.returncode == 0 and "\x1b" not in done.stdout + done.stderr
    assert "the result is unchecked" in done.stderr and "an estimate" in done.stdout
    assert "identical" not in done.stdout
    model = unpack(target.read_bytes())
    *others, custom = model.subgraphs[0].operators
    assert len(others) > 2 and custom.customOptions.tolist() == [0, 1, 2, 3, 4]
    assert model.operatorCodes[custom.opcodeIndex].customCode == b"mine\x1b[2J"


def test_compressed_weights_keep_their_indices(saved, target):
    model = unpack(bottleneck())
    model.metadata = [record("Metadata", name=b"COMPRESSION_METADATA", buffer=0)]
    source = saved(pack(model))
    with pytest.warns(UserWarning) as caught:
        tn.shrink_tflite(source, target)
    assert any("left alone: its weights are compressed" in str(warning.message) for warning in caught)
    assert operators_of(target.read_bytes()) == operators_of(source.read_bytes())


@pytest.mark.parametrize(("hidden", "fault"), [(False, "gives other outputs"), (True, "other values inside")])
def test_a_wrong_rewrite_is_never_written(hidden, fault, saved, target, monkeypatch):
    net = Network((32, 32, 3))
    y = net.conv(net.conv(net.input, 32), 2)
    if hidden:  # The output is constant, as a saturated classifier's nearly is.
        y = net.mean(net.elementwise("SUB", *[net.mean(y)] * 2))
    parts = bands._Stage.parts
    monkeypatch.setattr(bands._Stage, "parts", lambda *arguments: parts(*arguments)[::-1])
    target.write_bytes(b"old")
    with pytest.raises(tn.InvalidPlanError, match=fault):
        tn.shrink_tflite(saved(net.bytes(y)), target, effort=0.1)
    assert target.read_bytes() == b"old"


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--cpu", "z80"], "cpu must be one of 'host', 'cortex-m4'"),
        (["--operators", "SLICE,CONCAT"], "'CONCAT' is not one of TFLite's"),
        (["--max-extra-macs", "-1"], "max_extra_macs must be a number that is not negative"),
        (["--effort", "nan"], "effort must be"),
        (["--ram", "lots"], "is not a size"),
        (["-o", "small.json"], "end its name in .tflite"),
        (["--header", "model.tflite"], "end a header's name in .h"),
        (["--report", "nowhere/r.html"], "there is no folder nowhere"),
    ],
)
def test_a_bad_flag_is_named(flags, cause, saved, cli):
    done = cli("shrink", saved(chain(8, 8)), *flags)
    assert (done.returncode, done.stdout) == (2, "") and cause in done.stderr


@pytest.mark.parametrize("options", [{"operators": "SLICE"}, {"operators": [3]}, {"ram": 1.5}, {"cpu": None}])
def test_a_bad_argument_is_named(options, saved, target):
    with pytest.raises(tn.InputError, match=f"shrink_tflite: {next(iter(options))}"):
        tn.shrink_tflite(saved(chain(8, 8)), target, **options)


@pytest.mark.filterwarnings("ignore")
@fuzzing.rounds(300, 20_000)
def test_any_bytes_give_a_model_or_an_input_error(rounds, saved, target, monkeypatch):
    monkeypatch.setitem(sys.modules, "tflite_micro", None)
    seeds, generator, refused = [bottleneck(size=12), thicket(3), thicket(4)], np.random.default_rng(0), 0
    for round in range(rounds):
        content = np.frombuffer(seeds[round % 3], np.uint8).copy()
        small = np.flatnonzero(content < 64)  # Most weights are passed over.
        places = generator.choice(small, generator.integers(1, 4))
        content[places] = generator.choice([0, 1, 2, 3, 4, 9, 16, 127, 255], len(places))
        try:
            cpu = ["host", "cortex-m4", "cortex-m55", "esp32-s3"][round % 4]
            tn.shrink_tflite(saved(content.tobytes()), target, effort=0.001, cpu=cpu)
        except tn.InputError:
            refused += 1
    assert 0.1 * rounds < refused < 0.9 * rounds
