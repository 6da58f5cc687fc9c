"""Settles "any 2 of these hosts"."""

from collections.abc import Mapping
from dataclasses import replace

from gpudeck.model.profile import HostJob, Job
from gpudeck.model.sample import GpuUse
from gpudeck.model.status import Node


def choose_hosts(job: Job, nodes: Mapping[str, Node]) -> Job:
    """Take the first hosts that have the GPUs. Where too few do, the nearest fill up the number.

    Preflight then says what those lack. For "all free GPUs", the hosts with the most come first.
    """

    def shortfall(part: HostJob) -> tuple[bool, int]:
        node = nodes.get(part.host.name)
        free = {gpu.index for gpu in node.sample.gpus if gpu.use is GpuUse.FREE} if node else set()
        if isinstance(part.gpus, tuple):
            return node is None, len({*part.gpus} - free)
        return node is None, -len(free) if part.gpus == "free" else max(0, part.gpus - len(free))

    chosen = sorted(job.hosts, key=shortfall)[: job.profile.any_hosts]
    return replace(job, hosts=tuple(part for part in job.hosts if part in chosen))
