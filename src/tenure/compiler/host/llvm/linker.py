"""Lays an ELF object out as one image, which runs from its first byte at any page.

Generated code refers only to its own constants, so few relocations occur. Linking it here lets a cached image
run without loading LLVM, which takes longer than all the rest of a first call, and lets a program's code go
when the program does.
"""

import struct
from typing import NamedTuple

from tenure.errors import DeviceError

_RELOCATIONS = 4  # The type of a section.
_LOADED, _EXECUTABLE = 2, 4  # Flags of a section.
_X86_RELATIVE, _ARM_PAGE = 2, 275  # R_X86_64_PC32 and R_AARCH64_ADR_PREL_PG_HI21
# The AArch64 relocations that give an offset within a page, and the logarithm of its unit.
_ARM_OFFSETS = {277: 0, 278: 0, 284: 1, 285: 2, 286: 3, 299: 4}


class _Section(NamedTuple):
    name: int
    kind: int
    flags: int
    address: int
    offset: int
    size: int
    link: int
    info: int
    alignment: int
    entry_size: int


def link(elf: bytes) -> bytes:
    table, count = struct.unpack_from("<Q12xH", elf, 40)
    sections = [_Section(*struct.unpack_from("<IIQQQQIIQQ", elf, table + 64 * i)) for i in range(count)]
    contents = [elf[section.offset : section.offset + section.size] for section in sections]
    image, starts = bytearray(), {}
    for index, section in sorted(enumerate(sections), key=lambda item: not item[1].flags & _EXECUTABLE):
        if section.flags & _LOADED:
            image += bytes(-len(image) % max(section.alignment, 1))
            starts[index] = len(image)
            image += contents[index]

    for section, entries in zip(sections, contents, strict=True):
        if section.kind == _RELOCATIONS:
            symbols = list(struct.iter_unpack("<6xHQ8x", contents[section.link]))
            for offset, kind, symbol, addend in struct.iter_unpack("<QIIq", entries):
                home, value = symbols[symbol]
                if home not in starts:
                    raise DeviceError("LLVM made code that calls a library")
                _relocate(image, kind, starts[section.info] + offset, starts[home] + value + addend)
    return bytes(image)


def _relocate(image: bytearray, kind: int, place: int, target: int) -> None:
    (word,) = struct.unpack_from("<I", image, place)
    if kind == _X86_RELATIVE:
        word = (target - place) & 0xFFFF_FFFF
    elif kind == _ARM_PAGE:
        pages = (target >> 12) - (place >> 12)
        word |= (pages & 3) << 29 | (pages >> 2 & 0x7_FFFF) << 5
    elif kind in _ARM_OFFSETS:
        word |= (target & 0xFFF) >> _ARM_OFFSETS[kind] << 10
    else:
        raise DeviceError(f"LLVM made a relocation of the unknown type {kind}")
    struct.pack_into("<I", image, place, word)
