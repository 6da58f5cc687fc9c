"""Values as JSON. Scripts rely on these names: add keys freely, and never rename or remove one."""

import json
import time
from collections.abc import Iterable
from itertools import islice
from typing import Any

from gpudeck.model.finding import Finding, errors_in
from gpudeck.model.health import TrackedFinding
from gpudeck.model.host import Host
from gpudeck.model.log_line import LogLine
from gpudeck.model.plan import Plan
from gpudeck.model.run import Run
from gpudeck.model.sample import Gpu
from gpudeck.model.usage import Hours, Usage
from gpudeck.model.variables import fold, mask_text, mask_value
from gpudeck.rules.availability import Availability
from gpudeck.services import HostHealth

Document = dict[str, Any]
SLURM_KEYS = {"id", "state", "nodes", "restarts", "expected_start"}
BATCH_ITEMS = 500


def print_json(**document: object) -> None:
    print(json.dumps(document, allow_nan=False), flush=True)


def stream_json(key: str, items: Iterable[Document], **rest: object) -> None:
    """As `print_json`, for a list that is too long to hold in memory."""
    print(f'{{"{key}": [', end="")
    remaining, separator = iter(items), ""
    while batch := list(islice(remaining, BATCH_ITEMS)):
        print(separator, json.dumps(batch, allow_nan=False)[1:-1], sep="", end="")
        separator = ", "
    print("], " + json.dumps(rest)[1:], flush=True)


def masked(keys: Document) -> Document:
    """A profile's or an environment's keys, fit to show."""
    shown = {key: mask_text(v) if isinstance(v, str) else v for key, v in keys.items()}
    for table in keys.keys() & {"variables", "parameters"}:
        shown[table] = {name: mask_value(name, v) for name, v in keys[table].items()}
    return shown


def of_host(host: Host) -> Document:
    return host.model_dump(mode="json")


def of_status(host: HostHealth) -> Document:
    """A host that is not online keeps its last readings; `age_s` says how old they are."""
    status = host.status
    sample, facts, age_s = status.sample, status.facts, status.age_s
    readings = {"cuda", "cpu_pct", "memory_used_mib", "memory_total_mib", "disks", "traffic"}
    return {
        "name": status.name,
        "state": status.state,
        "detail": " ".join(filter(None, (status.detail, status.fix))),
        "step": status.failed_step,
        "age_s": None if age_s is None else round(age_s, 2),
        "drained": status.host.drained,
        "reservations": [r.model_dump(mode="json") for r in status.host.reservations_in_force()],
        "driver": status.driver,
        "gpus": [_of_gpu(gpu, judged) for gpu, judged in host.judged_gpus],
        **(sample.model_dump(include=readings) if sample else dict.fromkeys(sorted(readings))),
        "interfaces": [each.model_dump(mode="json") for each in facts.interfaces]
        if facts
        else None,
    }


def _of_gpu(gpu: Gpu, judged: Availability) -> Document:
    slices = [{**each.model_dump(), "free": each in judged.free_slices} for each in gpu.slices]
    return {**gpu.model_dump(), "slices": slices, "use": judged.use, "reason": judged.reason}


def of_finding(finding: Finding) -> Document:
    keys = ("code", "cause", "severity", "hosts", "title", "message", "evidence", "fix")
    return {key: getattr(finding, key) for key in keys}


def of_tracked_finding(tracked: TrackedFinding) -> Document:
    mute = tracked.mute and {"until": tracked.mute.until, "reason": tracked.mute.reason}
    return {**of_finding(tracked.finding), "first_seen": tracked.first_seen, "muted": mute}


def of_usage(usage: Usage) -> Document:
    def of_hours(hours: Hours) -> Document:
        return {f"{kind}_gpu_hours": round(value, 6) for kind, value in hours._asdict().items()}

    return {
        "since": usage.since,
        "until": usage.until,
        "people": [{"user": user, **of_hours(hours)} for user, hours in usage.people.items()],
        "hosts": [
            {"host": host, **of_hours(hours), "observed_hours": round(usage.watched[host].hours, 6)}
            for host, hours in usage.hosts.items()
        ],
        "rows": [{"user": u, "host": h, **of_hours(hours)} for u, h, hours in usage.shares],
    }


def of_processes(plan: Plan) -> list[Document]:
    return [
        {
            "host": host.host,
            "role": shown.role,
            "argv": shown.argv,
            "variables": fold(shown.assignments),
            "cores": shown.cores,
            "mpi_rank": shown.mpi_rank,
            "workdir": shown.workdir,
            "activation": shown.activation.model_dump(),
        }
        for host in plan.hosts
        for shown in (process.masked() for process in host.processes)
    ]


def of_run(run: Run) -> Document:
    return {
        "id": run.id,
        "profile": run.profile,
        "number": run.number,
        "state": run.state(time.time()),
        "detail": run.detail,
        "hosts": run.hosts,
        "parameters": run.settings.parameters,
        "sweep": run.sweep,
        "attempt": run.attempt,
        "waiting_for": run.waiting_for,
        "queued": run.queued,
        "started": run.started if run.has_started else None,
        "ended": run.ended,
        "slurm": run.slurm and run.slurm.model_dump(include=SLURM_KEYS),
        "workdirs": {part.host: part.workdir for part in run.latest_parts if part.workdir},
        "outputs": {part.host: part.output for part in run.latest_parts if part.output},
        "earlier_attempts": [
            {
                "hosts": [p.host for p in a.parts],
                "started": a.started,
                "verdict": of_finding(a.cause),
            }
            for a in run.earlier
        ],
        "findings": [of_finding(each) for each in run.findings],
        "overridden": [each.code for each in errors_in(run.findings)],
        "verdict": run.root_cause and of_finding(run.root_cause),
        "alerts": [
            {**of_finding(a.finding), "since": a.since, "until": a.until} for a in run.alerts
        ],
        "log_gaps": run.log_gaps,
        "adopted": run.settings.is_adopted,
    }


def of_line(line: LogLine) -> Document:
    keys = ("time", "host", "process", "rank", "text")
    return {**{key: getattr(line, key) for key in keys}, "redrawn": bool(line.redrawn)}
