import itertools
import os
import pickle
import signal
import threading
import time
from dataclasses import replace
from random import Random

import pytest

import tenure as tn
from tenure import Block
from tenure.planning.solver import STRATEGIES, watching
from tests import fuzzing
from tests.planning import oracle

every_strategy = pytest.mark.parametrize("strategy", STRATEGIES)

# Three bytes are live at the peak, but the pin leaves only one beneath it.
ABOVE_THE_BOUND = [Block("low", 0, 2, 1, offset=1), Block("pair", 0, 1, 2)]


def endless():
    """No plan reaches the bound, and far too many come close to rule them all out."""
    random = Random(0)
    return [
        Block(str(k), k % 7, 8 + k % 5, random.randint(1000, 9000), alignment=random.choice([64, 81, 125]))
        for k in range(80)
    ]


def scattered(seed, count, longest):
    random = Random(seed)
    return [Block(str(k), k, k + random.randint(1, longest), random.randint(1, 4096)) for k in range(count)]


@every_strategy
@pytest.mark.parametrize("alignment", [1, 8])
@fuzzing.rounds(40, 400)
def test_meets_every_constraint(strategy, alignment, rounds):
    random = Random(alignment)
    for _ in range(rounds):
        blocks = oracle.random_blocks(random, 40, times=25, largest=50, alignment=alignment)
        plan = tn.plan(iter(blocks), strategy=strategy, alignment=alignment, effort=1e-4)
        assert plan.blocks == tuple(blocks)
        assert oracle.is_valid(blocks, plan.offsets, alignment)
        assert plan.size == max(plan.offsets[block.id] + block.size for block in blocks)
        assert plan.lower_bound == oracle.peak(blocks)


@pytest.mark.parametrize("strategy", ["greedy", "best-fit"])
@fuzzing.rounds(300, 3000)
def test_says_optimal_only_when_it_is(strategy, rounds):
    random = Random(0)
    for _ in range(rounds):
        alignment = random.choice([1, 2])
        blocks = oracle.random_blocks(random, 6, alignment=alignment)
        plan = tn.plan(blocks, strategy=strategy, alignment=alignment)
        assert not (plan.optimal and oracle.fits(blocks, plan.size - 1, alignment))


@every_strategy
def test_uses_gaps_and_the_room_under_pins(strategy):
    blocks = [Block("a", 0, 9, 8, gaps=[(3, 6)]), Block("b", 3, 6, 8), Block("pinned", 1, 8, 4, offset=8)]
    assert tn.plan(blocks, strategy=strategy).offsets == {"a": 0, "b": 0, "pinned": 8}


@every_strategy
def test_an_alias_keeps_its_whole_root_alive(strategy):
    blocks = [Block("root", 0, 1, 8), Block("view", 4, 6, 2, alias_of="root", alias_offset=6)]
    for lower in (2, 5):
        assert tn.plan([*blocks, Block("other", lower, lower + 1, 4)], strategy=strategy).size == 12


@every_strategy
def test_nothing_to_place(strategy):
    for blocks in ([], [Block("a", 0, 1, 0)], [Block("a", 0, 1, 0, alignment=8), Block("b", 0, 1, 0)]):
        plan = tn.plan(blocks, strategy=strategy, capacity=0)
        assert (plan.size, plan.lower_bound, plan.optimal) == (0, 0, True)


@every_strategy
def test_sizes_and_times_have_64_bits(strategy):
    blocks = [Block(str(k), -(2**63) + 1 + k, 2**63 - 1 - k, 2**60 + k) for k in range(3)]
    assert tn.plan(blocks, strategy=strategy).size == 3 * 2**60 + 3


def test_reaches_the_bound_on_perfect_packings_that_greedy_misses():
    for seed in range(8):
        blocks = oracle.perfect_packing(Random(seed), 150)
        plan = tn.plan(blocks)
        assert (plan.size, plan.optimal) == (1024, True)
        assert tn.plan(blocks, strategy="greedy").size > 1024


