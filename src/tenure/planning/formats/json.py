"""Plans as versioned JSON, one block to a line."""

import json
from typing import Any

from tenure.errors import InputError
from tenure.files import PathLike, replacing
from tenure.planning.assignment import Assignment
from tenure.planning.block import Block, GroupedBlock, as_integer, check_count, options_of
from tenure.planning.formats.stored import StoredPlan

_FORMAT = "tenure-plan"
_VERSION = 1
_REQUIRED = ("id", "lower", "upper", "size")
_OPTIONAL = ("alignment", "gaps", "alias_of", "alias_offset")
_STORED_AS = {"offset": "pin", "group": "rigid_group", "shift": "rigid_shift"}


def write_plan(plan: Assignment, path: PathLike) -> None:
    head = {"format": _FORMAT, "version": _VERSION}
    head |= {name: getattr(plan, name) for name in ("size", "lower_bound", "optimal", "alignment")}
    with replacing(path) as file:
        file.write(json.dumps(head, indent=2).removesuffix("\n}").encode() + b',\n  "blocks": [')
        for index, block in enumerate(plan.blocks):
            entry = {name: getattr(block, name) for name in _REQUIRED} | {"offset": plan.offsets[block.id]}
            entry |= {_STORED_AS.get(name, name): value for name, value in options_of(block).items()}
            file.write(f"{',' if index else ''}\n    {json.dumps(entry)}".encode())
        file.write(b"\n  ]\n}\n")


def parse_plan(text: str) -> StoredPlan:
    document = _parse(text)
    if not isinstance(document, dict) or document.get("format") != _FORMAT:
        raise InputError(f'this is not a saved plan: it does not have "format": "{_FORMAT}"')
    version = as_integer(document.get("version"), "version", 1)
    if version > _VERSION:
        raise InputError(f"the plan has version {version}, and this release reads up to {_VERSION}; upgrade")
    entries = document.get("blocks")
    if not isinstance(entries, list):
        raise InputError('"blocks" must be a list')
    check_count(len(entries))
    blocks = tuple(_read_block(entry, index) for index, entry in enumerate(entries))
    offsets = {
        block.id: as_integer(entry["offset"], f"block {block.id!r}: offset")
        for block, entry in zip(blocks, entries, strict=True)
        if entry.get("offset") is not None
    }
    size = as_integer(document["size"], "size", 0) if "size" in document else None
    return StoredPlan(blocks, offsets, as_integer(document.get("alignment", 1), "alignment", 1), size)


def _parse(text: str) -> Any:
    check_count(text.count('"upper":'))
    try:
        # The parser notices Ctrl-C only when it calls back into Python.
        return json.loads(text, object_hook=lambda members: members)
    except json.JSONDecodeError as error:
        raise InputError(f"line {error.lineno}: not valid JSON: {error.msg}") from None
    except (RecursionError, ValueError):
        raise InputError(
            "this is not a saved plan: it nests too deeply, or a number is far too long"
        ) from None


def _read_block(entry: Any, index: int) -> Block:
    if not isinstance(entry, dict) or any(name not in entry for name in _REQUIRED):
        raise InputError(f"blocks[{index}] must be an object with {', '.join(_REQUIRED)}")
    options = {name: entry[name] for name in _OPTIONAL if name in entry}
    kind: type[Block] = Block
    if "rigid_group" in entry:
        kind = GroupedBlock
        options |= {"group": entry["rigid_group"], "shift": entry.get("rigid_shift", 0)}
    return kind(*(entry[name] for name in _REQUIRED), offset=entry.get("pin"), **options)
