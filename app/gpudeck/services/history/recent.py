"""The last hour of one host's readings, in memory."""

import math
import struct
import threading
from array import array
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import TypeVar, cast

from gpudeck.model.facts import NodeFacts
from gpudeck.model.sample import Sample
from gpudeck.model.split_sample import Flow, SplitSample

N = TypeVar("N", int, float)

KEPT_SAMPLES = 3600
CLOCK_SET_BACK_S = 5.0
# Half-precision floats: three digits are all that a plot shows.
LARGEST_HALF = 65504.0
HALF_BYTES = 2
_UNKNOWN = struct.pack("<e", math.nan)


class Metric(Enum):
    """A reading that can be plotted over time."""

    GPU_UTILIZATION_PCT = auto()
    GPU_MEMORY_GB = auto()
    GPU_TEMPERATURE_C = auto()
    GPU_POWER_W = auto()
    CPU_PCT = auto()
    MEMORY_GB = auto()
    TRAFFIC_MB_PER_S = auto()


# Stored rows depend on the order and the number of these.
_HOST_COLUMNS = (
    (Metric.CPU_PCT, "CPU"), (Metric.MEMORY_GB, "RAM"),
    (Metric.TRAFFIC_MB_PER_S, "In"), (Metric.TRAFFIC_MB_PER_S, "Out"),
)  # fmt: skip
_GPU_COLUMNS = (
    Metric.GPU_UTILIZATION_PCT, Metric.GPU_MEMORY_GB, Metric.GPU_TEMPERATURE_C, Metric.GPU_POWER_W,
)  # fmt: skip


@dataclass(frozen=True)
class Traces:
    """Curves by label, each as long as `times`. A missing reading is NaN."""

    times: "array[float]"
    curves: "dict[str, array[float]]"


class RecentHistory:
    """A ring buffer of one host's readings. It takes all its memory at the first sample."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._times = array("d")
        self._cells = bytearray()
        self._width = self._count = 0
        self.last_row: Sequence[float] = ()

    def add(self, time: float, sample: Sample, facts: NodeFacts | None) -> None:
        self.add_row(time, row_of(sample, facts))

    def add_row(self, time: float, row: Sequence[float]) -> None:
        self.last_row = row
        cells = _as_halves(row)
        with self._lock:
            if len(row) > self._width:
                self._widen(len(row))
            if time < self._times[(self._count - 1) % KEPT_SAMPLES] - CLOCK_SET_BACK_S:
                self._count = 0
            slot = self._count % KEPT_SAMPLES
            size = self._width * HALF_BYTES
            self._times[slot] = time
            self._count = self._count + 1
            padding = _UNKNOWN * (self._width - len(row))
            self._cells[slot * size : (slot + 1) * size] = cells + padding

    def traces(self, metric: Metric, since: float = -math.inf) -> Traces:
        """Return a metric's curves, from one reading before `since`, to reach the plot's edge."""
        with self._lock:
            times = self._times[:]
            columns = columns_of(metric, self._width) if self._width else {}
            halves = memoryview(self._cells).cast("H")
            packed = {label: halves[n :: self._width].tobytes() for label, n in columns.items()}
            count = self._count
        times = _in_order(times, count)
        first = max(0, bisect_left(times, since) - 1)
        unpack = struct.Struct(f"<{len(times) - first}e").unpack
        curves = {
            label: array("f", unpack(_in_order(array("H", cells), count)[first:]))
            for label, cells in packed.items()
        }
        return Traces(times[first:], curves)

    def _widen(self, width: int) -> None:
        size = self._width * HALF_BYTES
        padding = _UNKNOWN * (width - self._width)
        rows = (self._cells[n * size : (n + 1) * size] + padding for n in range(KEPT_SAMPLES))
        self._cells = bytearray().join(rows) if size else bytearray(padding * KEPT_SAMPLES)
        self._times = self._times or array("d", [0.0]) * KEPT_SAMPLES
        self._width = width


def _as_halves(row: Sequence[float]) -> bytes:
    """Pack a row as half-precision floats, with NaN for any reading that is too large."""
    if not math.hypot(*row) <= LARGEST_HALF:  # Also if one is NaN, but quick for all others.
        row = [value if -LARGEST_HALF <= value <= LARGEST_HALF else math.nan for value in row]
    return struct.pack(f"<{len(row)}e", *row)


def _in_order(ring: "array[N]", count: int) -> "array[N]":
    oldest = count % KEPT_SAMPLES
    return ring[:count] if count < KEPT_SAMPLES else ring[oldest:] + ring[:oldest]


def row_of(sample: Sample, facts: NodeFacts | None) -> "array[float]":
    """Return a sample as a row of the database: the host's readings, then each GPU's in turn."""
    return split_row_of(SplitSample.of(sample), facts)


def split_row_of(split: SplitSample, facts: NodeFacts | None) -> "array[float]":
    sample = split.rest
    readings = [sample.cpu_pct, _gigabytes(sample.memory_used_mib), *_traffic(split.flows, facts)]
    for load_pct, memory_mib, temperature_c, power_w, _, _, _ in split.gauges:
        readings += (load_pct, memory_mib and memory_mib / 1024, temperature_c, power_w)
    if None in readings:
        readings = [math.nan if each is None else each for each in readings]
    return array("f", cast(list[float], readings))


def _traffic(flows: Sequence[Flow], facts: NodeFacts | None) -> tuple[float | None, float | None]:
    """Return the MB a second that enter the host, and those that leave it."""
    outward = facts.outward_names if facts else ()
    counted = [flow for flow in flows if flow[0] in outward]
    if not counted:
        return None, None
    _, received, sent = zip(*counted, strict=True)
    return sum(received) / 1e6, sum(sent) / 1e6


def columns_of(metric: Metric, width: int) -> dict[str, int]:
    """Say where a metric's curves lie in a row of this width."""
    if metric not in _GPU_COLUMNS:
        return {label: n for n, (kind, label) in enumerate(_HOST_COLUMNS) if kind is metric}
    places = range(len(_HOST_COLUMNS) + _GPU_COLUMNS.index(metric), width, len(_GPU_COLUMNS))
    return {f"GPU {index}": n for index, n in enumerate(places)}


def _gigabytes(mib: int | None) -> float | None:
    return None if mib is None else mib / 1024
