"""One curve for a whole job, from the points that its processes printed."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean, median

from gpudeck.logs.columns import PointColumns
from gpudeck.logs.metrics.bars import without_side_bars
from gpudeck.logs.metrics.formats import counter_unit, true_step
from gpudeck.logs.metrics.resumed import with_checked_rates
from gpudeck.model.log_line import Point, Unit
from gpudeck.model.profile import MetricScope

# A summary line in a better unit must not displace a whole curve.
FEWEST_FOR_A_CURVE = 3
# Over less, the jitter of timestamps would show in a rate that is worked out from them.
SHORTEST_INTERVAL_S = 1.0
STALE_INTERVALS = 5
Stream = tuple[str, int]
Streams = Mapping[Stream, Sequence[Point]]


@dataclass(frozen=True)
class Curve:
    """A job's rate and loss over time.

    `method` says how the rate was obtained, and `source` from which kind of line. `hosts` has each
    host's share where ranks were summed, and otherwise what each printed. `counted` has the points
    with the counter as it was printed, where that counts samples and so is no step.
    """

    points: tuple[Point, ...] = ()
    unit: Unit | None = None
    method: str = ""
    source: str = ""
    hosts: Mapping[str, tuple[Point, ...]] = field(default_factory=dict)
    counted: tuple[Point, ...] = ()


def whole_job_curve(
    streams: Streams,
    ranks: int,
    scope: MetricScope = "auto",
    ranks_on: Mapping[str, int] | None = None,
) -> Curve:
    """Combine the points of a job's processes into one curve.

    `streams` is keyed by host and process, in rank order. Units are never mixed.
    """
    streams = {key: _of_training(points) for key, points in _by_rank(streams)}
    unit = _main_unit(streams)
    rated = {key: [p for p in ps if unit and p.unit is unit] for key, ps in streams.items()}
    if is_derived := not any(len(points) >= FEWEST_FOR_A_CURVE for points in rated.values()):
        derived = {key: list(_rates_from_steps(points)) for key, points in streams.items()}
        most = max(map(len, derived.values()), default=0)
        if is_derived := most >= (FEWEST_FOR_A_CURVE if unit else 1):
            unit = max(derived.values(), key=len)[0].unit
            rated = {key: [p for p in ps if p.unit is unit] for key, ps in derived.items()}
    rated = {key: points for key, points in rated.items() if points}
    lossy = next((k for k, ps in streams.items() if any(p.loss is not None for p in ps)), None)
    if not rated:
        return Curve(tuple(merge_points([], streams[lossy] if lossy else [])))
    total = _Total(rated, ranks, scope if unit is not Unit.STEPS else "whole-job")
    lead = total.lead
    return Curve(
        tuple(merge_points(total.whole(), streams[lossy] if lossy else [])),
        unit,
        f"from the step counter on {lead[0]}" if is_derived else total.method(),
        "" if is_derived else Counter(p.source for p in rated[lead]).most_common(1)[0][0],
        total.by_host(ranks_on or {}),
        tuple(point for point in rated[lead] if true_step(point) != point.step),
    )


def _of_training(points: Sequence[Point]) -> list[Point]:
    columns = PointColumns.of(without_side_bars(points))
    (checked,) = with_checked_rates([(columns.times, columns)])
    return list(checked.rows())


class _Total:
    """Works out the whole job's rate from the rates that its ranks print.

    For a per-rank rate, that is the mean of the ranks that print it, times the number of ranks.
    """

    def __init__(self, rated: Streams, ranks: int, scope: MetricScope) -> None:
        self._rated = rated
        self._scope = scope
        self._times = {key: [p.time or 0.0 for p in points] for key, points in rated.items()}
        gaps = [b - a for a, b in pairwise(next(iter(self._times.values())))]
        self._reach_s = STALE_INTERVALS * max(median(gaps or [0.0]), SHORTEST_INTERVAL_S)
        self._named = {p.rank for points in rated.values() for p in points if p.rank is not None}
        self._ranks = max(ranks, len(self._named))
        self.lead = self._lead_among(list(rated))

    def whole(self) -> list[Point]:
        return self._scaled(list(self._rated), self._ranks)

    def by_host(self, ranks_on: Mapping[str, int]) -> dict[str, tuple[Point, ...]]:
        keys: dict[str, list[Stream]] = {}
        for key in self._rated:
            keys.setdefault(key[0], []).append(key)
        return {
            h: tuple(self._scaled(own, max(ranks_on.get(h, 0), len(own))))
            for h, own in keys.items()
        }

    def method(self) -> str:
        host = self.lead[0]
        printing = len(self._rated)
        is_told = self._scope != "auto" and self._rated[self.lead][0].unit is not Unit.STEPS
        told = ", as told" if is_told else ""
        if self._ranks <= 1 or not any(map(self._is_share, self._rated[self.lead])):
            return f"as printed on {host}{told}"
        if printing >= self._ranks:
            return f"sum of {self._ranks} ranks{told}"
        some = f"one rank on {host}" if printing == 1 else f"mean of {printing} ranks"
        return f"{some} × {self._ranks}{told}"

    def _is_share(self, point: Point) -> bool:
        """Whether a rate is one rank's. It is if several ranks print their number beside it."""
        if self._scope != "auto":
            return self._scope == "per-rank"
        is_signed = point.rank is not None and len(self._named) > 1
        return point.per_rank or (is_signed and not point.whole_job)

    def _scaled(self, keys: Sequence[Stream], ranks: int) -> list[Point]:
        def scale(point: Point) -> Point:
            nearby = (self._nearest(key, point.time or 0.0) for key in keys if key != lead)
            shares = [
                each.rate or 0.0 for each in (point, *nearby) if each and self._is_share(each)
            ]
            return point._replace(rate=fmean(shares) * ranks)

        lead = self._lead_among(keys)
        return [scale(point) if self._is_share(point) else point for point in self._rated[lead]]

    def _lead_among(self, keys: Sequence[Stream]) -> Stream:
        """Return the first of these streams that is still printing."""
        latest = max(self._times[key][-1] for key in keys)
        return next(key for key in keys if self._times[key][-1] >= latest - self._reach_s)

    def _nearest(self, key: Stream, time: float) -> Point | None:
        times = self._times[key]
        after = min(bisect_left(times, time), len(times) - 1)
        is_earlier_nearer = after > 0 and time - times[after - 1] < times[after] - time
        best = after - 1 if is_earlier_nearer else after
        return self._rated[key][best] if abs(times[best] - time) <= self._reach_s else None


