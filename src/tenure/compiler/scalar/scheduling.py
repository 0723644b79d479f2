"""Removes what is dead from a scalar graph, and orders the rest so that few values are alive at once.

Products and factorisations are anchors, and keep the order in which they were written. All else runs just
before its first use. A store or a check runs as soon as its value is there. Long sums advance together, term
by term, so that `J @ J.T` and `J @ r` use each column of J while it is in registers.
"""

from collections import defaultdict
from collections.abc import Sequence

from tenure.compiler.scalar.graph import Check, Loop, Part, Scalar, Statement, Store, Stretch, walk

# How many of its first inputs make an operation's result NaN or infinite whenever they are.
_PROPAGATING = {"fma": 3, "fnma": 3, "add": 2, "subtract": 2, "multiply": 2}
_PROPAGATING |= dict.fromkeys(("negative", "absolute", "sqrt", "divide"), 1)
# A rough model of a core, in cycles.
_LATENCIES = {"divide": 12, "sqrt": 16} | dict.fromkeys(("add", "subtract", "multiply", "fma", "fnma"), 4)
_PER_CYCLE = 3
_TOGETHER = 4  # How many terms of a long sum are computed side by side, to hide one another's latency.


def schedule(parts: list[Part]) -> None:
    stretches = [part for part in walk(parts) if isinstance(part, Stretch)]
    loops = [part for part in walk(parts) if isinstance(part, Loop)]
    for stretch in stretches:
        _drop_implied_checks(stretch)
    live = _live(stretches, loops)
    for loop in loops:
        loop.carries = [carry for carry in loop.carries if carry.value in live]
    for stretch in stretches:
        stretch.statements = _ordered(
            [x for x in stretch.statements if not isinstance(x, Scalar) or x in live]
        )


def _drop_implied_checks(stretch: Stretch) -> None:
    """If a + b c is finite then so are a, b and c, which need no checks of their own."""
    checked = {x.value for x in stretch.statements if isinstance(x, Check)}
    implied: set[Scalar] = set()
    for x in reversed(stretch.statements):
        if isinstance(x, Scalar) and (x in checked or x in implied):
            implied.update(x.inputs[: _PROPAGATING.get(x.operation, 0)])
    kept: list[Statement] = []
    for x in stretch.statements:
        if not isinstance(x, Check):
            kept.append(x)
        elif x.value not in implied:
            kept.append(x)
            implied.add(x.value)
    stretch.statements = kept


def _live(stretches: list[Stretch], loops: list[Loop]) -> set[Scalar]:
    carries = {carry.value: (carry.first, carry.following) for loop in loops for carry in loop.carries}
    pending = [x.value for stretch in stretches for x in stretch.statements if not isinstance(x, Scalar)]
    pending += [mask for loop in loops for mask in (loop.proceed, loop.mask) if mask]
    live: set[Scalar] = set()
    while pending:
        if (scalar := pending.pop()) not in live:
            live.add(scalar)
            pending += scalar.inputs or carries.get(scalar, ())
    return live


def _ordered(statements: list[Statement]) -> list[Statement]:
    waiting, order = set(statements), []
    # Two stores to one place keep their order, since only the last of them is made at all.
    last = {x.place: x for x in statements if isinstance(x, Store)}
    effects: dict[Statement, list[Statement]] = defaultdict(list)
    for x in statements:
        if isinstance(x, Store) and last[x.place] is not x:
            last[x.place].after += x.after
            waiting.remove(x)
        elif not isinstance(x, Scalar):
            effects[x.value].append(x)

    def run(root: Statement) -> None:
        pending = [root]
        while pending:
            x = pending[-1]
            if x not in waiting:
                pending.pop()
                continue
            if missing := [y for y in _needs(x) if y in waiting]:
                pending += missing
                continue
            waiting.remove(x)
            order.append(pending.pop())
            pending += effects.get(x, ())

    terms = _terms(statements)
    for x in statements:
        if not isinstance(x, Scalar):
            run(x)
        elif x.is_anchor:
            start, together = len(order), terms.pop(x.term // _TOGETHER, []) if x.term else []
            for y in (x, *together):
                run(y)
            if together and waiting_ratio(Stretch(order[start:])) > 1:
                order[start:] = _by_depth(order[start:])
    for x in reversed([x for x in statements if x in waiting]):
        run(x)
    return order


def _needs(x: Statement) -> Sequence[Scalar]:
    return x.inputs if isinstance(x, Scalar) else [x.value, *getattr(x, "after", ())]


def _by_depth(order: list[Statement]) -> list[Statement]:
    """Interleaves the chains of statements that do not depend on one another."""
    depths: dict[Statement, int] = {}
    for x in order:
        depths[x] = 1 + max((depths.get(y, 0) for y in _needs(x)), default=0)
    return sorted(order, key=depths.__getitem__)


def _terms(statements: list[Statement]) -> dict[int, list[Scalar]]:
    """The terms of long sums, in groups of neighbouring indices. One that needs a later term is left out."""
    latest: dict[Scalar, int] = {}
    terms: dict[int, list[Scalar]] = {}
    scalars = [x for x in statements if isinstance(x, Scalar)]
    for x in scalars if any(x.term for x in scalars) else ():
        latest[x] = max([x.term or 0, *(latest.get(y, 0) for y in x.inputs)])
        if latest[x] == x.term:
            terms.setdefault(latest[x] // _TOGETHER, []).append(x)
    return terms


def waiting_ratio(stretch: Stretch) -> float:
    """How many times longer the stretch's critical path is than the time that a core takes to issue it."""
    ready: dict[Scalar, int] = {}
    for x in stretch.statements:
        if isinstance(x, Scalar):
            ready[x] = max((ready.get(y, 0) for y in x.inputs), default=0) + _LATENCIES.get(x.operation, 1)
    return max(ready.values(), default=0) * _PER_CYCLE / max(len(stretch.statements), 1)
