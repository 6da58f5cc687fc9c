"""Reads the points of a batch of lines, as `read_point` reads that of one."""

from math import inf
from operator import truediv

from gpudeck.logs.columns import PointColumns
from gpudeck.logs.metrics.lines import FormedLines
from gpudeck.logs.metrics.points import MAX_RATE_AT_STEP_0, data_share, rate_of
from gpudeck.logs.metrics.shapes import read_counts, read_numbers
from gpudeck.logs.metrics.stamps import read_stamp, read_stamps


def read_columns(lines: FormedLines, written: float) -> PointColumns:
    """A line without a time gets the one that it prints; `written` completes a partial date."""
    steps = lines.read("layout.step", read_counts)
    points = PointColumns(
        times=_times(lines, written),
        steps=steps,
        rates=_rates(lines, steps),
        units=lines.each("layout.unit"),
        losses=lines.read("layout.loss", read_numbers),
        per_rank=lines.each("layout.per_rank"),
        whole_job=lines.each("layout.whole_job"),
        sources=lines.each("layout.source"),
        totals=lines.read("layout.total", read_counts),
        ranks=lines.read("layout.rank", read_counts),
        data_shares=_data_shares(lines),
    )
    if lines.have("layout.rate") and not all(points.rates):
        for row, rate in enumerate(points.rates):
            if rate is None:
                drop_rate(points, row)
    return points


def drop_rate(points: PointColumns, row: int) -> None:
    points.rates[row] = points.units[row] = None
    points.per_rank[row] = points.whole_job[row] = False


def _times(lines: FormedLines, written: float) -> list[float | None]:
    if not lines.have("layout.second") or all(lines.times):
        return lines.times
    if lines.all_have("layout.second") and not any(lines.times):
        minutes = lines.cut("layout.minute") if lines.have("layout.minute") else None
        zones = lines.cut("layout.zone") if lines.have("layout.zone") else None
        return read_stamps(lines.cut("layout.second"), minutes, zones, written)
    return [
        read_stamp(text, layout.second, layout.minute, layout.zone, written)
        if time is None and layout.second
        else time
        for text, layout, time in zip(lines.texts, lines.each("layout"), lines.times, strict=True)
    ]


def _rates(lines: FormedLines, steps: list[int | None]) -> list[float | None]:
    printed = lines.read("layout.rate", read_numbers)
    if not lines.have("layout.rate"):
        return printed
    factors = lines.each("layout.factor")
    is_plain = not lines.have("layout.is_time") and factors.count(1.0) == len(factors)
    if is_plain and all(printed) and sum(printed) < inf:
        return printed
    is_time = lines.each("layout.is_time")
    if all(is_time) and all(printed):
        rates = list(map(truediv, factors, printed))
        if all(rates) and max(rates) < (MAX_RATE_AT_STEP_0 if 0 in steps else inf):
            return rates
    return list(map(rate_of, printed, factors, is_time, steps))


def _data_shares(lines: FormedLines) -> list[float | None]:
    if not lines.have("layout.data_time"):
        return [None] * len(lines.texts)
    return list(map(data_share, lines.texts, lines.each("layout")))
