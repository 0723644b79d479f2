from dataclasses import replace
from random import Random

import pytest

import tenure as tn
from tenure import Block
from tenure.planning.result import checked_plan
from tests import fuzzing
from tests.planning import oracle

PLAN = checked_plan(
    (
        Block("a", 0, 4, 8, alignment=4),
        Block("b", 2, 6, 4),
        Block("pinned", 0, 1, 2, offset=10),
        Block("view", 1, 2, 2, alias_of="a", alias_offset=3),
    ),
    {"a": 0, "b": 8, "pinned": 10, "view": 3},
    alignment=2,
)


@fuzzing.rounds(500, 10_000)
def test_passes_a_moved_family_exactly_when_the_oracle_does(rounds):
    random, verdicts = Random(0), []
    for _ in range(rounds):
        blocks = tuple(oracle.random_blocks(random, 8))
        offsets = dict(tn.plan(blocks, strategy="greedy").offsets)
        moved, distance = random.choice(blocks), random.randint(-4, 4)
        for block, root, _ in oracle.roots_and_starts(blocks):
            offsets[block.id] += distance * (moved in (block, root))
        verdicts.append(oracle.is_valid(blocks, offsets))
        if verdicts[-1]:
            assert checked_plan(blocks, offsets).lower_bound == oracle.peak(blocks)
        else:
            with pytest.raises(tn.InvalidPlanError):
                checked_plan(blocks, offsets)
    assert 0.2 * rounds < sum(verdicts) < 0.8 * rounds


@pytest.mark.parametrize(
    ("offsets", "message", "ids"),
    [
        ({"b": 6}, r"'a' and 'b' collide in bytes \[6, 8\) at times \[2, 4\)", ["a", "b"]),
        ({"b": None}, "offset None", ["b"]),
        ({"b": -4}, "offset -4", ["b"]),
        ({"b": 8.0}, "offset 8.0", ["b"]),
        ({"b": 2**63}, "64 bits", ["b"]),
        ({"b": 9}, "the plan's alignment of 2", ["b"]),
        ({"a": 14, "view": 17}, "its alignment of 4", ["a"]),
        ({"pinned": 8}, "pinned at 10", ["pinned"]),
        ({"view": 4}, "its place in 'a' is 3", ["view"]),
        ({"stranger": 0}, "not in the plan", ["stranger"]),
    ],
)
def test_names_the_blocks_at_fault(offsets, message, ids):
    with pytest.raises(tn.InvalidPlanError, match=message) as caught:
        tn.verify(replace(PLAN, offsets=PLAN.offsets | offsets))
    assert caught.value.ids == ids


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"size": 11}, "its size is 11"),
        ({"lower_bound": 1}, "its lower bound is 1"),
        ({"blocks": PLAN.blocks * 2}, "twice"),
        ({"blocks": (*PLAN.blocks[:3], replace(PLAN.blocks[3], alias_of="view"))}, "no root"),
        ({"blocks": (*PLAN.blocks[:3], replace(PLAN.blocks[3], size=6))}, "past the end"),
    ],
)
def test_rejects_other_corruption(changes, message):
    tn.verify(PLAN)
    with pytest.raises(tn.InvalidPlanError, match=message):
        tn.verify(replace(PLAN, **changes))


def test_a_long_list_of_collisions_is_cut_short():
    blocks = tuple(Block(str(k), 0, 1, 1) for k in range(30))
    with pytest.raises(tn.InvalidPlanError, match=r"and at least 19 more$") as caught:
        checked_plan(blocks, {block.id: 0 for block in blocks})
    assert len(caught.value.ids) == 30
