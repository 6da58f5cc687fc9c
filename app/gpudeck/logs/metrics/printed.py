"""Reads the steps, rates and losses of a log file of any size, as a stream."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from io import BufferedReader
from itertools import chain, repeat
from math import inf
from operator import is_, or_

from gpudeck.logs.blocks import decoded, line_blocks
from gpudeck.logs.columns import PointColumns, SeriesColumns, is_uniform, map_runs
from gpudeck.logs.metrics.file_lines import plain_batches
from gpudeck.logs.metrics.formats import unit_counted_by
from gpudeck.logs.metrics.resumed import ClockedPoints, with_checked_rates
from gpudeck.logs.metrics.stream import ReadLines, StreamReader
from gpudeck.model.log_line import Point, Unit

AS_PRINTED = "as printed"
FROM_TIMESTAMPS = "from step counters and timestamps"
LOOK_AHEAD_POINTS = 10_000
# Output that was held back in a buffer is no older than this.
_LONGEST_DELAY_S = 3600


def text_blocks(stream: BufferedReader) -> Iterator[str]:
    """Yield a file's text, for `points_of_text`."""
    return map(decoded, line_blocks(stream))


def points_of_text(blocks: Iterable[str], written: float) -> tuple[Iterator[Point], str]:
    """As `columns_of_log`, point by point."""
    batches, method = columns_of_log((block.encode(errors="replace") for block in blocks), written)
    return chain.from_iterable(map(PointColumns.rows, batches)), method


def columns_of_log(
    blocks: Iterable[bytes],
    written: float,
    on_series: Callable[[SeriesColumns], None] | None = None,
) -> tuple[Iterator[PointColumns], str]:
    """Return the points, and how their rates were obtained. `written` completes partial dates.

    While the points are taken, `on_series` is given the values of the named series.
    """
    lines = StreamReader(on_series=on_series, written=written).read(plain_batches(blocks))
    batches = with_checked_rates(map(_clocked, lines))
    taken: list[PointColumns] = []
    first: list[PointColumns] = []
    wanted = LOOK_AHEAD_POINTS
    while wanted > 0 and (points := next(batches, None)):
        taken.append(points)
        first.append(points.first(wanted))
        wanted -= points.size
    batches = chain(taken, batches)
    method = AS_PRINTED
    if not _has_rate(first) and _has_rate(_timed(first)):
        batches = _timed(batches)
        method = FROM_TIMESTAMPS
    return map(_as_reported, batches), method


def _has_rate(batches: Iterable[PointColumns]) -> bool:
    return any(any(points.rates) for points in batches)


def _clocked(read: ReadLines) -> ClockedPoints:
    """A bar has a clock of its own."""
    lines, points = read
    if not lines.have("layout.elapsed"):
        return points.times, points
    clocks = lines.read("layout.elapsed", partial(map_runs, _read_clock))
    if not lines.all_have("layout.elapsed"):
        both = zip(clocks, points.times, strict=True)
        clocks = [time if clock is None else clock for clock, time in both]
    return clocks, points


def _read_clock(text: str) -> float:
    """Read a time such as 01:02 or 1:01:02."""
    seconds = 0.0
    for part in text.split(":"):
        seconds = seconds * 60 + float(part)
    return seconds


def _as_reported(points: PointColumns) -> PointColumns:
    """Keep the points with a rate or a loss. A counter of samples or tokens is no step."""
    if not all(points.rates):
        both = zip(points.rates, points.losses, strict=True)
        points = points.where([rate is not None or loss is not None for rate, loss in both])
    sources = points.sources[:1] if is_uniform(points.sources) else set(points.sources)
    others = {source for source in sources if unit_counted_by(source) is not Unit.STEPS}
    if others:
        points = points._replace(steps=points.steps.copy())
        for row, source in enumerate(points.sources):
            if source in others:
                points.steps[row] = points.totals[row] = None
    return points


def _timed(batches: Iterable[PointColumns]) -> Iterator[PointColumns]:
    """Give a rate to each point at which the counter has moved on.

    A lower step comes from a rank that is late, or from a new epoch. It is the latter if the
    counter then rises again without reaching where it was.
    """
    latest_step = 0
    latest_time = inf
    lower: tuple[int, float] | None = None
    for points in batches:
        rates = points.rates.copy()
        for row, (time, step) in enumerate(zip(points.times, points.steps, strict=True)):
            if time is None or step is None or rates[row] is not None:
                continue
            if time < latest_time - _LONGEST_DELAY_S:
                latest_step = step
                latest_time = time
                lower = None
            elif step < latest_step and time > latest_time:
                if lower and step > lower[0]:
                    latest_step, latest_time = lower
                    lower = None
                elif lower is None or step < lower[0]:
                    lower = (step, time)
            if step > latest_step and time > latest_time:
                rates[row] = (step - latest_step) / (time - latest_time)
                latest_step = step
                latest_time = time
                lower = None
        yield _with_derived_rates(points, rates)


def _with_derived_rates(points: PointColumns, rates: list[float | None]) -> PointColumns:
    counted = {source: unit_counted_by(source) for source in set(points.sources)}
    units = [
        (unit or counted[source]) if rate else None
        for rate, unit, source in zip(rates, points.units, points.sources, strict=True)
    ]
    whole_job = list(map(or_, points.whole_job, map(is_, units, repeat(Unit.STEPS))))
    return points._replace(rates=rates, units=units, whole_job=whole_job)
