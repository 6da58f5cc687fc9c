"""A run's curves, read from the database a little at a time."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from gpudeck.logs.curve import Curve, whole_job_curve
from gpudeck.model.run import Point, Run
from gpudeck.store.runs import RunStore


@dataclass(frozen=True)
class Figures:
    """`utilization` holds, for each host, times and the mean of the run's GPUs there."""

    curve: Curve = field(default_factory=Curve)
    utilization: Mapping[str, tuple[tuple[float, float], ...]] = field(default_factory=dict)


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
        curve = self._figures.curve
        if new := self._store.points(self._run.id, self._last_id):
            self._last_id = new[-1][0]
            for _, stream, point in new:
                self._streams[stream].append(point)
            curve = whole_job_curve(self._streams, self._run.world_size)
        utilization = {
            host: (
                *known,
                *self._store.utilization(self._run.id, host, known[-1][0] if known else 0),
            )
            for host, known in self._figures.utilization.items()
        }
        self._figures = Figures(curve, utilization)
        return self._figures
