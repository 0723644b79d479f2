"""The processors that a model can be planned for."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from tenure.errors import InputError
from tenure.models.tflite.arena import cmsis_nn, esp_nn, reference
from tenure.models.tflite.model import Node


@dataclass(frozen=True)
class Cpu:
    """A processor, with the library of kernels that firmware for it uses.

    Attributes:
        assumes: The versions whose allocations the estimates follow.
        pointer: The bytes of a pointer.
    """

    name: str
    assumes: str
    pointer: int
    _scratch: Callable[[Node], list[int]]
    _kept: Callable[[Node], int] = lambda node: 0

    def scratch(self, node: Node) -> list[int]:
        """The bytes of each buffer that the operator's kernel needs while it runs."""
        return [size for size in self._scratch(node) if size > 0] if node.is_regular else []

    def kept(self, node: Node) -> int:
        """The persistent bytes that the library's kernel needs beyond the reference one's."""
        return self._kept(node) if node.is_regular else 0


def _cortex(name: str, helium: bool) -> Cpu:
    scratch, kept = partial(cmsis_nn.scratch, helium=helium), partial(cmsis_nn.kept, helium=helium)
    return Cpu(name, "TFLite Micro 90b983c and CMSIS-NN 99f736a, built by GCC", 4, scratch, kept)


HOST = Cpu("host", "TFLite Micro 90b983c with its reference kernels", 8, reference.scratch)
CPUS = {
    cpu.name: cpu
    for cpu in (
        HOST,
        _cortex("cortex-m4", helium=False),
        _cortex("cortex-m55", helium=True),
        Cpu("esp32-s3", "esp-tflite-micro 1.4.0 and ESP-NN 1.2.3", 4, esp_nn.scratch),
    )
}


def cpu_named(name: object) -> Cpu:
    if not isinstance(name, str) or name not in CPUS:
        raise InputError(f"cpu must be one of {', '.join(map(repr, CPUS))}, not {name!r}")
    return CPUS[name]
