"""A block: some bytes, and the time over which they are needed."""

import operator
from collections.abc import Iterable, Sized
from dataclasses import KW_ONLY, dataclass, fields
from itertools import islice
from os import PathLike
from typing import Any

from tenure.errors import InputError

MAX_BLOCKS = 5_000_000
MAX_INTEGER = 2**63 - 1

Span = tuple[int, int]
"""The times from the first up to, but not including, the second."""


@dataclass(frozen=True, slots=True, repr=False)
class Block:
    """`size` bytes that are live from `lower` up to, but not including, `upper`.

    Attributes:
        id: A name that no other block of the plan has.
        alignment: The block's offset must be a multiple of this.
        offset: If given, pins the block there.
        gaps: `(lower, upper)` spans of its lifetime that its contents need not survive.
        alias_of: The id of a block that this one lies inside. An alias keeps its whole root alive,
            and the blocks of one family may overlap freely.
        alias_offset: How far from the start of `alias_of` this block starts.
    """

    id: str
    lower: int
    upper: int
    size: int
    _: KW_ONLY
    alignment: int = 1
    offset: int | None = None
    gaps: tuple[Span, ...] = ()
    alias_of: str | None = None
    alias_offset: int = 0

    def __post_init__(self) -> None:
        # Blocks come by the million, and nearly all of them pass this one test.
        if not (
            type(self.id) is str
            and self.id
            and type(self.lower) is type(self.upper) is type(self.size) is int
            and type(self.alignment) is type(self.alias_offset) is int
            and -MAX_INTEGER <= self.lower < self.upper <= MAX_INTEGER
            and 0 <= self.size <= MAX_INTEGER
            and 1 <= self.alignment <= MAX_INTEGER
            and self.offset is None
            and self.alias_of is None
            and type(self.gaps) is tuple
            and not (self.gaps or self.alias_offset)
        ):
            self._check_and_convert()

    def _check_and_convert(self) -> None:
        if not isinstance(self.id, str) or not self.id:
            raise InputError(f"a block's id must be a string that is not empty, not {self.id!r}")
        for name, least in _INTEGER_FIELDS:
            value = getattr(self, name)
            if not (value is None and name == "offset"):
                object.__setattr__(self, name, as_integer(value, f"block {self.id!r}: {name}", least))
        if self.lower >= self.upper:
            raise InputError(
                f"block {self.id!r}: its lifetime [{self.lower}, {self.upper}) is "
                f"{'empty' if self.lower == self.upper else 'reversed'}; upper must be greater than lower"
            )
        object.__setattr__(self, "gaps", self._checked_gaps())
        if self.alias_of is not None and not isinstance(self.alias_of, str):
            raise InputError(f"block {self.id!r}: alias_of must be a block's id, not {self.alias_of!r}")
        if self.alias_of is None and self.alias_offset:
            raise InputError(f"block {self.id!r}: alias_offset is {self.alias_offset}, so give alias_of too")

    def _checked_gaps(self) -> tuple[Span, ...]:
        what = f"block {self.id!r}: a gap"
        try:
            pairs = [(lower, upper) for lower, upper in self.gaps]
        except (TypeError, ValueError):
            raise InputError(
                f"block {self.id!r}: gaps must be (lower, upper) pairs, not {self.gaps!r}"
            ) from None
        gaps = sorted(
            (
                as_integer(lower, f"{what}'s lower"),
                as_integer(upper, f"{what}'s upper"),
            )
            for lower, upper in pairs
        )
        for lower, upper in gaps:
            if not self.lower <= lower < upper <= self.upper:
                raise InputError(
                    f"{what} must be a span of its lifetime [{self.lower}, {self.upper}) "
                    f"that is not empty, not [{lower}, {upper})"
                )
        return tuple(gaps)

    def __repr__(self) -> str:
        options = "".join(f", {name}={value!r}" for name, value in options_of(self).items())
        return f"{type(self).__name__}({self.id!r}, {self.lower}, {self.upper}, {self.size}{options})"


@dataclass(frozen=True, slots=True, repr=False, kw_only=True)
class GroupedBlock(Block):
    """A member of a rigid group, such as a band of rows that is a view of its image.

    The members keep their distances, and may overlap freely. Unlike a family of aliases, a group takes only
    the bytes of those members that are live, so an image can die or be born band by band.

    Attributes:
        group: A name that the members have in common.
        shift: The block's offset less its shift is the same for every member.
    """

    group: str
    shift: int = 0

    def __post_init__(self) -> None:
        Block.__post_init__(self)
        if type(self.shift) is not int or not 0 <= self.shift <= MAX_INTEGER:
            object.__setattr__(self, "shift", as_integer(self.shift, f"block {self.id!r}: shift", 0))
        if not isinstance(self.group, str) or not self.group:
            raise InputError(f"block {self.id!r}: its group must have a name, not {self.group!r}")
        if not self.size or self.gaps or self.alias_of is not None:
            raise InputError(
                f"block {self.id!r} is in a group, so it cannot be empty, have gaps or be an alias"
            )


_INTEGER_FIELDS = (
    ("lower", -MAX_INTEGER),
    ("upper", -MAX_INTEGER),
    ("size", 0),
    ("alignment", 1),
    ("offset", 0),
    ("alias_offset", 0),
)
_DEFAULTS = {field.name: field.default for field in fields(Block) if field.kw_only}


def options_of(block: Block) -> dict[str, Any]:
    """The keyword arguments of a block that differ from their defaults."""
    options = {
        name: value for name, default in _DEFAULTS.items() if (value := getattr(block, name)) != default
    }
    if isinstance(block, GroupedBlock):
        options |= {"group": block.group, "shift": block.shift}
    return options


def as_integer(value: Any, what: str, least: int = -MAX_INTEGER) -> int:
    """Any kind of whole number as an int of 64 bits."""
    try:
        number = int(value) if isinstance(value, float) and value.is_integer() else operator.index(value)
    except TypeError:
        number = None
    if number is None or isinstance(value, bool):
        raise InputError(f"{what} must be a whole number, not {value!r}")
    if abs(number) > MAX_INTEGER:
        raise InputError(f"{what} must fit in 64 bits, but needs {number.bit_length() + 1}")
    if number < least:
        raise InputError(f"{what} must be at least {least}, not {number}")
    return number


def check_count(count: int) -> None:
    if count > MAX_BLOCKS:
        raise InputError(f"there are more than {MAX_BLOCKS:,} blocks, which is the limit (5 million)")


def as_blocks(blocks: Iterable[Block]) -> tuple[Block, ...]:
    """The blocks as a tuple, if they are blocks and not too many."""
    if isinstance(blocks, str | PathLike) or not isinstance(blocks, Iterable):
        hint = "; read a file with read_blocks" if isinstance(blocks, str | PathLike) else ""
        raise InputError(f"blocks must be an iterable of Block, not {blocks!r}{hint}")
    if isinstance(blocks, Sized):
        check_count(len(blocks))
    taken = tuple(islice(blocks, MAX_BLOCKS + 1))
    check_count(len(taken))
    for block in taken:
        if not isinstance(block, Block):
            raise InputError(f"blocks must hold only Block objects, not {block!r}")
    return taken
