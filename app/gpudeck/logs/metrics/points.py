"""Reads step, rate and loss from one line of output."""

import re
from math import inf, isfinite
from typing import NamedTuple

from gpudeck.logs.metrics.layouts import LineLayout, find_layout
from gpudeck.logs.metrics.shapes import Memo, read_count, read_number, shape_of
from gpudeck.model.log_line import Point, Unit

LONGEST_LINE = 2000
LAST_STEP = 2**62 - 1
MAX_RATE_AT_STEP_0 = 1000.0
OWN_SOURCE = "own pattern"
_LAYOUTS = Memo(find_layout)
_SCALES = {"k": 1e3, "K": 1e3, "M": 1e6}


class OwnPattern(NamedTuple):
    """A profile's regular expression. `unit` is that of its `rate`; `seconds` gives steps/s."""

    pattern: str
    unit: Unit


def parse_point(
    line: str, time: float | None = None, own: OwnPattern | None = None, bare_steps: bool = False
) -> Point | None:
    """Read a point from a line of plain text.

    A line without rate and loss gives None, or with `bare_steps` its step.
    """
    line = line[:LONGEST_LINE]
    layout = _LAYOUTS[shape_of(line)]
    point = layout and read_point(line, layout, time)
    if own:
        point = _overruled(point or Point(time), line, own)
    if point is None or (point.rate is None and point.loss is None):
        return point if bare_steps and point and point.step is not None else None
    return point


def read_point(line: str, layout: LineLayout, time: float | None) -> Point:
    """Read the figures at a layout's places."""
    step = layout.step and read_count(line[layout.step])
    printed = layout.rate and read_number(line[layout.rate])
    rate = rate_of(printed, layout.factor, layout.is_time, step)
    return Point(
        time,
        step,
        rate,
        layout.unit if rate else None,
        layout.loss and read_number(line[layout.loss]),
        rate is not None and layout.per_rank,
        rate is not None and layout.whole_job,
        layout.source,
        layout.total and read_count(line[layout.total]),
        layout.rank and read_count(line[layout.rank]),
        data_share(line, layout),
    )


def rate_of(printed: float | None, factor: float, is_time: bool, step: int | None) -> float | None:
    """Convert a printed figure, as `Rate` says.

    A rate of zero is taken as missing, since tools print it before they have measured one. So is
    a time of almost zero at step 0.
    """
    if not printed:
        return None
    rate = factor / printed if is_time else factor * printed
    return rate if 0.0 < rate < (MAX_RATE_AT_STEP_0 if step == 0 and is_time else inf) else None


def data_share(line: str, layout: LineLayout) -> float | None:
    if not layout.step_time or not layout.data_time:
        return None
    part = _number(line[layout.data_time])
    whole = _number(line[layout.step_time])
    return min(1.0, part / whole) if part is not None and whole and isfinite(whole) else None


def _overruled(point: Point, line: str, own: OwnPattern) -> Point:
    """Replace a point's figures with those that the profile's own pattern finds."""
    pattern = re.compile(own.pattern)
    if {"rate", "seconds"} & pattern.groupindex.keys():
        point = point._replace(rate=None, unit=None, per_rank=False, whole_job=False)
    match = pattern.search(line)
    texts = match.groupdict("") if match else {}
    found = {name: value for name in texts if (value := _number(texts[name])) is not None}
    if not found:
        return point
    rate = found.get("rate")
    unit = Unit(own.unit)
    if rate is None and (seconds := found.get("seconds")):
        rate = 1 / seconds
        unit = Unit.STEPS
    if rate is not None and 0 < rate < inf:
        point = point._replace(rate=rate, unit=unit, whole_job=unit is Unit.STEPS)
    return point._replace(
        step=_count(found.get("step"), point.step),
        total=_count(found.get("total"), point.total),
        loss=found.get("loss", point.loss),
        source=OWN_SOURCE,
    )


def _count(value: float | None, otherwise: int | None) -> int | None:
    return int(value) if value is not None and 0 <= value <= LAST_STEP else otherwise


def _number(text: str) -> float | None:
    text = text.strip()
    try:
        if text[-1:] in _SCALES:
            return read_number(text[:-1]) * _SCALES[text[-1]]
        return read_number(text)
    except ValueError:
        return None
