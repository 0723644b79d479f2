"""Pins and gaps by the thousand must neither make planning quadratic nor outlast a time limit."""

import time

import pytest

import tenure as tn
from tests.planning import crowds

# These take about a second at most. A placer that visits every pin for every block takes a minute.
MOST_SECONDS = 8


def timed_plan(blocks, **options):
    started = time.process_time()
    plan = tn.plan(blocks, **options)
    assert time.process_time() - started < MOST_SECONDS
    return plan


@pytest.mark.parametrize("options", [{"time_limit": 0, "effort": 1e6}, {"strategy": "best-fit"}], ids=str)
@pytest.mark.parametrize("crowd", crowds.ALL)
def test_the_first_plan_comes_soon(crowd, options):
    timed_plan(crowd(20_000), **options)


@pytest.mark.parametrize("options", [{"strategy": "greedy"}, {"effort": 0.01, "time_limit": 0.5}], ids=str)
def test_the_plan_that_replaces_a_slow_one_is_still_good(options):
    plan = timed_plan(crowds.brief_pins_under_long_blocks(20_000), **options)
    assert plan.size < 1.001 * plan.lower_bound


def test_a_hurried_plan_still_uses_gaps():
    plan = timed_plan(crowds.long_gaps(10_000), time_limit=0)
    assert plan.size < 1.3 * plan.lower_bound
