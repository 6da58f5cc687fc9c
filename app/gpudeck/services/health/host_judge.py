"""Judges each online host, and keeps the result while nothing that it rests on has changed."""

import time
from bisect import bisect
from collections.abc import Sequence
from operator import attrgetter, is_
from typing import NamedTuple

from gpudeck.checks.health import (
    CheckedHost,
    check_host,
    has_several_workers,
    load_thresholds,
    node_of,
)
from gpudeck.model.health import HealthHistory
from gpudeck.model.sample import Sample
from gpudeck.model.settings import Settings
from gpudeck.model.split_sample import LOAD, LOAD_AND_MEMORY, SplitSample
from gpudeck.model.status import HostStatus
from gpudeck.services.fleet.state import HostHealth, judge_host

# For what changes with time alone, such as a reservation, and for the figures in evidence.
KEPT_S = 5.0
# Of these, `check_host` reads only the time.
_CHANGING_FIELDS = {
    "time", "monotonic", "cpu_pct", "memory_used_mib", "memory_stall_pct", "disks", "traffic",
}  # fmt: skip
_STEADY_READINGS = attrgetter(*(Sample.model_fields.keys() - _CHANGING_FIELDS))
_STEADY_STATUS = attrgetter("host", "facts", "vitals", "runs")


class Judgement(NamedTuple):
    """A host's own findings, and the state of its GPUs. The `health` has no findings yet."""

    checked: CheckedHost
    health: HostHealth


class _Kept(NamedTuple):
    judgement: Judgement
    time: float
    sources: tuple[object, ...]
    thresholds: Sequence[int]
    loads: list[object]


class HostJudge:
    """In most seconds only a host's gauges change, by too little to change any judgement."""

    def __init__(self) -> None:
        self._kept: dict[str, _Kept] = {}

    def judge(
        self, watched: Sequence[HostStatus], history: HealthHistory, settings: Settings
    ) -> dict[str, Judgement]:
        """Return the judgement of each host that is online."""
        now = time.monotonic()
        has_peers = has_several_workers(watched)
        kept = {}
        for status in watched:
            if not status.online or (sample := status.split) is None:
                continue
            own = _STEADY_STATUS(status) + _STEADY_READINGS(sample.rest)
            sources = (*own, history, settings, has_peers)
            old = self._kept.get(status.name)
            if old and now - old.time < KEPT_S and _still_holds(old, sources, sample):
                kept[status.name] = old
            elif node := node_of(status, history, settings):
                checked = CheckedHost(node, check_host(status, node, history, settings, has_peers))
                health = judge_host(status, node, history, settings)
                thresholds = load_thresholds(node, settings)
                loads = _loads(sample, health, thresholds)
                kept[status.name] = _Kept(
                    Judgement(checked, health), now, sources, thresholds, loads
                )
        self._kept = kept
        return {name: each.judgement for name, each in kept.items()}


def _still_holds(kept: _Kept, sources: tuple[object, ...], sample: SplitSample) -> bool:
    if not all(map(is_, sources, kept.sources)):
        return False
    return _loads(sample, kept.judgement.health, kept.thresholds) == kept.loads


def _loads(sample: SplitSample, health: HostHealth, thresholds: Sequence[int]) -> list[object]:
    """Reduce the gauges to what judgements depend on.

    A GPU that processes have taken is busy at any load. Others are judged by load and memory.
    """
    return [
        bisect(thresholds, load_pct)
        if judged.workloads and (load_pct := gauges[LOAD]) is not None
        else gauges[LOAD_AND_MEMORY]
        for gauges, judged in zip(sample.gauges, health.availability, strict=True)
    ]
