"""Reads a text file in whichever encoding an editor or a spreadsheet saved it."""

import os
from contextlib import suppress
from pathlib import Path

from tenure.errors import InputError
from tenure.files import STANDARD_STREAM, PathLike, reading

MAX_FILE_BYTES = 2**30

# Spreadsheets on Windows save plain "CSV" in the system's code page, most often 1252.
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252")


def read_text(path: PathLike) -> str:
    import chardet

    data = _read_bytes(path)
    found = chardet.detect(data, max_bytes=MAX_FILE_BYTES, include_encodings=_ENCODINGS, compat_names=False)
    with suppress(UnicodeDecodeError):
        # chardet takes text with control characters for binary, and the ids of a saved plan may hold those.
        text = data.decode(found["encoding"] or "utf-8")
        if "\0" not in text[:2]:
            return text
    raise InputError(
        "this is not text, or its encoding is ambiguous, as UTF-16 is without a byte-order mark; "
        "if it is text, save the file as UTF-8"
    )


def _read_bytes(path: PathLike) -> bytes:
    with (
        reading(),
        os.fdopen(0, "rb", closefd=False) if path is STANDARD_STREAM else Path(path).open("rb") as file,
    ):
        size = os.fstat(file.fileno()).st_size
        # A pipe has no size, so it is read in pieces up to the limit.
        pieces, read = [], 0
        while max(size, read) <= MAX_FILE_BYTES and (piece := file.read(2**18)):
            pieces.append(piece)
            read += len(piece)
    if max(size, read) > MAX_FILE_BYTES:
        raise InputError("the file is larger than 1 GiB, which is the limit")
    return b"".join(pieces)
