"""Runs large work that all systems share once, by LAPACK, and the small work of each system in tiles."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

from tenure.compiler.host.code import HostCode
from tenure.compiler.lowering.backend import Batch, Failures, Launch
from tenure.compiler.lowering.codes import STATUS_BITS
from tenure.compiler.lowering.scratch import Scratch
from tenure.memory import empty


class SplitCode:
    """`once` takes the shared inputs. Its outputs are the last inputs of `each`.

    If `once` fails, a system may have stopped before it came to that work. Then `whole`'s code runs instead.
    """

    def __init__(
        self, once: HostCode, each: HostCode, shared: Sequence[bool], whole: Callable[[], HostCode]
    ) -> None:
        self._once, self._each, self._shared = once, each, shared
        self._whole = functools.cache(whole)
        self.program, self.instruction_set = each.program, each.instruction_set
        self.engine, self.reason = each.engine, f"{each.reason}, after large shared work that runs once"
        self._crossing = once.program.arguments[sum(shared) : -1]
        self._idle: list[tuple[Any, ...]] = []  # Arrays for those, which no call is using.

    def over(self, batch: Batch) -> Launch:
        inputs, count = len(self._shared), len(self._once.program.arguments) - 1
        once = self._once.over(Batch((1,), ((0,),) * count, has_info=False))
        still = ((0,) * len(batch.shape),) * len(self._crossing)
        each = self._each.over(
            batch._replace(strides=(*batch.strides[:inputs], *still, *batch.strides[inputs:]))
        )

        def launch(operands: tuple[Any, ...], scratch: Scratch, stream: object, /) -> Failures | None:
            crossing = self._take()
            try:
                shared = (x for x, is_shared in zip(operands, self._shared, strict=False) if is_shared)
                failed = once((*shared, *crossing), scratch, stream)
                if failed and self.program.raises:
                    return self._whole().over(batch)(operands, scratch, stream)
                failures = each((*operands[:inputs], *crossing, *operands[inputs:]), scratch, stream)
            finally:
                self._idle.append(crossing)
            if not failed:
                return failures
            status = failed[0][1] & STATUS_BITS  # It is every system's first failure.
            if batch.has_info:
                operands[-1][...] = status
                return None
            return [(position, status) for position in range(math.prod(batch.shape))]

        return launch

    def _take(self) -> tuple[Any, ...]:
        try:
            return self._idle.pop()
        except IndexError:
            return tuple(empty(x.layout.shape, x.dtype).numpy() for x in self._crossing)
