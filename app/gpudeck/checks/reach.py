"""What the connections between a job's hosts showed, and whether its port is free."""

from collections.abc import Mapping

from gpudeck.checks.interfaces import wrong_interface
from gpudeck.model.finding import Cause, Finding, Severity
from gpudeck.model.plan import Endpoint
from gpudeck.model.status import Node
from gpudeck.model.wording import listed
from gpudeck.rules.networks import Link


def check_reach(
    node: Node, endpoint: Endpoint, failures: Mapping[str, str], better: Link | None, needed: bool
) -> list[Finding]:
    """`failures` holds, for each peer that could not connect to this host, the reason."""
    if not failures:
        return []
    callers = listed(failures)
    if needed and better and better.address != endpoint.address:
        message = (
            f"{callers} cannot reach {node.name} on {endpoint.interface} ({endpoint.ip}), which is "
            "not on the network that the hosts share."
        )
        title = f"{endpoint.interface} does not reach peers"
        return [wrong_interface(node, better, "interface-unreachable", title, message)]
    effect = (
        "Ranks connect to each other on random ports, so the job would hang."
        if needed
        else "If one host fails, the others are stopped only while GPU Deck is open."
    )
    return [
        Finding(
            code="peer-unreachable",
            cause=Cause.PEER_UNREACHABLE,
            severity=Severity.ERROR if needed else Severity.WARNING,
            hosts=(node.name,),
            title=f"Not reached by {callers}",
            message=f"{callers} cannot connect to {node.name} at {endpoint.ip}. {effect}",
            evidence={f"from {caller}": reason for caller, reason in failures.items()},
            fix=f"Let {node.name}'s firewall accept TCP from the other hosts, on all ports.",
        )
    ]


def check_port(leader: Node, port: int) -> list[Finding]:
    if port not in leader.facts.ports_in_use:
        return []
    return [
        Finding(
            code="port-in-use",
            cause=Cause.PORT_IN_USE,
            severity=Severity.ERROR,
            hosts=(leader.name,),
            title=f"{port} is in use",
            message=f"Port {port} is in use on {leader.name}, which leads the job.",
            evidence={"port": port},
            fix='Set the port to "auto".',
        )
    ]
