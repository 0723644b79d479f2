import enum
from collections.abc import Callable, Sequence

class Strategy(enum.Enum):
    AUTO = ...
    GREEDY = ...
    BEST_FIT = ...

class FreeList:
    def __init__(self) -> None: ...
    def allocate(self, size: int, /) -> int: ...
    def release(self, offset: int, size: int, /) -> None: ...

class Sweep:
    @property
    def peak(self) -> int: ...
    @property
    def peak_time(self) -> int: ...
    @property
    def collisions(self) -> list[tuple[int, int]]: ...

def sweep(
    lowers: Sequence[int], uppers: Sequence[int], offsets: Sequence[int], sizes: Sequence[int], /
) -> Sweep: ...

class Columns:
    groups: list[int]
    shifts: list[int]
    def __init__(
        self,
        sizes: Sequence[int],
        alignments: Sequence[int],
        phases: Sequence[int],
        pins: Sequence[int],
        owners: Sequence[int],
        lowers: Sequence[int],
        uppers: Sequence[int],
        /,
    ) -> None: ...

def solve(
    columns: Columns,
    *,
    strategy: Strategy,
    capacity: int | None,
    work: int,
    seconds: float,
    watcher: Callable[[int, int, float], bool] | None,
) -> tuple[list[int], int]: ...
def decide(
    columns: Columns,
    size: int,
    *,
    overload: bool = True,
    sliding: bool = True,
    wasted_room: bool = True,
    backjumping: bool = True,
) -> list[int] | None: ...
