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
        inputs: int,
        /,
    ) -> None: ...

class MachineCode:
    def __init__(
        self,
        image: bytes,
        lanes: int,
        scratch_bytes: int,
        tile_cost: float,
        calls_kernels: bool,
        in_place: bool,
        packed_bytes: Sequence[int],
        /,
    ) -> None: ...

class Repeater:
    """A call goes to the subclass's `_check_and_run`. After `_repeat`, one without arguments launches at
    once, and goes to the subclass's `_fail` if systems fail."""

    def __call__(self, *, stream: object = None) -> Any: ...
    def _repeat(self, launch: Launch, arrays: tuple[Any, ...], scratch: Scratch, out: object, /) -> None: ...

class Launch:
    def __init__(
        self,
        program: Program,
        code: MachineCode | None,
        shape: Sequence[int],
        strides: Sequence[Sequence[int]],
        info: int,
        threaded: bool,
        constants: NDArray[Any],
        new_lease: Callable[[int], Lease],
        /,
    ) -> None: ...
    def __call__(
        self, arrays: tuple[NDArray[Any], ...], scratch: Scratch, stream: object, /
    ) -> list[tuple[int, int]] | None: ...
