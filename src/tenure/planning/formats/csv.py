"""Lifetimes and plans as tables, in the dialects of MiniMalloc and omnimalloc."""

import codecs
import csv
import re
from collections.abc import Callable, Iterator
from typing import Any

from tenure.errors import InputError
from tenure.files import PathLike, naming, replacing
from tenure.planning.assignment import Assignment
from tenure.planning.block import Block, GroupedBlock, Span, as_integer
from tenure.planning.formats.cells import read_id, read_number, write_id
from tenure.planning.formats.stored import StoredPlan
from tenure.planning.formats.table import Table, find_table, is_comment
from tenure.planning.formats.text import read_text

_IDS = ("id", "buffer_id", "buffer", "name")
_LOWERS = ("lower", "begin", "start")
_UPPERS = ("upper", "end")
_REQUIRED = (_IDS, _LOWERS, _UPPERS, ("size",))
# In a plan `offset` is the answer, so what was asked for needs `pin` and `plan_alignment`.
_OPTIONAL: tuple[str, ...] = (
    "offset",
    "alignment",
    "gaps",
    "alias_of",
    "alias_offset",
    "pin",
    "plan_alignment",
)
_OPTIONAL += ("rigid_group", "rigid_shift")
_SURROGATE = re.compile(r"[\ud800-\udfff]")
# Spreadsheets may split at these too, but the csv module sees no need to quote them.
_OTHER_SEPARATORS = re.compile(r"[;\t\r]")
_GAP = re.compile(r"(-?[0-9]{1,19})-(-?[0-9]{1,19})(@[0-9]+:[0-9]+)?")


def read_blocks(path: PathLike) -> list[Block]:
    with naming(path):
        table = find_table(read_text(path), _REQUIRED, _OPTIONAL)
        blocks = [block for block, _, _ in _read_rows(table, offsets_pin=True)]
        if _ends_with_totals(blocks):
            raise InputError(f"the last row, {blocks[-1].id!r}, is the sum of the others; remove it")
        return blocks


def lost_by_saving(path: PathLike, alignment: int) -> str | None:
    """Name something in a table of lifetimes that its saved plan would not hold, if there is anything."""
    with naming(path):
        table = find_table(read_text(path), _REQUIRED, _OPTIONAL)
        if table.has_title():
            return "the text above its header"
        spare_ids = [name for name in _IDS if name in table.columns][1:]
        kept = {at for name, at in table.columns.items() if name not in spare_ids}
        gaps = table.columns.get("gaps")
        for line, row in table.rows(comments=True):
            if is_comment(row):
                return f"the comment on line {line}"
            if others := [at for at, cell in enumerate(row) if at not in kept and cell.strip()]:
                return f"column {others[0] + 1}, which Tenure does not read"
            if gaps is not None and "@" in row[gaps]:
                return f"the partial gap on line {line}"
        rows = list(_read_rows(table))
        if any(stored not in (1, alignment) for _, _, stored in rows):
            return "its plan_alignment, unless --alignment repeats it"
        has_pins = any(block.offset is not None for block, _, _ in rows)
        if has_pins and any(block.offset is None and offset is not None for block, offset, _ in rows):
            return "which blocks are pinned, since every offset would become a pin"
    return None


def _ends_with_totals(blocks: list[Block]) -> bool:
    if len(blocks) < 3 or not re.match(r"(grand )?total|sum", blocks[-1].id, re.IGNORECASE):
        return False
    *others, last = blocks
    return (last.upper, last.size) == (sum(b.upper for b in others), sum(b.size for b in others))


def parse_plan(text: str) -> StoredPlan:
    table = find_table(text, (*_REQUIRED, ("offset",)), _OPTIONAL[1:])
    blocks, offsets, alignments = [], {}, set()
    for block, offset, alignment in _read_rows(table):
        blocks.append(block)
        alignments.add(alignment)
        if offset is not None:
            offsets[block.id] = offset
    if len(alignments) > 1:
        raise InputError("plan_alignment must be the same in every row")
    return StoredPlan(tuple(blocks), offsets, as_integer(max(alignments, default=1), "plan_alignment", 1))


