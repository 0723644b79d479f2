"""Where each place of a scalar graph lies: in a lane's row of the stage, in its common part, or elsewhere."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from contextlib import contextmanager

from tenure.compiler.lowering.program import Program
from tenure.compiler.scalar.graph import Loop, Place, ScalarGraph, Store, Stretch
from tenure.cuda.elements import TYPES
from tenure.cuda.scalar.transfers import Access, Run, accesses, joined_up, loaded, order_of, runs_of
from tenure.cuda.source import inline_constants
from tenure.planning import Block, plan

_PLANNING_EFFORT = 1e-4
_CELLS = -1  # Stands for the argument in a run of scratch.


class Row:
    """The slots of one lane. A block of them lives from its first mention to its last."""

    def __init__(self) -> None:
        self._blocks: dict[Hashable, Block] = {}
        self._now = 0

    def slot(self, owner: Hashable, size: int = 1) -> str:
        """The name of a constant, which `pack` defines as the first of the owner's slots."""
        block = self._blocks.get(owner) or Block(f"s{len(self._blocks)}", self._now, self._now + 1, size)
        self._now += 1
        self._blocks[owner] = Block(block.id, block.lower, self._now, block.size)
        return block.id

    @contextmanager
    def loop(self) -> Iterator[None]:
        """What a loop takes from before it must last for all its turns."""
        start = self._now
        yield
        for owner, block in self._blocks.items():
            if block.lower < start < block.upper:
                self._blocks[owner] = Block(block.id, block.lower, self._now, block.size)

    def pack(self) -> tuple[int, list[str]]:
        """The pitch, and the definitions."""
        packed = plan(self._blocks.values(), effort=_PLANNING_EFFORT)
        definitions = [f"constexpr int {id} = {offset};" for id, offset in packed.offsets.items()]
        return packed.size and packed.size | 1, definitions


class Stage:
    """Gives each place its expression, and each run the statement that moves it.

    Attributes:
        copies: The common cells that the prologue only fills from an argument. They are read there instead.
    """

    def __init__(self, program: Program, graph: ScalarGraph) -> None:
        self._program, self.row = program, Row()
        touched = list(accesses(graph.prologue + graph.body))
        self.copies = _copies(graph, touched)
        spaces: dict[tuple[int | None, bool], list[Access]] = defaultdict(list)
        for x in touched:
            if x.place not in self.copies:
                spaces[x.place.argument, x.place.shared].append(x)
        if inline_constants(program):
            spaces.pop((len(program.arguments) - 1, True), None)

        self._runs: dict[tuple[int | None, bool], list[Run]] = defaultdict(list)
        for (index, shared), group in spaces.items():
            cells = (Run(_CELLS, x) for x in joined_up((x.reach for x in group), 0))
            self._runs[index, shared] = list(cells if index is None else runs_of(program, index, group))
        self.common_size, self._common = 0, {}
        for run in (run for (_, shared), runs in self._runs.items() if shared for run in runs):
            self._common[run] = self.common_size
            self.common_size += len(run.offsets)

    def element(self, place: Place, loop: Loop | None) -> tuple[str, bool]:
        """The expression for a place, and whether that is on the stage. `loop` is the one of its turn."""
        place = self.copies.get(place, place)
        run = self._run_at(place, loop)
        turn = "turn" if run is None or not run.loop else f"turn % {run.turns}"
        moved = f" + {turn} * {place.advance}" if place.advance else ""
        if run is None:
            return f"a{place.argument}[{place.offset}{moved}]", False
        offset = f"{place.offset - run.offsets.start}{moved}"
        if place.shared:
            return f"common[{self._common[run]} + {offset}]", True
        return f"row[{self._slot(run)} + {offset}]", True

    def is_at_hand(self, place: Place) -> bool:
        """Whether the body can cheaply read the place again at any time."""
        is_input = place.argument is not None and not self._program.is_output(place.argument)
        return not place.advance and (place.shared or (is_input and bool(self._run_at(place, None))))

    def fetches(self) -> list[str]:
        """The statements that start the kernel."""
        lines = [
            f"warp.fetch_common({slot}, a{run.argument} + {run.offsets.start}, {len(run.offsets)});"
            for run, slot in self._common.items()
            if run.argument != _CELLS
        ]
        lines += [self._move(run, "") for run in self._own(None, outputs=False)]
        self._keep_cells()
        return [*lines, "await_fetches();"] if lines else []

    def flushes(self, systems: str) -> list[str]:
        """The statements that end it."""
        self._keep_cells()
        lines = [self._move(run, systems) for run in self._own(None, outputs=True)]
        return ["__syncwarp();", *lines] if lines else []

    def _keep_cells(self) -> None:
        for run in self._runs[None, False]:
            self._slot(run)

    def keep_series(self, loop: Loop) -> None:
        """A run that the loop steps through needs its slots from before the first turn."""
        for x in accesses([loop]):
            if x.loop is loop and not x.place.shared and (run := self._run_at(x.place, loop)):
                self._slot(run)

    def start_turn(self, loop: Loop) -> Iterator[str]:
        for run in self._own(loop, outputs=False):
            yield f"if (turn % {run.turns} == 0) {{ __syncwarp(); {self._move(run, '')} await_fetches(); }}"

    def end_turn(self, loop: Loop) -> Iterator[str]:
        for run in self._own(loop, outputs=True):
            is_full = f"(turn + 1) % {run.turns} == 0 || turn == {loop.turns - 1}"
            yield f"if ({is_full}) {{ __syncwarp(); {self._move(run, 'kAllLanes')} __syncwarp(); }}"

    def _run_at(self, place: Place, loop: Loop | None) -> Run | None:
        return next((x for x in self._runs[place.argument, place.shared] if x.holds(place, loop)), None)

    def _own(self, loop: Loop | None, *, outputs: bool) -> Iterator[Run]:
        for (index, shared), runs in self._runs.items():
            if index is not None and not shared and self._program.is_output(index) == outputs:
                yield from (run for run in runs if run.loop is loop)

    def _slot(self, run: Run) -> str:
        return self.row.slot(run, len(run.offsets))

    def _move(self, run: Run, systems: str) -> str:
        """A flush of those systems, or a fetch if there are none."""
        argument, length = self._program.arguments[run.argument], len(run.offsets)
        where = f"{self._slot(run)}, {run.argument}, {run.offsets.start}"
        if run.loop:
            where += f" + turn / {run.turns} * {run.turns * run.advance}"
            if missing := -run.loop.turns % run.turns * abs(run.advance):
                short = f"(turn / {run.turns} == {run.loop.turns // run.turns} ? {missing} : 0)"
                where += f", 0, {length} - {short}" if run.advance > 0 else f", {short}"
        form = f"<{TYPES[argument.dtype]}, {length}, {order_of(run, argument)}>"
        return f"warp.flush{form}({systems}, {where});" if systems else f"warp.fetch{form}({where});"


def _copies(graph: ScalarGraph, touched: list[Access]) -> dict[Place, Place]:
    cells = [x for x in touched if x.place.argument is None and x.place.shared]
    stores = Counter(x.place for x in cells if x.is_store)
    indexed = joined_up((x.reach for x in cells if x.place.advance), 0)
    return {
        x.place: source
        for part in graph.prologue
        if isinstance(part, Stretch)
        for x in part.statements
        if isinstance(x, Store) and (source := loaded(x.value))
        if source.argument is not None and not source.advance and stores[x.place] == 1
        if not any(x.place.offset in reach for reach in indexed)
    }
