"""Reads the rows of a file that has a JSON object on each line."""

import json
from collections.abc import Iterable, Iterator
from contextlib import suppress

from pydantic_core import from_json

from gpudeck.logs.blocks import decoded
from gpudeck.logs.metric_files.rows import Row, reports_progress
from gpudeck.model.series import DamagedFile

# These only wrap the values, and add nothing to their names.
_WRAPPERS = ("metrics", "data", "values", "logs", "scalars")


def is_json_lines(lines: Iterable[str]) -> bool:
    """Whether a text that begins with these lines has metrics, and only as JSON."""
    texts = [line.strip() for line in lines if line.strip()]
    if not all(text.startswith("{") for text in texts):
        return False
    return any(reports_progress(parse_row(text) or ()) for text in texts)


def read_json_lines(lines: Iterable[str]) -> Iterator[Row]:
    """Yield each object, with nested keys joined as in `val/loss`.

    After the last, raise `DamagedFile` if a whole line was no JSON object.
    """
    is_damaged = False
    for line in lines:
        if (row := parse_row(line)) is not None:
            yield row
        elif is_whole_line(line):
            is_damaged = True
    if is_damaged:
        raise DamagedFile


def is_whole_line(line: str) -> bool:
    """Whether a line is neither blank nor still being written."""
    return bool(line.strip()) and line.endswith("\n")


def parse_row(line: str) -> Row | None:
    try:
        found = json.loads(line)
        return flattened(found) if isinstance(found, dict) else None
    except (ValueError, RecursionError):
        return None


def parse_rows(lines: list[bytes]) -> list[Row | None]:
    """As `parse_row` for each line, and several times as fast where all are flat objects."""
    array = b"[%b]" % b",".join(lines)
    if array.count(b"{") == len(lines) == array.count(b"}\n,{") + 1:
        with suppress(ValueError):
            rows: list[Row | None] = from_json(array)
            if len(rows) == len(lines) and isinstance(rows[0], dict):
                return rows
    return [parse_row(decoded(line)) for line in lines]


def flattened(found: dict[str, object]) -> Row:
    return dict(_flattened(found, ""))


def _flattened(found: dict[str, object], prefix: str) -> Iterator[tuple[str, object]]:
    for key, value in found.items():
        if isinstance(value, dict):
            yield from _flattened(value, prefix if key in _WRAPPERS else f"{prefix}{key}/")
        else:
            yield prefix + key, value
