from collections.abc import Callable, Sequence
from typing import Any

from numpy.typing import NDArray

from tenure.compiler.calling.shortcuts import Shortcut
from tenure.compiler.lowering.scratch import Lease, Scratch

def geometry(arrays: tuple[object, ...], first_output: int, /) -> bytes | None: ...
def shortcut_key(args: tuple[object, ...], out: object, info: object, /) -> bytes | None: ...
def take_shortcut(
    table: dict[bytes, tuple[Shortcut, ...]],
    scratch: Scratch,
    receiver: tuple[object, ...],
    args: tuple[object, ...],
    out: object,
    info: object,
    /,
) -> Any: ...
def load_lapack(capsules: dict[str, object], /) -> None: ...
def cell_bytes(isa: str, /) -> int: ...

class Program:
    def __init__(
        self,
        isa: str,
        element: int,
        tiled: bool,
        steps: Sequence[tuple[str, Sequence[Sequence[int]], int, int, int, int]],
        prologue: int,
        scratch_bytes: int,
        /,
    ) -> None: ...

class Launch:
    def __init__(
        self,
        program: Program,
        shape: Sequence[int],
        strides: Sequence[Sequence[int]],
        info: int,
        threaded: bool,
        constants: NDArray[Any],
        new_lease: Callable[[int], Lease],
        /,
    ) -> None: ...
    def run(
        self, arrays: tuple[NDArray[Any], ...], scratch: Scratch, stream: object, /
    ) -> list[tuple[int, int]] | None: ...
