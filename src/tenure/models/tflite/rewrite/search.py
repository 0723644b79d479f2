"""The search for the rewrite with the smallest arena, or for the cheapest one that fits.

The arena is the highest peak of any stage plus the persistent bytes of all the stages, and finer splits
trade one for the other. So the search sets a limit on the peak, routes under it at the least cost, and tries
many limits. The best routes are then judged by a plan of the whole model.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from tenure.models.tflite.arena.cpus import Cpu
from tenure.models.tflite.model import Model
from tenure.models.tflite.rewrite.appraisal import Appraiser, Cost, Move, Rewrite
from tenure.models.tflite.rewrite.bands import Bands
from tenure.models.tflite.rewrite.route import Price, Router
from tenure.models.tflite.work import multiply_adds
from tenure.planning.solver import Watcher

# The work that an effort of 1 buys, and the shares of those for routing and for meeting `ram`.
_WORK_PER_EFFORT = 500_000
_ROUTING_SHARE, _FITTING_SHARE = 0.8, 0.5
# The ratio of each limit to the one before. Fine passes reach some way to each side of the best peak so far,
# and say whether to even out the bands.
_COARSE_STEP = 0.85
_FINE_PASSES = ((0.75, 0.96, False), (0.85, 0.97, True), (0.95, 0.99, True))
_MOST_FINALISTS = 8
# A hundredth more arithmetic is worth this share of the arena, or this many operators.
_ARENA_PER_PERCENT, _OPERATORS_PER_PERCENT = 0.001, 2

Route = tuple[Move, ...]


@dataclass(frozen=True)
class Terms:
    """What the user asks of a rewrite.

    Attributes:
        ram: An arena that is small enough, as `whole_arena` estimates it.
        operators: Those that may be added to the model's own. None allows any.
    """

    cpu: Cpu
    ram: int | None
    operators: Collection[str] | None
    max_extra_macs: float
    effort: float


def search(model: Model, terms: Terms, watch: Watcher) -> Rewrite:
    """The best rewrite that was found. It has the model's own main subgraph if none is better than that."""
    if terms.ram is None:
        return _Search(model, terms, watch).smallest()
    cheapest = _Search(model, terms, watch).cheapest(terms.ram)
    if cheapest.arena <= terms.ram:
        return cheapest
    # This search starts afresh, so that any arena which is reached without `ram` is also reached with it.
    return min(cheapest, _Search(model, terms, watch).smallest(), key=_arena)


