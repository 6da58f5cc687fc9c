"""One curve for a whole job, from the points that its processes printed."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gpudeck.model.run import Point, Unit

# A summary line in a better unit must not displace a whole curve.
FEWEST_FOR_A_CURVE = 3


@dataclass(frozen=True)
class Curve:
    """`method` says how the rate was obtained."""

    points: tuple[Point, ...] = ()
    unit: Unit | None = None
    method: str = ""


def whole_job_curve(streams: Mapping[tuple[str, int], Sequence[Point]], ranks: int) -> Curve:
    """Follow the first process that prints rates, since ranks repeat each other's figures.

    `streams` is keyed by host and process, in rank order. Units are never mixed.
    """
    unit = _main_unit(streams)
    rated = next(
        (key for key, ps in streams.items() if unit and any(p.unit is unit for p in ps)), None
    )
    lossy = next((key for key, ps in streams.items() if any(p.loss is not None for p in ps)), None)
    points = []
    for key in dict.fromkeys(filter(None, (rated, lossy))):
        for point in streams[key]:
            rate = point.rate if key == rated and point.unit is unit else None
            loss = point.loss if key == lossy else None
            if rate is not None and point.per_rank:
                rate *= ranks
            if rate is not None or loss is not None:
                points.append(
                    Point(point.time, point.step, rate, None if rate is None else unit, loss)
                )
    points.sort(key=lambda point: point.time or 0.0)
    if rated is None:
        return Curve(tuple(points))
    multiplied = ranks > 1 and any(point.per_rank for point in streams[rated])
    method = f"one rank on {rated[0]} × {ranks}" if multiplied else f"as printed on {rated[0]}"
    return Curve(tuple(points), unit, method)


def _main_unit(streams: Mapping[tuple[str, int], Sequence[Point]]) -> Unit | None:
    counts = Counter(point.unit for points in streams.values() for point in points)
    seen = [unit for unit in Unit if counts[unit]]
    return max(seen, key=lambda unit: min(counts[unit], FEWEST_FOR_A_CURVE), default=None)
