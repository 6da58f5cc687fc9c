"""Turns one row of a CSV or JSON-lines file into values of named series."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from functools import lru_cache
from operator import itemgetter
from typing import Any, NamedTuple

from gpudeck.logs.columns import SeriesColumns
from gpudeck.model.series import SeriesPoint, as_step, as_time
from gpudeck.rules.series_roles import is_held_out, words_of

Row = Mapping[str, object]
# In order of preference.
_STEP_NAMES = (
    "global step", "trainer global step", "train global step", "num updates", "step", "train step",
    "current steps", "global steps", "steps", "iteration", "iter", "iter num", "itr", "update",
    "training iteration", "time total timesteps", "global step max steps",
)  # fmt: skip
_EPOCH_NAMES = ("epoch", "train epoch", "current epoch")
_TIME_NAMES = ("timestamp", "wall time", "walltime", "time", "ts", "datetime", "date", "asctime")
_TAG_NAMES = ("tag", "metric", "metric name", "name", "key")
_PART_NAMES = (
    "split", "phase", "mode", "stage", "set", "subset", "partition", "loader", "prefix", "type",
    "kind", "event",
)  # fmt: skip
_RANK_NAMES = ("global rank", "rank", "local rank")
_OTHER_NAMES = ("", "unnamed 0", "pid", "batch idx", "total steps", *_RANK_NAMES)
_WITH_THOUSANDS = re.compile(r"[1-9]\d{0,2}\.\d{3}")
_TENSOR = re.compile(r"(?:tensor|np\.float\d+)\(([^,)]+).*\)")


class _Columns(NamedTuple):
    """What the keys of a row stand for. A row with a `tag` has one value, which that names."""

    steps: tuple[str, ...]
    epochs: tuple[str, ...]
    times: tuple[str, ...]
    parts: tuple[str, ...]
    ranks: tuple[str, ...]
    tag: str | None
    values: tuple[str, ...]


class RowPlace(NamedTuple):
    """Where in the job a row says that it was written. `epoch` is None unless it is whole."""

    step: int | None
    epoch: int | None
    has_epoch_key: bool
    rank: int | None
    is_held_out: bool


class AlikeRows(NamedTuple):
    """The steps, the whole epochs and the values of some rows that have the same keys."""

    steps: list[int]
    epochs: list[int]
    series: list[SeriesColumns]


def reports_progress(keys: Iterable[str]) -> bool:
    """Tell the keys of a row of metrics from those of settings, data or predictions."""
    columns = _columns(tuple(keys))
    has_loss = any(words_of(key)[-1:] == ("loss",) for key in columns.values)
    return bool(columns.steps or columns.epochs) or has_loss


def place_of(row: Row) -> RowPlace:
    columns = _columns(tuple(row))
    return RowPlace(
        step=_first_count(row, columns.steps),
        epoch=_epoch(row, columns),
        has_epoch_key=bool(columns.epochs),
        rank=_first_count(row, columns.ranks),
        is_held_out=_held_out_part(row, columns) is not None,
    )


def values_of(row: Row) -> Iterator[SeriesPoint]:
    """Yield a row's numbers, each with the row's step and time.

    The epoch is no step. It is kept as a series where the row has nothing else to count by.
    """
    columns = _columns(tuple(row))
    step = _first_count(row, columns.steps)
    times = {key: time for key in columns.times if (time := _time(row[key]))}
    time = next(iter(times.values()), None)
    part = _held_out_part(row, columns)
    for key in columns.values if columns.steps else (*columns.values, *columns.epochs):
        value = _number(row[key])
        if value is not None and key not in times:
            tag = str(row[columns.tag]) if columns.tag and key in columns.values else key
            is_ambiguous = part and not is_held_out(tag)
            yield SeriesPoint(f"{part}/{tag}" if is_ambiguous else tag, step, time, value)


def read_alike(rows: Sequence[Row]) -> AlikeRows | None:
    """Read rows that have the same keys, a column at a time.

    Return None unless they are plain: whole steps that do not fall, one clock, no ranks, no
    validation, and a number in every cell of a column or in none.
    """
    columns = _columns(tuple(rows[0]))
    if not columns.steps or columns.tag or columns.ranks or len(columns.times) > 1:
        return None
    cells: dict[str, list[Any]] = {key: list(map(itemgetter(key), rows)) for key in rows[0]}
    steps = cells[columns.steps[0]]
    if set(map(type, steps)) != {int} or steps != sorted(steps):
        return None
    if any(is_held_out(part) for key in columns.parts for part in set(map(str, cells[key]))):
        return None
    times: list[float | None] = [None] * len(rows)
    if columns.times:
        times = _times(cells[columns.times[0]])
    if any(times) and not all(times):
        return None
    series = []
    for key in columns.values:
        values = cells[key]
        if key in columns.times and times[0]:
            continue
        if set(map(type, values)) != {float}:
            values = [number for number in map(_number, values) if number is not None]
        if len(values) == len(rows):
            series.append(SeriesColumns(key, steps, times, values))
        elif values:
            return None
    epochs = [_epoch(row, columns) for row in rows] if columns.epochs else []
    return AlikeRows(steps, [epoch for epoch in epochs if epoch is not None], series)


def _times(cells: list[Any]) -> list[float | None]:
    are_floats = set(map(type, cells)) == {float} and not math.isnan(sum(cells))
    if are_floats and as_time(min(cells)) and as_time(max(cells)):
        return cells
    return list(map(_time, cells))


def _epoch(row: Row, columns: _Columns) -> int | None:
    epochs = (_number(row[key]) for key in columns.epochs)
    return next((as_step(each) for each in epochs if each is not None), None)


def _first_count(row: Row, keys: Iterable[str]) -> int | None:
    return next((each for key in keys if (each := _step(row[key])) is not None), None)


def _held_out_part(row: Row, columns: _Columns) -> str | None:
    return next(filter(is_held_out, (str(row[key]) for key in columns.parts)), None)


@lru_cache(maxsize=64)
def _columns(keys: tuple[str, ...]) -> _Columns:
    names = {key: " ".join(words_of(key)) for key in keys}

    def named(*wanted: str) -> tuple[str, ...]:
        return tuple(key for name in wanted for key in keys if names[key] == name)

    steps = named(*_STEP_NAMES)
    if named("time sample", "time epoch"):  # Composer's counters. Alone, it would be a duration.
        steps += named("time batch")
    epochs = named(*_EPOCH_NAMES)
    times = named(*_TIME_NAMES)
    parts = named(*_PART_NAMES)
    ranks = named(*_RANK_NAMES)
    tags = named(*_TAG_NAMES)
    if tags and named("value"):
        return _Columns(steps, epochs, times, parts, ranks, tags[0], named("value"))
    others = {*steps, *epochs, *named(*_OTHER_NAMES)}
    values = tuple(key for key in keys if key not in others)
    return _Columns(steps, epochs, times, parts, ranks, None, values)


def _number(cell: object) -> float | None:
    if isinstance(cell, float):
        return cell
    if isinstance(cell, bool) or not isinstance(cell, str | int | float) or cell == "":
        return None
    if isinstance(cell, str) and (tensor := _TENSOR.fullmatch(cell)):
        cell = tensor[1]
    try:
        return float(cell.removesuffix("%") if isinstance(cell, str) else cell)
    except (ValueError, OverflowError):
        return None


def _step(cell: object) -> int | None:
    """A step is whole, so the point in 1.250 can only mark thousands. In 30/400, it is 30."""
    number = _number(cell.partition("/")[0] if isinstance(cell, str) else cell)
    if number is None:
        return None
    if not number.is_integer() and isinstance(cell, str) and _WITH_THOUSANDS.fullmatch(cell):
        number = float(cell.replace(".", ""))
    return as_step(number)


def _time(cell: object) -> float | None:
    """Read Unix time in seconds or milliseconds, or an ISO date. A small number is a duration."""
    if (number := _number(cell)) is not None:
        return as_time(number) or as_time(number / 1000)
    try:
        return as_time(datetime.fromisoformat(str(cell)).timestamp())
    except (ValueError, OverflowError):
        return None
