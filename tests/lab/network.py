"""The lab's wiring: a bridge and a /24 for each network, all in the desktop's namespace.

No namespace has a default route or a link to the machine's own, so no packet can leave the lab.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

from tests.lab.namespaces import Namespaces

# An empty bridge is what Docker's own idle interface is.
DOCKER0 = (
    "link add docker0 type bridge",
    "address add 172.17.0.1/16 broadcast + dev docker0",
    "link set docker0 up",
)


@dataclass(frozen=True)
class Link:
    """A host's interface. Links with the same `network` reach one another."""

    name: str
    network: str = "lan"
    up: bool = True
    addressed: bool = True


class Subnet:
    def __init__(self, number: int):
        self.bridge = f"bridge{number}"
        # A bridge otherwise borrows a port's address, and changes it as ports are added.
        self.mac = f"02:00:00:00:00:{number:02x}"
        self.desktop_address = f"10.77.{number}.1"
        self.addresses = (f"10.77.{number}.{host}" for host in range(11, 255))


class Network:
    def __init__(self):
        self.desktop = Namespaces("net")
        self.desktop.ip("link set lo up")
        self._subnets: dict[str, Subnet] = {}
        self._ports = (f"port{number}" for number in itertools.count())

    def connect(self, host: Namespaces, links: Sequence[Link], *, docker0: bool) -> dict[str, str]:
        """Give a host its interfaces, and return its address on each network where it has one.

        The desktop joins the network of the first link, and no other.
        """
        host.ip("link set lo up", *(DOCKER0 if docker0 else ()))
        addresses: dict[str, str] = {}
        for link in links:
            if address := self._plug_in(host, link):
                addresses.setdefault(link.network, address)
        subnet = self._subnet(links[0].network)
        self.desktop.ip(f"address replace {subnet.desktop_address}/24 dev {subnet.bridge}")
        return addresses

    def close(self) -> None:
        self.desktop.close()

    def _plug_in(self, host: Namespaces, link: Link) -> str | None:
        subnet = self._subnet(link.network)
        port = next(self._ports)
        address = next(subnet.addresses) if link.addressed else None
        commands = [f"link add name {link.name} type veth peer {port} netns {self.desktop.pid}"]
        if address:
            commands.append(f"address add {address}/24 broadcast + dev {link.name}")
        if link.up:
            commands.append(f"link set dev {link.name} up")
        host.ip(*commands)
        self.desktop.ip(f"link set {port} master {subnet.bridge} up")
        return address

    def _subnet(self, network: str) -> Subnet:
        if network not in self._subnets:
            subnet = self._subnets[network] = Subnet(len(self._subnets) + 1)
            self.desktop.ip(f"link add {subnet.bridge} address {subnet.mac} up type bridge")
        return self._subnets[network]
