"""Reads the rows of a CSV file that has a line of column names."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice

from gpudeck.logs.metric_files.rows import Row, reports_progress
from gpudeck.model.series import DamagedFile

MAX_TITLE_LINES = 5
_DELIMITERS = ",;\t"
_DECIMAL_COMMA = re.compile(r"-?(?:\d+|[1-9]\d{0,2}(?:[.\s]\d{3})+),\d+(?:[eE][-+]?\d+)?%?")
_THOUSANDS = re.compile(r"-?[1-9]\d{0,2}(?:[,\s]\d{3})+(?:\.\d+)?")
# A log's line may have commas too, but a column's name has no value in it.
_PRINTED_VALUE = re.compile(r"(?:^|[ :=])-?\d+\.\d|^\d+$|= ?\d|(?:step|epoch):? \d", re.IGNORECASE)
# Excel reads a first line such as "sep=;".
_NO_ROW = ("#", "sep=", "```")


def is_table(lines: Sequence[str], is_called_one: bool) -> bool:
    """Whether a text that begins with these lines is a table of metrics.

    `is_called_one` says that its file's name ends as a table's does.
    """
    if len(lines) < 2:  # One line may be endless, and is no table.
        return is_called_one
    try:
        first = next(read_table(lines), {})
    except DamagedFile:
        return is_called_one
    if any(map(_PRINTED_VALUE.search, first)):
        return False
    return is_called_one or (len(first) > 1 and reports_progress(first))


def read_table(lines: Iterable[str]) -> Iterator[Row]:
    """Yield each row by column name. After the last, raise `DamagedFile` if any was unreadable."""
    rest = (line for line in lines if line.strip() and not line.startswith(_NO_ROW))
    start = _from_header(list(islice(rest, MAX_TITLE_LINES)))
    delimiter = _delimiter(start[0]) if start else ","
    header: list[str] = []
    is_damaged = False
    for line in chain(start, rest):
        cells = _cells(line, delimiter)
        if cells is None or (header and any(cells[len(header) :])):
            is_damaged = True
        elif not header:
            header = cells
        elif cells != header:
            yield dict(zip(header, (_plain(cell, delimiter) for cell in cells), strict=False))
    if is_damaged:
        raise DamagedFile


def _cells(line: str, delimiter: str) -> list[str] | None:
    """Each line is read by itself, so that a stray quote costs no other."""
    try:
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error:
        return None
    return None if "\0" in line else [cell.strip() for cell in cells]


def _from_header(lines: list[str]) -> list[str]:
    """Leave out a title above the line that names a step or a loss."""
    for number, line in enumerate(lines):
        cells = _cells(line, _delimiter(line)) or []
        if len(cells) > 1 and reports_progress(cells):
            return lines[number:]
    return lines


def _delimiter(header: str) -> str:
    return max(_DELIMITERS, key=header.count)


def _plain(cell: str, delimiter: str) -> str:
    """Spell a number as Python does. Where commas divide cells, 1,234 is over a thousand."""
    if "," not in cell and cell.isascii() and " " not in cell:
        return cell
    if _THOUSANDS.fullmatch(cell) and (delimiter == "," or not _DECIMAL_COMMA.fullmatch(cell)):
        return re.sub(r"[,\s]", "", cell)
    return re.sub(r"[.\s]", "", cell).replace(",", ".") if _DECIMAL_COMMA.fullmatch(cell) else cell
