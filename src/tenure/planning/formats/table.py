"""Finds the header and the rows in delimited text, wherever a spreadsheet or another tool put them."""

import csv
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from tenure.errors import InputError
from tenure.planning.block import MAX_BLOCKS, check_count

_DELIMITERS = ",;\t|"
_LINES_ABOVE_HEADER = 100
_LINE = re.compile(r"[^\r\n]*(?:\r\n?|\n)|[^\r\n]+")
_DIGIT_TO_LINE_END = re.compile(r"[0-9][^\r\n]*")
_NUMBER_LIKE = re.compile(r"'?[-+\u2212]?(?:0x[0-9a-f]+|[0-9][-+0-9e.,'\u2019_\s]*)", re.IGNORECASE)
_SPLIT_NUMBER = re.compile(r"(?:^|,)[1-9][0-9]{0,2},[0-9]{3}(?:,|$)")


@dataclass(frozen=True)
class Table:
    """Text with a header. `columns` maps the name of each known column, as the file has it, to its place."""

    text: str
    start: int
    header_line: int
    delimiter: str
    width: int
    columns: Mapping[str, int]

    def has_title(self) -> bool:
        """Whether any words stand above the header, other than a spreadsheet's note of its delimiter."""
        above = _LINE.findall(self.text, 0, self.start)[:-1]
        return any(line.strip().strip(_DELIMITERS) not in ("", "sep=") for line in above)

    def rows(self, *, comments: bool = False) -> Iterator[tuple[int, list[str]]]:
        """Each row that is not blank, with its line number. All but comments are as wide as the header."""
        if max(self.text.count("\n"), self.text.count("\r")) > MAX_BLOCKS:
            check_count(
                sum(1 for _ in islice(_DIGIT_TO_LINE_END.finditer(self.text, self.start), MAX_BLOCKS + 1))
            )
        ended = False

        def lines() -> Iterator[str]:
            nonlocal ended
            yield from map(re.Match.group, _LINE.finditer(self.text, self.start))
            ended = True

        reader = csv.reader(lines(), delimiter=self.delimiter, skipinitialspace=True)
        line = self.header_line + 1
        try:
            for row in reader:
                if ended:
                    raise InputError(f"line {line}: a quotation mark is never closed")
                if row and is_comment(row):
                    if comments:
                        yield line, row
                elif "".join(row).strip():
                    yield line, row if len(row) == self.width else self._fitted(row, line)
                line = self.header_line + reader.line_num + 1
        except csv.Error as error:
            raise InputError(f"line {line}: {error}; look for a stray quotation mark") from None

    def _fitted(self, row: list[str], line: int) -> list[str]:
        if len(row) < self.width:
            return row + [""] * (self.width - len(row))
        # An unquoted 1,024 pushes the rest of its row along, and what falls off the end may well be blank.
        last_is_unknown = self.width - 1 not in self.columns.values()
        shifted = last_is_unknown and row[self.width - 1] and _SPLIT_NUMBER.search(self.delimiter.join(row))
        if shifted or "".join(row[self.width :]).strip():
            raise InputError(
                f"line {line}: there are {len(row)} cells under {self.width} headings, which is ambiguous; "
                "write numbers such as 1,024 as plain digits, and quote an id that holds the delimiter"
            )
        return row


def find_table(text: str, required: Sequence[Sequence[str]], optional: Sequence[str]) -> Table:
    """The header is the first line that has one of each group of `required` names."""
    nearest, fewest = "", list(required)
    for number, line in enumerate(islice(_LINE.finditer(text), _LINES_ABOVE_HEADER + 1), 1):
        for delimiter in _DELIMITERS:
            names = _headings(line[0], delimiter)
            missing = [group for group in required if not set(group) & set(names)]
            if not missing:
                known = [name for group in (*required, optional) for name in group if name in names]
                if repeated := [name for name in known if names.count(name) > 1]:
                    raise InputError(
                        f"line {number}: there are two columns named {repeated[0]!r}; remove one"
                    )
                columns = {name: names.index(name) for name in known}
                return Table(text, line.end(), number, delimiter, len(names), columns)
            if len(missing) < len(fewest):
                nearest, fewest = f"line {number}: the header", missing
    expected = ",".join(group[0] for group in required)
    if nearest:
        raise InputError(f"{nearest} has no column {fewest[0][0]!r}; it needs {expected}")
    raise InputError(
        f"{'there is no header' if text.strip() else 'the file is empty'}; start with {expected}"
    )


def _headings(line: str, delimiter: str) -> list[str]:
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return []
    bare = (cell.lower().strip().strip("#\ufeff").removesuffix("(bytes)") for cell in cells)
    return ["_".join(cell.replace("-", " ").split()) for cell in bare]


def is_comment(row: list[str]) -> bool:
    """An id may start with # too, but then numbers follow it."""
    return row[0].startswith("#") and not any(_NUMBER_LIKE.fullmatch(cell.strip()) for cell in row[1:])
