"""Numbers and ids as spreadsheets write them, and as they must be written for spreadsheets."""

import re
from decimal import Decimal

from tenure.errors import InputError

_LONGEST_NUMBER = 64
_HEXADECIMAL = re.compile(r"0x[0-9a-f]+", re.IGNORECASE)
# One mark before three digits separates thousands in some countries, and decimals in others.
_AMBIGUOUS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_DECIMAL = re.compile(
    r"""(?P<whole>[+-]?(?: [0-9]+
                         | [1-9][0-9]{0,2} (?P<mark>[.,'\u2019_\s]) [0-9]{3} (?:(?P=mark)[0-9]{3})* ))
        (?: (?!(?P=mark)) [.,] (?P<fraction>[0-9]*) )?
        (?: [eE] (?P<exponent>[+-]?[0-9]{1,3}) )?""",
    re.VERBOSE,
)

_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def read_number(cell: str, column: str) -> int:
    if cell.isdigit() and cell.isascii() and len(cell) <= _LONGEST_NUMBER:
        return int(cell)
    text = cell.strip().removeprefix("'").replace("\u2212", "-")
    if not text:
        raise InputError(f"{column} is blank")
    if len(text) > _LONGEST_NUMBER:
        raise InputError(f"{column} {text[:20]!r}... is too long for a number of 64 bits")
    if _HEXADECIMAL.fullmatch(text):
        return int(text, 16)
    if _AMBIGUOUS.fullmatch(text):
        raise InputError(
            f"{column} {text!r} is ambiguous: it could be {text[:-4]}{text[-3:]} or a decimal; "
            "write plain digits"
        )
    parts = _DECIMAL.fullmatch(text)
    if parts is None:
        raise InputError(f"{column} {text!r} is not a number; write plain digits")
    whole = parts["whole"].replace(parts["mark"] or " ", "")
    fraction, exponent = parts["fraction"] or "", int(parts["exponent"] or 0)
    if exponent > len(fraction):
        raise InputError(f"{column} {text!r} is ambiguous: it may have been rounded; write all its digits")
    numerator, denominator = Decimal(f"{whole}.{fraction}e{exponent}").as_integer_ratio()
    if denominator != 1:
        raise InputError(f"{column} {text!r} is fractional; it must be a whole number")
    return numerator


def write_id(id: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running the id, and `read_id` from trimming it."""
    return "'" + id if _needs_apostrophe(id) else id


def read_id(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _needs_apostrophe(cell) else cell.strip()


def _needs_apostrophe(id: str) -> bool:
    # An id that looks escaped is escaped again, so that reading takes off exactly what writing put on.
    bare = id.lstrip("'")
    return bare.startswith(_FORMULA_STARTS) or bare != bare.strip()
