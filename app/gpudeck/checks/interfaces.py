"""Whether a job's interface exists, is up, and can lead to its peers."""

from collections.abc import Mapping

from gpudeck.model.facts import Interface, InterfaceKind, NodeFacts
from gpudeck.model.finding import Cause, Finding, Remedy, Severity
from gpudeck.model.plan import Endpoint
from gpudeck.model.status import Node
from gpudeck.model.wording import link_speed
from gpudeck.rules import networks
from gpudeck.rules.networks import Link


def common_links(nodes: Mapping[str, Node]) -> dict[str, Link]:
    """Find each host's link on the network that all of them share; empty if there is none."""
    facts = {name: node.facts for name, node in nodes.items()}
    outward = {name: networks.outward_links(each) for name, each in facts.items()}
    return networks.shared_network(outward, facts) or {}


def check_interface(
    node: Node, choice: str, endpoint: Endpoint | None, better: Link | None, has_peers: bool
) -> list[Finding]:
    """Report why the job's interface on a host is unusable.

    `better` is this host's link on the shared network. `has_peers` says that the job also runs on
    other machines.
    """
    name = node.name
    if endpoint is None:
        where = "on any interface that is up" if choice == "auto" else f"in {choice}"
        message = f"{name} has no IPv4 address {where}."
        return [wrong_interface(node, better, "interface-none", "No usable interface", message)]
    label = endpoint.interface
    interface = node.facts.interface(label)
    if interface is None:
        code = "interface-absent"
        title = f"No {label}"
        message = f"{name} has no interface {label}."
    elif has_peers and interface.is_local:
        code = "interface-local"
        title = f"{label} does not reach peers"
        message = f"{label} is internal to {name} and does not lead to the other hosts."
    elif not interface.up:
        code = "interface-down"
        title = f"{label} is down"
        message = f"{label} is down on {name}."
    elif endpoint.address is None:
        code = "interface-no-address"
        title = f"{label} has no address"
        message = f"{label} has no IPv4 address on {name}."
    else:
        return []
    return [wrong_interface(node, better, code, title, message)]


def wrong_interface(
    node: Node, better: Link | None, code: str, title: str, message: str
) -> Finding:
    remedy = None
    fix = f"Connect {node.name} to the other hosts' network, or name its interface."
    if better:
        label = f"Use {better.interface.name} on {node.name}"
        remedy = Remedy(label, {("host", node.name, "interface"): better.interface.name})
        fix = f'{label}, or set the interface to "auto".'
    return Finding(
        code=code,
        cause=Cause.WRONG_INTERFACE,
        severity=Severity.ERROR,
        hosts=(node.name,),
        title=title,
        message=message,
        evidence=_interface_table(node.facts, better),
        fix=fix,
        remedy=remedy,
    )


def picked_by(node: Node, name: str, value: str) -> list[Interface | None]:
    """The interfaces that one of the user's variables picks. None stands for one that is absent."""
    if name == "NCCL_SOCKET_IFNAME":
        return list(networks.nccl_picks(value, node.facts)[:1]) or [None]
    if name == "DMLC_INTERFACE":  # ps-lite takes the first with an address that starts so.
        matches = (i for i in node.facts.interfaces if i.name.startswith(value) and i.addresses)
        return [next(matches, None)]
    return [node.facts.interface(each) for each in value.split(",") if "/" not in each]


def check_interface_variable(
    node: Node,
    name: str,
    value: str,
    peers: list[Node],
    failures: Mapping[str, Mapping[str, str]] | None = None,
) -> list[Finding]:
    """Check a variable with which the user overrules the launcher's choice.

    `failures` hold, by interface, each peer that could not connect to it, and why. Only they say
    that it does not lead to the peers: a VPN or a routed fabric shares no subnet with them.
    """
    picked = picked_by(node, name, value)
    usable = [each for each in picked if each and each.up and each.addresses]
    callers = {
        f"from {caller}": reason
        for each in usable
        for caller, reason in (failures or {}).get(each.name, {}).items()
    }
    if len(usable) < len(picked):
        problem = "names no interface that is up and has an address"
    elif peers and (callers or any(each.is_local for each in usable)):
        problem = "picks an interface that the other hosts cannot reach"
    else:
        return []
    return [
        Finding(
            code="interface-variable",
            cause=Cause.WRONG_INTERFACE,
            severity=Severity.ERROR,
            hosts=(node.name,),
            title=f"Wrong {name}",
            message=f"On {node.name}, {name}={value} {problem}.",
            evidence=callers | _interface_table(node.facts, None),
            fix=f"Remove {name} from the variables; each host then gets its own interface.",
        )
    ]


def check_hostname(node: Node, severity: Severity) -> list[Finding]:
    """Report a host that resolves its own name to a loopback address.

    It is an error only for Horovod over Gloo, which ignores its interface for some links.
    """
    effect = (
        "Horovod over Gloo gives that address to its peers, whatever interface it is told to use."
        if severity is Severity.ERROR
        else "Multi-node jobs started by hand can hang on that. Those launched from here are given "
        "an interface."
    )
    facts = node.facts
    address = next(iter(facts.hostname_addresses), None)
    if address is None or not address.is_loopback:
        return []
    if any(link.address.ip == address for link in networks.outward_links(facts)):
        return []
    link = networks.routed_link(facts)
    return [
        Finding(
            code="hostname-is-loopback",
            cause=Cause.HOSTNAME_RESOLUTION,
            severity=severity,
            hosts=(node.name,),
            title="Name resolves to loopback",
            message=f"{node.name} resolves its own name to {address}. {effect}",
            evidence={"hostname": facts.hostname, "address": str(address)},
            fix=f"In /etc/hosts, give {facts.hostname} "
            f"{link.address.ip if link else 'its network address'} in place of {address}.",
        )
    ]


def summarise_interface(node: Node, endpoint: Endpoint | None) -> str:
    interface = node.facts.interface(endpoint.interface) if endpoint else None
    if interface is None:
        return "Not needed"
    speed = f", {link_speed(interface.speed_mbps)}" if interface.speed_mbps else ""
    return f"{interface.name} up{speed}"


def _interface_table(facts: NodeFacts, shared: Link | None) -> dict[str, str]:
    def describe(interface: Interface) -> str:
        notes = [", ".join(map(str, interface.addresses)) or "no address"]
        if interface.is_local:
            notes.append("local bridge, not reachable by peers")
        elif not interface.up:
            notes.append("down")
        elif shared and shared.interface == interface:
            notes.append("same subnet as the other hosts")
        return " · ".join(notes)

    shown = [each for each in facts.interfaces if each.kind is not InterfaceKind.LOOPBACK]
    shown.sort(key=lambda each: (each.is_local, not each.addresses))
    return {each.name: describe(each) for each in shown[:6]}
