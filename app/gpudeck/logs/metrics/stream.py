"""Reads one process's lines in order, so that each is read in the light of those before it."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from operator import ne
from typing import NamedTuple

from gpudeck.logs.columns import (
    PointColumns,
    SeriesColumns,
    chosen,
    is_uniform,
    rows_falling,
    rows_where,
)
from gpudeck.logs.metrics.counter import StepCounter
from gpudeck.logs.metrics.lines import FormedLines, ShapedLines
from gpudeck.logs.metrics.multiline import join_records
from gpudeck.logs.metrics.point_columns import drop_rate, read_columns
from gpudeck.logs.metrics.series_columns import OnBar, read_series
from gpudeck.model.log_line import Point


@dataclass
class Context:
    """What the earlier lines said. A run's is stored with the offset that its log was read to."""

    counter: StepCounter = field(default_factory=StepCounter)
    has_loss: bool = False
    has_rate: bool = False
    on_bar: OnBar = field(default_factory=dict)


class ReadLines(NamedTuple):
    """Lines, or records of several, with a point for each."""

    lines: FormedLines
    points: PointColumns


class _Followed(NamedTuple):
    """For each line, whether it is the training's, and where the `StepCounter` stood at it."""

    is_training: list[bool]
    steps: list[int | None]
    earlier: list[int]


class StreamReader:
    """Turns batches of lines into points, and hands their named values to `on_series`.

    Lines without a time get the one that they print; `written` completes a partial date.
    """

    def __init__(
        self,
        context: Context | None = None,
        on_series: Callable[[SeriesColumns], None] | None = None,
        written: float = 0.0,
    ) -> None:
        self.context = context or Context()
        self._on_series = on_series
        self._written = written

    def read(self, batches: Iterable[ShapedLines]) -> Iterator[ReadLines]:
        """Yield the lines that have a step, a rate or a loss of the training."""
        with_pairs = self._on_series is not None
        formed = (FormedLines.among(batch, with_pairs) for batch in join_records(batches))
        return map(self._read, _with_their_bars(formed))

    def _read(self, lines: FormedLines) -> ReadLines:
        points = read_columns(lines, self._written)
        lines.times = points.times
        is_training, steps, earlier = self._follow(lines, points)
        if not all(is_training):
            lines = lines.where(is_training)
            points = points.where(is_training)
            steps = chosen(steps, is_training)
            earlier = chosen(earlier, is_training)
        if not lines.all_have("layout.step"):
            _give_losses_their_steps(lines, points, steps)
        if self._on_series and lines.have("pairs"):
            if steps == points.steps:  # `ColumnWriter` formats one and the same list only once.
                steps = points.steps
            for series in read_series(lines, points.losses, steps, earlier, self.context.on_bar):
                self._on_series(series)
        points = self._without_means(lines, points)
        if lines.all_have("layout.source"):
            return ReadLines(lines, points)
        return ReadLines(lines.where(points.sources), points.where(points.sources))

    def _follow(self, lines: FormedLines, points: PointColumns) -> _Followed:
        followed = _Followed([], [], [])
        for start, stop in pairwise(_stretches(lines, points)):
            while start < stop:
                start = self._follow_stretch(lines, points, range(start, stop), followed)
        return followed

    def _follow_stretch(
        self, lines: FormedLines, points: PointColumns, rows: range, followed: _Followed
    ) -> int:
        """Follow all of a stretch if it is the training's, else one line. Return the next row."""
        counter = self.context.counter
        row = rows.start
        layout = lines.form_of(row).layout
        step = points.steps[row]
        # tqdm draws its bar again under what Trainer prints, and only then shows the step.
        is_redrawn = row and layout.elapsed and step and lines.form_of(row - 1).may_precede_bar
        is_awaited = is_redrawn and counter.with_total.total
        point = Point(
            step=step, loss=points.losses[row], source=layout.source, total=points.totals[row]
        )
        is_training = counter.follow(point, layout)
        if is_awaited:
            followed.steps[-1] = counter.step
            followed.earlier[-1] = counter.earlier
        size = len(rows) if is_training else 1
        steps = [counter.step] * size
        if step is not None and size > 1:
            steps = counter.follow_on(point, points.steps[row : rows.stop])
        followed.is_training.extend([is_training] * size)
        followed.steps.extend(steps)
        followed.earlier.extend([counter.earlier] * size)
        return row + size

    def _without_means(self, lines: FormedLines, points: PointColumns) -> PointColumns:
        """A run's means are no end of its curves. They are kept only where there is no curve."""
        context = self.context
        if not lines.have("layout.is_summary"):
            context.has_loss |= lines.have("layout.loss")
            context.has_rate |= any(points.rates)
            return points
        points = points._replace(losses=points.losses.copy())
        for row, is_summary in enumerate(lines.each("layout.is_summary")):
            if is_summary and context.has_loss:
                points.losses[row] = None
            if is_summary and context.has_rate:
                drop_rate(points, row)
            context.has_loss |= points.losses[row] is not None
            context.has_rate |= points.rates[row] is not None
        return points


def _with_their_bars(batches: Iterable[FormedLines]) -> Iterator[FormedLines]:
    """Move a batch's last line to the next batch, if that may begin with the line's bar."""
    last = None
    for lines in batches:
        if last:
            lines = last.followed_by(lines)
            last = None
        size = len(lines.texts)
        if size and lines.form_of(-1).may_precede_bar:
            last = lines.at([size - 1])
            lines = lines.at(range(size - 1))
        if lines.texts:
            yield lines
    if last:
        yield last


def _stretches(lines: FormedLines, points: PointColumns) -> list[int]:
    """Return the bounds of the stretches in which one counter only goes on, or none is printed."""
    if lines.have("layout.is_whole_epoch"):
        return list(range(points.size + 1))
    steps = points.steps if lines.all_have("layout.step") else [s or 0 for s in points.steps]
    bounds = {0, points.size, *rows_falling(steps)}
    for column in (lines.each("kind"), points.totals):
        if not is_uniform(column):
            bounds.update(rows_where(ne, column))
    return sorted(bounds)


def _give_losses_their_steps(
    lines: FormedLines, points: PointColumns, steps: list[int | None]
) -> None:
    for row, layout in enumerate(lines.each("layout")):
        if layout.loss and not layout.step and not layout.is_summary:
            points.steps[row] = steps[row]
