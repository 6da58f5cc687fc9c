"""Sorts the values of a file of any size by series, in little memory."""

import os
from collections.abc import Iterator
from typing import BinaryIO

from pydantic_core import from_json

from gpudeck.logs.columns import SeriesColumns
from gpudeck.logs.json_columns import ColumnWriter
from gpudeck.model.series import MAX_TAGS, SeriesPoint, as_tag

MAX_IN_MEMORY = 20_000
FEWEST_WRITTEN_AT_ONCE = 100
# Scripts rely on these names: add keys freely, and never rename or remove one.
KEYS = ("step", "time", "value")


class SeriesSpool:
    """Keeps values in a scratch file, as the JSON that will be printed.

    `counts` has the number of values of each series, and `last` the last one. It `is_full` once it
    has refused a series, because it has `max_tags`.
    """

    def __init__(self, scratch: BinaryIO, max_tags: int = MAX_TAGS) -> None:
        self.counts: dict[str, int] = {}
        self.last: dict[str, SeriesPoint] = {}
        self.is_full = False
        self.writer = ColumnWriter()
        self._scratch = scratch
        self._max_tags = max_tags
        self._places: dict[str, list[tuple[int, int]]] = {}
        self._pending: dict[str, list[SeriesPoint]] = {}
        self._pending_count = 0

    def add(self, value: SeriesPoint) -> None:
        if (tag := self._count(value, 1)) is None:
            return
        self._pending.setdefault(tag, []).append(value)
        self._pending_count += 1
        if self._pending_count >= MAX_IN_MEMORY:
            self._write_pending()

    def extend(self, series: SeriesColumns) -> None:
        name, steps, times, values = series
        if len(values) < FEWEST_WRITTEN_AT_ONCE:
            for value in series.rows():
                self.add(value)
            return
        tag = self._count(SeriesPoint(name, steps[-1], times[-1], values[-1]), len(values))
        if tag is None:
            return
        if earlier := self._pending.pop(tag, None):
            self._write(tag, SeriesColumns.of(earlier))
        self._write(tag, series)

    def objects(self, tag: str) -> Iterator[str]:
        """Yield a series in pieces, as `ColumnWriter` wrote them."""
        self._write_pending()
        for start, size in self._places[tag]:
            self._scratch.seek(start)
            yield self._scratch.read(size).decode()

    def values(self, tag: str) -> Iterator[SeriesPoint]:
        for objects in self.objects(tag):
            yield from (SeriesPoint(tag, *each.values()) for each in from_json(f"[{objects}]"))

    def _count(self, last: SeriesPoint, added: int) -> str | None:
        """Return the tag under which some values are kept, or None if they are refused."""
        tag = last.tag if last.tag in self.counts else as_tag(last.tag)
        if tag not in self.counts and len(self.counts) >= self._max_tags:
            self.is_full = True
            return None
        self.counts[tag] = self.counts.get(tag, 0) + added
        self.last[tag] = last
        return tag

    def _write_pending(self) -> None:
        for tag, values in self._pending.items():
            self._write(tag, SeriesColumns.of(values))
        self._pending.clear()
        self._pending_count = 0

    def _write(self, tag: str, series: SeriesColumns) -> None:
        objects = self.writer.objects(KEYS, (series.steps, series.times, series.values))
        start = self._scratch.seek(0, os.SEEK_END)
        size = self._scratch.write(objects.encode())
        self._places.setdefault(tag, []).append((start, size))
