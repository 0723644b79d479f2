"""Rigid groups: the solver and the verifier, each against brute force."""

import pickle
from dataclasses import replace
from random import Random

import pytest

import tenure as tn
from tenure import Block
from tenure.planning import _native, verifier
from tenure.planning.block import GroupedBlock
from tenure.planning.problem import make_problem
from tenure.planning.result import checked_plan
from tenure.planning.solver import STRATEGIES, placed_size
from tests import fuzzing
from tests.planning import group_oracle as oracle
from tests.planning.oracle import CONSTRAINTS

MIXES = [(), *((name,) for name in CONSTRAINTS), CONSTRAINTS]
BANDS = [
    GroupedBlock("image", 0, 1, 1000, group="=x"),
    GroupedBlock("top", 0, 2, 900, group="=x"),
    GroupedBlock("rest", 0, 4, 100, group="=x", shift=900),
    Block("result", 2, 4, 1000),
]


@fuzzing.rounds(60, 3000)
@pytest.mark.parametrize("constraints", MIXES, ids="+".join)
def test_the_solver_agrees_with_brute_force(constraints, rounds):
    random = Random(f"{constraints}{rounds}")
    for _ in range(rounds):
        alignment = random.choice([1, 1, 2])
        blocks = oracle.random_blocks(random, random.randint(2, 9), constraints, alignment=alignment)
        size = oracle.smallest_size(blocks, alignment)
        plan = tn.plan(blocks, alignment=alignment)
        assert oracle.is_valid(blocks, plan.offsets, alignment), blocks
        assert (plan.size, plan.lower_bound, plan.optimal) == (size, oracle.peak(blocks), True), blocks
        problem = make_problem(blocks, alignment)
        offsets = problem.offsets_of(blocks, _native.decide(problem.columns(), size))
        assert checked_plan(tuple(blocks), offsets, alignment).size == size, blocks
        assert _native.decide(problem.columns(), size - 1) is None, blocks


def test_the_verifier_agrees_with_brute_force():
    random, verdicts = Random(0), []
    for _ in range(600):
        blocks = tuple(oracle.random_blocks(random, 9))
        offsets = dict(tn.plan(blocks, strategy="greedy").offsets)
        members, _ = random.choice(oracle.bodies(blocks))
        distance = random.randint(-4, 4)
        for block, _ in members[random.random() < 0.2 :]:
            offsets[block.id] += distance
        verdicts.append(oracle.is_valid(blocks, offsets))
        if verdicts[-1]:
            assert checked_plan(blocks, offsets).lower_bound == oracle.peak(blocks)
        else:
            with pytest.raises(tn.InvalidPlanError):
                checked_plan(blocks, offsets)
    assert 100 < sum(verdicts) < 500


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize(("count", "times"), [(40, 25), (300, 200), (1500, 1000)])
def test_meets_every_constraint(strategy, count, times):
    random = Random(count)
    for _ in range(1500 // count):
        constraints = CONSTRAINTS if count < 100 else ("alignment", "gaps")
        blocks = oracle.random_blocks(random, count, constraints, times=times, largest=12, alignment=2)
        plan = tn.plan(blocks, strategy=strategy, alignment=2, effort=count * 1e-5)
        assert oracle.is_valid(blocks, plan.offsets, 2)


def test_solves_jigsaws_that_greedy_misses():
    missed = 0
    for seed in range(20):
        blocks = oracle.jigsaw(Random(seed), 40)
        assert tn.plan(blocks).size == 64
        missed += tn.plan(blocks, strategy="greedy").size > 64
    assert missed > 10


def test_proves_banded_networks_optimal():
    for seed in range(10):
        blocks = oracle.banded_network(Random(seed), 8)
        plan = tn.plan(blocks)
        assert plan.optimal
        assert placed_size(blocks, effort=1) == (plan.size, plan.size)


def test_a_group_frees_bytes_that_a_family_would_hold():
    views = [
        Block(b.id, b.lower, b.upper, b.size, alias_of="image", alias_offset=b.shift) for b in BANDS[1:3]
    ]
    assert tn.plan([Block("image", 0, 1, 1000), *views, BANDS[3]]).size == 2000
    plan = tn.plan(BANDS)
    assert (plan.size, plan.lower_bound, plan.optimal) == (1100, 1100, True)
    live = verifier.check(plan.blocks, plan.offsets).live_at_peak()
    assert [(block.id, block.size) for block in live] == [("result", 1000), ("rest", 100)]


def test_groups_interlock():
    blocks = [
        GroupedBlock(f"{group}{time}", time, time + 1, 1, group=group, shift=(time + (group == "b")) % 2)
        for group in "ab"
        for time in (0, 1)
    ]
    assert tn.plan(blocks).size == 2


def test_groups_that_cannot_interlock_are_not_raised_a_byte_at_a_time():
    huge = 2**50
    blocks = [
        GroupedBlock("a0", 0, 1, huge, group="a"),
        GroupedBlock("a1", 1, 2, huge, group="a", shift=huge),
        GroupedBlock("b0", 0, 1, huge, group="b", shift=huge - 1),
        GroupedBlock("b1", 1, 2, huge, group="b"),
        Block("tall", 2, 3, 2 * huge + 9),
    ]
    plan = tn.plan(blocks, effort=1e-4)
    assert (plan.size, plan.optimal) == (4 * huge - 1, True)


@pytest.mark.parametrize("name", ["plan.json", "plan.csv"])
def test_a_plan_with_groups_is_saved_and_pickled(tmp_path, name):
    plan = tn.plan(BANDS)
    plan.save(tmp_path / name)
    assert tn.Plan.load(tmp_path / name) == pickle.loads(pickle.dumps(plan)) == plan
    if name == "plan.csv":
        assert tn.plan(tn.read_blocks(tmp_path / name)).offsets == plan.offsets


def test_the_verifier_names_a_member_out_of_place():
    with pytest.raises(tn.InvalidPlanError, match="'rest' is at 899, but its place beside 'image' is 900"):
        checked_plan(tuple(BANDS), {"image": 0, "top": 0, "rest": 899, "result": 1000})


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"size": 0}, "cannot be empty"),
        ({"gaps": [(1, 2)]}, "have gaps"),
        ({"alias_of": "image"}, "be an alias"),
        ({"shift": -1}, "shift must be at least 0"),
        ({"group": 7}, "must have a name"),
        ({"shift": 2**63 - 1}, r"limit is 2\*\*62"),
        ({"alignment": 8}, "'rest' starts 900 bytes"),
        ({"offset": 800}, "at -100"),
    ],
)
def test_refuses_members(changes, message):
    with pytest.raises(tn.InputError, match=message):
        tn.plan([replace(BANDS[0], alignment=8), replace(BANDS[2], **changes)])
