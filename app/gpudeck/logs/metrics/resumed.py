"""Corrects the rate of a run that was resumed from a checkpoint.

A bar that jumps from 0 to step 401 takes the jump for work, and prints a rate far too high until
it has forgotten it. The steps and their times show the true rate.
"""

from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from math import inf
from typing import Any

from gpudeck.logs.columns import PointColumns, has_gaps, picked, rows_falling
from gpudeck.model.log_line import Unit

ClockedPoints = tuple[list[float | None], PointColumns]
"""Points, and their times on any clock that ticks at least once a second."""

WINDOW_S = 2.0
# By a clock of whole seconds, a window may seem twice as long as it was.
DISPROVED_AT = 3.0
AGREES_AT = 1.25
MAX_WINDOW_POINTS = 10_000


def with_checked_rates(batches: Iterable[ClockedPoints]) -> Iterator[PointColumns]:
    """Yield the batches, with the counter's rate in place of a printed one that it disproves."""
    check = _RateCheck()
    held: deque[PointColumns] = deque()
    for clocks, points in batches:
        held.append(points)
        check.read(clocks, points)
        while len(held) > len(check.window):
            yield held.popleft()
    check.release()
    yield from held


class _RateCheck:
    """Judges one window of time after another, from a counter's start until its rate is believed.

    `window` has the batches that the open window reaches into, each with its first row there.
    """

    def __init__(self) -> None:
        self.window: list[tuple[PointColumns, int]] = []
        self._last_clock = inf
        self._last_step = 0
        self._begin(0.0, 0)

    def read(self, clocks: list[Any], points: PointColumns) -> None:
        if self.window:
            self.window.append((points, 0))
        if rows := _counted_rows(clocks, points):
            steps: list[Any] = points.steps
            self._read_counted(points, rows, picked(clocks, rows), picked(steps, rows))
        if sum(batch.size - start for batch, start in self.window) > MAX_WINDOW_POINTS:
            self.release()

    def release(self, stop: int | None = None) -> None:
        """Close the window, before row `stop` of its last batch."""
        if self._measured is not None:
            for points, row in self._rows(stop):
                if _steps_per_second(points, row) > AGREES_AT * self._measured:
                    points.rates[row] = self._measured
        self.window = []

    def _read_counted(
        self, points: PointColumns, rows: Sequence[int], clocks: list[float], steps: list[int]
    ) -> None:
        restarts = {*rows_falling(clocks), *rows_falling(steps)}
        if clocks[0] < self._last_clock or steps[0] < self._last_step:
            restarts.add(0)
        for start, stop in pairwise(sorted({0, *restarts, len(rows)})):
            if start in restarts:
                self.release(rows[start])
                self._begin(clocks[start], steps[start])
            while start < stop and not self._is_over:
                self.window = self.window or [(points, rows[start])]
                due = bisect_left(clocks, WINDOW_S, start, stop, key=lambda at: at - self._clock)
                due = bisect_right(steps, self._step, due, stop)
                if due < stop:
                    self._judge(clocks[due], steps[due], points, rows[due])
                start = due + 1
        self._last_clock = clocks[-1]
        self._last_step = steps[-1]

    def _begin(self, clock: float, step: int) -> None:
        self._is_over = False
        self._clock = clock
        self._step = step
        self._measured: float | None = None

    def _judge(self, clock: float, step: int, points: PointColumns, row: int) -> None:
        done = step - self._step
        measured = done / (clock - self._clock)
        if self._measured is None:
            began_late = self._step > done
            printed = (_steps_per_second(*each) for each in self._rows(row + 1))
            self._is_over = not began_late or max(printed) < DISPROVED_AT * measured
        else:
            self._is_over = _steps_per_second(points, row) < AGREES_AT * measured
        if self._measured is not None or not self._is_over:
            self._measured = measured
        self._clock = clock
        self._step = step
        self.release(row + 1)

    def _rows(self, stop: int | None) -> Iterator[tuple[PointColumns, int]]:
        for number, (points, start) in enumerate(self.window, start=1):
            end = stop if number == len(self.window) else None
            yield from ((points, row) for row in range(points.size)[start:end])


def _counted_rows(clocks: list[float | None], points: PointColumns) -> Sequence[int]:
    """Return the rows that have a rate of steps, and a step and a time to check it by."""
    rated = points.units.count(Unit.STEPS)
    if rated == 0:
        return ()
    if rated == points.size and not has_gaps(clocks) and not has_gaps(points.steps):
        return range(points.size)
    return [
        row
        for row, (clock, step, unit) in enumerate(
            zip(clocks, points.steps, points.units, strict=True)
        )
        if clock is not None and step is not None and unit is Unit.STEPS
    ]


def _steps_per_second(points: PointColumns, row: int) -> float:
    return (points.rates[row] or 0.0) if points.units[row] is Unit.STEPS else 0.0