def merge_points(rates: Sequence[Point], lossy: Sequence[Point]) -> list[Point]:
    """Merge rates and losses in order of time. A line that gave both stays one point."""
    losses = Counter((p.time, p.step, repr(p.loss)) for p in lossy if p.loss is not None)
    points = []
    for point in rates:
        key = point.time, point.step, repr(point.loss)
        loss = None
        if losses[key] > 0:
            losses[key] -= 1
            loss = point.loss
        points.append(_plotted(point, point.rate, loss))
    for point in lossy:
        key = point.time, point.step, repr(point.loss)
        if losses[key] > 0:
            losses[key] -= 1
            points.append(_plotted(point, None, point.loss))
    return sorted(points, key=lambda point: point.time or 0.0)


def _plotted(point: Point, rate: float | None, loss: float | None) -> Point:
    step = true_step(point)
    total = None if step is None else point.total
    return Point(point.time, step, rate, None if rate is None else point.unit, loss, total=total)


def _by_rank(streams: Streams) -> Iterator[tuple[Stream, Sequence[Point]]]:
    """Split by rank the log of a process that starts its own workers. Yield others as they are."""
    for (host, process), points in streams.items():
        named = sorted({point.rank for point in points if point.rank is not None})
        if len(named) < 2:
            yield (host, process), points
            continue
        for rank in named:
            own = [p for p in points if (named[0] if p.rank is None else p.rank) == rank]
            yield (host, -1 - rank), own


def _rates_from_steps(points: Sequence[Point]) -> Iterator[Point]:
    start: tuple[float, int] | None = None
    last_step = -1
    for point in points:
        if point.time is None or point.step is None or point.step == last_step:
            continue
        # A lower step begins a new epoch. Points of one moment were held back in a buffer.
        if start is None or point.step < last_step or point.time == start[0]:
            start = point.time, point.step
        elif (elapsed_s := point.time - start[0]) >= SHORTEST_INTERVAL_S:
            rate = (point.step - start[1]) / elapsed_s
            yield point._replace(rate=rate, unit=counter_unit(point))
            start = point.time, point.step
        last_step = point.step


def _main_unit(streams: Streams) -> Unit | None:
    counts = [Counter(point.unit for point in points) for points in streams.values()]
    most = {unit: max((each[unit] for each in counts), default=0) for unit in Unit}
    seen = [unit for unit in Unit if most[unit]]
    return max(seen, key=lambda unit: min(most[unit], FEWEST_FOR_A_CURVE), default=None)
