"""A run's curves, read from the database a little at a time."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from gpudeck.logs.curve import Curve, whole_job_curve
from gpudeck.model.run import Point, Run
from gpudeck.store.runs import RunStore

Series = tuple[tuple[float, float], ...]
"""Pairs of time and value."""


@dataclass(frozen=True)
class Figures:
    """`utilization` holds, for each host, the mean of the run's GPUs there."""

    curve: Curve = field(default_factory=Curve)
    rates: Series = ()
    losses: Series = ()
    utilization: Mapping[str, Series] = field(default_factory=dict)


class FigureReader:
    """For one thread at a time."""

    def __init__(self, store: RunStore, run: Run) -> None:
        self._store, self._run = store, run
        self._last_id = 0
        self._streams: dict[tuple[str, int], list[Point]] = {
            (part.host, process): [] for part in run.parts for process in range(part.processes)
        }
        self._figures = Figures(utilization={part.host: () for part in run.parts if part.gpus})

    def read(self) -> Figures:
        """Return the very same object for as long as nothing is new."""
        self._read_points()
        for host, known in self._figures.utilization.items():
            if new := self._store.utilization(self._run.id, host, known[-1][0] if known else 0):
                utilization = {**self._figures.utilization, host: (*known, *new)}
                self._figures = replace(self._figures, utilization=utilization)
        return self._figures

    def _read_points(self) -> None:
        new = self._store.points(self._run.id, self._last_id)
        if not new:
            return
        self._last_id = new[-1][0]
        for _, stream, point in new:
            self._streams[stream].append(point)
        curve = whole_job_curve(self._streams, self._run.world_size)
        rates = tuple((p.time, p.rate) for p in curve.points if p.time and p.rate is not None)
        losses = tuple((p.time, p.loss) for p in curve.points if p.time and p.loss is not None)
        self._figures = replace(self._figures, curve=curve, rates=rates, losses=losses)
