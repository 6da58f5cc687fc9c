"""A host in a line of words."""

import time
from collections import Counter

from gpudeck.model.sample import NvmlState
from gpudeck.model.status import HostStatus
from gpudeck.model.wording import counted, duration, short_gpu_name


def hardware_line(status: HostStatus) -> str:
    sample, facts = status.sample, status.facts
    if sample is None:
        return status.host.note or ""
    models = Counter(short_gpu_name(gpu.name) for gpu in status.gpus)
    parts = [" + ".join(f"{count} × {model}" for model, count in models.items())]
    if not models:
        is_known = sample.nvml in (NvmlState.OK, NvmlState.NO_LIBRARY)
        parts = ["No GPU" if is_known else "GPUs unknown", system_line(status)]
    if status.driver:
        library = facts.driver_library if facts else None
        differs = library not in (None, status.driver)
        parts.append(f"Driver {status.driver}" + (f", library {library}" if differs else ""))
    if sample.cuda:
        parts.append(f"CUDA up to {sample.cuda}")
    return " · ".join(filter(None, parts))


def system_line(status: HostStatus) -> str:
    facts = status.facts
    if facts is None:
        return ""
    parts = [facts.os, facts.cores and counted(facts.cores, "core")]
    if facts.booted and status.online:
        parts.append(f"up {duration(time.time() - status.clock_offset_s - facts.booted)}")
    return " · ".join(str(part) for part in parts if part)


def last_seen(status: HostStatus) -> str:
    return "" if status.age_s is None else f"Last seen {duration(status.age_s)} ago"