def test_repairs_an_instance_too_large_to_search():
    blocks = scattered(2, 5000, 80)
    plan = tn.plan(blocks)
    assert plan.size == plan.lower_bound < tn.plan(blocks, strategy="greedy").size


def test_proves_a_large_instance_from_a_small_part_of_it():
    chain = [Block(f"link{k}", k, k + 2, 1) for k in range(6000)]
    knot = [Block(id, 3000, 3001, 5, alignment=4) for id in "abc"]
    plan = tn.plan(chain + knot, effort=0.01)
    assert (plan.size, plan.lower_bound, plan.optimal) == (21, 17, True)


def test_repair_and_reordering_meet_every_constraint():
    random = Random(1)
    for _ in range(3):
        blocks = oracle.random_blocks(random, 400, times=120, largest=200)
        plan = tn.plan(blocks, effort=0.01)
        assert oracle.is_valid(blocks, plan.offsets)
        assert plan.size <= tn.plan(blocks, strategy="greedy").size


@pytest.mark.parametrize("strategy", ["greedy", "auto"])
def test_blocks_of_one_size_need_no_search(strategy):
    blocks = [replace(block, size=48) for block in scattered(0, 3000, 200)]
    assert tn.plan(blocks, strategy=strategy, effort=0).optimal


def test_the_size_does_not_depend_on_order_direction_or_scale():
    blocks = oracle.perfect_packing(Random(0), 500, rows=30)
    size = tn.plan(blocks, effort=0.002).size
    assert size > 1024
    changed = [Block(block.id, -7 * block.upper, -7 * block.lower, 3000 * block.size) for block in blocks]
    Random(0).shuffle(changed)
    assert tn.plan(changed, effort=0.002).size == 3000 * size


def test_one_input_gives_one_plan(python):
    script = """
        import tenure as tn
        from tests.planning.test_solver import endless
        print(tn.plan(endless(), effort=0.003).offsets)
    """
    here = str(tn.plan(endless(), effort=0.003).offsets)
    assert python(script, PYTHONHASHSEED="7", OMP_NUM_THREADS="1", TENURE_ISA="baseline") == here


@pytest.mark.parametrize("name", "ABCEFGHIK")
def test_proves_minimalloc_instances(data, name):
    plan = tn.plan(tn.read_blocks(data / f"lifetimes/minimalloc/{name}.1048576.csv"))
    assert (plan.size, plan.optimal) == (1039360 if name == "C" else 1048576, True)


@pytest.mark.parametrize(
    ("name", "capacity"),
    [
        ("minimalloc/D.1048576", 1033216),
        ("minimalloc/J.1048576", 1029120),
        ("idealloc/G_1", 3030937746),
        ("idealloc/resnet50", 1515472556),
        ("idealloc/pangu_2.6B", 5572042815),
        ("idealloc/S_1", 1519462900),
        ("idealloc/Y_1", 497261190115),
    ],
)
def test_fits_the_best_sizes_known(data, name, capacity):
    assert tn.plan(tn.read_blocks(data / f"lifetimes/{name}.csv"), capacity=capacity).size <= capacity


def test_stops_at_the_first_plan_that_fits():
    blocks = oracle.perfect_packing(Random(0), 150)
    assert 1024 < tn.plan(blocks, capacity=10_000).size <= 10_000


def test_below_the_bound_is_impossible_and_the_peak_is_named():
    blocks = [Block("small", 0, 3, 2), Block("large", 2, 4, 6), Block("late", 4, 5, 1)]
    with pytest.raises(
        tn.DoesNotFitError, match=r"proved impossible.* 8 bytes.*'large' \(6\), 'small'"
    ) as caught:
        tn.plan(blocks, capacity=7)
    error = pickle.loads(pickle.dumps(caught.value))
    assert (error.proved, error.best_size, error.lower_bound, error.ids) == (True, 8, 8, ["large", "small"])


