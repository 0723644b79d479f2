"""Each rewrite, chosen at random and not by the search, must give the same feature maps in the runtime."""

import random
from collections import Counter
from dataclasses import replace

import pytest

import tenure as tn
from tenure.models.tflite.arena.cpus import HOST
from tenure.models.tflite.blocks import demand_of
from tenure.models.tflite.planning import with_plan
from tenure.models.tflite.reader import parse
from tenure.models.tflite.rewrite.appraisal import Appraiser
from tenure.models.tflite.rewrite.bands import Bands
from tenure.models.tflite.rewrite.draft import subgraph_of
from tenure.models.tflite.rewrite.groups import Groups
from tenure.models.tflite.rewrite.padding import fold_padding, unfolded
from tenure.models.tflite.work import multiply_adds
from tenure.models.tflite.writer import with_main
from tests.models.tflite_models import offsets_in, run, schema, unpack
from tests.models.vision_models import VALID, Network, thicket

_WINDOWED = {
    getattr(schema.BuiltinOperator, name)
    for name in ("CONV_2D", "DEPTHWISE_CONV_2D", "MAX_POOL_2D", "AVERAGE_POOL_2D")
}
_BYTES = {schema.TensorType.INT8: 1, schema.TensorType.INT16: 2, schema.TensorType.FLOAT32: 4}


def written(model, main):
    """The bytes of the model with this main subgraph, planned in place."""
    model = parse(with_main(model, main))
    demand = demand_of(model.subgraphs, {})
    return with_plan(model, demand, tn.plan(demand.tensor_blocks(True), effort=0.001)).content


def kind_of(ladder):
    split = ladder.split(2)
    return "groups" if isinstance(split, Groups) else "nested" if split.inner else f"carry={split.carry}"


def random_moves(appraiser, generator):
    ladders = [ladder for ladder in appraiser.stages.ladders() if ladder.counts]
    moves, here = [], 0
    while here < len(appraiser.unsplit):
        move = None
        if options := [ladder for ladder in ladders if ladder.stage.first == here]:
            # Plain bands far outnumber the other ways to split, so the kind is chosen first.
            kind = generator.choice(sorted(set(map(kind_of, options))))
            ladder = generator.choice([ladder for ladder in options if kind_of(ladder) == kind])
            split = ladder.split(generator.choice(ladder.counts))
            length = split.cuts[-1]
            cuts = (0, *sorted(generator.sample(range(1, length), len(split.cuts) - 2)), length)
            split = replace(split, cuts=cuts)
            split = split.turned() if isinstance(split, Bands) and generator.random() < 0.5 else split
            move = appraiser.move(ladder.stage, split)
        moves.append(move or appraiser.unsplit[here])
        here = moves[-1].stage.last
    return moves


def assert_windows_never_overlap(content):
    model, offsets = unpack(content), offsets_in(content)
    graph = model.subgraphs[0]
    assert all(offset % 16 == 0 for offset in offsets if offset >= 0)
    for operator in graph.operators:
        if model.operatorCodes[operator.opcodeIndex].builtinCode in _WINDOWED:
            low, high = sorted((operator.inputs[0], operator.outputs[0]), key=offsets.__getitem__)
            tensor = graph.tensors[low]
            assert offsets[low] + tensor.shape.prod() * _BYTES[tensor.type] <= offsets[high]


@pytest.mark.parametrize(
    "seeds", [range(250), pytest.param(range(250, 6000), marks=pytest.mark.fuzz)], ids=len
)
def test_random_splits_of_random_networks_give_the_same_feature_maps(seeds, monkeypatch):
    monkeypatch.setattr("tenure.models.tflite.rewrite.appraisal.MODEL_EFFORT", 0)
    seen = Counter()
    for seed in seeds:
        given = thicket(seed)
        model, expected = parse(given), run(given, 1)
        appraiser = Appraiser(model, HOST, None)
        moves = random_moves(appraiser, random.Random(seed))
        main = appraiser.rewrite(moves).main
        content = written(model, main)
        assert run(content, 1) == expected, seed
        assert_windows_never_overlap(content)
        added = sum(move.added.macs for move in moves)
        assert multiply_adds(parse(content).nodes) == multiply_adds(model.nodes) + added
        seen["varied"] += len(set(expected[-1])) > 8
        for split in (move.split for move in moves):
            seen["groups"] += isinstance(split, Groups)
            seen.update(name for name in ("carry", "crop", "upward", "inner") if getattr(split, name, False))
    assert seen["varied"] > 0.9 * len(seeds)
    assert min(seen[name] for name in ("groups", "carry", "crop", "upward", "inner")) > 0.04 * len(seeds), (
        seen
    )


@pytest.mark.parametrize(
    ("size", "stride", "amounts", "keeps_scale", "codes"),
    [
        (8, 1, [1, 1], True, ["CONV_2D"]),
        (8, 2, [0, 1], True, ["CONV_2D"]),
        (9, 2, [1, 1], True, ["CONV_2D"]),
        (8, 2, [1, 1], True, ["PAD", "CONV_2D"]),  # SAME would pad only at the end.
        (8, 1, [1, 1], False, ["PAD", "CONV_2D"]),
    ],
)
def test_a_pad_is_folded_only_where_same_gives_it(size, stride, amounts, keeps_scale, codes):
    net = Network((size, size, 4))
    padded = net.pad(net.input, [[0, 0], amounts, amounts, [0, 0]], keeps_scale)
    model = parse(net.bytes(net.conv(padded, 4, stride=(stride, stride), padding=VALID)))
    nodes = unfolded(fold_padding(model.main))
    assert [node.code for node in nodes] == codes
    assert run(written(model, subgraph_of(nodes, model.main.inputs, model.main.outputs))) == run(
        model.content
    )


@pytest.mark.parametrize(("stride", "pads"), [(1, 0), (2, 1)])
def test_a_pad_with_two_readers_goes_only_if_same_serves_both(stride, pads):
    net = Network((8, 8, 4))
    padded = net.pad(net.input, [[0, 0], [1, 1], [1, 1], [0, 0]])
    model = parse(net.bytes(*(net.conv(padded, 4, stride=(s, s), padding=VALID) for s in (1, stride))))
    nodes = unfolded(fold_padding(model.main))
    assert [node.code for node in nodes] == ["PAD"] * pads + ["CONV_2D"] * 2
    assert run(written(model, subgraph_of(nodes, model.main.inputs, model.main.outputs))) == run(
        model.content
    )


def test_no_band_of_a_flat_convolution_has_just_one_row():
    net = Network((4, 6, 8))
    appraiser = Appraiser(parse(net.bytes(net.conv(net.input, 8, (1, 2), (1, 3), padding=VALID))), HOST, None)
    (stage,) = appraiser.stages.single
    assert appraiser.move(stage, Bands((0, 2, 4))) and not appraiser.move(stage, Bands((0, 1, 4)))


def test_carrying_the_halo_adds_no_arithmetic():
    net = Network((16, 16, 4))
    appraiser = Appraiser(parse(net.bytes(net.conv(net.conv(net.input, 8), 4))), HOST, None)
    stage = next(ladder.stage for ladder in appraiser.stages.ladders() if len(ladder.stage.nodes) == 2)
    again, carried = (appraiser.move(stage, Bands((0, 8, 16), carry)) for carry in (False, True))
    assert (again.added.macs, carried.added.macs) == (2 * 16 * 8 * 3 * 3 * 4, 0)
    assert carried.added.operators > again.added.operators
