"""The exact search against brute force, and against itself with each pruning rule off."""

from random import Random

import pytest

import tenure as tn
from tenure.planning import _native
from tenure.planning.problem import make_problem
from tests import fuzzing
from tests.planning import oracle

RULES = ("overload", "sliding", "wasted_room", "backjumping")
SETTINGS = [{}, *({rule: False} for rule in RULES)]
ALL_OFF = dict.fromkeys(RULES, False)
MIXES = [(), *((name,) for name in oracle.CONSTRAINTS), ("alignment", "pins"), oracle.CONSTRAINTS]


def assert_smallest(blocks, size, alignment, settings):
    problem = make_problem(blocks, alignment)
    for rules in settings:
        offsets = problem.offsets_of(blocks, _native.decide(problem.columns(), size, **rules))
        assert oracle.is_valid(blocks, offsets, alignment), (rules, blocks)
        assert max(offsets[block.id] + block.size for block in blocks) == size, (rules, blocks)
        assert _native.decide(problem.columns(), size - 1, **rules) is None, (rules, blocks)


@pytest.mark.parametrize("alignment", [1, 2])
@pytest.mark.parametrize("constraints", MIXES, ids="+".join)
@fuzzing.rounds(80, 800)
def test_agrees_with_brute_force(constraints, alignment, rounds):
    random = Random(f"{constraints}{alignment}")
    for _ in range(rounds):
        blocks = oracle.random_blocks(random, random.randint(1, 8), constraints, alignment=alignment)
        size = oracle.smallest_size(blocks, alignment)
        assert_smallest(blocks, size, alignment, [*SETTINGS, ALL_OFF])
        plan = tn.plan(blocks, alignment=alignment)
        assert (plan.size, plan.lower_bound, plan.optimal) == (size, oracle.peak(blocks), True), blocks


@pytest.mark.parametrize("constraints", MIXES, ids="+".join)
@fuzzing.rounds(60, 600)
def test_no_rule_changes_the_answer_where_the_search_backtracks(constraints, rounds):
    random = Random(str(constraints))
    for _ in range(rounds):
        alignment = random.choice([1, 1, 4])
        blocks = oracle.random_blocks(random, 11, constraints, times=14, largest=9, alignment=alignment)
        plan = tn.plan(blocks, alignment=alignment)
        assert plan.optimal
        assert_smallest(blocks, plan.size, alignment, SETTINGS)


@pytest.mark.parametrize("rules", SETTINGS, ids=str)
def test_no_rule_loses_a_perfect_packing(rules):
    for seed in range(100):
        blocks = oracle.perfect_packing(Random(seed), 18, height=32, rows=4)
        problem = make_problem(blocks, 1)
        offsets = problem.offsets_of(blocks, _native.decide(problem.columns(), 32, **rules))
        assert oracle.is_valid(blocks, offsets)
        assert max(offsets[block.id] + block.size for block in blocks) == 32