def _read_rows(table: Table, *, offsets_pin: bool = False) -> Iterator[tuple[Block, int | None, int]]:
    """Each row's block, with its offset and its plan_alignment."""
    id_name = next(name for name in _IDS if name in table.columns)
    lower_name, upper_name = _only_one(table, _LOWERS), _only_one(table, _UPPERS)
    id, lower, upper, size = (table.columns[name] for name in (id_name, lower_name, upper_name, "size"))
    optional = [(name, table.columns[name]) for name in _OPTIONAL if name in table.columns]
    past_end = int(upper_name == "end")  # That column alone is inclusive.
    lines: dict[str, int] = {}
    for line, row in table.rows():
        try:
            options = {
                name: _read_option(name, row[at], past_end) for name, at in optional if row[at].strip()
            }
            pin, offset = options.pop("pin", None), options.pop("offset", None)
            if offsets_pin and offset is not None:
                if pin not in (None, offset):
                    raise InputError(f"pin {pin} and offset {offset} both place the block; clear one")
                pin = offset
            alignment = options.pop("plan_alignment", 1)
            group, shift = options.pop("rigid_group", None), options.pop("rigid_shift", 0)
            if group is not None:
                options |= {"group": group, "shift": shift}
            block = (Block if group is None else GroupedBlock)(
                read_id(row[id]),
                read_number(row[lower], lower_name),
                read_number(row[upper], upper_name) + past_end,
                read_number(row[size], "size"),
                offset=pin,
                **options,
            )
            if lines.setdefault(block.id, line) != line:
                raise InputError(f"duplicate id {block.id!r}, which is also on line {lines[block.id]}")
        except InputError as error:
            raise InputError(f"line {line}: {error}") from None
        yield block, offset, alignment


def _only_one(table: Table, names: tuple[str, ...]) -> str:
    first, *others = (name for name in names if name in table.columns)
    if others:
        raise InputError(
            f"line {table.header_line}: having both {first!r} and {others[0]!r} is ambiguous; keep one"
        )
    return first


def _read_option(name: str, cell: str, past_end: int) -> Any:
    if name == "gaps":
        return tuple(_read_gaps(cell, past_end))
    return read_id(cell) if name in ("alias_of", "rigid_group") else read_number(cell, name)


def _read_gaps(cell: str, past_end: int) -> Iterator[Span]:
    for text in cell.split():
        gap = _GAP.fullmatch(text)
        if gap is None:
            raise InputError(
                f"gap {text[:60]!r} is not of the form lo-hi or lo-hi@a:b; part gaps with blanks"
            )
        if gap[3] is None:  # While some of its bytes stay live, a block counts as wholly live.
            yield int(gap[1]), int(gap[2]) + past_end


def write_plan(plan: Assignment, path: PathLike) -> None:
    """Columns that would say nothing are left out, so a plain plan is in MiniMalloc's own form."""
    blocks = plan.blocks
    columns: dict[str, Callable[[Block], object]] = {
        "id": lambda block: write_id(block.id),
        "lower": lambda block: block.lower,
        "upper": lambda block: block.upper,
        "size": lambda block: block.size,
    }
    if any(block.alignment != 1 for block in blocks):
        columns["alignment"] = lambda block: block.alignment
    if any(block.gaps for block in blocks):
        columns["gaps"] = lambda block: " ".join(f"{lower}-{upper}" for lower, upper in block.gaps)
    if any(block.alias_of is not None for block in blocks):
        columns["alias_of"] = lambda block: write_id(block.alias_of or "")
        columns["alias_offset"] = lambda block: block.alias_offset
    if any(isinstance(block, GroupedBlock) for block in blocks):
        columns["rigid_group"] = lambda block: write_id(getattr(block, "group", ""))
        columns["rigid_shift"] = lambda block: getattr(block, "shift", "")
    if any(block.offset is not None for block in blocks):
        columns["pin"] = lambda block: "" if block.offset is None else block.offset
    if plan.alignment != 1:
        columns["plan_alignment"] = lambda block: plan.alignment
    columns["offset"] = lambda block: plan.offsets[block.id]
    with replacing(path) as file:
        plain, quoted = (
            csv.writer(codecs.getwriter("utf-8")(file), lineterminator="\n", quoting=quoting)
            for quoting in (csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC)
        )
        plain.writerow(columns)
        for block in blocks:
            row = [column(block) for column in columns.values()]
            text = "".join([cell for cell in row if isinstance(cell, str)])
            if len(text) > csv.field_size_limit() or _SURROGATE.search(text):
                raise InputError(f"{path}: a CSV file cannot hold block {block.id[:60]!r}; save as .json")
            (quoted if _OTHER_SEPARATORS.search(text) else plain).writerow(row)
