"""What a device must provide in order to run graphs."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, Protocol

from tenure.compiler.ir.layout import Shape
from tenure.compiler.lowering.program import Program
from tenure.compiler.lowering.scratch import Scratch

Engine = Literal["auto", "generated", "interpreted"]

# The position in the batch and the code (see `codes`) of each system that failed, in any order.
Failures = Sequence[tuple[int, int]]


class Batch(NamedTuple):
    """How the operands step from system to system. They are the inputs, the outputs and, if given, `info`."""

    shape: Shape  # At least one axis.
    strides: tuple[tuple[int, ...], ...]  # For each operand, in bytes.
    has_info: bool


class Launch(Protocol):
    def __call__(self, operands: tuple[Any, ...], scratch: Scratch, stream: object, /) -> Failures | None:
        """Run on NumPy arrays if the device is the host, and otherwise on Tensors. They have been checked.

        A number stays a number or a NumPy array on any device. With `info`, the statuses go there and no
        failures are returned.
        """


class AcceleratorLaunch(Launch, Protocol):
    def bind(self, operands: tuple[Any, ...], stream: object, /) -> Launch:
        """A launch for just these operands, with all compiling and allocating done now."""


class Code(Protocol):
    """A program that is ready for a device, for any batch."""

    @property
    def program(self) -> Program: ...

    @property
    def instruction_set(self) -> str: ...

    @property
    def engine(self) -> str: ...

    @property
    def reason(self) -> str:
        """Why that engine runs it."""

    def over(self, batch: Batch) -> Launch: ...
