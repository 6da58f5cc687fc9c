"""Finds and reads the time that a line gives for itself."""

import re
from datetime import datetime, timedelta
from functools import lru_cache
from itertools import repeat
from operator import add

from gpudeck.logs.columns import is_uniform, map_runs
from gpudeck.logs.metrics.shapes import read_floats

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_DATES = (
    r"(?P<year>\d{4})[-/](?P<month>\d\d)[-/](?P<day>\d\d)[ t_-]",
    r"(?P<month>\d\d)/(?P<day>\d\d)/(?P<year>\d{4}) ",
    r"[iwef](?P<year>\d{4})?(?P<month>\d\d)(?P<day>\d\d) ",  # glog
    r"(?P<month>\d\d)[-/](?P<day>\d\d) ",
    rf"(?P<month>{'|'.join(_MONTHS)}) +(?P<day>\d\d?) ",
)
_MINUTES = [re.compile(rf"{date}(?P<hour>\d\d):(?P<minute>\d\d)") for date in (*_DATES, "")]

_ANY_DATE = "|".join(re.sub(r"\?P<\w+>", "?:", date) for date in _DATES)
_TIME_KEY = r"""(?<![a-z])(?:time(?:stamp|_ms)?|ts|t)["']?[:=] ?["']?"""
_START = r"^ *+(?:[\w.-]+: )?\[?"
_CLOCK = r"00:00):(?P<second>00(?:[.,]0+)?)(?P<zone>z\b| utc\b| ?[-+]00:?00(?!0))?"
_STAMPS = [
    re.compile(pattern)
    for pattern in (
        rf"(?<![\w/])(?<!0-)(?<!eta: )(?<!eta )(?P<minute>(?:{_ANY_DATE}){_CLOCK}",
        # Elsewhere, a time of day cannot be told from a duration.
        rf"{_START}(?P<minute>{_CLOCK}(?![<0])",
        rf"(?:{_START}|{_TIME_KEY})(?P<second>0{{10}}(?:000|\.0+)?)(?![0/])",
    )
]
_PLAUSIBLE_S = (1e9, 4e9)


def find_stamp(shape: str) -> re.Match[str] | None:
    """Find a timestamp in a shape. The match has `second`, and may have `minute` and `zone`."""
    return next(filter(None, (pattern.search(shape) for pattern in _STAMPS)), None)


def read_stamp(
    line: str, second: slice, minute: slice | None, zone: slice | None, written: float
) -> float | None:
    """Read a line's timestamp as Unix time.

    A missing year or date is the last that fits before `written`. A missing zone is this
    computer's.
    """
    minute_text = line[minute] if minute else ""
    seconds = float(line[second].replace(",", "."))
    return _time(seconds, minute_text, line[zone] if zone else "", written)


def read_stamps(
    seconds: list[str], minutes: list[str] | None, zones: list[str] | None, written: float
) -> list[float | None]:
    """Read the timestamps of many lines from their parts. None is a part that no line has."""
    zones = zones or [""] * len(seconds)
    offsets = read_floats("\n".join(seconds).replace(",", ".").split("\n"))
    if not minutes and _PLAUSIBLE_S[0] < min(offsets) and max(offsets) < _PLAUSIBLE_S[1]:
        return list(offsets)
    if minutes and is_uniform(zones):
        starts = map_runs(lambda minute: minute and _start_of(minute, zones[0], written), minutes)
        if all(starts):
            return list(map(add, starts, offsets))
    return list(map(_time, offsets, minutes or repeat(""), zones, repeat(written)))


def _time(seconds: float, minute: str, zone: str, written: float) -> float | None:
    if minute:
        start = _start_of(minute, zone, written)
        return None if start is None else start + seconds
    seconds = seconds / 1000 if seconds > 1e11 else seconds
    return seconds if _PLAUSIBLE_S[0] < seconds < _PLAUSIBLE_S[1] else None


@lru_cache(maxsize=256)
def _start_of(minute: str, zone: str, written: float) -> float | None:
    minute = " ".join(minute.lower().split())
    match = next(filter(None, (pattern.fullmatch(minute) for pattern in _MINUTES)))
    parts = {
        name: int(text) if text.isdigit() else _MONTHS.index(text) + 1
        for name, text in match.groupdict().items()
        if text
    }
    try:
        offset = zone.strip().upper().replace("UTC", "Z")
        last = datetime.fromtimestamp(
            written, datetime.fromisoformat(f"2000-01-01T00{offset}").tzinfo
        )
        moment = datetime(
            parts.get("year", last.year),
            parts.get("month", last.month),
            parts.get("day", last.day),
            parts["hour"],
            parts["minute"],
            tzinfo=last.tzinfo,
        )
        if "day" not in parts and moment > last:
            moment -= timedelta(days=1)
        elif "year" not in parts and moment > last + timedelta(days=1):
            moment = moment.replace(year=last.year - 1)
        return moment.timestamp()
    except (ValueError, OverflowError, OSError):
        return None
