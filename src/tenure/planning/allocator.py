"""Online best fit, for callers that walk their own graph."""

from dataclasses import dataclass

from tenure.errors import InputError
from tenure.planning import _native
from tenure.planning.block import Block, as_integer
from tenure.planning.constraints import MAX_TOTAL
from tenure.planning.result import Plan, checked_plan


@dataclass(slots=True)
class _Record:
    offset: int
    size: int
    lower: int
    root: str
    base: str | None = None
    upper: int | None = None
    holders: int = 0  # For a root, the members of its family that are not freed yet.


class OffsetAllocator:
    """Gives out offsets as blocks come and go, in logarithmic time per call. It holds no memory itself.

    A block takes the smallest hole that fits, the lowest if several tie. If none fits the arena grows,
    starting inside a hole that touches its top. A freed block merges with the holes on both sides.

    Args:
        alignment: Every offset from `allocate` is a multiple of this.
    """

    def __init__(self, alignment: int = 1) -> None:
        self._alignment = as_integer(alignment, "OffsetAllocator: alignment", 1)
        self._size: int
        self.clear()

    @property
    def size(self) -> int:
        """The bytes that an arena needs to hold all that was allocated since `clear`."""
        return self._size

    def allocate(self, id: str, size: int) -> int:
        """Return the offset of a new block."""
        self._check_new("allocate", id)
        size = as_integer(size, f"allocate: the size of {id!r}", 0)
        if self._size + size + 2 * self._alignment > MAX_TOTAL:
            raise InputError(
                f"allocate: {size} bytes for {id!r} could take the arena past its limit of 2**62"
            )
        offset = self._holes.allocate(self._padded(size)) if size else 0
        self._records[id] = _Record(offset, size, len(self._records), root=id, holders=1)
        self._size = max(self._size, offset + size)
        return offset

    def alias(self, id: str, base: str, offset: int = 0) -> int:
        """Name the part of `base` from `offset` on, and return where that lies in the arena.

        The bytes stay taken until the block that was allocated and all its aliases are freed.
        """
        self._check_new("alias", id)
        outer = self._live("alias", base)
        offset = as_integer(offset, f"alias: the offset of {id!r}", 0)
        if offset > outer.size:
            raise InputError(f"alias: {id!r} starts at byte {offset}, but {base!r} has only {outer.size}")
        self._records[id] = _Record(
            outer.offset + offset, outer.size - offset, len(self._records), outer.root, base
        )
        self._records[outer.root].holders += 1
        return outer.offset + offset

    def free(self, id: str) -> None:
        """End the life of a block or an alias."""
        record = self._live("free", id)
        root = self._records[record.root]
        if root.holders == 1 and root.size:
            self._holes.release(root.offset, self._padded(root.size))
        root.holders -= 1
        record.upper = len(self._records)

    def clear(self) -> None:
        """Forget every block, and start again from an empty arena."""
        self._holes = _native.FreeList()
        self._records: dict[str, _Record] = {}
        self._size = 0

    def blocks(self) -> list[Block]:
        """What it has seen, ready for `plan`. Each new block takes one step of time."""
        return [
            Block(
                id,
                record.lower,
                len(self._records) if record.upper is None else record.upper,
                record.size,
                alignment=self._alignment if record.base is None else 1,
                alias_of=record.base,
                alias_offset=0 if record.base is None else record.offset - self._records[record.base].offset,
            )
            for id, record in self._records.items()
        ]

    def plan(self) -> Plan:
        """The offsets that it gave, ready for `Arena`."""
        offsets = {id: record.offset for id, record in self._records.items()}
        return checked_plan(tuple(self.blocks()), offsets, self._alignment)

    def __repr__(self) -> str:
        return f"<OffsetAllocator of {len(self._records)} blocks: size={self._size}>"

    def _padded(self, size: int) -> int:
        return size + -size % self._alignment

    def _check_new(self, operation: str, id: str) -> None:
        if not isinstance(id, str) or not id:
            raise InputError(f"{operation}: an id must be a string that is not empty, not {id!r}")
        if id in self._records:
            raise InputError(
                f"{operation}: duplicate id {id!r}; each names one block of the plan until clear()"
            )

    def _live(self, operation: str, id: str) -> _Record:
        record = self._records.get(id) if isinstance(id, str) else None
        if record is None:
            raise InputError(f"{operation}: no block has the id {id!r}")
        if record.upper is not None:
            raise InputError(f"{operation}: block {id!r} was freed already")
        return record