class _Search:
    def __init__(self, model: Model, terms: Terms, watch: Watcher) -> None:
        self._terms, self._watch = terms, watch
        self._macs = max(multiply_adds(model.nodes), 1)
        self._budget = terms.effort * _WORK_PER_EFFORT
        self._appraiser = appraiser = Appraiser(model, terms.cpu, terms.operators)
        self._folded = appraiser.rewrite(appraiser.unsplit)
        self._best = min(appraiser.whole(model.main), self._folded, key=_arena)
        self._input_bytes = sum(tensor.size for tensor in model.main.inputs if tensor.is_regular)
        self._stopped = False
        self._router = Router(
            appraiser, terms.max_extra_macs * self._macs, lambda: self._may_go_on(_ROUTING_SHARE)
        )

    def cheapest(self, ram: int) -> Rewrite:
        """Lower the limit until the route with the fewest operators fits, with what it adds."""
        limit = room = ram - (self._folded.arena - self._folded.planned)
        while self._best.arena > ram and self._may_go_on(_FITTING_SHARE):
            route = self._route(limit, lambda cost: cost.operators, _OPERATORS_PER_PERCENT, even=True)
            if route is None:
                break
            if _total(route) <= room:
                self._judge(route)
            limit = min(_peak(route) - 1, room - (_total(route) - _peak(route)))
        return self._best

    def smallest(self) -> Rewrite:
        routes = [self._folded.moves]

        def descend(limit: int, step: float, lowest: float, even: bool) -> None:
            while limit > lowest and self._may_go_on(_ROUTING_SHARE):
                best = min(map(_total, routes))
                # A route that adds more than this loses to the best, unless a lower limit would find it too.
                ceiling = best - limit * step
                route = self._route(
                    limit, lambda cost: cost.persistent, best * _ARENA_PER_PERCENT, even, ceiling
                )
                routes.extend([route] if route else [])
                limit = min(int(limit * step), _peak(route) - 1 if route else limit)

        top = _peak(routes[0]) - 1
        descend(top, _COARSE_STEP, self._input_bytes * _COARSE_STEP, even=False)
        for reach, step, even in _FINE_PASSES:
            near = _peak(min(routes, key=_total))
            descend(min(int(near / reach), top), step, near * reach, even)
        first, *others = sorted(dict.fromkeys(routes), key=_total)[:_MOST_FINALISTS]
        self._judge(first)
        for route in others:
            if self._may_go_on():
                self._judge(route)
        return self._best

    def _may_go_on(self, share: float = 1) -> bool:
        spent = self._appraiser.work / self._budget if self._budget else 1
        self._stopped = self._stopped or self._watch(self._best.arena, 0, min(spent, 1))
        return spent < share and not self._stopped

    def _route(
        self, limit: int, base: Price, per_percent: float, even: bool, ceiling: float = math.inf
    ) -> Route | None:
        """The cheapest route, where the price of arithmetic is raised until it keeps within its allowance."""
        for factor in (1, 8, 64, 4096):
            rate = factor * per_percent * 100 / self._macs

            def price(cost: Cost, rate: float = rate) -> float:
                return base(cost) + rate * max(cost.macs, 0)

            allowance = rate * self._terms.max_extra_macs * self._macs if factor > 1 else 0
            moves = self._router.cheapest(limit, price, ceiling + allowance, even)
            if moves is None or self._is_allowed(moves):
                return None if moves is None else tuple(moves)
        return None

    def _is_allowed(self, moves: Sequence[Move]) -> bool:
        return sum(move.added.macs for move in moves) <= self._terms.max_extra_macs * self._macs

    def _judge(self, route: Route) -> None:
        """Plan a route whole, and keep it if it is the best. Stages are turned while the plan falls short."""
        if _total(route) + self._folded.arena - self._folded.planned >= self._best.arena:
            return
        rewrite = self._appraiser.rewrite(self._alternated(route))
        for index in range(len(route)):
            if rewrite.planned > _peak(route) and self._may_go_on():
                turned = self._turned(rewrite.moves, index)
                rewrite = min(rewrite, self._appraiser.rewrite(turned), key=_arena) if turned else rewrite
        self._best = min(self._best, rewrite, key=_arena)

    def _alternated(self, route: Route) -> Route:
        """Give the stages the directions in which they can follow one another, which no lower bound shows.

        A stage that runs down the image writes its output just below the input that it frees, so it moves the
        image to the low end of the arena. The next has room only if it runs upward, and moves it back.
        """
        is_low = None
        for index, move in enumerate(route):
            if isinstance(move.split, Bands):
                is_low = move.split.upward if is_low is None else is_low
                if move.split.upward != is_low:
                    route = self._turned(route, index) or route
            last = move.stage.nodes[-1]
            if is_low is not None and (move.split or not (last.overwrites or last.view_of)):
                is_low = not is_low
        return route

    def _turned(self, route: Route, index: int) -> Route | None:
        """The route with one stage running the other way, if it can."""
        old = route[index]
        move = self._appraiser.move(old.stage, old.split.turned()) if isinstance(old.split, Bands) else None
        turned = move and (*route[:index], move, *route[index + 1 :])
        return turned if turned and self._is_allowed(turned) else None


def _arena(rewrite: Rewrite) -> int:
    return rewrite.arena


def _peak(route: Route) -> int:
    return max((move.peak for move in route), default=0)


def _total(route: Route) -> int:
    return _peak(route) + sum(move.added.persistent for move in route)
