"""Brings one host's part of a run up to date, and ends it when the run must end."""

import statistics
import time
from dataclasses import dataclass, replace

from gpudeck.logs.points import parse_point
from gpudeck.logs.records import parse_records
from gpudeck.model.run import STOP_MARGIN_S, LogChunk, Part, PartReport, Run, RunState
from gpudeck.model.status import HostStatus
from gpudeck.services.monitor import Monitor
from gpudeck.store.runs import Output, RunStore
from gpudeck.transport.session import CallError, Done

READ_LIMIT_S = 10.0


@dataclass(frozen=True)
class Follower:
    monitor: Monitor
    store: RunStore

    def step(self, run: Run, part: Part) -> bool:
        """Read once. Return whether more output is waiting; raise `CallError` without contact."""
        status = self.monitor.status(part.host)
        if status is None or not status.online:
            raise CallError("It is not connected.")
        place = {"folder": part.folder, "tag": f"{run.id}/{part.host}"}
        offsets = self.store.offsets(run.id, part)
        report = self.monitor.call(
            part.host, "read_run", PartReport, READ_LIMIT_S, offsets=offsets, **place
        )
        outputs = [
            _parse_output(status, process, offset, chunk)
            for process, (offset, chunk) in enumerate(zip(offsets, report.logs, strict=False))
            if chunk.end > offset
        ]
        more = any(chunk.more for chunk in report.logs)
        updated = _updated(part, report, status, more)
        if outputs or updated != part:
            self.store.record(run.id, updated, outputs)
        if report.left or (run.must_stop and not report.state.is_final):
            limit_s = run.grace_s + STOP_MARGIN_S
            self.monitor.call(part.host, "stop_run", Done, limit_s, grace_s=run.grace_s, **place)
        return more

    def record_utilization(self, run: Run, part: Part) -> None:
        status = self.monitor.status(part.host)
        if status and status.online and status.sampled_at and part.state is RunState.RUNNING:
            ours = (gpu.utilization_pct for gpu in status.gpus if gpu.index in part.gpus)
            if readings := [pct for pct in ours if pct is not None]:
                mean = statistics.fmean(readings)
                self.store.record_utilization(run.id, part.host, status.sampled_at, mean)


def _parse_output(status: HostStatus, process: int, offset: int, chunk: LogChunk) -> Output:
    lines = parse_records(chunk.text, status.name, process, status.clock_offset_s)
    points = list(filter(None, (parse_point(line.text, line.time) for line in lines)))
    return Output(process, offset, chunk.end, lines, points)


def _updated(part: Part, report: PartReport, status: HostStatus, more: bool) -> Part:
    ended = part.ended
    if ended is None and report.outcome:
        # A node that was restarted, or lost its supervisor, cannot say when.
        ended = report.ended + status.clock_offset_s if report.ended else time.time()
    return replace(
        part,
        state=report.state,
        outcome=part.outcome or report.outcome,
        reason=report.reason or part.reason,
        ended=ended,
        left=report.left or (),
        finished=report.left == () and not more,
    )
