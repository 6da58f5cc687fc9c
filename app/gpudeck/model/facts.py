"""What a node reports on connecting, twice a minute, and on request."""

from enum import StrEnum
from functools import cached_property
from ipaddress import IPv4Address, IPv4Interface, IPv4Network

from gpudeck.model.base import NodeText, Reported
from gpudeck.model.version import VersionText


class InterfaceKind(StrEnum):
    """The kinds of network interface, in the order in which training prefers them."""

    INFINIBAND = "infiniband"
    ETHERNET = "ethernet"
    BRIDGE = "bridge"
    WIFI = "wifi"
    VPN = "vpn"
    LOCAL_BRIDGE = "local-bridge"
    LOOPBACK = "loopback"


class Interface(Reported):
    """A host's network interface.

    `routes` are the networks that are reached through it, apart from the default route.
    """

    name: NodeText
    kind: InterfaceKind = InterfaceKind.ETHERNET
    up: bool = True
    addresses: tuple[IPv4Interface, ...] = ()
    speed_mbps: int | None = None
    mtu: int | None = None
    default_route: bool = False
    routes: tuple[IPv4Network, ...] = ()

    @property
    def is_local(self) -> bool:
        """Whether its traffic stays inside the host, as with `lo` and `docker0`."""
        return self.kind in (InterfaceKind.LOCAL_BRIDGE, InterfaceKind.LOOPBACK)


class Toolkit(Reported):
    path: NodeText
    version: VersionText
    default: bool = False


class NodeFacts(Reported):
    """The facts of a host that change slowly: its system, CPUs, driver, toolkits and network.

    `monotonic` is the node's clock when they were read. `machine` is as in `Part`.
    `has_slurm` says that jobs can be submitted there, and `is_slurm_node` that slurmd runs there.
    """

    monotonic: float | None = None
    hostname: NodeText
    hostname_addresses: tuple[IPv4Address, ...] = ()
    machine: NodeText = ""
    network_id: NodeText = ""
    login_address: NodeText | None = None
    login_port: int | None = None
    user: NodeText | None = None
    os: NodeText | None = None
    kernel: NodeText | None = None
    boot_id: NodeText | None = None
    python: VersionText = None
    cores: int | None = None
    # For each NUMA node, its physical cores, each with the numbers of its threads.
    numa_nodes: tuple[tuple[tuple[int, ...], ...], ...] = ()
    cpu_flags: frozenset[NodeText] = frozenset()
    architecture: NodeText | None = None
    glibc: VersionText = None
    has_rdma: bool = False
    booted: float | None = None
    driver_module: VersionText = None
    driver_library: VersionText = None
    toolkits: tuple[Toolkit, ...] = ()
    interfaces: tuple[Interface, ...] = ()
    ports_in_use: frozenset[int] = frozenset()
    has_slurm: bool = False
    is_slurm_node: bool = False

    @cached_property
    def wiring(self) -> str:
        """The host's network facts as one string, which is quick to compare."""
        return self.model_dump_json(include={"interfaces", "hostname_addresses", "network_id"})

    @cached_property
    def outward_names(self) -> frozenset[str]:
        """The names of the interfaces whose traffic leaves the host."""
        return frozenset(each.name for each in self.interfaces if not each.is_local)

    def interface(self, name: str) -> Interface | None:
        return next((each for each in self.interfaces if each.name == name), None)
