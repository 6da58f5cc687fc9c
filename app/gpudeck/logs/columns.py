"""Many points or values at once, with a list for each of their fields.

A log may have millions of lines. Working on a list at a time costs a fraction of making an object
for each line and passing it from function to function.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import compress, count, groupby, islice, repeat
from operator import lt
from typing import Any, NamedTuple, Self, TypeVar

from gpudeck.model.log_line import Point, Unit
from gpudeck.model.series import SeriesPoint

BATCH_ROWS = 2000
T = TypeVar("T")


class PointColumns(NamedTuple):
    """The fields of `Point`, in the same order."""

    times: list[float | None]
    steps: list[int | None]
    rates: list[float | None]
    units: list[Unit | None]
    losses: list[float | None]
    per_rank: list[bool]
    whole_job: list[bool]
    sources: list[str]
    totals: list[int | None]
    ranks: list[int | None]
    data_shares: list[float | None]

    @classmethod
    def of(cls, points: Sequence[Point]) -> Self:
        return cls._make([point[field] for point in points] for field in range(len(cls._fields)))

    @property
    def size(self) -> int:
        return len(self.times)

    def rows(self) -> Iterator[Point]:
        return map(Point._make, zip(*self, strict=True))

    def where(self, wanted: Sequence[object]) -> "PointColumns":
        return self._with_each(lambda column: chosen(column, wanted))

    def first(self, size: int) -> "PointColumns":
        return self._with_each(lambda column: column[:size])

    def _with_each(self, change: Callable[[Any], list[Any]]) -> "PointColumns":
        return PointColumns._make(map(change, self))


class SeriesColumns(NamedTuple):
    """Some values of one series, in order."""

    tag: str
    steps: list[int | None]
    times: list[float | None]
    values: list[float]

    @classmethod
    def of(cls, values: Sequence[SeriesPoint]) -> Self:
        tags, *columns = map(list, zip(*values, strict=True))
        return cls._make((tags[0], *columns))

    def rows(self) -> Iterator[SeriesPoint]:
        return map(SeriesPoint, repeat(self.tag), self.steps, self.times, self.values)


def in_batches(rows: Iterable[T]) -> Iterator[list[T]]:
    rest = iter(rows)
    return iter(lambda: list(islice(rest, BATCH_ROWS)), [])


def chosen(column: Iterable[T], wanted: Iterable[object]) -> list[T]:
    return list(compress(column, wanted))


def picked(column: list[T], rows: Sequence[int]) -> list[T]:
    """Return the values in some rows. For all of them, that is the very same list."""
    return column if rows == range(len(column)) else [column[row] for row in rows]


def map_runs(function: Callable[[str], T], column: list[str]) -> list[T]:
    """As `map`, with one call for each run of equal texts."""
    results: list[T] = []
    for text, run in groupby(column):
        results += [function(text)] * len(list(run))
    return results


def is_uniform(column: Sequence[object]) -> bool:
    return not column or (column[0] == column[-1] and column.count(column[0]) == len(column))


def has_gaps(column: Sequence[float | None]) -> bool:
    """Whether a column of numbers has None in it. Adding is much quicker than comparing."""
    try:
        sum(column)  # type: ignore[arg-type]
    except TypeError:
        return True
    return False


def rows_falling(column: list[Any]) -> Iterable[int]:
    return () if sorted(column) == column else rows_where(lt, column)


def rows_where(compare: Callable[[Any, Any], object], column: Sequence[object]) -> Iterator[int]:
    """Yield each row for which `compare(its value, the value before it)` holds."""
    return compress(count(1), map(compare, column[1:], column))
