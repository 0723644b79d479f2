"""From steps to the blocks that the planner packs."""

from collections.abc import Mapping

from tenure.compiler.lowering.program import Repeat, Steps
from tenure.planning import Block


def blocks_of(prologue: Steps, body: Steps, cells: Mapping[str, int], cell_bytes: int) -> list[Block]:
    """A block for each that the steps touch. Time counts steps, and a loop's steps count once."""
    spans: dict[str, range] = {}
    loops: list[range] = []  # Each after those inside it.

    def walk(steps: Steps, now: int) -> int:
        for step in steps:
            if isinstance(step, Repeat):
                span = range(now, now := walk(step.steps, now))
                if step.turns > 1:
                    loops.append(span)
                continue
            for operand in step.operands:
                if isinstance(name := operand.space, str):
                    spans[name] = range(spans[name].start if name in spans else now, now + 1)
            now += 1
        return now

    walk((*prologue, Repeat(2, body)), 0)  # The body is a loop too, over tiles.
    for loop in loops:
        # What crosses into a loop is read at every turn, and what crosses out is filled turn by turn.
        for name, span in spans.items():
            if span.start < loop.start < span.stop or span.start < loop.stop < span.stop:
                spans[name] = range(min(span.start, loop.start), max(span.stop, loop.stop))
    return [Block(name, span.start, span.stop, cells[name] * cell_bytes) for name, span in spans.items()]
