"""Picks each host's GPUs, ranks and interface, and the job's port."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from gpudeck.model.facts import InterfaceKind
from gpudeck.model.plan import Endpoint, Placement
from gpudeck.model.profile import GpuChoice, Job
from gpudeck.model.sample import Gpu, GpuUse
from gpudeck.model.status import Node
from gpudeck.rules import networks
from gpudeck.rules.devices import gpu_choice

AUTO_PORTS = range(29500, 32768)  # From PyTorch's default up to where Linux's own picks begin.


@dataclass(frozen=True)
class Layout:
    """`placements` follows the order of `job.hosts`."""

    job: Job
    nodes: Mapping[str, Node]
    placements: tuple[Placement, ...]
    port: int

    @property
    def world_size(self) -> int:
        return self.placements[-1].ranks.stop

    @property
    def leader_address(self) -> str:
        if own := self.job.hosts[0].own("MASTER_ADDR"):
            return own
        leader = self.placements[0]
        address = leader.endpoint.ip if leader.endpoint else None
        # Only a forced launch gets past a leader whose interface has no address.
        link = networks.routed_link(self.nodes[leader.host].facts)
        return address or (str(link.address.ip) if link else "127.0.0.1")


def place(job: Job, nodes: Mapping[str, Node], process_per_gpu: bool) -> Layout:
    endpoints = pick_endpoints(job, nodes)
    placements, rank = [], 0
    for part in job.hosts:
        name = part.host.name
        gpus = pick_gpus(gpu_choice(part, nodes[name].sample.gpus), nodes[name].sample.gpus)
        count = part.processes or (max(1, len(gpus)) if process_per_gpu else 1)
        placements.append(Placement(name, gpus, range(rank, rank + count), endpoints[name]))
        rank += count
    port = job.profile.port
    if re.fullmatch("[0-9]{1,5}", own := job.hosts[0].own("MASTER_PORT") or ""):
        port = int(own)
    elif port == "auto":
        in_use = nodes[placements[0].host].facts.ports_in_use
        port = next((free for free in AUTO_PORTS if free not in in_use), AUTO_PORTS[0])
    return Layout(job, nodes, tuple(placements), port)


def pick_gpus(choice: GpuChoice, gpus: Sequence[Gpu]) -> tuple[Gpu, ...]:
    """Take free GPUs. Where too few are, busy ones make up the count for a forced launch."""
    if isinstance(choice, tuple):
        return tuple(gpu for index in choice for gpu in gpus if gpu.index == index)
    free = [gpu for gpu in gpus if gpu.use is GpuUse.FREE]
    others = [gpu for gpu in gpus if gpu.use in (GpuUse.BUSY, GpuUse.UNKNOWN)]
    count = max(1, len(free)) if choice == "free" else choice
    return tuple(sorted([*free, *others][:count], key=lambda gpu: gpu.index))


def pick_endpoints(job: Job, nodes: Mapping[str, Node]) -> dict[str, Endpoint | None]:
    """Hosts on "auto" join the network that the others name, if they are on it."""
    facts = {name: nodes[name].facts for name in job.host_names}
    choices = {part.host.name: part.interface for part in job.hosts}
    allowed = {name: networks.links_matching(choices[name], facts[name]) for name in facts}
    if set(choices.values()) == {"auto"} and networks.is_one_machine(list(facts.values())):
        allowed = {
            name: networks.links_of(i for i in each.interfaces if i.kind is InterfaceKind.LOOPBACK)
            for name, each in facts.items()
        }
    shared = networks.shared_network(allowed, facts) or {}
    outward = {name: networks.outward_links(each) for name, each in facts.items()}
    fallback = networks.shared_network(outward, facts) or {}

    def endpoint(name: str) -> Endpoint | None:
        choice, link = choices[name], shared.get(name)
        if choice == "auto":
            link = link or fallback.get(name) or networks.routed_link(facts[name])
        else:
            link = link or next(iter(allowed[name]), None)
        if link:
            return Endpoint(link.interface.name, link.address)
        return None if choice == "auto" or "/" in choice else Endpoint(choice, None)

    return {name: endpoint(name) for name in facts}
