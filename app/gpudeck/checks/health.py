"""Every check that needs no job: of each host, and between hosts."""

from collections.abc import Iterable

from gpudeck.checks.connection import check_connections
from gpudeck.checks.cuda import check_default_toolkit
from gpudeck.checks.driver import check_driver, check_gpu_errors
from gpudeck.checks.interfaces import check_hostname
from gpudeck.checks.skew import check_driver_skew, check_toolkit_skew
from gpudeck.model.finding import Finding, Severity, ranked
from gpudeck.model.status import HostStatus, Node

HOST_CHECKS = (check_driver, check_gpu_errors, check_default_toolkit)
FLEET_CHECKS = (check_driver_skew, check_toolkit_skew)


def check_health(statuses: Iterable[HostStatus]) -> tuple[Finding, ...]:
    watched = [status for status in statuses if not status.host.maintenance]
    nodes = [node for node in map(Node.of, watched) if node]
    findings = check_connections(watched)
    for node in nodes:
        findings += (finding for check in HOST_CHECKS for finding in check(node))
        findings += check_hostname(node, Severity.WARNING if len(watched) > 1 else Severity.INFO)
    findings += (finding for check in FLEET_CHECKS for finding in check(nodes))
    return ranked(findings)
