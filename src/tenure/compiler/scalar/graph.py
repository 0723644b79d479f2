"""The scalar graph: straight stretches of operations, between loops and calls of precompiled kernels."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from tenure.compiler.lowering.program import LIKELY_TURNS

if TYPE_CHECKING:
    from tenure.compiler.scalar.building import Builder

MASKS = frozenset(
    {"less", "less_equal", "equal", "not_equal", "signbit", "both", "either", "invert", "truth"}
)


class Scalar:
    """One number or one mask of each system. Its operators add to the graph, and round as NumPy's do.

    | operation                                                    | meaning                              |
    |--------------------------------------------------------------|--------------------------------------|
    | `literal`, `pattern`, `truth`                                | the float, bits or bool in `detail`  |
    | `load`                                                       | what lies at the `Place` in `detail` |
    | `gather`                                                     | the input's row of a `Column`        |
    | `carry`                                                      | see `Carry`                          |
    | `add`, `subtract`, `multiply`, `divide`, `negative`          | as NumPy's                           |
    | `absolute`, `sqrt`, `floor`, `rint`, `signbit`, comparisons  | as NumPy's                           |
    | `fma`, `fnma`                                                | c + a b and c - a b, rounded once    |
    | `and`, `or`, `xor`, `integer_add`, `shift_left`, `shift_right` | on the bits of floats              |
    | `both`, `either`, `invert`, `select`                         | on masks                             |

    A target with tables has these too.

    | `exponent`, `mantissa` | n and m of 2ⁿ m, where 1 ≤ m < 2. At 0 and ∞, n is ∓∞. Below 0, m is NaN. |
    | `scale`                | x 2ⁿ                                                                      |
    | `reciprocal`           | 1 / x, to 14 bits                                                         |
    | `lookup`               | the one of 16 literals that the first input's lowest bits number          |
    """

    __slots__ = (
        "builder",
        "detail",
        "inputs",
        "is_anchor",
        "never_minus_zero",
        "operation",
        "serial",
        "term",
    )

    def __init__(self, builder: Builder, operation: str, inputs: tuple[Scalar, ...], detail: Any) -> None:
        self.builder, self.operation, self.inputs, self.detail = builder, operation, inputs, detail
        self.serial = 0
        self.is_anchor = False  # It runs where it was written, and not just before its first use.
        self.term: int | None = None  # The index of the term that it adds to a long sum.
        self.never_minus_zero = False

    def equals(self, number: float) -> bool:
        """Whether it is known to be that number."""
        return self.operation == "literal" and self.detail == number

    def __add__(self, other: Number) -> Scalar:
        return self.builder.make("add", self, other)

    def __sub__(self, other: Number) -> Scalar:
        return self.builder.make("subtract", self, other)

    def __rsub__(self, other: float) -> Scalar:
        return self.builder.make("subtract", other, self)

    def __mul__(self, other: Number) -> Scalar:
        return self.builder.make("multiply", self, other)

    def __truediv__(self, other: Number) -> Scalar:
        return self.builder.make("divide", self, other)

    def __rtruediv__(self, other: float) -> Scalar:
        return self.builder.make("divide", other, self)

    def __neg__(self) -> Scalar:
        return self.builder.make("negative", self)

    def __abs__(self) -> Scalar:
        return self.builder.make("absolute", self)

    def __lt__(self, other: Number) -> Scalar:
        return self.builder.make("less", self, other)

    def __le__(self, other: Number) -> Scalar:
        return self.builder.make("less_equal", self, other)

    def __gt__(self, other: Number) -> Scalar:
        return self.builder.make("less", other, self)

    def __ge__(self, other: Number) -> Scalar:
        return self.builder.make("less_equal", other, self)

    def __and__(self, other: Scalar) -> Scalar:
        return self.builder.make("both" if self.operation in MASKS else "and", self, other)

    def __or__(self, other: Scalar) -> Scalar:
        return self.builder.make("either" if self.operation in MASKS else "or", self, other)

    def __xor__(self, other: Scalar) -> Scalar:
        return self.builder.make("xor", self, other)

    def __invert__(self) -> Scalar:
        return self.builder.make("invert", self)

    def __lshift__(self, bits: int) -> Scalar:
        return self.builder.make("shift_left", self, self.builder.pattern(bits))

    def __rshift__(self, bits: int) -> Scalar:
        return self.builder.make("shift_right", self, self.builder.pattern(bits))

    __radd__, __rmul__ = __add__, __mul__


Number = Scalar | float
Matrix = list[list[Scalar]]


class Place(NamedTuple):
    """An element of the argument with that index, or a cell of scratch if that is None."""

    argument: int | None
    offset: int
    advance: int = 0  # Added to the offset at each turn of the innermost loop.
    shared: bool = False  # It is the same for every system.


class Column(NamedTuple):
    """Of a table that lies in an argument. The offset and the stride count elements."""

    argument: int
    offset: int
    stride: int
    rows: int


@dataclass(eq=False, slots=True)
class Store:
    value: Scalar
    place: Place
    after: list[Scalar]  # The loads of this stretch that it would overwrite.


@dataclass(eq=False, slots=True)
class Check:
    """Marks the systems as rare in which the value is a set mask, or a number that is not finite."""

    value: Scalar


Statement = Scalar | Store | Check


@dataclass(eq=False)
class Stretch:
    statements: list[Statement] = field(default_factory=list)


@dataclass(eq=False)
class Carry:
    """In a loop, `value` is `first`, and from then on what `following` was in the turn before."""

    value: Scalar
    first: Scalar
    following: Scalar


@dataclass(eq=False)
class Loop:
    """Without a mask it runs at least once, and what its last turn computed can be read after it.

    With a mask, which its first stretch computes, it ends there once that is set in no usual system that is
    live. Checks and calls count only under the mask, and only the carries' values can be read afterwards.
    """

    turns: int
    body: list[Part] = field(default_factory=list)
    carries: list[Carry] = field(default_factory=list)
    proceed: Scalar | None = None  # The loop ends early once this mask is set in no system of the tile.
    mask: Scalar | None = None

    @property
    def likely_turns(self) -> int:
        return min(self.turns, LIKELY_TURNS) if self.mask else self.turns


class Call(NamedTuple):
    """Runs the kernel of one of the program's steps, counted in order. A system that fails there is rare."""

    step: int
    cost: int


class Guard:
    """Leaves the tile if it holds a rare system, whose inputs the stores after this would overwrite."""


Part = Stretch | Loop | Call | Guard


class ScalarGraph(NamedTuple):
    prologue: list[Part]  # The same for every system.
    body: list[Part]


def walk(parts: list[Part]) -> Iterator[Part]:
    pending = parts[::-1]
    while pending:
        yield (part := pending.pop())
        if isinstance(part, Loop):
            pending += reversed(part.body)


def cost(parts: list[Part], *, at_worst: bool = False) -> int:
    """Roughly the instructions that one tile runs."""
    total = 0
    for part in parts:
        if isinstance(part, Stretch):
            total += len(part.statements)
        elif isinstance(part, Loop):
            total += (part.turns if at_worst else part.likely_turns) * (
                1 + cost(part.body, at_worst=at_worst)
            )
        elif isinstance(part, Call):
            total += part.cost
    return total
