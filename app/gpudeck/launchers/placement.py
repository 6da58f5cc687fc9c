"""Picks each host's GPUs, ranks and interface, and the job's port."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from gpudeck.launchers.cores import share_cores
from gpudeck.model.facts import InterfaceKind
from gpudeck.model.mpi import Mpi
from gpudeck.model.plan import CoreShare, Endpoint, Placement
from gpudeck.model.profile import GpuChoice, Job
from gpudeck.model.sample import Gpu, GpuUse
from gpudeck.model.status import Node
from gpudeck.rules import networks
from gpudeck.rules.devices import gpu_choice
from gpudeck.rules.variables import ADDRESS_VARIABLES, PORT_VARIABLES, own_setting

AUTO_PORTS = range(29500, 32768)  # From PyTorch's default up to where Linux's own picks begin.


@dataclass(frozen=True)
class Layout:
    """`placements` follows the order of `job.hosts`."""

    job: Job
    nodes: Mapping[str, Node]
    placements: tuple[Placement, ...]
    port: int
    mpi: Mpi

    @property
    def world_size(self) -> int:
        return self.placements[-1].ranks.stop

    @property
    def leader_address(self) -> str:
        return own_setting(self.job, ADDRESS_VARIABLES) or self.address_of(0)

    def address_of(self, index: int) -> str:
        # Only a forced launch gets past a host whose interface has no address.
        placement = self.placements[index]
        link = networks.routed_link(self.nodes[placement.host].facts)
        address = placement.endpoint.ip if placement.endpoint else None
        return address or (str(link.address.ip) if link else "127.0.0.1")


def place(
    job: Job, nodes: Mapping[str, Node], process_per_gpu: bool, port_per_rank: bool
) -> tuple[tuple[Placement, ...], int]:
    """Return the placements, and the job's port."""
    endpoints = pick_endpoints(job, nodes)
    placements, rank = [], 0
    for part in job.hosts:
        name = part.host.name
        gpus = pick_gpus(gpu_choice(part, nodes[name].sample.gpus), nodes[name].sample.gpus)
        count = part.processes or (max(1, len(gpus)) if process_per_gpu else 1)
        placements.append(Placement(name, gpus, range(rank, rank + count), endpoints[name]))
        rank += count
    offsets = {
        each.host: each.ranks if port_per_rank else range(1 if each is placements[0] else 0)
        for each in placements
    }
    port, shares = _pick_port(job, nodes, offsets), _share_cores(job, nodes, placements)
    return tuple(
        replace(each, shares=shares[each.host], ports=tuple(port + n for n in offsets[each.host]))
        for each in placements
    ), port


def _pick_port(job: Job, nodes: Mapping[str, Node], offsets: Mapping[str, range]) -> int:
    if re.fullmatch("[0-9]{1,5}", own := own_setting(job, PORT_VARIABLES) or ""):
        return int(own)
    if job.profile.port != "auto":
        return job.profile.port
    taken = {port - n for h in offsets for n in offsets[h] for port in nodes[h].facts.ports_in_use}
    return next((port for port in AUTO_PORTS if port not in taken), AUTO_PORTS[0])


def _share_cores(
    job: Job, nodes: Mapping[str, Node], placements: Sequence[Placement]
) -> dict[str, tuple[CoreShare, ...]]:
    """By machine, since two hosts of the inventory can be one."""
    shares: dict[str, tuple[CoreShare, ...]] = dict.fromkeys(job.host_names, ())
    machines: dict[str, list[Placement]] = {}
    for each in () if job.command.pins_itself else placements:
        if not each.gpus:
            machines.setdefault(nodes[each.host].facts.network_id or each.host, []).append(each)
    for sharing in machines.values():
        numa_nodes = nodes[sharing[0].host].facts.numa_nodes
        workers = sum(len(each.ranks) for each in sharing)
        if workers > 1 and numa_nodes:
            waiting = iter(share_cores(numa_nodes, workers))
            shares |= {each.host: tuple(next(waiting) for _ in each.ranks) for each in sharing}
    return shares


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
