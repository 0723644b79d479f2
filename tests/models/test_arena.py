"""Estimates of the runtime's arena, against the runtime on the host and against measurements on Cortex-M."""

import json

import pytest

import tenure as tn
from tenure.models.tflite.arena.cpus import CPUS, HOST
from tenure.models.tflite.check import Check
from tenure.models.tflite.footprint import footprint
from tenure.models.tflite.reader import parse
from tests.models.tflite_models import run
from tests.models.vision_models import VALID, Network, bottleneck, thicket

pytestmark = [pytest.mark.xdist_group("tflite"), pytest.mark.filterwarnings("ignore:.*the firmware must add")]


@pytest.mark.parametrize("seed", range(25))
def test_the_replay_is_exact_on_the_host_and_the_estimate_is_just_above(seed):
    model = parse(thicket(seed))
    measured, estimate = Check(model).measurement, footprint(model, HOST, None)
    assert estimate.planned == measured.planned
    assert measured.arena <= estimate.arena <= measured.arena + 400


# The stock arenas of TFLite Micro 90b983c with CMSIS-NN 99f736a, in QEMU.
@pytest.mark.parametrize(
    ("name", "cpu", "measured"),
    [
        *[("vww_96_int8", "cortex-m4", 100_720), ("vww_96_int8", "cortex-m55", 100_768)],
        *[("person_detect", "cortex-m4", 82_320), ("person_detect", "cortex-m55", 82_368)],
        *[("pretrainedResnet_quant", "cortex-m4", 55_008), ("pretrainedResnet_quant", "cortex-m55", 55_008)],
        *[("mcunet_vww", "cortex-m4", 219_808), ("mcunet_vww", "cortex-m55", 219_840)],
        *[("kws_ref_model", "cortex-m4", 22_832), ("kws_ref_model", "cortex-m55", 27_312)],
        ("str_ww_ref_model", "cortex-m55", 19_940),
    ],
)
def test_a_cortex_estimate_is_at_most_a_twentieth_above(name, cpu, measured, public, cli):
    figures = json.loads(cli("plan", public(name), "--cpu", cpu, "--json").stdout)
    assert measured <= figures["runtime_arena_before"] <= 1.05 * measured
    assert figures["checked"] and not figures["measured"]
    assert "an estimate" in figures["basis"] and "CMSIS-NN 99f736a" in figures["basis"]


# What each library's own function returns for these layers on a 20 by 20 image.
@pytest.mark.parametrize(
    ("depth", "layer", "expected"),
    [
        (3, {"channels": 8}, [112, 128, 416]),
        (16, {"channels": 8}, [576, 576, 17888]),
        (16, {"channels": 8, "size": (1, 1)}, [0, 0, 448]),
        (16, {"channels": 16, "depthwise": True}, [0, 4464, 7904]),
        (8, {"channels": 8, "depthwise": True, "size": (5, 5), "padding": VALID}, [400, 12400, 6832]),
        (1, {"channels": 8, "depthwise": True}, [0, 136, 976]),
    ],
)
def test_the_scratch_of_a_convolution(depth, layer, expected):
    net = Network((20, 20, depth))
    (node,) = parse(net.bytes(net.conv(net.input, **layer))).nodes
    assert [sum(CPUS[cpu].scratch(node)) for cpu in ("cortex-m4", "cortex-m55", "esp32-s3")] == expected


@pytest.mark.parametrize("cpu", ["cortex-m4", "cortex-m55", "esp32-s3"])
def test_the_runtime_finds_the_holes_that_are_left_for_scratch(cpu, saved, target):
    source = saved(bottleneck())
    result = tn.shrink_tflite(source, target, cpu=cpu, effort=0.1)
    assert any(block.id.startswith("scratch") for block in result.blocks)
    assert footprint(parse(target.read_bytes()), CPUS[cpu], None).planned <= result.size
    assert result.runtime_arena_after < 0.6 * result.runtime_arena_before
    assert run(target.read_bytes()) == run(source.read_bytes())


@pytest.mark.parametrize("name", ["vww_96_int8", "person_detect", "kws_ref_model", "pretrainedResnet_quant"])
def test_a_plan_for_an_esp32_is_never_worse_than_none(name, public, target):
    tn.plan_tflite(public(name), target, cpu="esp32-s3")
    before, after = (
        footprint(parse(path.read_bytes()), CPUS["esp32-s3"], None) for path in (public(name), target)
    )
    assert after.arena < before.arena or after.model.content == before.model.content
