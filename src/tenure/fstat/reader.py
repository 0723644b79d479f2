"""Reads the atoms files that PyFstat and lalpulsar write."""

import io
import re
from array import array
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from tenure.errors import InputError
from tenure.files import PathLike, check_path, naming
from tenure.fstat.atoms import ATOM, MAX_TIME, value_fault
from tenure.planning.formats.text import read_text

MAX_DETECTORS = 10
MAX_ATOMS = 10_000_000

_COLUMNS = ("tGPS", "a2", "b2", "ab", "Fa_re", "Fa_im", "Fb_re", "Fb_im")
_POSITIONS = {name.lower(): position for position, name in enumerate(_COLUMNS)}
_LAYOUT = f"an atom has {len(_COLUMNS)} numbers: {' '.join(_COLUMNS)}"
_MOST_WORDS = 100  # A longer line is not split further, so it takes little more memory than its text.
_DECIMAL_COMMA = re.compile(r"[-+]?\d+,\d+([eE][-+]?\d+)?")


def read_atoms(path: PathLike) -> list[NDArray[np.void]]:
    """Read an atoms file of PyFstat or lalpulsar, of up to 1 GiB and 10 million atoms.

    Returns:
        One array of `ATOM` for each detector. The file does not mark them, so the next begins wherever the
        time fails to increase.

    Raises:
        InputError: It names the file, the line and the cause.
    """
    check_path(path, "read_atoms")
    with naming(path):
        table, lines = _parse(read_text(path))
        atoms = _as_atoms(table, lines)
        starts = np.flatnonzero(table[1:, 0] <= table[:-1, 0]) + 1
        if len(starts) >= MAX_DETECTORS:
            raise InputError(
                f"line {lines[starts[0]]}: the time fails to increase here and at {len(starts) - 1} later "
                f"lines, so the atoms are unsorted; list up to {MAX_DETECTORS} detectors one after another, "
                "each in time order"
            )
    return np.split(atoms, starts)


def _parse(text: str) -> tuple[NDArray[np.float64], "array[int]"]:
    """A row of numbers for each atom, and the line that it is on."""
    numbers, lines = array("d"), array("q")
    order = None
    for line, words, comment in _split_lines(text):
        if len(words) == len(_COLUMNS) and {word.lower() for word in words} == _POSITIONS.keys():
            order = np.argsort([_POSITIONS[word.lower()] for word in words]).tolist()
        elif words and not comment:
            if len(words) != len(_COLUMNS):
                raise InputError(f"line {line}: found {_count(words)}, but {_LAYOUT}")
            try:
                numbers.extend(map(float, [words[i] for i in order] if order else words))
            except ValueError:
                word = next(word for word in words if not _is_number(word))
                raise InputError(
                    f"line {line}: {word[:40]!r} is not a number; begin comments with %% or #"
                ) from None
            lines.append(line)
            if len(lines) > MAX_ATOMS:
                raise InputError(f"the file has more than {MAX_ATOMS} atoms, which is the limit")
    if not lines:
        raise InputError(f"the file has no atoms; {_LAYOUT}")
    return np.frombuffer(numbers).reshape(-1, len(_COLUMNS)), lines


def _split_lines(text: str) -> Iterator[tuple[int, list[str], bool]]:
    """Each line's number and first words, and whether it is a comment."""
    for number, line in enumerate(io.StringIO(text, newline=None), 1):
        line = line.replace('"', " ").strip(" \t\n\ufeff\x1a")
        comment = line.startswith(("%", "#"))
        line = line.lstrip("%#").partition("#")[0].replace("\N{MINUS SIGN}", "-")
        words = line.replace(";", " ").split(maxsplit=_MOST_WORDS)
        if "," in line:
            # A spreadsheet uses the comma either between numbers or within them.
            within = len(words) == len(_COLUMNS) and all(
                "," not in word or _DECIMAL_COMMA.fullmatch(word) for word in words
            )
            words = " ".join(words).replace(",", "." if within else " ").split(maxsplit=_MOST_WORDS)
        yield number, words, comment


def _count(words: list[str]) -> str:
    if not _is_number(words[0]):
        return f"the text {' '.join(words)[:40]!r} outside a comment"
    if len(words) == 1:
        return "one column"
    hint = ", like a map" if len(words) in (3, 9) else ""
    return f"{len(words)} columns{hint}" if len(words) <= _MOST_WORDS else f"over {_MOST_WORDS} columns"


def _is_number(word: str) -> bool:
    try:
        float(word)
    except ValueError:
        return False
    return True


def _as_atoms(table: NDArray[np.float64], lines: "array[int]") -> NDArray[np.void]:
    times = table[:, 0]
    if len(bad := np.flatnonzero(~((times >= 0) & (times <= MAX_TIME) & (times == np.floor(times))))):
        raise InputError(
            f"line {lines[bad[0]]}: the time {times[bad[0]]} is not whole GPS seconds from 0 to {MAX_TIME}"
        )
    with np.errstate(over="ignore"):
        floats = table.astype(np.float32)
    sound = np.isfinite(floats).all(axis=1) & (floats[:, 1:3] >= 0).all(axis=1)
    atoms: NDArray[np.void] = floats.view(ATOM)[:, 0]
    atoms["t"] = times
    if not sound.all():
        index = sound.argmin()
        raise InputError(f"line {lines[index]}: {value_fault(atoms[index])}")
    return atoms
