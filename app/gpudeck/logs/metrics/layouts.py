"""Works out where the lines of one shape hold their figures."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from gpudeck.logs.metrics.asides import training_part
from gpudeck.logs.metrics.fields import find_counter, find_loss, find_rank
from gpudeck.logs.metrics.formats import FORMATS, LogFormat, Scope
from gpudeck.logs.metrics.rates import Rate, find_rates
from gpudeck.logs.metrics.shapes import Memo, ShortShape, per_second
from gpudeck.logs.metrics.stamps import find_stamp
from gpudeck.logs.prefixes import strip_prefixes
from gpudeck.model.log_line import Unit

# Every line that any format reads has one of these. Most other lines get no further.
# A new word also needs its beginning in `sieve`.
CLUE = re.compile(
    r"loss|step|it(?:er|r\b|[^\w?]+0)|batch|epoch|update|train\W+0|dt[^\w?]+0|tgs|per[_ -]?s"
    r"|ps(?:[^\w?]+0|(?<=0 .ps))|_s(?<=[skgtr]_s)(?:ec)?\W|0/ *0+\]"
    r"|/(?:(?<=[\w ]/) ?s(?:ec(?:ond)?s?)?\b|s[\],]| ?(?:s_|it|sample|im|tok|seq|ex|frame))"
)
_SUMMARY = re.compile(r"(?<![a-z])train_runtime\W")
_PLACES = ("step", "total", "loss", "rank", "step_time", "data_time", "second", "minute", "zone")
_UNITS = list(Unit)


class LineLayout(NamedTuple):
    """Where the lines of one shape hold each figure.

    `factor` and `is_time` are as in `Rate`. `elapsed` is a progress bar's own clock. A line that
    `is_summary` has the means of a whole run. One that `is_whole_epoch` is its epoch's only line.
    """

    step: slice | None
    total: slice | None
    loss: slice | None
    rank: slice | None
    step_time: slice | None
    data_time: slice | None
    second: slice | None
    minute: slice | None
    zone: slice | None
    source: str
    rate: slice | None = None
    unit: Unit | None = None
    factor: float = 1.0
    is_time: bool = False
    per_rank: bool = False
    whole_job: bool = False
    elapsed: slice | None = None
    names_epoch: bool = False
    is_summary: bool = False
    is_whole_epoch: bool = False


def find_layout(shape: str) -> LineLayout | None:
    """Return the layout of a shape, or None if it has no rate, loss or step."""
    if not CLUE.search(shape):
        return None
    short = ShortShape(shape)
    layout = _SHORT_LAYOUTS[short.text]
    if layout is None:
        return None
    fields: list[Any] = [short.in_line(f) if type(f) is slice else f for f in layout]
    return LineLayout._make(fields)


def stamp_layout(shape: str) -> LineLayout:
    """Return the layout of a line that gives no point. It has a time at most, and no `source`."""
    stamp = _places(find_stamp(shape))
    places: dict[str, Any] = dict.fromkeys(_PLACES) | stamp
    return LineLayout(**places, source="")


def _lay_out(whole: str) -> LineLayout | None:
    text = strip_prefixes(whole).text
    start = len(whole) - len(text)
    shape = " " * start + training_part(text)
    row, match = next(_formats_of(shape), (None, None))
    places = _places(find_loss(shape)) | _places(match)
    rate = _best_rate(shape, row, match)
    has_figures = rate is not None or "loss" in places
    if "step" not in places:
        places |= _places(find_counter(shape, has_figures))
    if not has_figures and ("step" not in places or shape[start:] != text):
        return None
    stamp = _places(find_stamp(" " * start + text))
    layout = LineLayout(
        step=places.get("step"),
        total=places.get("total"),
        loss=places.get("loss"),
        rank=_places(find_rank(shape)).get("rank"),
        step_time=places.get("step_time"),
        data_time=places.get("data_time"),
        second=stamp.get("second"),
        minute=stamp.get("minute"),
        zone=stamp.get("zone"),
        source=row.name if row else rate.name if rate else "loss" if has_figures else "step",
        elapsed=places.get("elapsed"),
        names_epoch="epoch" in shape,
        is_summary=bool(_SUMMARY.search(shape)),
        is_whole_epoch="whole_epoch" in places,
    )
    return _with_rate(layout, rate, row) if rate else layout


def _formats_of(shape: str) -> Iterator[tuple[LogFormat, re.Match[str]]]:
    return ((row, match) for row in FORMATS if (match := row.pattern.search(shape)))


def _best_rate(shape: str, row: LogFormat | None, match: re.Match[str] | None) -> Rate | None:
    """Choose among a line's rates, by unit first.

    Within a unit: the format's own, else the current before a mean, and the job's before a rank's.
    """
    rates = sorted(find_rates(shape), key=lambda rate: (rate.is_mean, rate.scope is Scope.ONE_RANK))
    if row and match:
        places = _places(match)
        if "rate" in places:
            rates.insert(0, Rate(places["rate"], row.unit, row.name))
        elif "step_time" in places:
            factor = per_second(match["time_unit"])
            rates.insert(0, Rate(places["step_time"], Unit.STEPS, row.name, factor, is_time=True))
    return min(rates, key=lambda rate: _UNITS.index(rate.unit), default=None)


def _with_rate(layout: LineLayout, rate: Rate, row: LogFormat | None) -> LineLayout:
    scope = row.scope if row and rate.scope is Scope.UNSAID else rate.scope
    if rate.unit is Unit.STEPS:  # Every rank takes the same steps.
        scope = Scope.WHOLE_JOB
    return layout._replace(
        rate=rate.place,
        unit=rate.unit,
        factor=rate.factor,
        is_time=rate.is_time,
        per_rank=scope is Scope.ONE_RANK,
        whole_job=scope is Scope.WHOLE_JOB,
    )


def _places(match: re.Match[str] | None) -> dict[str, slice]:
    if match is None:
        return {}
    return {name: slice(*match.span(name)) for name, text in match.groupdict().items() if text}


_SHORT_LAYOUTS = Memo(_lay_out)
