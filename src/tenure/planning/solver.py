"""`plan`: checks its arguments, runs the native solver and has the result verified."""

import math
import numbers
import operator
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

from tenure.errors import DoesNotFitError, InputError
from tenure.planning import _native, verifier
from tenure.planning.block import Block, as_blocks, as_integer
from tenure.planning.problem import make_problem
from tenure.planning.result import Plan, checked_plan

STRATEGIES = {
    "auto": _native.Strategy.AUTO,
    "greedy": _native.Strategy.GREEDY,
    "best-fit": _native.Strategy.BEST_FIT,
}

# The steps of the solver's inner loops that an effort of 1 buys.
_WORK_PER_EFFORT = 800_000_000
_MOST_WORK = 2**62
_MOST_NAMED = 8

Watcher = Callable[[int, int, float], bool]
"""Takes the best size (0 if none yet), the bound and the share of the effort spent. True ends the search."""

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)


@contextmanager
def watching(watcher: Watcher) -> Iterator[None]:
    """Have each search in this context call `watcher` about ten times a second."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def plan(
    blocks: Iterable[Block],
    *,
    capacity: int | None = None,
    alignment: int = 1,
    strategy: str = "auto",
    effort: float = 1.0,
    time_limit: float | None = None,
) -> Plan:
    """Give each block an offset, so that blocks live at the same time never share a byte.

    Args:
        blocks: Up to 5 million blocks.
        capacity: The most bytes that the arena may take. The search stops at the first plan that fits.
        alignment: Every block but an alias lies at a multiple of this, as well as of its own alignment.
        strategy: "auto" searches for the smallest arena. "greedy" takes the best of a few fixed orders,
            and "best-fit" places blocks as they begin, like `OffsetAllocator`.
        effort: How much "auto" may search; 1 is some seconds. It counts work, not time,
            so the same arguments give the same plan on every machine.
        time_limit: Seconds after which to settle for the best plan so far.

    Raises:
        InputError: An argument is not valid, or the blocks contradict each other.
        DoesNotFitError: No plan within `capacity` exists, or none was found.
    """
    started = time.monotonic()
    try:
        if not isinstance(strategy, str) or strategy not in STRATEGIES:
            raise InputError(f"strategy must be one of {', '.join(map(repr, STRATEGIES))}, not {strategy!r}")
        capacity = None if capacity is None else as_integer(capacity, "capacity", 0)
        alignment = as_integer(alignment, "alignment", 1)
        work = _work_for(as_amount(effort, "effort"))
        seconds = math.inf if time_limit is None else as_amount(time_limit, "time_limit")
        blocks = as_blocks(blocks)
        problem = make_problem(blocks, alignment)
    except InputError as error:
        raise InputError(f"plan: {error}") from None
    item_offsets, bound = _native.solve(
        problem.columns(),
        strategy=STRATEGIES[strategy],
        capacity=capacity,
        work=work,
        seconds=seconds - (time.monotonic() - started),
        watcher=_watcher.get(),
    )
    best = checked_plan(blocks, problem.offsets_of(blocks, item_offsets), alignment, bound)
    if capacity is not None and best.size > capacity:
        raise _does_not_fit(best, capacity, capacity < max(bound, best.lower_bound), strategy)
    return best


def placed_size(blocks: Sequence[Block], *, effort: float, goal: int | None = None) -> tuple[int, int]:
    """The size of the plan that `plan` would find, and a size below which there is none.

    This is for searches that compare many sets of blocks. It makes no `Plan`, and so verifies nothing.
    It stops at the first plan of at most `goal` bytes.
    """
    problem = make_problem(blocks, 1)
    offsets, bound = _native.solve(
        problem.columns(),
        strategy=_native.Strategy.AUTO,
        capacity=goal,
        work=_work_for(effort),
        seconds=math.inf,
        watcher=None,
    )
    return max(map(operator.add, offsets, problem.sizes), default=0), bound


def _work_for(effort: float) -> int:
    return int(min(effort * _WORK_PER_EFFORT, _MOST_WORK))


def as_amount(value: object, name: str) -> float:
    if not isinstance(value, numbers.Real) or isinstance(value, bool) or value < 0 or value != value:
        raise InputError(f"{name} must be a number that is not negative, not {value!r}")
    return float(value) if value < _MOST_WORK else math.inf


def _does_not_fit(best: Plan, capacity: int, proved: bool, strategy: str) -> DoesNotFitError:
    usage = verifier.check(best.blocks, best.offsets)
    live = usage.live_at_peak()
    names = [f"{block.id!r} ({block.size})" for block in live[:_MOST_NAMED]]
    if live[_MOST_NAMED:]:
        names.append(f"and {len(live) - _MOST_NAMED} more")
    if proved:
        verdict = f"fitting in {capacity} bytes is proved impossible"
    else:
        remedy = "more effort or time" if strategy == "auto" else 'the strategy "auto"'
        verdict = f"a plan within {capacity} bytes was not found, though {remedy} may find one"
    return DoesNotFitError(
        f"plan: {verdict}. The best plan takes {best.size} bytes. At the peak, at time {usage.peak_time}, "
        f"{usage.peak} bytes are live: {', '.join(names) or 'no blocks'}",
        proved=proved,
        best_size=best.size,
        lower_bound=best.lower_bound,
        ids=[block.id for block in live],
    )
