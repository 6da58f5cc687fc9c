"""Reads the figures of one file, which may be a log or any kind of metrics file."""

import io
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain, groupby, islice
from operator import is_, itemgetter
from typing import Any

from gpudeck.logs.blocks import decoded, line_blocks
from gpudeck.logs.columns import PointColumns, in_batches
from gpudeck.logs.metric_files.events import HEADER, is_event_file, read_events
from gpudeck.logs.metric_files.history import FileHistory, is_of_later_rank
from gpudeck.logs.metric_files.json_document import MAX_DOCUMENT_CHARACTERS, read_json_document
from gpudeck.logs.metric_files.json_lines import is_json_lines, is_whole_line, parse_rows
from gpudeck.logs.metric_files.rows import Row
from gpudeck.logs.metric_files.spool import SeriesSpool
from gpudeck.logs.metric_files.tables import is_table, read_table
from gpudeck.logs.metrics.printed import columns_of_log
from gpudeck.model.series import DamagedFile

AS_WRITTEN = "as written"
LINES_TO_RECOGNISE = 20
FEWEST_AT_ONCE = 8


class WholeFile:
    """A file's `points` in batches, and the `method` by which their rates were obtained.

    `spool` is complete, and `is_damaged` known, once the points have been taken. A log's series
    take long to find, so they are left out unless it is asked for `printed_series`. `written`
    completes the partial dates of a log.
    """

    def __init__(
        self,
        stream: io.BufferedReader,
        name: str,
        written: float,
        spool: SeriesSpool,
        printed_series: bool,
    ) -> None:
        self.spool = spool
        self.is_damaged = False
        self.method = AS_WRITTEN
        self._history = FileHistory()
        self.points = self._points_of_series()
        if is_event_file(stream.peek(HEADER.size)) or name.startswith("events.out.tfevents"):
            with self._noting_damage():
                for value in read_events(stream):
                    spool.add(value)
            return
        blocks = line_blocks(stream)
        first = next(blocks, b"")
        if name.lower().endswith(".json"):
            taken = list(_up_to(MAX_DOCUMENT_CHARACTERS, blocks))
            if rows := read_json_document(decoded(b"".join([first, *taken]))):
                self._take(rows)
                return
            blocks = chain(taken, blocks)
        blocks = chain([first], blocks)
        start = list(islice(_lines(first), LINES_TO_RECOGNISE))
        if is_json_lines(start):
            # Many tools print JSON lines, and only the reader of logs knows their rates.
            printed, self.method = columns_of_log(map(self._take_json, blocks), written)
            self.points = _either(printed, self.points)
        elif is_table(start, is_called_one=name.lower().endswith((".csv", ".tsv"))):
            self._take(read_table(chain.from_iterable(map(_lines, blocks))))
        else:
            on_series = spool.extend if printed_series else None
            self.points, self.method = columns_of_log(blocks, written, on_series)

    def _points_of_series(self) -> Iterator[PointColumns]:
        # This loads the models of a run, which takes longer than reading most logs.
        from gpudeck.logs.metric_files.curve_points import curve_names, curve_points

        names = curve_names(self.spool.counts)._replace(counter=None)
        yield from map(PointColumns.of, in_batches(curve_points(names, self.spool.values)))

    def _take_json(self, block: bytes) -> bytes:
        """Keep a block's values. Return it for the reader of logs, with the steps of its series."""
        lines = block.splitlines(keepends=True)
        taken: list[bytes] = []
        for _, alike in groupby(parse_rows(lines), key=_keys_of):
            rows = list(alike)
            taken += self._take_alike(lines[len(taken) : len(taken) + len(rows)], rows)
        return b"".join(taken)

    def _take_alike(self, lines: list[bytes], rows: list[Any]) -> Iterable[bytes]:
        """Take rows that have the same keys, or none."""
        series = len(rows) >= FEWEST_AT_ONCE and rows[0] and self._history.read_alike(rows)
        if not series:
            return map(self._take_json_line, lines, rows)
        for each in series:
            self.spool.extend(each)
        steps = series[0].steps
        if "step" in rows[0] and all(map(is_, steps, map(itemgetter("step"), rows))):
            return lines
        return map(_with_step, lines, rows, steps)

    def _take_json_line(self, line: bytes, row: Row | None) -> bytes:
        if row is None:
            self.is_damaged |= is_whole_line(decoded(line))
            return line
        values = list(self._history.read(row))
        for value in values:
            self.spool.add(value)
        if self._history.ranks and any(map(is_of_later_rank, values)):
            return b""
        return _with_step(line, row, values[0].step if values else None)

    def _take(self, rows: Iterable[Row]) -> None:
        with self._noting_damage():
            for value in chain.from_iterable(map(self._history.read, rows)):
                self.spool.add(value)

    @contextmanager
    def _noting_damage(self) -> Iterator[None]:
        try:
            yield
        except DamagedFile:
            self.is_damaged = True


def _keys_of(row: Row | None) -> tuple[str, ...]:
    return tuple(row or ())


def _lines(block: bytes) -> Iterator[str]:
    return io.StringIO(decoded(block))


def _with_step(line: bytes, row: Row, step: int | None) -> bytes:
    written = row.get("step")
    if step is None or (isinstance(written, int) and written == step):
        return line
    return line.replace(b"{", b'{"global_step": %d, ' % step, 1)


def _up_to(size: int, blocks: Iterator[bytes]) -> Iterator[bytes]:
    while size > 0 and (block := next(blocks, b"")):
        size -= len(block)
        yield block


def _either(
    batches: Iterator[PointColumns], otherwise: Iterator[PointColumns]
) -> Iterator[PointColumns]:
    first = next((points for points in batches if points.size), None)
    yield from otherwise if first is None else chain([first], batches)