def test_search_can_prove_a_capacity_above_the_bound_impossible():
    with pytest.raises(tn.DoesNotFitError, match="proved impossible") as caught:
        tn.plan(ABOVE_THE_BOUND, capacity=3)
    assert (caught.value.best_size, caught.value.lower_bound) == (4, 3)


@pytest.mark.parametrize("options", [{"effort": 0}, {"strategy": "greedy"}])
def test_not_found_is_not_impossible(options):
    with pytest.raises(tn.DoesNotFitError, match="not found") as caught:
        tn.plan(oracle.perfect_packing(Random(0), 150), capacity=1024, **options)
    assert not caught.value.proved


@pytest.mark.parametrize("seconds", [0, 0.05])
def test_the_time_limit_ends_an_endless_search(seconds):
    assert not tn.plan(endless(), effort=float("inf"), time_limit=seconds).optimal


def test_a_watcher_sees_progress_and_can_stop_or_fail():
    seen = []
    with watching(lambda *figures: seen.append(figures) or True):
        plan = tn.plan(endless(), effort=1e6)
    size, bound, share = seen[0]
    assert plan.lower_bound <= bound < plan.size <= size and 0 < share < 1
    with watching(lambda *figures: 1 / 0), pytest.raises(ZeroDivisionError):
        tn.plan(endless(), effort=1e6)


def test_another_thread_runs_meanwhile_and_ctrl_c_raises():
    threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT)).start()
    started = time.monotonic()
    with pytest.raises(KeyboardInterrupt):
        tn.plan(endless(), effort=1e6, time_limit=60)
    assert time.monotonic() - started < 50


def test_a_plan_pickles():
    plan = tn.plan(ABOVE_THE_BOUND)
    assert pickle.loads(pickle.dumps(plan)) == plan


A = Block("a", 0, 4, 8)


@pytest.mark.parametrize(
    ("blocks", "message"),
    [
        ([A, A], "duplicate id 'a'"),
        ([replace(A, alias_of="a")], "alias cycle: 'a'"),
        ([replace(A, alias_of="b"), Block("b", 0, 1, 8, alias_of="a")], "alias cycle: 'a' -> 'b'"),
        ([replace(A, alias_of="gone")], "no block has that id"),
        ([A, Block("v", 0, 1, 4, alias_of="a", alias_offset=5)], "'v' does not lie inside 'a'"),
        (
            [replace(A, offset=0), Block("b", 3, 5, 1, offset=7)],
            "clashing pins: blocks 'a' at 0 and 'b' at 7",
        ),
        ([replace(A, offset=0), Block("v", 0, 1, 1, alias_of="a", offset=1)], "clashing pins"),
        ([A, Block("v", 0, 1, 1, alias_of="a", alias_offset=4, offset=1)], "root at -3"),
        ([replace(A, offset=2, alignment=4)], "'a' is pinned at 2"),
        (
            [replace(A, alignment=4), Block("v", 0, 1, 2, alias_of="a", alias_offset=1, alignment=2)],
            "'v' starts 1",
        ),
        ([replace(A, size=2**62), Block("b", 0, 1, 1)], r"limit is 2\*\*62"),
        ([("a", 0, 1, 1)], "only Block"),
        ("blocks.csv", "read_blocks"),
        (None, "iterable"),
        (itertools.repeat(A), "5,000,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refuses_blocks(blocks, message):
    with pytest.raises(tn.InputError, match=message):
        tn.plan(blocks)


@pytest.mark.parametrize(
    "option",
    [
        {"strategy": "fast"},
        {"capacity": -1},
        {"capacity": "1MiB"},
        {"alignment": 0},
        {"effort": -1},
        {"effort": float("nan")},
        {"time_limit": "1"},
    ],
    ids=str,
)
def test_refuses_options(option):
    with pytest.raises(tn.InputError, match=f"plan: {next(iter(option))} must"):
        tn.plan([A], **option)
